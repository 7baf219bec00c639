"""Each monitor, through the whole tick: how soon zero goes out, and what it takes to move again."""

import bz2
import dataclasses
import math

import pytest

from appliance.safety.faults import Code
from appliance.safety.latch import Mode, Verb
from appliance.safety.monitors.odometry import OdometryMonitor
from appliance.terrain.grid import Cell
from firmware_bridge.bodies import BODIES, GO2
from firmware_bridge.geometry import STILL, Pose
from firmware_bridge.interfaces import BodyState, Stance
from tests.control.stand import AHEAD, Stand, moves
from tests.terrain.drawn import drawn, wall_at

both_bodies = pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)


def changing(**condition):
    return lambda stand: setattr(stand, "condition", stand.condition._replace(**condition))


def setting(**attributes):
    return lambda stand: vars(stand).update(attributes)


def jumping(step):
    return lambda stand: setattr(stand, "pose", stand.pose.compose(step))


def stepping_in(cell):
    return lambda stand: setattr(stand, "floor", drawn(wall_at(stand.pose.x + stand.body.length_m / 2 + 0.08, cell)))


def mend(stand):
    sound = Stand()
    for name in ("has_odometry", "has_lidar", "roll", "battery", "condition", "frozen", "floor"):
        setattr(stand, name, getattr(sound, name))


@both_bodies
@pytest.mark.parametrize(
    ("code", "cause", "within_s"),
    [
        (Code.ODOMETRY_STALE, setting(has_odometry=False), 0.16),
        (Code.LIDAR_STALE, setting(has_lidar=False), 0.51),
        (Code.ODOMETRY_FROZEN, Stand.freeze_odometry, 1.1),
        (Code.TILT, setting(roll=0.5), 0.005),
        (Code.UNRESPONSIVE, changing(deaf=True), 0.005),
        (Code.WRONG_MODE, changing(stance=Stance.UNKNOWN), 0.005),
        (Code.MOTOR_HOT, changing(hottest_motor_c=85.0), 2.01),
        (Code.OBSTACLE, stepping_in(Cell.OBSTACLE), 0.005),
        (Code.DROP, stepping_in(Cell.DROP), 0.005),
        (Code.UNSEEN_GROUND, stepping_in(Cell.UNKNOWN), 0.005),
    ],
)
def test_a_protective_stop_holds_until_a_second_after_its_cause(body, code, cause, within_s):
    stand = Stand(body).walk(seconds=2)
    before = stand.report.grant
    cause(stand)
    assert stand.seconds_to_zero() <= within_s
    assert (stand.report.faults, stand.report.grant) == ((code,), None)
    lasting = code not in (Code.OBSTACLE, Code.DROP, Code.UNSEEN_GROUND)  # Those end once the robot has braked.
    assert not moves(stand.run_for(3 if lasting else 0.005))
    mend(stand)
    assert not moves(stand.run_for(0.95))
    assert moves(stand.run_for(0.6))
    assert stand.report.grant.version > before.version


@both_bodies
@pytest.mark.parametrize(
    ("code", "cause", "within_s"),
    [
        (Code.TAKEOVER, lambda stand: stand.happen("stick_ns"), 0.005),
        (Code.RIVAL_WRITER, lambda stand: stand.happen("rival_ns"), 0.005),
        (Code.FALL, setting(roll=1.2), 0.005),
        (Code.MODE_CHANGED, changing(stance=Stance.LOCKED), 0.005),
        (Code.ODOMETRY_JUMP, jumping(Pose(2.0, 0.0, 0.0)), 0.005),
        (Code.ODOMETRY_JUMP, jumping(Pose(0.0, 0.3, 0.0)), 0.005),
        (Code.ODOMETRY_JUMP, jumping(Pose(0.0, 0.0, math.pi / 2)), 0.005),
        (Code.BATTERY_CRITICAL, setting(battery=0.05), 2.01),
    ],
)
def test_a_latch_outlasts_its_cause(body, code, cause, within_s):
    stand = Stand(body).walk()
    cause(stand)
    assert stand.seconds_to_zero() <= within_s
    mend(stand)
    assert not moves(stand.run_for(4))
    assert (stand.report.mode, stand.report.faults) == (Mode.LATCHED, (code,))
    assert stand.report.frame == (code is Code.ODOMETRY_JUMP)
    assert not stand.ask(Verb.CLEAR)


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        (setting(has_lidar=False), "LiDAR"),
        (setting(has_odometry=False), "odometry"),
        (setting(battery=0.05), "battery"),
        (changing(stance=Stance.SITTING), "walking mode"),
        (lambda stand: stand.happen("rival_ns"), "Another program"),
    ],
)
def test_what_would_stop_the_robot_refuses_arming(cause, words):
    stand = Stand()
    cause(stand)
    stand.run_for(2.1)
    assert words in stand.ask(Verb.ARM)
    assert stand.report.mode is Mode.DISARMED
    assert not stand.postures


def test_a_robot_whose_condition_goes_unheard_is_stopped():
    stand = Stand().walk()
    heard = [stand.tick(condition=None).twist for _ in range(210)]
    assert (heard[-1], stand.report.faults) == (STILL, (Code.UNRESPONSIVE,))


def test_senseless_odometry_is_no_odometry():
    stand = Stand().walk()
    stand.frozen = BodyState(0, Pose(math.nan), STILL, 0.3, 0.0, 0.0, 0.9)
    assert stand.seconds_to_zero() <= 0.16
    assert stand.report.faults == (Code.ODOMETRY_STALE,)


def test_a_robot_that_accepts_commands_and_only_trembles_latches():
    stand = Stand().arm()
    stand.ask(Verb.RUN)
    stand.obeys, stand.path = False, AHEAD
    for tick in range(600):
        stand.pose = Pose(0.001 * (tick % 2))
        stand.tick()
    assert stand.report.faults == (Code.NOT_MOVING,)


@both_bodies
def test_odometry_in_bursts_is_no_fault(body):
    stand = Stand(body).walk()
    for tick in range(600):
        stand.has_odometry = tick % 20 == 0
        assert stand.tick().report.faults == ()


@pytest.mark.parametrize("step", [Pose(2.0, 0.0, 0.0), Pose(0.0, 0.0, math.pi / 2)])
@pytest.mark.parametrize("silent", [False, True])
def test_standing_still_earns_no_right_to_jump(step, silent):
    stand = Stand().walk()
    stand.ask(Verb.DISARM)
    stand.has_odometry = not silent
    stand.run_for(20)
    stand.has_odometry = True
    jumping(step)(stand)
    assert stand.tick().report.frame == 1


def test_the_battery_warns_then_refuses_missions_each_with_hysteresis():
    stand = Stand()
    low, reserve = (Code.BATTERY_LOW,), (Code.BATTERY_LOW, Code.BATTERY_RESERVE)
    sag = [(0.05, 1.5, ()), (0.5, 0.1, ())]
    draining = [(0.24, 2.1, low), (0.28, 3, low), (0.14, 2.1, reserve), (0.18, 3, reserve)]
    for charge, seconds, shown in [*sag, *draining, (0.22, 0.1, low), (0.31, 0.1, ())]:
        stand.battery = charge
        stand.run_for(seconds)
        assert stand.report.advisories == shown


def test_an_empty_battery_lowers_the_robot_once_it_rests():
    stand = Stand().walk()
    stand.battery = 0.05
    stand.seconds_to_zero()
    assert not stand.postures
    stand.run_for(3)
    assert stand.postures == ["sit"]
    assert "battery" in stand.ask(Verb.CLEAR)


def test_it_does_not_lower_a_robot_that_a_person_has_taken_over():
    stand = Stand().walk()
    stand.battery = 0.05
    stand.seconds_to_zero()
    stand.happen("stick_ns")
    stand.run_for(3)
    assert not stand.postures


# The fastest that the logged robot goes over a second.
LOGGED_ROBOT = dataclasses.replace(GO2, max_forward_mps=1.5, max_yaw_rate=1.8)


@pytest.fixture(scope="module")
def logged(shared):
    lines = bz2.decompress((shared / "datasets/laser_log/mit-csail.clf.bz2").read_bytes()).decode().splitlines()
    rows = [line.split() for line in lines if line.startswith("FLASER")]
    return [(round(float(row[-3]) * 1e9), Pose(*map(float, row[-9:-6]))) for row in rows]


def monitors_along(logged):
    """The monitor as it is just before each sample, of a robot that is always under command."""
    monitor, before_ns = OdometryMonitor(), logged[0][0]
    for stamp_ns, pose in logged:
        monitor.spend((stamp_ns - before_ns) / 1e9, True, stamp_ns)
        before_ns = stamp_ns
        yield monitor, BodyState(stamp_ns, pose, STILL, 0.3, 0.0, 0.0, 1.0)


def test_real_stalls_and_their_catching_up_are_no_jumps(logged):
    assert not any(monitor.has_jumped(state, LOGGED_ROBOT) for monitor, state in monitors_along(logged))


@pytest.mark.parametrize("step", [Pose(2.0, 0.0, 0.0), Pose(0.0, 0.0, math.pi / 2)])
def test_a_jump_put_into_the_real_log_is_found(logged, step):
    """At every sample but those in and just after a stall, where the robot could truly have made that step."""
    found = []
    for monitor, state in monitors_along(logged):
        if monitor.last and monitor.earned_s < 0.45:
            # The way it is turning, since a jump against a fast turn cancels out.
            way = math.copysign(1, monitor.last.pose.relative(state.pose).yaw)
            jumped = state._replace(pose=state.pose.compose(step._replace(yaw=way * step.yaw)))
            found.append(dataclasses.replace(monitor).has_jumped(jumped, LOGGED_ROBOT))
        monitor.has_jumped(state, LOGGED_ROBOT)
    assert all(found)
    assert len(found) > 0.9 * len(logged)
