"""A stand-in for SONIC: its sockets, frames, rates and quirks, on the simulator's legs. It has none of its dynamics.

The simulated stance stands for the program's state: ready is balancing, locked is waiting for `start`, and any other
is a program that has ended. It shares no code with the bridge, and ends on a frame that SONIC would drop or misread.
"""

import cmath
import json
import math
import struct
import time
from typing import NamedTuple

import msgpack
import zmq

from firmware_bridge.bodies import G1
from firmware_bridge.geometry import STILL, Twist, wrap
from firmware_bridge.interfaces import BodyState, Stance
from sim_shim.errors import SimulatorError
from sim_shim.tap import Tap

COMMANDS, FEEDBACK = "tcp://127.0.0.1:5556", "tcp://127.0.0.1:5557"
CONTROL_PERIOD_S = 0.02
PLANNER_PERIOD_S = 0.1
CONFIG_PERIOD_S = 2.0
TIMEOUT_S = 1.0
HEADER_BYTES = 1280
IDLE, SLOW_WALK = 0, 1

# These are ours: SONIC's come out of a neural network.
DEFAULT_SPEED_MPS = 0.4
TURN_GAIN = 3.0
TURN_TOLERANCE = math.radians(2)
IMU_YAW = 2.0  # The IMU's zero is not the odometry's, so a bridge that mixes them up shows.

_FIELDS = {
    "command": {"start": ("u8", 1), "stop": ("u8", 1), "planner": ("u8", 1)},
    "planner": {
        "mode": ("i32", 1),
        "movement": ("f32", 3),
        "facing": ("f32", 3),
        "speed": ("f32", 1),
        "height": ("f32", 1),
    },
}
_CODES = {"u8": "B", "i32": "i", "f32": "f"}


class Plan(NamedTuple):
    facing: float
    velocity: complex = 0j


def parse(topic: str, frame: bytes) -> dict[str, tuple[float, ...]]:
    """Each field's numbers. Raises ValueError for anything irregular."""
    body = frame.removeprefix(topic.encode())
    header, payload = json.loads(body[:HEADER_BYTES].rstrip(b"\0")), body[HEADER_BYTES:]
    described = {field["name"]: (field["dtype"], *field["shape"]) for field in header["fields"]}
    if (header["v"], header["endian"], header["count"]) != (1, "le", 1) or described != _FIELDS[topic]:
        raise ValueError(f"an unexpected header: {header}")
    layouts = {name: struct.Struct(f"<{count}{_CODES[dtype]}") for name, (dtype, count) in described.items()}
    if len(payload) != sum(layout.size for layout in layouts.values()):
        raise ValueError(f"a payload of {len(payload)} bytes")
    fields = {}
    for name, layout in layouts.items():
        fields[name], payload = layout.unpack_from(payload), payload[layout.size :]
        if not all(map(math.isfinite, fields[name])):
            raise ValueError(f"{name} is {fields[name]}")
    return fields


def plan_in(frame: bytes) -> Plan:
    fields = parse("planner", frame)
    (mode,), (speed,) = fields["mode"], fields["speed"]
    facing, movement = (complex(*fields[name][:2]) for name in ("facing", "movement"))
    if mode not in (IDLE, SLOW_WALK) or not facing or (mode == SLOW_WALK and not movement):
        raise ValueError(f"mode {mode}, facing {facing} and moving {movement}")
    if mode == IDLE:
        return Plan(cmath.phase(facing))
    return Plan(cmath.phase(facing), movement / abs(movement) * (speed if speed > 0 else DEFAULT_SPEED_MPS))


def subscriber(context: "zmq.Context[zmq.Socket[bytes]]", topic: str) -> "zmq.Socket[bytes]":
    """With SONIC's options. It leaves ZeroMQ to dial again after the default 100 to 200 ms."""
    socket = context.socket(zmq.SUB)
    socket.linger, socket.rcvhwm = 0, 3
    socket.subscribe(topic)
    socket.connect(COMMANDS)
    return socket


class SonicStandIn:
    def __init__(self, endpoint: str) -> None:
        self._tap = Tap(endpoint)
        self._context = zmq.Context()
        self._commands, self._plans = (subscriber(self._context, topic) for topic in _FIELDS)
        self._feedback = self._context.socket(zmq.PUB)
        self._feedback.sndhwm = 10
        try:
            self._feedback.bind(FEEDBACK)
        except zmq.ZMQError as error:
            raise SimulatorError(f"SONIC's stand-in cannot bind {FEEDBACK}. Is a real one running?") from error
        self._zero_yaw: float | None = None  # The odometry's yaw at the start, and so the planner's x axis.
        self._plan: Plan | None = None
        self._heard = self._planned = self._announced = -math.inf

    def turn(self) -> None:
        began = time.monotonic()
        if body := self._tap.read_body(CONTROL_PERIOD_S):
            stance = body.condition.stance
            self._listen(stance, began)
            if stance is Stance.READY:
                self._control(body.state, began)
            else:
                self._zero_yaw = None
            if stance in (Stance.READY, Stance.LOCKED) and began - self._announced >= CONFIG_PERIOD_S:
                self._announced = began
                self._feedback.send(b"robot_config" + msgpack.packb({"stand_in": True}))
        time.sleep(max(began + CONTROL_PERIOD_S - time.monotonic(), 0.0))

    def _listen(self, stance: Stance, now: float) -> None:
        while self._plans.poll(0):
            self._plan, self._heard = plan_in(self._plans.recv()), now
        while self._commands.poll(0):
            flags = {name: bool(value) for name, (value,) in parse("command", self._commands.recv()).items()}
            if flags["stop"]:
                self._tap.assume(Stance.DAMPED)
            elif not flags["planner"]:
                raise ValueError("a switch to streamed motion")
            elif flags["start"] and stance is Stance.LOCKED:
                self._tap.assume(Stance.READY)

    def _control(self, state: BodyState, now: float) -> None:
        if self._zero_yaw is None:
            self._zero_yaw, self._heard = state.pose.yaw, now  # A plan sent before the start runs now, as in SONIC.
        feedback = {
            "base_quat": _quaternion(state.pose.yaw + IMU_YAW),
            "init_base_quat": _quaternion(self._zero_yaw + IMU_YAW),
            "delta_heading": 0.0,
        }
        self._feedback.send(b"g1_debug" + msgpack.packb(feedback))
        if self._plan is None or now - self._planned < PLANNER_PERIOD_S - CONTROL_PERIOD_S / 2:
            return
        self._planned, timed_out = now, now - self._heard >= TIMEOUT_S
        twist = _follow(Plan(self._plan.facing) if timed_out else self._plan, state, state.pose.yaw - self._zero_yaw)
        self._tap.move(twist)
        if timed_out and twist == STILL:
            self._plan = None


def _follow(plan: Plan, state: BodyState, heading: float) -> Twist:
    velocity = plan.velocity * cmath.rect(1, -heading)
    error = wrap(plan.facing - heading - state.twist.yaw_rate * G1.reaction_s)  # Where the turn under way will end.
    yaw_rate = min(max(TURN_GAIN * abs(error), G1.dead_band_yaw_rate), G1.max_yaw_rate)
    return Twist(velocity.real, velocity.imag, math.copysign(yaw_rate, error) if abs(error) > TURN_TOLERANCE else 0.0)


def _quaternion(yaw: float) -> list[float]:
    return [math.cos(yaw / 2), 0.0, 0.0, math.sin(yaw / 2)]
