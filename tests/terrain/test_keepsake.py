"""A mapper that starts afresh, as after the loss of its process."""

import pytest

from appliance.terrain.grid import Cell
from appliance.terrain.keepsake import Keepsake
from appliance.terrain.mapper import Mapper
from firmware_bridge.bodies import G1
from firmware_bridge.geometry import Pose
from firmware_bridge.sim.faults import Clear, Crate, LidarSilent, OdometryJump
from tests.mission.rig import Rig, room


@pytest.mark.parametrize("box_stays", [True, False])
def test_arming_does_not_vouch_for_the_place_of_a_box_that_is_out_of_view(box_stays):
    rig = Rig(room((-3, 7), (-0.6, 0.6)), G1, faults=[Crate(ahead_m=1.3, height_m=0.2)])
    robot, box = rig.robot, (G1.length_m / 2 + 1.32, 0.0)
    rig.send("navigate_relative", turn_deg=0, distance_m=3)
    rig.wait(4)
    robot.disarm()
    rig.wait(1.5)
    assert robot.terrain().at(box) is Cell.OBSTACLE
    kept = Keepsake.of(robot.terrain(), rig.pose).model_dump_json()
    if not box_stays:
        rig.simulator.inject(Clear())

    robot.mapper = Mapper(G1, keepsake=Keepsake.model_validate_json(kept))
    robot.arm()
    assert robot.terrain().at(box) is Cell.OBSTACLE
    robot.run()
    rig.wait(0.2)
    for _ in range(2):  # The first move after a pause only brings fresh views.
        rig.send("navigate_relative", turn_deg=0, distance_m=1.5)
        rig.wait(0.5)
    if box_stays:
        rig.wait(12)
    else:
        rig.until(lambda: rig.pose.x > box[0], 12)
    assert rig.simulator.contacts == 0
    assert (rig.pose.x < box[0]) == box_stays


@pytest.mark.parametrize(("now", "fits"), [(Pose(1.2, 0.1, 2.0), True), (Pose(0.01), False), (Pose(4.0), False)])
def test_it_is_only_for_the_odometry_that_it_was_made_in(now, fits):
    assert Keepsake(pose=Pose(1.0), cells=()).fits(now) == fits


def test_a_box_out_of_view_is_still_there_after_odometry_jumps():
    rig = Rig(room((-3, 7), (-0.6, 0.6)), G1, faults=[Crate(ahead_m=1.3, height_m=0.2)])
    rig.send("navigate_relative", turn_deg=0, distance_m=3)
    rig.wait(4)
    rig.robot.disarm()
    rig.wait(1.5)
    box = rig.pose.relative(Pose(G1.length_m / 2 + 1.32))
    rig.simulator.inject(OdometryJump(ahead_m=2.0, yaw_deg=90))
    rig.wait(1.5)
    rig.robot.arm()
    assert rig.robot.terrain().at(rig.robot.report().pose.compose(box).xy) is Cell.OBSTACLE


def test_a_long_silence_does_not_hide_that_odometry_started_again():
    rig = Rig(room((-3, 7), (-0.6, 0.6)), G1)
    rig.robot.disarm()
    rig.simulator.inject(LidarSilent(for_s=5))
    rig.wait(3)
    rig.simulator.inject(OdometryJump(ahead_m=0.0, left_m=2.0))
    rig.wait(3.5)
    assert rig.robot.terrain().at((0.0, 0.0)) is not Cell.GROUND  # Where it stood is now behind a wall.
