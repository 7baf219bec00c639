"""The stop that follows the daemon's end."""

from contextlib import ExitStack
from types import SimpleNamespace

from appliance.daemon import aftermath
from firmware_bridge.settings import RobotSettings
from firmware_bridge.sim import faults
from tests.bridges.rig import Subject


def test_a_stick_ends_the_zeros(tmp_path, monkeypatch):
    monkeypatch.setattr(aftermath, "BRAKING_S", 40)
    with ExitStack() as stack:
        robot = Subject(stack, "go2", "sim")
        robot.until_ready()
        settings = RobotSettings(model="go2", bridge="sim", endpoint=robot.endpoint)
        (note := tmp_path / "note").write_text(settings.model_dump_json())
        robot.control.inject(faults.Remote(turn_left=0.2, for_s=20))
        assert aftermath.brake_if_left_moving(SimpleNamespace(driving_note=note))
        robot.until_truth(lambda truth: truth.yaw_rate > 0.05, "the person's turn, which is still going on")
