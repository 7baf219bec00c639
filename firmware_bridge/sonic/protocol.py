"""What SONIC reads with `--input-type zmq_manager`, and what it publishes.

A frame to SONIC is a topic, a JSON header padded with zeros, and packed fields. A frame from it is a topic and msgpack.
Its `stop` flag damps every joint and ends the program, so nothing here can set it.

Directions are in the frame of SONIC's planner, whose x axis is where the robot faced when SONIC was started. That is
neither the IMU's frame nor the odometry's, and only SONIC's own feedback says where it lies.
"""

import json
import math
import struct
from typing import NamedTuple

import msgpack

from firmware_bridge.geometry import wrap

PLANNER_TOPIC = b"planner"
STATE_TOPIC = b"g1_debug"  # At 50 Hz, and only while SONIC balances the robot.
CONFIG_TOPIC = b"robot_config"  # Every 2 s, before the start too.

_HEADER_BYTES = 1280
_IDLE, _SLOW_WALK = 0, 1
_DEFAULT = -1.0


def _prefix(topic: bytes, *fields: tuple[str, str, int]) -> bytes:
    described = [{"name": name, "dtype": dtype, "shape": [count]} for name, dtype, count in fields]
    header = json.dumps({"v": 1, "endian": "le", "count": 1, "fields": described})
    return topic + header.encode().ljust(_HEADER_BYTES, b"\0")


START = _prefix(b"command", ("start", "u8", 1), ("stop", "u8", 1), ("planner", "u8", 1)) + bytes([True, False, True])
_PLANNER = _prefix(
    PLANNER_TOPIC,
    ("mode", "i32", 1),
    ("movement", "f32", 3),
    ("facing", "f32", 3),
    ("speed", "f32", 1),
    ("height", "f32", 1),
)


class Intent(NamedTuple):
    """Stand or walk, and face a way. The angles are in the planner's frame."""

    facing: float
    speed: float = 0.0
    course: float = 0.0

    def frame(self) -> bytes:
        """SONIC takes a speed of zero for its default pace, so standing is a mode and not a speed."""
        mode, movement, speed = (
            (_SLOW_WALK, _unit(self.course), self.speed) if self.speed else (_IDLE, (0, 0, 0), _DEFAULT)
        )
        return _PLANNER + struct.pack("<i3f3fff", mode, *movement, *_unit(self.facing), speed, _DEFAULT)


def heading_in(state_frame: bytes) -> float | None:
    """The measured heading in the planner's frame, or None if the frame does not give one."""
    try:
        state = msgpack.unpackb(state_frame[len(STATE_TOPIC) :])
        heading = _yaw(*state["base_quat"]) - _yaw(*state["init_base_quat"]) - state["delta_heading"]
        return wrap(heading) if math.isfinite(heading) else None
    except (ValueError, LookupError, TypeError):
        return None


def _unit(angle: float) -> tuple[float, float, float]:
    return math.cos(angle), math.sin(angle), 0.0


def _yaw(w: float, x: float, y: float, z: float) -> float:
    if not math.isclose(math.hypot(w, x, y, z), 1, abs_tol=0.01):
        raise ValueError("not a rotation")
    return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
