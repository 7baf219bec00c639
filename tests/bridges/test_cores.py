"""The Unitree bridge's rules and formats, with no network and a clock moved by hand."""

import cmath
import dataclasses
import math
import random
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from unitree_sdk2py.idl import default
from unitree_sdk2py.idl.sensor_msgs.msg.dds_ import PointCloud2_, PointField_

from firmware_bridge.geometry import STILL, Pose, Twist
from firmware_bridge.interfaces import Stance
from firmware_bridge.unitree import g1, go2, topics
from firmware_bridge.unitree.arrivals import MAX_DELAY_NS, Arrivals
from firmware_bridge.unitree.odometry import VelocityFrame
from firmware_bridge.unitree.pacing import Pacer
from firmware_bridge.unitree.point_cloud import read_returns
from firmware_bridge.unitree.postures import Squat, Transition
from firmware_bridge.unitree.rivals import asks_to_move
from firmware_bridge.unitree.robot import mode_from
from firmware_bridge.unitree.service import Call
from firmware_bridge.unitree.telemetry import Telemetry
from sim_shim.unitree.firmware import ArmActions

MS = 1_000_000
WALK = Twist(0.3)


@pytest.mark.parametrize(
    ("state_ms", "answered_ms", "moved_ms", "verdict"),
    [(99, 299, 50, WALK), (100, 299, 50, STILL), (99, 300, 50, STILL), (99, 299, 49, None), (100, 0, 0, STILL)],
)
def test_each_limit_of_pacing_has_two_sides(state_ms, answered_ms, moved_ms, verdict):
    pacer = Pacer(-state_ms * MS, -answered_ms * MS, -moved_ms * MS)
    assert pacer.admit(WALK, 0) == verdict
    assert pacer.admit(STILL, 0) == STILL


def test_no_move_goes_to_a_robot_never_heard_and_zeros_buy_no_extra_moves():
    assert Pacer().admit(WALK, 0) == STILL
    pacer = Pacer(0, 0)
    assert [pacer.admit(twist, ms * MS) for ms, twist in enumerate([WALK, STILL, WALK])] == [WALK, STILL, None]


def test_at_most_three_moves_are_left_with_a_robot_that_freezes_whenever_it_does():
    draw = random.Random(0)
    for _ in range(200):
        pacer, now_ns, frozen_ns, queued = Pacer(), 0, draw.randrange(200 * MS, 300 * MS), []
        while (now_ns := now_ns + draw.randrange(10 * MS)) < 800 * MS:
            if now_ns < frozen_ns + 10 * MS:  # What was on its way is still taken for fresh.
                pacer.state_ns = pacer.answered_ns = now_ns
            if (sent := pacer.admit(WALK, now_ns)) is not None and now_ns > frozen_ns - 10 * MS:
                queued.append(sent)
        assert 1 <= queued.count(WALK) <= 3 and queued[-1] == STILL


@pytest.mark.parametrize(
    "stamp", [lambda _: 0, lambda ns: ns + 11 * 30 * 86_400 * 10**9, lambda ns: 10**18 - ns, lambda ns: 3 * ns]
)
def test_whatever_the_stamps_a_prompt_message_is_as_old_as_its_arrival(stamp):
    arrivals, times_ns = Arrivals(), range(10**9, 9 * 10**9, 100 * MS)
    assert [arrivals.sent_ns(stamp(ns), ns) for ns in times_ns] == list(times_ns)


def test_stamps_show_which_message_was_held_up_and_only_so_far():
    arrivals = Arrivals()
    for sent_ms, delay_ms, shown_ms in ((100, 0, 0), (200, 40, 40), (300, 0, 0), (400, 9000, MAX_DELAY_NS // MS)):
        arrived_ns = (sent_ms + delay_ms) * MS
        assert arrived_ns - arrivals.sent_ns(10**15 + sent_ms * MS, arrived_ns) == shown_ms * MS


@pytest.mark.parametrize("in_world", [False, True])
@pytest.mark.parametrize("yaw", [0.0, 0.4, -2.0, math.pi])
def test_the_velocitys_frame_is_found_within_centimetres_even_after_a_jump(in_world, yaw):
    frame, pose, twist = VelocityFrame(), Pose(5, -3, yaw), Twist(0.3, 0.1)
    told = complex(0.3, 0.1) * (cmath.exp(1j * yaw) if in_world else 1)
    for steps in (2, 1500):
        for _ in range(steps):
            pose = pose.advanced(twist, 0.005)
            found = frame.on_body(told, pose)
        assert found == pytest.approx(complex(0.3, 0.1))
        pose = pose.compose(Pose(-20, 0))


def calls_on_the_way(robot, table, posture, codes):
    transition = Transition(posture, 0, robot.step)
    calls = [transition.next_call(mode_from(table, "", code)) for code in codes]
    return [call.parameter.get("data", call.api_id) for call in calls if call]


def test_the_squats_toggle_is_sent_once_and_a_limp_g1_is_left_alone():
    assert calls_on_the_way(g1.G1, g1.FSM, "stand", [706, 706, 706, 500]) == [706]
    assert calls_on_the_way(g1.G1, g1.FSM, "sit", [500, 500, 706, 706]) == [706]
    assert calls_on_the_way(g1.G1, g1.FSM, "sit", [706]) == calls_on_the_way(g1.G1, g1.FSM, "stand", [0, 1, 3]) == []


@pytest.mark.parametrize("floor_m", [0.0, -0.6, 2.0])
def test_a_squat_is_busy_until_it_has_settled_low_and_is_toggled_only_then(floor_m):
    squat, now_ns = Squat(g1.SQUAT, 0.75), 0

    def after(code, heights_m):
        nonlocal now_ns
        for height_m in heights_m:
            squat.hear(floor_m + height_m, now_ns := now_ns + 100 * MS, mode := mode_from(g1.FSM, "", code))
        return squat.judge(mode)

    assert after(500, [0.75] * 9).stance is Stance.READY
    assert after(706, [0.75] * 9).stance is Stance.BUSY
    stand = Transition("stand", 0, g1.G1.step)
    assert (sinking := after(706, np.linspace(0.75, 0.4, 12))).stance is Stance.BUSY and not stand.next_call(sinking)
    assert (down := after(706, [0.4] * 9)).stance is Stance.SITTING and stand.next_call(down)
    assert (rising := after(706, [0.45])).stance is Stance.BUSY and not stand.next_call(rising)
    assert not stand.next_call(down)


def test_a_robot_that_stands_is_at_most_told_to_balance():
    assert calls_on_the_way(go2.GO2, go2.MODES, "stand", [0]) == [1002]
    assert calls_on_the_way(g1.G1, g1.FSM, "stand", [200, 500, 501]) == []


@pytest.mark.parametrize(("casing_c", "winding_c", "hottest_c"), [(60, 90, 60), (60, 116, 81), (81, 90, 81)])
def test_a_g1s_casing_and_winding_each_have_their_own_limit(casing_c, winding_c, hottest_c):
    motors = topics.HG_LOW_STATE.blank()["motor_state"]
    motors["temperature"][3] = casing_c, winding_c
    assert g1.G1.hottest_c(motors) == hottest_c


def test_a_robot_whose_low_state_falls_silent_counts_as_deaf(monkeypatch):
    clock, waiting = SimpleNamespace(ns=10**12), {g1.G1.low_state.name: [(topics.HG_LOW_STATE.blank(), 0)]}
    monkeypatch.setattr("time.monotonic_ns", lambda: clock.ns)
    session = SimpleNamespace(reader=lambda topic, _=1: SimpleNamespace(take=lambda: waiting.pop(topic.name, [])))
    with closing(Telemetry(session, g1.G1)) as telemetry:
        for deaf in (False, False, True):
            telemetry.state()
            condition = telemetry.condition(mode_from(g1.FSM, "FSM", 500))
            assert condition.deaf == ("lowstate is silent" in condition.mode) == deaf
            clock.ns += 300 * MS


def test_a_go2_is_unlocked_after_it_has_risen():
    assert calls_on_the_way(go2.GO2, go2.STATES, "stand", [1004, 1004, 1006, 1002, 1002]) == [1006, 1002]


def test_no_way_to_a_posture_damps_the_joints():
    for posture in ("stand", "sit"):
        assert 1001 not in calls_on_the_way(go2.GO2, go2.STATES, posture, go2.STATES)
        assert {0, 1}.isdisjoint(calls_on_the_way(g1.G1, g1.FSM, posture, g1.FSM))
    assert mode_from(go2.STATES, "state", 2011).stance is Stance.UNKNOWN


@pytest.mark.parametrize(
    ("api_id", "parameter", "moves"),
    [
        (1008, {"x": 0, "y": -0.0, "z": 0.0}, False),
        (1008, {"x": 0, "y": 0, "z": 1e-3}, True),
        (1008, {"x": math.nan, "y": 0, "z": 0}, True),
        (1008, {"x": 1}, True),
        (1008, None, True),
        (1007, {"x": 1, "y": 0, "z": 0}, False),
        (7105, {"velocity": [0, 0, 0], "duration": 1}, False),
        (7105, {"velocity": [0, 0.2, 0], "duration": 864000}, True),
    ],
)
def test_only_a_velocity_that_may_not_be_zero_is_a_rival(api_id, parameter, moves):
    robot = g1.G1 if api_id > 7000 else go2.GO2
    assert asks_to_move(Call(api_id, parameter).request(1), robot.velocity_calls[0]) == moves


@pytest.mark.parametrize(("mode", "moves"), [(0, False), (1, False), (2, True)])
def test_a_walk_to_the_origin_is_a_rival_though_its_numbers_are_zero(mode, moves):
    call = go2.GO2.velocity_calls[1]
    assert asks_to_move(Call(call.api_id, {"x": 0, "y": 0, "yaw": 0, "mode": mode}).request(1), call) == moves


@pytest.mark.parametrize("key", ["data", "action_id"])
def test_the_emulator_takes_an_arm_action_from_the_python_and_the_cpp_sdk(key):
    performed = []
    assert ArmActions(SimpleNamespace(perform=performed.append)).answer(7106, f'{{"{key}": 26}}') == (0, "")
    assert performed == [26]


def numbered(member, numbers):
    """An SDK message with a different number in each place, as far as a byte has them."""
    if dataclasses.is_dataclass(member):
        return type(member)(*(numbered(inner, numbers) for inner in vars(member).values()))
    return [numbered(inner, numbers) for inner in member] if isinstance(member, list) else numbers.randrange(1, 127)


def assert_same(record, member):
    if dataclasses.is_dataclass(member):
        assert set(vars(member)) - set(record.dtype.names) <= {"mode"}  # Displaced in the first motor.
        for name in record.dtype.names:
            assert_same(record[name], getattr(member, name))
    elif isinstance(member, list):
        for pair in zip(record, member, strict=True):
            assert_same(*pair)
    else:
        assert record == member


@pytest.mark.parametrize(
    ("record", "name"),
    [
        (topics.SPORT_STATE, "go_msg_dds__SportModeState_"),
        (topics.GO_LOW_STATE, "go_msg_dds__LowState_"),
        (topics.REMOTE_EVENT, "go_msg_dds__WirelessController_"),
        (topics.HG_LOW_STATE, "hg_msg_dds__LowState_"),
        (topics.HG_BATTERY, "hg_msg_dds__BmsState_"),
    ],
)
def test_a_record_has_every_number_where_the_sdk_puts_it(record, name):
    message = numbered(getattr(default, f"unitree_{name}")(), random.Random(name))
    data = message.serialize()
    assert_same(record.decode(data), message)
    assert len(record.encode(record.blank())) == len(data)
    with pytest.raises(ValueError):
        record.decode(data[:-1])


def sdk_cloud(points, **changes):
    codes = {"f4": 7, "f8": 8, "u4": 6}
    fields = [PointField_(name, at, codes[kind.str[1:]], 1) for name, (kind, at) in points.dtype.fields.items()]
    big_endian, size = points.dtype["x"].byteorder == ">", points.itemsize
    header, data = default.std_msgs_msg_dds__Header_(), list(points.tobytes())
    cloud = PointCloud2_(header, 1, len(points), fields, big_endian, size, size * len(points), data, True)
    return dataclasses.replace(cloud, **changes).serialize()


@pytest.mark.parametrize(
    ("number", "time", "times"),
    [("<f4", "<f4", [0, 0.05, 0.1]), (">f8", ">u4", [0, 5e7, 1e8]), ("<f4", "<f8", [7, 7, 7]), ("<f4", None, [])],
)
def test_a_cloud_is_read_by_its_own_description(number, time, times):
    points = np.zeros(3, [*([("time", time)] if time else []), ("z", number), ("x", number), ("y", number)])
    points["x"], points["z"] = [1, 0, 2], [3, 0, 0]
    if time:
        points["time"] = times
    returns = read_returns(topics.CLOUD.decode(sdk_cloud(points)), 0.1)
    assert returns.dtype == np.float32
    assert returns == pytest.approx(np.array([[1, 0, 3, -0.1], [2, 0, 0, 0]]))


@pytest.mark.parametrize("changes", [{"width": 9, "row_step": 108}, {"fields": []}, {"point_step": 4, "row_step": 12}])
def test_a_cloud_that_contradicts_itself_is_refused(changes):
    data = sdk_cloud(np.ones(3, [(axis, "<f4") for axis in "xyz"]), **changes)
    with pytest.raises(ValueError):
        read_returns(topics.CLOUD.decode(data), 0.1)
    with pytest.raises(ValueError):
        topics.CLOUD.decode(data[:30])
