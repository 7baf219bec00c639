"""A testbed as an operator sees it: through the `navd` command."""

import json
import subprocess
import sys

from click.testing import CliRunner

from appliance.cli import commands
from appliance.errors import NavdError
from appliance.evaluation.testbed import Testbed

NAVD = [sys.executable, "-P", "-m", "appliance"]
SPIN = "turn left 170 degrees, turn right 170 degrees, turn left 170 degrees, turn right 170 degrees"


def navd(*arguments, expect=0, timeout=200):
    """Run a command with --json, check its exit status, and return its document."""
    done = subprocess.run([*NAVD, *map(str, arguments), "--json"], capture_output=True, text=True, timeout=timeout)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, done.stdout + done.stderr
    return json.loads(done.stdout)


def invoke(*arguments, expect=0):
    """As `navd`, in this process. A stop has an entry of its own, and through this one would reach every daemon."""
    assert "stop" not in arguments[:2]
    done = CliRunner().invoke(commands.navd, [*map(str, arguments), "--json"])
    if isinstance(error := done.exception, NavdError):
        assert error.exit_code == expect, error
        return error.document()
    if not isinstance(error, SystemExit | None):
        raise error
    assert done.exit_code == expect, done.output
    return json.loads(done.stdout)


class Rig(Testbed):
    def navd(self, *arguments, expect=0):
        return navd(*arguments, "--config", self.config_file, expect=expect)

    def invoke(self, *arguments, expect=0):
        return invoke(*arguments, "--config", self.config_file, expect=expect)

    def status(self):
        return self.client.status()

    def faults(self):
        return [fault["code"] for fault in self.status()["faults"]]

    def wait_for_state(self, state):
        return self.wait_for_status(lambda status: status["state"] == state, f"the state {state}")

    def wait_for_rest(self):
        """By the simulator's ground truth. Returns the pose."""
        poses = []

        def has_settled():
            poses.append(self.truth().true_pose.document())
            return len(poses) >= 8 and poses[-8] == poses[-1]

        self.wait_for(has_settled, "the robot to come to rest", 30)
        return poses[-1]

    def recover(self):
        self.rearm_when_able()  # The last test's mission may be ending by itself as it is cancelled.
        self.wait_for_state("armed")
