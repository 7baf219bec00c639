"""From velocities to intents. No I/O.

SONIC takes no yaw rate, only a way to face. So the rate is integrated into one, which is kept near the measured
heading: a robot that is held up must not save up a turn, nor finish a large one after navd has fallen silent.
"""

import math
from dataclasses import dataclass

from firmware_bridge.geometry import Twist, wrap
from firmware_bridge.sonic.protocol import Intent

MIN_SPEED_MPS = 0.1  # Of the slow walk. Slower commands only turn the robot, as rounding up would add motion.
MAX_LEAD = math.radians(25)
HALT_SLACK = math.radians(3)
MAX_STEP_NS = 200_000_000  # After a longer silence, steering starts afresh.


@dataclass
class Steering:
    _facing: float | None = None
    _moved_ns: int | None = None  # None during a halt.

    def move(self, twist: Twist, heading: float, now_ns: int) -> Intent:
        lead = 0.0
        if self._facing is not None and self._moved_ns is not None and now_ns - self._moved_ns <= MAX_STEP_NS:
            lead = wrap(self._facing - heading) + twist.yaw_rate * (now_ns - self._moved_ns) / 1e9
        self._facing, self._moved_ns = wrap(heading + max(-MAX_LEAD, min(MAX_LEAD, lead))), now_ns
        if round(twist.speed, 6) < MIN_SPEED_MPS:
            return Intent(self._facing)
        return Intent(self._facing, twist.speed, heading + math.atan2(twist.vy, twist.vx))

    def halt(self, heading: float) -> Intent:
        """Faces the measured heading, so that the robot neither finishes its turn nor comes back from an overshoot.

        SONIC plans again at the least change of facing, so the IMU's noise is not passed on.
        """
        if self._facing is None or self._moved_ns is not None or abs(wrap(heading - self._facing)) > HALT_SLACK:
            self._facing, self._moved_ns = heading, None
        return Intent(self._facing)
