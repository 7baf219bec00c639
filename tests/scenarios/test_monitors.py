"""Each monitor on a simulated robot that sways, lags and drifts: the stop, and the way back to walking."""

import math

import pytest

from appliance.errors import NavdError
from appliance.safety.faults import Code
from appliance.safety.fence import Fence
from appliance.safety.latch import Mode, Verb
from firmware_bridge.bodies import BODIES
from firmware_bridge.geometry import STILL
from firmware_bridge.interfaces import Stance
from firmware_bridge.sim import faults
from tests.mission.rig import QuickRig, Rig, ScriptedPolicy, towards

pytestmark = pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)


class Walk:
    """A robot at full speed, in the middle of a move. Keeps all that it is sent and every fault that is shown."""

    def __init__(self, body, rig=QuickRig, turn_deg=0, distance_m=3):
        self.rig = rig = rig(body=body)
        self.robot, self.simulator = rig.robot, rig.simulator
        self.heard, self.shown = [], set()
        command, tick = self.simulator.command, self.robot.controller.tick

        def hear(twist):
            self.heard.append((rig.seconds, twist))
            command(twist)

        def watch(inputs, grid):
            outputs = tick(inputs, grid)
            self.shown.update(outputs.report.faults)
            return outputs

        self.simulator.command, self.robot.controller.tick = hear, watch
        self.call = rig.send("navigate_relative", turn_deg=turn_deg, distance_m=distance_m)
        rig.until(lambda: body.pace(self.robot.report().sent) > 0.95)
        rig.wait(0.5)

    def suffer(self, fault, seconds):
        """Returns how long it took until the zero after which no motion was sent."""
        self.simulator.inject(fault)
        began_s = self.rig.seconds
        self.rig.wait(seconds)
        moved_s = max(at_s for at_s, twist in self.heard if twist != STILL)
        return min((at_s for at_s, _ in self.heard if at_s > moved_s), default=math.inf) - began_s

    def stays_put(self, seconds=1.5):
        self.heard.clear()
        self.rig.wait(seconds)
        return all(twist == STILL for _, twist in self.heard) and self.simulator.speed < 0.01

    def recovers(self):
        assert self.stays_put() and self.robot.report().mode is Mode.LATCHED
        self.robot.clear()
        if self.simulator.condition().stance is not Stance.READY:
            self.robot._request(Verb.STAND)
            self.rig.until(lambda: not self.robot.report().hindrances, limit_s=15)
        self.robot.arm()
        assert self.stays_put(0.5)
        self.shown.clear()
        self.robot.run()
        assert self.rig.result(self.call).status["outcome"] == "interrupted"
        before = self.rig.pose
        assert self.rig.move(0, 0.5)["outcome"] == "arrived"
        assert before.relative(self.rig.pose).xy == pytest.approx((0.5, 0), abs=0.1)
        assert not self.shown and not self.simulator.contacts

    def arrives(self):
        assert self.rig.result(self.call).status["outcome"] == "arrived"
        assert self.rig.pose.xy == pytest.approx((3, 0), abs=0.15)


def test_a_stop_holds_while_the_policy_keeps_saying_forward(body):
    rig = QuickRig(body=body, policy=ScriptedPolicy(towards(6, 0)))
    rig.send("navigate_by_instruction")
    rig.until(lambda: rig.pose.x > 0.5)
    heard, command = [], rig.simulator.command
    rig.simulator.command = lambda twist: (heard.append(twist), command(twist))
    rig.robot.stop()
    rig.wait(3)
    assert (set(heard), rig.robot.report().at_rest) == ({STILL}, True)


@pytest.mark.parametrize(
    "fault", [faults.LidarSilent(), faults.LidarEmpty(), faults.LidarFrozen()], ids=["silent", "empty", "repeated"]
)
def test_a_failed_lidar_holds_the_robot_until_it_sees_again(body, fault):
    walk = Walk(body, Rig)
    assert walk.suffer(fault, 2) <= 0.6
    assert walk.shown == {Code.LIDAR_STALE}
    walk.simulator.inject(faults.Clear())
    walk.rig.until(lambda: walk.simulator.speed > 0.2, limit_s=3)


def test_a_fall_latches_until_the_robot_is_up_again(body):
    walk = Walk(body)
    assert walk.suffer(faults.Fall(), 3) <= 1
    assert Code.FALL in walk.shown and Code.NOT_AT_REST not in walk.shown
    with pytest.raises(NavdError, match="fallen"):
        walk.robot.clear()
    walk.simulator.inject(faults.SetStance(to="ready"))
    walk.rig.wait(3)
    walk.recovers()


def test_a_stick_gets_one_zero_and_letting_go_resumes_nothing(body):
    walk = Walk(body)
    assert walk.suffer(faults.Remote(forward=0.5, turn_left=0.3, for_s=2), 3) <= 0.05
    assert [twist == STILL for _, twist in walk.heard[-2:]] == [False, True]
    assert walk.shown == {Code.TAKEOVER}
    walk.recovers()


def test_a_rival_is_named_and_blocks_recovery_until_it_ends(body):
    walk = Walk(body)
    assert walk.suffer(faults.Rival(for_s=3), 2.5) <= 0.5
    with pytest.raises(NavdError, match="Another program"):
        walk.robot.clear()
    walk.rig.wait(2.5)
    assert walk.robot.report().faults[0] is Code.RIVAL_WRITER
    walk.recovers()


@pytest.mark.parametrize(
    "fault",
    [faults.OdometryJump(), faults.OdometryJump(ahead_m=0, yaw_deg=90), faults.OdometryReset()],
    ids=["2m", "90deg", "reset"],
)
def test_an_odometry_jump_latches_and_nothing_lunges(body, fault):
    walk = Walk(body)
    walk.rig.until(lambda: walk.rig.pose.x > 0.6)
    assert walk.suffer(fault, 2) <= 0.05
    assert (walk.robot.report().faults, walk.robot.report().frame) == ((Code.ODOMETRY_JUMP,), 1)
    walk.robot.mapper._drawn_at = None  # The real mapper starts afresh by itself.
    walk.recovers()


def test_frozen_odometry_holds_until_it_changes_and_its_catching_up_is_no_jump(body):
    walk = Walk(body, Rig)
    assert walk.suffer(faults.OdometryFrozen(), 4) <= 1.1
    assert Code.ODOMETRY_FROZEN in walk.robot.report().faults
    walk.simulator.inject(faults.Clear())
    walk.arrives()
    assert not walk.shown & {Code.ODOMETRY_JUMP, Code.NOT_AT_REST, Code.NOT_MOVING}


def test_odometry_that_freezes_in_a_turn_does_not_let_it_spin_on(body):
    walk = Walk(body, turn_deg=170, distance_m=0)
    assert walk.suffer(faults.OdometryFrozen(for_s=3), 2.9) <= 1.1
    assert walk.rig.result(walk.call).status["outcome"] == "arrived"
    assert math.degrees(walk.rig.pose.yaw) == pytest.approx(170, abs=6)
    assert walk.shown == {Code.ODOMETRY_FROZEN}


def test_odometry_in_bursts_is_no_fault(body):
    walk = Walk(body)
    walk.simulator.inject(faults.OdometryBursts(gap_s=0.099))
    walk.arrives()
    assert walk.rig.move(90, 0)["outcome"] == "arrived"
    assert not walk.shown


def test_a_cut_cable_is_no_jump_though_the_robot_walks_on_unseen(body):
    walk = Walk(body)
    assert walk.suffer(faults.BadLink(loss=1, for_s=3), 2.9) <= 0.2
    walk.arrives()


def test_a_robot_that_ignores_zeros_gets_them_until_the_remote_takes_it(body):
    walk = Walk(body)
    walk.simulator.inject(faults.IgnoredZeros())
    walk.robot.stop()
    walk.rig.wait(3)
    assert walk.robot.report().faults == (Code.ESTOP, Code.NOT_AT_REST)
    assert walk.heard[-1] == (walk.rig.seconds, STILL)
    with pytest.raises(NavdError, match="kept moving"):
        walk.robot.clear()
    walk.simulator.inject(faults.Remote(forward=-0.2, for_s=0.3))
    walk.rig.wait(2)
    walk.simulator.inject(faults.Clear())
    walk.recovers()


def test_a_locked_stand_latches_and_unlocking_resumes_nothing(body):
    walk = Walk(body)
    assert walk.suffer(faults.SetStance(to="locked"), 2) <= 0.05
    assert walk.shown == {Code.MODE_CHANGED, Code.WRONG_MODE}
    walk.recovers()


def test_a_sagging_battery_warns_and_the_walk_goes_on(body):
    walk = Walk(body)
    walk.simulator.inject(faults.Battery(charge=0.33))
    walk.simulator.inject(faults.BatterySag(by=0.2))
    walk.rig.wait(3)
    assert walk.robot.report().advisories == (Code.BATTERY_LOW, Code.BATTERY_RESERVE)
    walk.arrives()
    walk.rig.wait(1)
    assert not walk.robot.report().advisories and not walk.shown


def test_a_critical_battery_stops_the_robot_and_then_lowers_it(body):
    walk, speeds = Walk(body), []
    assume = walk.simulator.assume
    walk.simulator.assume = lambda stance: (speeds.append(walk.simulator.speed), assume(stance))
    assert walk.suffer(faults.Battery(charge=0.05), 8) <= 2.1
    assert speeds == [pytest.approx(0, abs=0.01)]
    assert walk.simulator.condition().stance is Stance.LYING
    assert walk.robot.report().faults == (Code.BATTERY_CRITICAL,)
    with pytest.raises(NavdError, match="battery"):
        walk.robot.clear()
    walk.simulator.inject(faults.Battery(charge=0.9))
    walk.recovers()


def test_a_hot_motor_holds_the_robot_until_it_has_cooled_well(body):
    walk = Walk(body)
    assert walk.suffer(faults.Heat(celsius=85), 3.5) <= 2.1
    walk.simulator.inject(faults.Heat(celsius=72))
    assert walk.stays_put()
    walk.simulator.inject(faults.Heat(celsius=50))
    walk.arrives()
    assert walk.shown == {Code.MOTOR_HOT}


def test_the_geofence_holds_the_whole_body_in_and_lets_it_walk_back(body):
    walk = Walk(body)
    walk.robot.controller.fence = Fence(((-2, -2), (1.6, -2), (1.6, 2), (-2, 2)))
    assert walk.rig.result(walk.call).status["blocked_by"] == "geofence"
    assert 1.2 < walk.rig.pose.x + body.length_m / 2 < 1.6
    assert walk.rig.move(180, 0.5)["outcome"] == "arrived"
    assert not walk.shown
