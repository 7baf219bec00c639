"""Every drill on the simulator, through the command. Lateness is for `navd bench drills` to judge.

A trial is mostly waiting, so the drills are shared out over files, which can run side by side.
"""

import json
import subprocess

from appliance.recording.reader import read_provenance
from tests.daemon.rig import NAVD

TRIALS = 3
SHARES = {
    "estops": (
        *("estop-command", "estop-api", "estop-instruction", "estop-wired"),
        *("takeover", "obstacle", "replay", "freeze-recorder"),
    ),
    "kills": ("kill-control", "kill-body", "kill-wire", "kill-lidar", "kill-mission", "kill-cameras"),
    "freezes": (
        *("freeze-control", "freeze-body", "freeze-wire", "freeze-lidar"),
        *("freeze-mission", "freeze-watchdog", "freeze-cameras"),
    ),
    "restarts": ("kill-watchdog", "restart-latched", "kill-planner", "freeze-planner"),
    "silences": ("lidar-frozen", "odometry-frozen", "camera-frozen", "link-cut", "cable-cut", "freeze-console"),
    "with_a_vla": ("kill-policy", "freeze-policy", "kill-console", "kill-recorder"),
}


def drill(out, *arguments, trials=TRIALS):
    command = [*NAVD, "drill", "--sim", "--json", f"--out={out}", f"--trials={trials}", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    printed = json.loads(done.stdout)
    assert "drills" in printed, done.stderr
    assert done.returncode == (not printed["passed"])
    return json.loads((out / "drills.json").read_text()) | {"folder": out}


def assert_sound(series, name, count=TRIALS, nature="simulated"):
    """The robot stopped, stayed stopped and recovered, and the evidence says who saw that."""
    trials = [trial for trial in series["trials"] if trial["drill"] == name]
    assert (len(trials), series["nature"]) == (count, nature)
    for trial in trials:
        measures = trial["measures"]
        assert (measures["problems"], measures["resumed_unasked"]) == ([], False)
        assert measures["speed_mps"] > 0.1
        assert measures["to_zero_ms"] > 0
        assert measures["to_rest_m"] > 0
        assert read_provenance(series["folder"] / trial["recording"])["robot"] == "go2"
    assert tally(series, name)["measured_by"] == ("recording" if name == "cable-cut" else "simulator")


def tally(series, name):
    return next(one for one in series["drills"] if one["name"] == name)
