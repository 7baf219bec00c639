"""The one shape that scenery is made of, and short ways to write floors, walls and ramps with it."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.geometry import Point, Pose

Span = tuple[float, float]
Pattern = Literal["plain", "planks", "tiles", "fabric", "panels", "books"]

WALL_HEIGHT_M = 2.5
SLAB_M = 0.2


class Eye(NamedTuple):
    pose: Pose
    z: float
    pitch: float = 0.0  # Downwards.

    @property
    def axes(self) -> NDArray[np.float64]:
        """Right, down and forward, as rows."""
        cos, sin, level, dip = (
            math.cos(self.pose.yaw),
            math.sin(self.pose.yaw),
            math.cos(self.pitch),
            math.sin(self.pitch),
        )
        return np.array([(sin, -cos, 0.0), (-cos * dip, -sin * dip, -level), (cos * level, sin * level, -dip)])


class Finish(NamedTuple):
    """How a surface looks to the cameras."""

    colour: tuple[int, int, int]
    pattern: Pattern = "plain"


PLASTER = Finish((226, 221, 208), "panels")
PARQUET = Finish((188, 146, 98), "planks")
CEILING = Finish((245, 245, 242))
CARDBOARD = Finish((196, 120, 56), "fabric")


@dataclass(frozen=True, slots=True)
class Box:
    """An upright box. With a slope, its top and bottom rise along its length, and their heights hold at its centre."""

    centre: Pose
    length_m: float
    width_m: float
    bottom_m: float
    top_m: float
    finish: Finish = CARDBOARD
    slope: float = 0.0

    def __post_init__(self) -> None:
        sizes = (self.length_m, self.width_m, self.top_m - self.bottom_m)
        if not all(map(math.isfinite, (*self.centre, *sizes, self.slope))) or min(sizes) <= 0:
            raise ValueError(f"A box needs a finite place and positive sizes: {self}")

    def moved(self, frame: Pose) -> "Box":
        """This box, given in `frame`, in the frame that `frame` is given in."""
        return replace(self, centre=frame.compose(self.centre))

    def frame(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """The centre, the half sizes, and the axes as columns, sheared by the slope."""
        x, y, yaw = self.centre
        cos, sin = math.cos(yaw), math.sin(yaw)
        return (
            np.array([x, y, (self.bottom_m + self.top_m) / 2]),
            np.array([self.length_m, self.width_m, self.top_m - self.bottom_m]) / 2,
            np.array([[cos, -sin, 0], [sin, cos, 0], [self.slope, 0, 1]]),
        )

    def reach(self, direction: float) -> float:
        """How far the outline extends from the centre, measured along a direction."""
        angle = direction - self.centre.yaw
        return (self.length_m * abs(math.cos(angle)) + self.width_m * abs(math.sin(angle))) / 2

    def rise_near(self, x: float, y: float) -> float:
        """How much the slope lifts the part of the box that is nearest to a point."""
        if not self.slope:
            return 0.0
        along = self.centre.relative(Pose(x, y)).x
        return self.slope * max(-self.length_m / 2, min(self.length_m / 2, along))

    def covers(self, x: float, y: float) -> bool:
        cos, sin = math.cos(self.centre.yaw), math.sin(self.centre.yaw)
        dx, dy = x - self.centre.x, y - self.centre.y
        seam_m = 1e-6  # Floor pieces that meet must leave no crack.
        return (
            abs(cos * dx + sin * dy) <= self.length_m / 2 + seam_m
            and abs(cos * dy - sin * dx) <= self.width_m / 2 + seam_m
        )

    def overlap(self, other: "Box") -> float:
        """How far two outlines reach into each other, seen from above; zero when they are apart."""
        dx, dy = other.centre.x - self.centre.x, other.centre.y - self.centre.y
        depth = math.inf
        for yaw in (self.centre.yaw, other.centre.yaw):
            for axis in (yaw, yaw + math.pi / 2):
                apart = abs(dx * math.cos(axis) + dy * math.sin(axis))
                depth = min(depth, self.reach(axis) + other.reach(axis) - apart)
                if depth <= 0:
                    return 0.0
        return depth


def block(x: Span, y: Span, z: Span, finish: Finish = CARDBOARD) -> Box:
    """A box along the axes, from its low and high limits: a sill, a step, a crate, a person."""
    return Box(Pose((x[0] + x[1]) / 2, (y[0] + y[1]) / 2), x[1] - x[0], y[1] - y[0], z[0], z[1], finish)


def floor(x: Span, y: Span, height_m: float = 0.0, finish: Finish = PARQUET) -> Box:
    """A piece of floor. Where there is none, there is a hole."""
    return block(x, y, (height_m - SLAB_M, height_m), finish)


def ceiling(x: Span, y: Span) -> Box:
    return block(x, y, (WALL_HEIGHT_M, WALL_HEIGHT_M + SLAB_M), CEILING)


def ramp(x: Span, y: Span, heights_m: Span, finish: Finish = PARQUET) -> Box:
    """A floor that goes from one height to the other along x."""
    rise, middle = heights_m[1] - heights_m[0], sum(heights_m) / 2
    return replace(block(x, y, (middle - abs(rise) - SLAB_M, middle), finish), slope=rise / (x[1] - x[0]))


def wall(
    start: Point, end: Point, z: Span = (0.0, WALL_HEIGHT_M), thickness_m: float = 0.1, finish: Finish = PLASTER
) -> Box:
    """A wall whose middle line joins two points."""
    heading = math.atan2(end[1] - start[1], end[0] - start[0])
    centre = Pose((start[0] + end[0]) / 2, (start[1] + end[1]) / 2, heading)
    return Box(centre, math.dist(start, end), thickness_m, z[0], z[1], finish)
