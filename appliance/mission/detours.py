"""What lies in the way along a line, and a short way round it."""

import math
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from appliance.control.polyline import Polyline
from appliance.mission.compass import direction
from appliance.terrain.grid import Cell, Grid
from appliance.terrain.paths import route, walkable_m
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Point, Pose

CHORD_M = 0.5
REJOIN_PAST_M = (1.5, 2.5, 3.5)
SEEN_PAST_M = 0.5
SOLID = (Cell.OBSTACLE, Cell.DROP, Cell.STAIRS)


class Leeway(NamedTuple):
    """How far a walk may leave its line."""

    extra_m: float = 0.0
    aside_m: float = math.inf
    shift_m: float = 0.0  # To make room for a turn.
    may_back_out: bool = False  # Along the line, until there is room to turn round.
    final_m: float = 0.0  # This near its end, the line is left only once the gate holds the robot.
    may_leave_zone: bool = False  # By any way through the keep-out zone that the robot stands in.


NO_LEEWAY = Leeway()


def stretch(line: Polyline, from_m: float, to_m: float = math.inf) -> tuple[Point, ...]:
    to_m = min(to_m, line.length_m)
    between = (point for point, at_m in zip(line.points, line.along_m, strict=True) if from_m < at_m < to_m)
    return line.at(from_m), *between, line.at(to_m)


def first_barrier(
    grid: Grid, body: Body, line: Polyline, from_m: float, to_m: float, barriers: Collection[Cell] = SOLID
) -> float | None:
    """How far along a line the body could get, if a barrier ends a stretch of it."""
    to_m = min(to_m, line.length_m)
    marks_m: list[float] = np.linspace(from_m, to_m, max(math.ceil((to_m - from_m) / CHORD_M), 0) + 1).tolist()
    for start_m, end_m in pairwise(marks_m):
        start, end = line.at(start_m), line.at(end_m)
        free_m, cell = walkable_m(grid, body, Pose(*start, direction(start, end)), 0.0, math.dist(start, end))
        if cell in barriers:
            return start_m + free_m
    return None


def way_round(grid: Grid, body: Body, here: Point, line: Polyline, barrier_m: float) -> tuple[Polyline, float] | None:
    """From `here` round a barrier and back to the line, and how far along the line that is.

    The floor behind a thing is rarely seen before the robot is beside it, so the end of the way may be a hope, which
    the gate checks step by step. The passage itself must have been seen: a hole in the map of a wall is no door.
    """
    for rejoin_m in sorted({min(barrier_m + past_m, line.length_m) for past_m in REJOIN_PAST_M}):
        way = Polyline.through(route(grid, body, here, line.at(rejoin_m), through_unknown=True) or ())
        if way is None:
            continue
        unseen_m = first_barrier(grid, body, way, 0.0, way.length_m, [Cell.UNKNOWN])
        if unseen_m is None or line.nearest(way.at(unseen_m), barrier_m, line.length_m) >= barrier_m + SEEN_PAST_M:
            return way, rejoin_m
        way = Polyline.through(route(grid, body, here, line.at(rejoin_m)) or ())
        if way:
            return way, rejoin_m
    return None
