"""Planar poses and velocities. Metres, seconds and radians; x forward, y left, angles anticlockwise."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

Point = tuple[float, float]


def wrap(angle: float) -> float:
    """The same direction, within half a turn of zero."""
    return math.remainder(angle, math.tau)


class Twist(NamedTuple):
    """A velocity in the body frame."""

    vx: float = 0.0
    vy: float = 0.0
    yaw_rate: float = 0.0

    @property
    def speed(self) -> float:
        return math.hypot(self.vx, self.vy)

    def is_finite(self) -> bool:
        return all(map(math.isfinite, self))

    def scaled(self, fraction: float) -> "Twist":
        """Slower along the same curve."""
        return Twist(self.vx * fraction, self.vy * fraction, self.yaw_rate * fraction)


STILL = Twist()


class Pose(NamedTuple):
    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    @property
    def xy(self) -> Point:
        return self.x, self.y

    def compose(self, step: "Pose") -> "Pose":
        """Where a step, given in this pose's frame, ends."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return Pose(
            self.x + cos * step.x - sin * step.y, self.y + sin * step.x + cos * step.y, wrap(self.yaw + step.yaw)
        )

    def relative(self, other: "Pose") -> "Pose":
        """Another pose as seen from this one: the inverse of `compose`."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        dx, dy = other.x - self.x, other.y - self.y
        return Pose(cos * dx + sin * dy, cos * dy - sin * dx, wrap(other.yaw - self.yaw))

    def distance_to(self, other: "Pose") -> float:
        return math.hypot(other.x - self.x, other.y - self.y)

    def advanced(self, twist: Twist, seconds: float) -> "Pose":
        """The end of the arc that a constant twist draws."""
        turn = twist.yaw_rate * seconds
        chord_s = seconds if abs(turn) < 1e-9 else 2 * math.sin(turn / 2) / twist.yaw_rate
        cos, sin = math.cos(turn / 2) * chord_s, math.sin(turn / 2) * chord_s
        return self.compose(Pose(cos * twist.vx - sin * twist.vy, sin * twist.vx + cos * twist.vy, turn))

    def document(self) -> dict[str, float]:
        """The form that users and their scripts read."""
        return {"x": round(self.x, 3), "y": round(self.y, 3), "yaw_deg": round(math.degrees(self.yaw), 1)}


def length_m(points: Sequence[Point]) -> float:
    return sum(math.dist(*pair) for pair in pairwise(points))
