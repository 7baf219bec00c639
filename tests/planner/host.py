"""A planner host and a robot's keys, set up with the commands that a user types."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from click.testing import CliRunner

from appliance.cli.commands import navd
from appliance.config import load_config
from appliance.link.robot import dial


def command(*words):
    """Run in this process, for speed. A NavdError comes through as itself."""
    outcome = CliRunner().invoke(navd, [*map(str, words), "--json"], catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return json.loads(outcome.stdout)


def link_clock_ns():
    """A tenth as fast as the wall clock, so that a loaded machine does not look like a bad network."""
    return time.monotonic_ns() // 10


def wait_for(condition, limit_s=120):
    deadline_s = time.monotonic() + limit_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.005)
    return value


class Host:
    def __init__(self, folder):
        self.folder = folder
        self.state = ("--state-dir", folder / "planner host")
        self.log = folder / "planner.log"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.endpoint = f"tcp://127.0.0.1:{free.getsockname()[1]}"

    def configure(self, name):
        config = self.folder / f"{name}.toml"
        config.write_text(
            f'state_dir = "{name}"\n[robot]\nmodel = "go2"\nbridge = "sim"\nendpoint = "tcp://127.0.0.1:1"\n'
            f'[planner]\nendpoint = "{self.endpoint}"\n'
        )
        return config

    def introduce(self, name):
        """The first two steps of pairing. Returns the robot's key."""
        planner_key = command("pair", "planner", *self.state)["key"]
        return command("pair", "robot", planner_key, "--config", self.configure(name))["key"]

    def pair(self, name):
        command("pair", "planner", self.introduce(name), "--name", name, *self.state)

    def dial(self, name):
        config = load_config(self.configure(name))
        return dial(config.planner, config.state_dir)

    @contextmanager
    def serving(self, *options):
        words = [sys.executable, "-m", "appliance", "planner", "serve", "--listen", self.endpoint, *self.state]
        with self.log.open("w") as log, subprocess.Popen([*words, *options], stderr=log) as process:
            try:
                wait_for(lambda: "Listening on" in self.log.read_text() or process.poll() is not None)
                assert process.poll() is None, self.log.read_text()
                yield process
            finally:
                process.terminate()
