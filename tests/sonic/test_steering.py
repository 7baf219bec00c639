"""Frames and steering, with a hand-moved clock."""

import cmath
import json
import math
import random
import struct

import msgpack
import pytest
from pydantic import ValidationError
from scipy.spatial.transform import Rotation

from firmware_bridge.geometry import Twist, wrap
from firmware_bridge.settings import RobotSettings
from firmware_bridge.sonic import protocol
from firmware_bridge.sonic.protocol import Intent
from firmware_bridge.sonic.steering import MAX_LEAD, Steering
from sim_shim.unitree import sonic

MS = 1_000_000


def test_a_halt_is_mode_0_with_no_movement_and_default_speed_and_height():
    frame = Intent(math.pi / 2).frame()
    header = json.loads(frame[7:1287].rstrip(b"\0"))
    assert frame[:7] == b"planner"
    assert [field["name"] for field in header["fields"]] == ["mode", "movement", "facing", "speed", "height"]
    assert struct.unpack("<i8f", frame[1287:]) == pytest.approx((0, 0, 0, 0, 0, 1, 0, -1, -1), abs=1e-7)


def test_starting_selects_the_planner_and_leaves_stop_unset():
    assert sonic.parse("command", protocol.START) == {"start": (1,), "stop": (0,), "planner": (1,)}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda frame: frame[:-1],
        lambda frame: frame + b"\0",
        lambda frame: frame[:1031] + frame[1287:],  # The header's size in some of SONIC's comments.
        lambda frame: frame.replace(b"f32", b"f64", 1),
        lambda frame: frame.replace(b'"le"', b'"be"'),
        lambda frame: frame[:-8] + struct.pack("<2f", math.nan, -1),
        lambda frame: frame[:1287] + struct.pack("<i", 3) + frame[1291:],
    ],
)
def test_the_stand_in_takes_no_irregular_frame(spoil):
    frame = Intent(0.5, 0.3, 1.0).frame()
    assert sonic.plan_in(frame) == pytest.approx((0.5, cmath.rect(0.3, 1.0)))
    with pytest.raises(ValueError):
        sonic.plan_in(spoil(frame))


def feedback(**fields):
    return protocol.STATE_TOPIC + msgpack.packb(fields)


def quaternion(*yaw_pitch_roll):
    return Rotation.from_euler("ZYX", yaw_pitch_roll).as_quat(scalar_first=True).tolist()


def test_the_heading_counts_from_where_sonic_was_started():
    frame = feedback(base_quat=quaternion(-3, 0.1, -0.2), init_base_quat=quaternion(2.5, -0.1, 0), delta_heading=0.25)
    assert protocol.heading_in(frame) == pytest.approx(wrap(-3 - 2.5 - 0.25))


@pytest.mark.parametrize(
    "spoilt",
    [{"init_base_quat": None}, {"base_quat": [0, 0, 0, 0]}, {"base_quat": [1, 0]}, {"delta_heading": math.nan}],
)
def test_doubtful_feedback_gives_no_heading(spoilt):
    whole = {"base_quat": [1, 0, 0, 0], "init_base_quat": [1, 0, 0, 0], "delta_heading": 0}
    assert protocol.heading_in(feedback(**whole)) == 0
    for frame in (feedback(**whole | spoilt), feedback(), feedback(**whole)[:-3]):
        assert protocol.heading_in(frame) is None


def test_a_velocity_is_turned_into_the_planners_frame():
    plan = sonic.plan_in(Steering().move(Twist(0.3, 0.1), math.pi / 2, 0).frame())
    assert plan == pytest.approx((math.pi / 2, -0.1 + 0.3j))


def test_a_yaw_rate_is_kept_by_a_robot_that_lags():
    steering, heading = Steering(), 3.0
    for step in range(200):
        facing = steering.move(Twist(0, 0, 0.4), wrap(heading), step * 50 * MS).facing
        heading += wrap(facing - heading) / 8
    assert heading + wrap(facing - heading) == pytest.approx(3.0 + 0.4 * 199 * 0.05)


def test_a_robot_that_is_held_saves_up_no_turn():
    steering = Steering()
    assert [steering.move(Twist(0, 0, -0.6), 1.0, step * 50 * MS) for step in range(99)][-1] == Intent(1.0 - MAX_LEAD)
    assert steering.move(Twist(0, 0, -0.6), 1.0, 6000 * MS) == Intent(1.0)


def test_a_halt_faces_the_measured_heading_and_follows_an_overshoot_but_not_noise():
    steering = Steering()
    for step in range(3):
        steering.move(Twist(0.3, 0, 0.3), 1.0, step * 50 * MS)
    assert [steering.halt(heading) for heading in (1.0, 1.01, 1.2, 1.19)] == [Intent(1.0)] * 2 + [Intent(1.2)] * 2


def test_no_command_becomes_faster_or_sonics_default_pace():
    draw = random.Random(0)
    for _ in range(2000):
        twist = Twist(*(draw.uniform(-0.3, 0.3) * draw.choice([0, 1e-30, 1, 1]) for _ in range(3)))
        speed = abs(sonic.plan_in(Steering().move(twist, draw.uniform(-3, 3), 0).frame()).velocity)
        assert speed == pytest.approx(twist.speed if twist.speed >= 0.1 else 0)


def settings(model="g1", **table):
    return RobotSettings(model=model, bridge="sonic", interface="eth0", sonic=table)


def test_the_port_is_on_loopback_unless_one_address_is_named():
    assert settings().sonic.commands == settings(commands="tcp://localhost:5556").sonic.commands == sonic.COMMANDS
    for wrong in ("tcp://*:5556", "tcp://0.0.0.0:5556", "tcp://thor:5556", "tcp://1.2.3:5556", "127.0.0.1:5556"):
        with pytest.raises(ValidationError):
            settings(commands=wrong)
    with pytest.raises(ValidationError, match="only a G1"):
        settings("go2")
