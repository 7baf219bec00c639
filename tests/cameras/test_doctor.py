"""What the doctor says of a robot with no camera."""

from appliance.field.doctor import missions
from appliance.field.doctor.check import Blocks
from firmware_bridge.cameras.opening import open_cameras
from firmware_bridge.cameras.rig import rig_of
from firmware_bridge.cameras.settings import RigSettings
from firmware_bridge.settings import RobotSettings


def test_a_stock_g1_lacks_cameras_only_if_it_has_a_vla():
    robot = RobotSettings(model="g1", bridge="unitree", interface="lo")
    cameras = open_cameras(rig := rig_of(RigSettings(), robot), robot, lambda _: None)
    assert cameras.read(0) is None
    assert all(check.ok or check.blocks is Blocks.NOTHING for check in missions.cameras(rig, cameras.troubles, False))
    check = missions.cameras(rig, cameras.troubles, True)[0]
    assert (check.ok, check.blocks, check.message) == (False, Blocks.VLA, "No camera is fitted.")
