"""Ways across one grid: whether a path is clear, where to stand before a thing, and how to pass a door. Pure."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from appliance.mission.compass import direction
from appliance.mission.detours import SOLID
from appliance.terrain.grid import Cell, Grid
from appliance.terrain.paths import route
from appliance.terrain.sweep import free_time
from appliance.terrain.zone import MARGIN_M, STANDOFF_M
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Point, Pose, Twist, length_m

DOOR_WITHIN_M = 1.0
WIDEST_DOOR_M = 2.0
LINE_UP_M = 0.5  # Between the robot and the door, before it and after it.
LARGEST_THING_M = 1.5  # From a target to the edge of what stands there.
SIDES = 16
_OPPOSITE = -0.9  # The cosine of the angle between two jambs, as seen from the opening.
_OFF_TARGET_COST = 0.3  # Metres of width that are worth a metre from the given position.


class Leg(NamedTuple):
    points: tuple[Point, ...]  # From the robot. Only that one, to turn on the spot.
    final_yaw: float | None = None
    backwards: bool = False
    turn: float = 0.0


class Barrier(NamedTuple):
    along_m: float
    cell: Cell


class Door(NamedTuple):
    middle: Pose  # Facing through it, away from the robot.
    width_m: float


def passes_m(body: Body) -> float:
    return body.width_m + 2 * MARGIN_M + 0.1  # A cell on either side may be rounded into the gap.


def hopeful(grid: Grid) -> Grid:
    """As if all that is unseen were ground."""
    return replace(grid, cells=np.where(grid.cells == Cell.UNKNOWN, np.uint8(Cell.GROUND), grid.cells))


def first_barrier(grid: Grid, body: Body, points: Sequence[Point]) -> Barrier | None:
    """What first stops the whole body, by the gate's own margins. At a corner, only as far as its nose gets there."""
    along_m = 0.0
    for number, (start, end) in enumerate(pairwise(points), start=2):
        if metres := math.dist(start, end):
            reach_m = metres + STANDOFF_M if number == len(points) else max(metres - body.length_m / 2, 0.0)
            free_m, cell = free_time(grid, body, Pose(*start, direction(start, end)), Twist(1.0), reach_m, MARGIN_M)
            if cell is not Cell.GROUND:
                return Barrier(along_m + max(free_m - STANDOFF_M, 0.0), cell)
            along_m += metres
    return None


def solid_barrier(grid: Grid, body: Body, points: Sequence[Point]) -> Barrier | None:
    barrier = first_barrier(hopeful(grid), body, points)
    return barrier if barrier and barrier.cell in SOLID else None


def has_room_to_turn(grid: Grid, body: Body, pose: Pose, turn: float) -> bool:
    """The walker goes the other way round if only that has room."""
    ways = (turn, turn - math.copysign(math.tau, turn)) if abs(turn) <= math.pi else (turn,)
    swings = (
        free_time(hopeful(grid), body, pose, Twist(0, 0, math.copysign(1, way)), abs(way), MARGIN_M) for way in ways
    )
    return any(cell not in SOLID for _, cell in swings)


def best_route(grid: Grid, body: Body, start: Point, goal: Point) -> tuple[Point, ...] | None:
    """Over seen ground if there is such a way, and else in the hope of more."""
    return route(grid, body, start, goal) or route(grid, body, start, goal, through_unknown=True)


def standpoints(grid: Grid, body: Body, here: Point, target: Point, standoff_m: float) -> Iterator[Pose]:
    """Poses with a clear view of the thing at `target`: first those on seen ground, and of those the nearest."""
    found = []
    for side in range(SIDES):
        outwards = Pose(*target, direction(target, here) + side * math.tau / SIDES)
        steps_m = np.arange(0, LARGEST_THING_M + standoff_m + body.length_m, grid.resolution_m).tolist()
        edge_m = 0.0
        for out_m in steps_m:
            if grid.at(outwards.compose(Pose(out_m)).xy) in SOLID:
                edge_m = out_m
            if edge_m > LARGEST_THING_M:
                break
            if out_m >= edge_m + standoff_m + body.length_m:
                found.append(outwards.compose(Pose(edge_m + standoff_m + body.length_m / 2, 0.0, math.pi)))
                break
    yield from sorted(found, key=lambda pose: (grid.at(pose.xy) is not Cell.GROUND, math.dist(pose.xy, here)))


def find_door(grid: Grid, body: Body, here: Point, near: Point) -> Door | None:
    """The narrowest opening that the body can walk straight through. Its floor must have been seen."""
    solids = grid.centres(np.argwhere(np.isin(grid.cells, SOLID)))
    solids = solids[np.hypot(*(solids - near).T) <= DOOR_WITHIN_M + WIDEST_DOOR_M / 2]
    spots = grid.centres(np.argwhere(grid.cells[::2, ::2] == Cell.GROUND) * 2)
    spots = spots[np.hypot(*(spots - near).T) <= DOOR_WITHIN_M]
    if not (len(solids) and len(spots)):
        return None

    offsets = solids - spots[:, None]
    ranges_m = np.hypot(offsets[..., 0], offsets[..., 1])
    bearings, rows, nearest = offsets / ranges_m[..., None], np.arange(len(spots)), ranges_m.argmin(axis=1)
    across_m = np.where(np.einsum("ijk,ik->ij", bearings, bearings[rows, nearest]) < _OPPOSITE, ranges_m, np.inf)
    jambs = np.stack([solids[nearest], solids[across_m.argmin(axis=1)]], axis=1)[np.isfinite(across_m.min(axis=1))]
    widths_m, middles = np.hypot(*(jambs[:, 0] - jambs[:, 1]).T), jambs.mean(axis=1)

    for index in np.argsort(widths_m + _OFF_TARGET_COST * np.hypot(*(middles - near).T)):
        if passes_m(body) <= widths_m[index] <= WIDEST_DOOR_M:
            left, right = jambs[index].tolist()
            x, y = middles[index].tolist()
            middle = Pose(x, y, direction(left, right) + math.pi / 2)
            if middle.relative(Pose(*here)).x > 0:
                middle = middle.compose(Pose(yaw=math.pi))
            door = Door(middle, float(widths_m[index]) - grid.resolution_m)
            if not solid_barrier(grid, body, [pose.xy for pose in either_side(body, door)]):
                return door
    return None


def either_side(body: Body, door: Door) -> tuple[Pose, Pose]:
    away_m = body.length_m / 2 + LINE_UP_M
    return door.middle.compose(Pose(-away_m)), door.middle.compose(Pose(away_m))


def total_m(legs: Sequence[Leg]) -> float:
    return sum(length_m(leg.points) for leg in legs)
