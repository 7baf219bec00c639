import math

import numpy as np
import pytest

from firmware_bridge.bodies import G1, GO2
from firmware_bridge.geometry import STILL, Pose, Twist
from firmware_bridge.interfaces import Stance
from firmware_bridge.sim import faults
from sim_shim.errors import WorldError
from tests.sim.rig import clouds, in_room, points, walk, within

NOSE_M = GO2.length_m / 2
AHEAD = Twist(0.4)


def with_fault(fault, body=GO2):
    simulator = in_room(body)
    simulator.inject(fault)
    return simulator


def standing(cloud, x, y):
    return np.sum(within(cloud, x, y)[:, 2] > 0.15)


def test_a_person_is_seen_touched_and_gone_when_cleared():
    simulator = with_fault(faults.Person(ahead_m=1.0))
    assert standing(points(simulator), (1.3, 1.6), (-0.3, 0.3)) > 100
    walk(simulator, AHEAD, 4)
    assert simulator.contacts == 1
    simulator.inject(faults.Clear(name="person"))
    walk(simulator, AHEAD, 3)
    assert simulator.true_pose.x > 2


def test_a_person_crosses_and_leaves_when_their_time_is_up():
    simulator = with_fault(faults.Person(left_m=-1.2, cross_m=2.4, for_s=3))
    right, middle, left = ((1.3, 1.7), (-1.5, -0.4)), ((1.3, 1.7), (-0.4, 0.4)), ((1.3, 1.7), (0.9, 1.5))
    seen = [points(simulator, seconds) for seconds in (0.3, 1.2, 0.7, 0.9, 0.5)]
    assert [standing(seen[0], *where) > 10 for where in (right, middle, left)] == [True, False, False]
    assert standing(seen[1], *middle) > 10
    assert [standing(seen[3], *where) > 10 for where in (right, middle, left)] == [False, False, True]
    assert standing(seen[4], *left) < 3


def test_no_ray_meets_a_box_before_it_appeared():
    simulator = in_room(G1)
    simulator.step(0.07)
    simulator.inject(faults.Crate(width_m=3, height_m=2))
    simulator.step(0.03)
    returns = simulator.sweep().returns
    on_face = returns[(abs(returns[:, 0] - 1.18) < 0.06) & (abs(returns[:, 1]) < 1) & (returns[:, 2] < 0.6)]
    assert len(on_face) > 100
    assert np.percentile(on_face[:, 3], 2) >= -0.03


@pytest.mark.parametrize("fault", [faults.Hole(), faults.Stairs(way="down")], ids=["hole", "stairs"])
def test_where_the_floor_ends_rays_go_down_and_walking_on_is_a_contact(fault):
    simulator = with_fault(fault, G1)
    beyond = within(points(simulator), (1.3, 2.5), (-0.8, 0.8))
    assert np.percentile(beyond[:, 2], 95) < -0.1
    walk(simulator, Twist(0.3), 6)
    assert (simulator.contacts, simulator.true_pose.x) == (1, pytest.approx(1.0, abs=0.02))


@pytest.mark.parametrize(
    ("fault", "top_m"), [(faults.Ramp(), 0.12), (faults.Sill(), 0.015), (faults.Stairs(), None)], ids=str
)
def test_ramps_and_sills_are_walked_and_stairs_are_not(fault, top_m):
    simulator = with_fault(fault)
    highest_m = max(state.height_m for state in walk(simulator, Twist(0.6), 12)) - GO2.base_height_m
    assert simulator.contacts == (top_m is None)
    assert highest_m == pytest.approx(top_m or 0, abs=0.005)


def test_scenery_can_be_placed_in_the_world():
    simulator = with_fault(faults.Crate(at=(0, 1, 90), ahead_m=0.2))
    assert standing(points(simulator), (-0.2, 0.2), (1.1, 1.3)) > 20


def test_a_dark_floor_returns_its_share():
    patch = (0.7, 1.5), (-0.9, 0.9)
    dark = within(points(with_fault(faults.DarkFloor(ahead_m=0.25, returned_share=0.2))), *patch)
    assert len(dark) / len(within(points(in_room()), *patch)) == pytest.approx(0.2, abs=0.04)


def test_lidar_faults():
    usual = clouds(in_room(), 0.5)
    assert clouds(with_fault(faults.LidarSilent()), 0.5) == []
    assert [len(cloud.points) for cloud in clouds(with_fault(faults.LidarEmpty()), 0.5)] == [0] * len(usual)
    thinned = points(with_fault(faults.LidarDropout(share=0.75)), 0.5)
    assert len(thinned) / sum(len(cloud.points) for cloud in usual) == pytest.approx(0.25, abs=0.02)
    floor = (0.5, 3), (-2, 2)
    noisy = within(points(with_fault(faults.LidarNoise(sigma_m=0.1))), *floor)[:, 2]
    assert noisy.std() > 3 * within(usual[0].points, *floor)[:, 2].std()
    bumped = within(points(with_fault(faults.LidarBumped(pitch_deg=4))), *floor)
    assert math.degrees(np.polyfit(bumped[:, 0], bumped[:, 2], 1)[0]) == pytest.approx(4, abs=0.3)


def test_a_frozen_cloud_comes_under_new_stamps_until_it_thaws():
    simulator = with_fault(faults.LidarFrozen(for_s=0.5))
    frozen, thawed = clouds(simulator, 0.48), clouds(simulator, 0.5)
    assert len({cloud.fingerprint for cloud in frozen}) == 1 < len({cloud.stamp_ns for cloud in frozen})
    assert len({cloud.fingerprint for cloud in thawed}) == len(thawed)


def test_stalled_cameras_give_nothing_new():
    simulator = in_room()
    began_ns = simulator.inject(faults.CameraStall(for_s=1))
    simulator.step(0.5)
    assert simulator.views().stamp_ns == began_ns
    simulator.step(0.6)
    assert simulator.views().stamp_ns == simulator.now_ns


def test_frozen_odometry_catches_up():
    simulator = with_fault(faults.OdometryFrozen(for_s=2))
    states = walk(simulator, AHEAD, 2.1)
    assert {state.pose for state in states[:99]} == {Pose()}
    assert len({state.stamp_ns for state in states}) == len(states)
    assert states[-1].pose.x == pytest.approx(simulator.true_pose.x, rel=0.02)


def test_odometry_jumps_resets_and_comes_in_bursts():
    simulator = with_fault(faults.OdometryJump(ahead_m=2, yaw_deg=90))
    simulator.step(0.01)
    assert (simulator.state().pose, simulator.true_pose) == (Pose(2, 0, math.pi / 2), Pose())
    simulator.inject(faults.OdometryReset())
    simulator.inject(faults.OdometryBursts(gap_s=0.2))
    states = walk(simulator, STILL, 1)
    assert set(np.diff(sorted({state.stamp_ns for state in states}))) == {200_000_000}
    assert states[-1].pose == Pose()


def test_the_remote_overrules_commands_and_letting_go_stops_the_robot():
    simulator = in_room()
    began_ns = simulator.inject(faults.Remote(forward=-0.3, for_s=2))
    walk(simulator, AHEAD, 1.9)
    assert simulator.true_pose.x < -0.3
    simulator.step(0.7)
    assert simulator.speed == 0
    assert simulator.condition().stick_ns == began_ns + 2_000_000_000


def test_a_rival_moves_the_robot_and_shows():
    simulator = with_fault(faults.Rival())
    simulator.step(1)
    assert simulator.speed > 0
    assert simulator.condition().rival_ns > 0


def test_only_the_remote_stops_a_robot_that_ignores_zeros():
    simulator = with_fault(faults.IgnoredZeros())
    walk(simulator, AHEAD, 1)
    walk(simulator, STILL, 3)
    assert simulator.speed == pytest.approx(0.4)
    simulator.inject(faults.Remote(forward=-0.05, for_s=0.1))
    simulator.step(1)
    assert simulator.speed == 0


def test_a_fallen_robot_stays_down_until_it_is_put_back():
    simulator = in_room()
    walk(simulator, AHEAD, 2)
    simulator.inject(faults.Fall())
    walk(simulator, AHEAD, 1)
    assert (simulator.speed, simulator.condition().stance) == (0, Stance.DAMPED)
    assert simulator.state().roll > 1.4
    with pytest.raises(WorldError, match="inside an obstacle"):
        simulator.inject(faults.PutBack(at=(7.9, 0, 0)))
    simulator.inject(faults.PutBack())
    simulator.step(0.01)
    assert (simulator.true_pose, simulator.condition().stance) == (Pose(), Stance.READY)
    assert simulator.state().pose == pytest.approx(Pose(), abs=0.02)


def test_battery_and_heat():
    simulator = with_fault(faults.Battery(charge=0.2))
    simulator.inject(faults.BatterySag(by=0.15))
    simulator.inject(faults.Heat(celsius=88))
    assert walk(simulator, AHEAD, 1)[-1].battery == pytest.approx(0.05, abs=0.001)
    assert walk(simulator, STILL, 1)[-1].battery == pytest.approx(0.2, abs=0.001)
    assert simulator.condition().hottest_motor_c == pytest.approx(88, abs=0.2)


def test_a_cut_link_carries_nothing_either_way():
    simulator = with_fault(faults.BadLink(loss=1))
    before = simulator.state()
    assert clouds(simulator, 1, AHEAD) == []
    assert (simulator.state(), simulator.true_pose) == (before, Pose())


def test_a_slow_link_delays_both_ways():
    simulator = with_fault(faults.BadLink(delay_s=0.5))
    walk(simulator, AHEAD, 0.6)
    assert simulator.speed == 0
    walk(simulator, AHEAD, 0.2)
    assert simulator.speed > 0
    assert simulator.now_ns - simulator.state().stamp_ns == 500_000_000


def test_a_duplicate_of_a_move_can_follow_a_zero():
    simulator = with_fault(faults.BadLink(duplicates=1, for_s=0.001))
    simulator.command(AHEAD)
    simulator.inject(faults.Clear())
    simulator.command(STILL)
    simulator.step(0.8)
    assert simulator.speed > 0
