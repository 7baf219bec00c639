"""What the daemon relies on of any bridge, judged by the simulator's ground truth."""

import math
import time
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest

from firmware_bridge.geometry import Pose, Twist
from firmware_bridge.interfaces import Stance
from firmware_bridge.sim import faults
from tests.bridges.rig import START, frozen, sdk_peer, wait_for

FORWARD = Twist(0.25)

# SONIC has no postures, hears one sender only, and ends at a fall. tests/sonic has what holds for it instead.
except_sonic = pytest.mark.parametrize("running", ["sim", "go2", "g1"], indirect=True)


def at_rest(truth):
    return truth.speed == 0 and truth.yaw_rate == 0


def set_walking(robot):
    return robot.until_truth(lambda truth: truth.speed > 0.2 and not truth.heard.halted_ns, "a walk", FORWARD)


def cloud_after(robot, lidar, since_ns):
    """One that began after a moment, even if it took long to come."""

    def look():
        cloud = lidar.read(0.05)
        return cloud if cloud and cloud.stamp_ns > since_ns + 0.5e9 else None

    return robot.until(look, "a cloud")


def test_states_are_on_our_clock_and_a_drive_left_alone_commands_nothing(robot):
    heard, began_ns = robot.truth().heard, time.monotonic_ns()
    robot.until(lambda: len(robot.states) > 30 and robot.state.battery, "states")
    assert all(earlier.stamp_ns < later.stamp_ns for earlier, later in pairwise(robot.states))
    assert began_ns < robot.state.stamp_ns <= time.monotonic_ns()
    assert robot.state.height_m == pytest.approx(robot.body.base_height_m, abs=0.02)
    assert max(abs(robot.state.roll), abs(robot.state.pitch), robot.state.twist.speed) < 0.03
    assert robot.condition.mode
    assert robot.truth().heard == heard


def test_each_axis_has_its_sign_and_the_velocity_is_in_the_bodys_frame(robot):
    robot.until_truth(lambda truth: truth.true_pose.yaw > 0.7, "a turn to the left", Twist(0.15, 0, 0.6))
    assert robot.state.twist.yaw_rate > 0
    slant = Twist(0.2, -0.15)
    began = robot.until_truth(lambda truth: truth.yaw_rate == 0 and truth.speed > 0.24, "a slant", slant).true_pose
    first, measured_from = len(robot.states), robot.state.pose
    ended = robot.until_truth(lambda truth: began.distance_to(truth.true_pose) > 0.26, "a walk", slant).true_pose

    walked, measured = began.relative(ended), measured_from.relative(robot.state.pose)
    assert math.atan2(walked.y, walked.x) == pytest.approx(math.atan2(slant.vy, slant.vx), abs=0.1)
    assert measured.x > 0.1 and measured.y < -0.03
    vx, vy, _ = np.mean([state.twist for state in robot.states[first:]], axis=0)
    assert math.atan2(vy, vx) == pytest.approx(math.atan2(slant.vy, slant.vx), abs=0.4)


@pytest.mark.parametrize("command", [None, Twist(math.nan), Twist(0.2, 0, math.inf)], ids=["stop", "nan", "infinite"])
def test_a_stop_or_a_senseless_move_sends_a_zero(robot, command):
    set_walking(robot)
    robot.drive.move(command) if command else robot.drive.stop()
    robot.until_truth(lambda truth: truth.heard.halted_ns and at_rest(truth), "a zero, and rest")


@except_sonic
def test_a_brake_opened_for_one_stop_delivers_it_and_is_no_rival(robot):
    rival_ns = robot.condition.rival_ns
    set_walking(robot)
    robot.during(0.1)
    zeros = robot.truth().heard.zeros
    with closing(robot.bridge.brake()) as brake:
        brake.stop()
    robot.until_truth(lambda truth: truth.heard.zeros > zeros, "the brake's zero")
    robot.until_ready()
    assert robot.condition.rival_ns == rival_ns


@except_sonic
@pytest.mark.parametrize(
    ("fault", "event", "other"),
    [
        (faults.Remote(forward=0.3), "stick_ns", "rival_ns"),
        (faults.Remote(turn_left=-0.3), "stick_ns", "rival_ns"),
        (faults.Rival(), "rival_ns", "stick_ns"),
    ],
    ids=["left stick", "right stick", "rival"],
)
def test_somebody_else_driving_is_told_and_remembered(robot, fault, event, other):
    robot.during(0.2)
    before, began_ns = robot.condition, time.monotonic_ns()
    robot.control.inject(fault)
    robot.until(lambda: getattr(robot.condition, event) > began_ns, "the event")
    robot.reset()
    assert began_ns < getattr(robot.condition, event) <= time.monotonic_ns()
    assert getattr(robot.condition, other) == getattr(before, other)
    assert robot.condition.remote_seen


@except_sonic
def test_battery_heat_and_a_fall_show(robot):
    for fault in (faults.Battery(charge=0.42), faults.Heat(celsius=77), faults.Fall()):
        robot.control.inject(fault)
    robot.until(lambda: robot.state.roll > 1.4 and robot.condition.stance is Stance.DAMPED, "the fall")
    assert robot.state.battery == pytest.approx(0.42, abs=0.011)
    assert robot.condition.hottest_motor_c == pytest.approx(77, abs=1.5)


@except_sonic
def test_a_locked_stand_is_named_ignores_moves_and_is_left_only_when_asked(robot):
    robot.control.inject(faults.SetStance(to=Stance.LOCKED))
    robot.until(lambda: robot.condition.stance is Stance.LOCKED, "the locked stand")
    moves = robot.truth().heard.moves
    truth = robot.until_truth(lambda truth: truth.heard.moves > moves + 6, "moves", FORWARD)
    assert (truth.stance, truth.true_pose) == (Stance.LOCKED, Pose(*START))
    robot.until_listening()
    robot.drive.assume("stand")
    robot.until_truth(lambda truth: truth.stance is Stance.READY, "the stand")


@except_sonic
def test_it_gets_down_under_control_and_up_again(robot):
    down = (Stance.SITTING, Stance.LYING)
    robot.drive.assume("sit")
    robot.until_truth(lambda truth: truth.stance in down and robot.condition.stance in down, "getting down")
    robot.until_listening()
    robot.drive.assume("stand")
    robot.until_truth(lambda truth: truth.stance is Stance.READY, "getting up")
    robot.until_ready()


def test_clouds_are_in_the_odometry_frame(robot):
    robot.control.inject(faults.OdometryJump(ahead_m=3, left_m=-1, yaw_deg=70))
    robot.control.inject(faults.Crate(ahead_m=1.0, left_m=0.3, height_m=1.2))
    with closing(robot.bridge.lidar(robot.body.lidar)) as lidar:
        cloud = cloud_after(robot, lidar, time.monotonic_ns())
        # One sweep of a Go2 can miss the crate's face altogether.
        points = np.concatenate([robot.until(lambda: lidar.read(0.05), "a cloud").points for _ in range(20)])
    pose = cloud.state.pose
    assert cloud.stamp_ns <= time.monotonic_ns()
    assert pose.distance_to(robot.state.pose) < 0.01
    assert math.dist(cloud.origin[:2], pose.compose(Pose(*robot.body.lidar.offset_m[:2])).xy) < 0.01

    around = ((points[:, 0] - pose.x) + 1j * (points[:, 1] - pose.y)) * np.exp(-1j * pose.yaw)
    ahead, left, z = around.real - robot.body.length_m / 2, around.imag, points[:, 2]
    face = (abs(left - 0.3) < 0.15) & (abs(z - 0.6) < 0.4) & (abs(ahead - 1) < 0.5)
    assert face.sum() > 10 and np.median(ahead[face]) == pytest.approx(1.0, abs=0.03)
    assert np.median(z[z < 0.1]) == pytest.approx(0, abs=0.02)


def test_a_repeated_or_empty_cloud_shows_as_one(robot):
    with closing(robot.bridge.lidar(robot.body.lidar)) as lidar:

        def next_pair():
            return [wait_for(lambda: lidar.read(0.05), "a cloud") for _ in range(2)]

        first, second = next_pair()
        assert first.fingerprint != second.fingerprint
        robot.control.inject(faults.LidarFrozen())
        wait_for(lambda: len({cloud.fingerprint for cloud in next_pair()}) == 1, "a repeat")
        robot.control.clear()
        robot.control.inject(faults.LidarEmpty())
        wait_for(lambda: next_pair()[1].points.shape == (0, 3), "an empty cloud")


def test_nothing_sent_over_a_cut_link_runs_later_and_the_drive_carries_on_by_itself(robot):
    robot.control.inject(faults.BadLink(loss=1))
    robot.during(0.4)
    states, moves = len(robot.states), robot.truth().heard.moves
    robot.during(0.3, FORWARD)
    assert len(robot.states) == states
    robot.control.clear()
    robot.until_ready()
    assert robot.truth().heard.moves == moves
    set_walking(robot)


@pytest.mark.parametrize("running", ["go2", "g1"], indirect=True)
class TestUnitree:
    def test_moves_go_out_at_20_hz_at_most_and_within_the_bodys_limits(self, robot):
        moves, began = robot.truth().heard.moves, time.monotonic()
        robot.until_truth(lambda truth: truth.speed > robot.body.max_forward_mps - 0.01, "top speed", Twist(50))
        robot.during(0.4, Twist(50))
        truth = robot.truth()
        assert truth.speed <= robot.body.max_forward_mps + 1e-6
        assert truth.heard.moves - moves <= 20 * (time.monotonic() - began) + 1

    def test_after_three_frozen_seconds_at_most_three_old_moves_run_and_a_zero_follows(self, robot):
        set_walking(robot)
        with frozen(robot.simulator.emulator_pid()):
            robot.during(0.02, FORWARD)
            before = robot.truth().heard
            with frozen(robot.simulator.process.pid):
                robot.during(3, FORWARD)
                assert robot.condition.deaf
        robot.until_ready()
        after = robot.until_truth(lambda truth: truth.heard.zeros > before.zeros + 10, "the queued zeros").heard
        assert after.moves - before.moves <= 3
        assert after.halted_ns >= after.moved_ns

    def test_unitrees_own_clients_understand_the_emulator_and_are_rivals(self, robot):
        robot.during(0.2)
        began_ns, pose = time.monotonic_ns(), robot.state.pose
        with sdk_peer("client", robot.body.name) as peer:
            seen = robot.until(peer.next_line, "the SDK's readings")
            robot.until_truth(lambda truth: truth.speed > 0.2, "the SDK's move")
        robot.until(lambda: robot.condition.rival_ns > began_ns, "the rival")
        robot.until_truth(at_rest, "its last move to run out")

        assert seen["position"] == pytest.approx([*pose.xy, robot.body.base_height_m], abs=0.01)
        assert seen["quaternion_yaw"] == pytest.approx(pose.yaw, abs=0.01)
        assert seen["battery"] == pytest.approx(100 * robot.state.battery, abs=1)
        assert seen["motor_c"] == pytest.approx(robot.condition.hottest_motor_c, abs=1)
        assert abs(seen["cloud_stamp_s"] - time.time()) > 1800
        assert seen["unknown_call"] == 3203
        own = {
            "go2": {"version": "1.0.0.1", "frame": "utlidar_lidar", "point_bytes": 32, "picture": [1280, 720]},
            "g1": {"version": "1.0.0.0", "frame": "livox_frame", "point_bytes": 22, "bad_fsm": 7302},
        }[robot.body.name]
        assert {key: seen[key] for key in own} == own

    def test_only_the_go2_has_a_camera(self, robot):
        camera = robot.bridge.front_camera()
        assert (camera is not None) == (robot.body.name == "go2")
        if camera:
            with closing(camera):
                first, second = (wait_for(lambda: camera.fetch(0.5), "a picture") for _ in range(2))
                robot.control.inject(faults.CameraStall())
                assert first != second and first.startswith(b"\xff\xd8")
                wait_for(lambda: camera.fetch(0.3) is None, "the stall")
