"""The expert: it knows a flat's plan, and walks the quickest way to a goal, where a tight place counts as slow."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engines.architecture import WAYPOINTS
from firmware_bridge.compiling import kernel
from firmware_bridge.geometry import Point, Pose
from sim_shim.scenery.boxes import Box

Doubles = NDArray[np.float64]

CELL_M = 0.1
HEADROOM_M = 1.4
SOLID_WITHIN_M = 0.2
ROOMY_M = 0.8
PASSABLE_M = 0.45  # Either body can turn on the spot.
SPACING_M = 0.125  # Of the waypoints, as the published models give them.
TURN_PER_WAYPOINT = math.radians(15)
LONGEST_STEPS = 120
THERE_M = 0.12
TURNS_FADE_M = 0.6
# A model blends left and right where its labels change between them. Were that straight behind, it would mean to walk
# backwards there. So the expert turns left for anything up to here.
MOST_LEFT = math.radians(240)


class Floor:
    def __init__(self, boxes: Sequence[Box]) -> None:
        """The boxes stand square to the axes, with none at a negative x or y."""
        solid = [box for box in boxes if box.top_m > 0 and box.bottom_m < HEADROOM_M]
        self.clearance_m = _clearances(np.array([(*b.centre.xy, b.reach(0), b.reach(math.pi / 2)) for b in solid]))
        tightness = np.maximum(ROOMY_M - self.clearance_m, 0) / (ROOMY_M - SOLID_WITHIN_M)
        self._slowness = np.where(self.clearance_m < SOLID_WITHIN_M, 200.0, 1 + 10 * tightness**2)

    def room_at(self, point: Point) -> float:
        """How far it is to the nearest wall or furniture."""
        return float(_sample(self.clearance_m, *point))

    def towards(self, goal: Point) -> "Way":
        return Way(self, goal, _costs(self._slowness, *goal))


class Way(NamedTuple):
    """To one goal, from anywhere."""

    floor: Floor
    goal: Point
    costs: Doubles

    def cost(self, point: Point) -> float:
        """The length of the way, with tight stretches counted several times."""
        return float(_sample(self.costs, *point))

    def path(self, start: Point) -> list[Point] | None:
        """None if it is too tight anywhere."""
        ahead = _descend(self.costs, *start, *self.goal, LONGEST_STEPS, 2 * SPACING_M)
        points = [start, *((x, y) for x, y in ahead[: 1 + (ahead != ahead[-1]).any(axis=1).sum()].tolist())]
        is_open = math.dist(points[-1], self.goal) <= THERE_M and min(map(self.floor.room_at, points)) >= PASSABLE_M
        return [*points, self.goal] if is_open else None

    def waypoints(self, pose: Pose) -> Doubles:
        waypoints: Doubles = _seen_from(_descend(self.costs, *pose.xy, *self.goal, WAYPOINTS, SPACING_M), *pose)
        return waypoints


@kernel
def _clearances(outlines: Doubles) -> Doubles:
    """From each box's centre and half sizes."""
    width, depth = (outlines[:, 0] + outlines[:, 2]).max(), (outlines[:, 1] + outlines[:, 3]).max()
    squares = np.full((int(width / CELL_M) + 2, int(depth / CELL_M) + 2), np.inf)
    for box in outlines:
        across = np.maximum(np.abs(np.arange(squares.shape[1]) * CELL_M - box[1]) - box[3], 0) ** 2
        for i in range(len(squares)):
            along = max(abs(i * CELL_M - box[0]) - box[2], 0) ** 2
            for j in range(len(across)):
                squares[i, j] = min(squares[i, j], along + across[j])
    clearances: Doubles = np.sqrt(squares)
    return clearances


@kernel
def _costs(slowness: Doubles, x: float, y: float) -> Doubles:
    """The eikonal equation, by fast sweeping. Unlike a graph search, it prefers no direction."""
    width, depth = slowness.shape
    costs = np.full((width + 2, depth + 2), 1e6)
    for i in range(int(x / CELL_M) - 1, int(x / CELL_M) + 3):
        for j in range(int(y / CELL_M) - 1, int(y / CELL_M) + 3):
            costs[i + 1, j + 1] = slowness[i, j] * math.hypot(i * CELL_M - x, j * CELL_M - y)
    for sweep in range(16):  # Four rounds: a way through a flat bends no more often.
        for i in range(1, width + 1) if sweep & 1 else range(width, 0, -1):
            for j in range(1, depth + 1) if sweep & 2 else range(depth, 0, -1):
                a, b = min(costs[i - 1, j], costs[i + 1, j]), min(costs[i, j - 1], costs[i, j + 1])
                step = slowness[i - 1, j - 1] * CELL_M
                reached = min(a, b) + step
                if abs(a - b) < step:
                    reached = (a + b + math.sqrt(2 * step**2 - (a - b) ** 2)) / 2
                if reached < costs[i, j]:
                    costs[i, j] = reached
    return costs[1:-1, 1:-1].copy()


@kernel
def _sample(cells: Doubles, x: float, y: float) -> float:
    u, v = min(max(x / CELL_M, 0.0), cells.shape[0] - 1.001), min(max(y / CELL_M, 0.0), cells.shape[1] - 1.001)
    i, j = int(u), int(v)
    low = cells[i, j] * (i + 1 - u) + cells[i + 1, j] * (u - i)
    high = cells[i, j + 1] * (i + 1 - u) + cells[i + 1, j + 1] * (u - i)
    return float(low * (j + 1 - v) + high * (v - j))


@kernel
def _descend(costs: Doubles, x: float, y: float, goal_x: float, goal_y: float, count: int, spacing_m: float) -> Doubles:
    """Points down the slope. Those past the goal repeat the last."""
    points, strides = np.empty((count, 2)), 4
    for index in range(count):
        for _ in range(strides):
            if math.hypot(x - goal_x, y - goal_y) > THERE_M:
                east = _sample(costs, x - CELL_M / 2, y) - _sample(costs, x + CELL_M / 2, y)
                north = _sample(costs, x, y - CELL_M / 2) - _sample(costs, x, y + CELL_M / 2)
                heading = math.atan2(north, east)
                x, y = x + spacing_m / strides * math.cos(heading), y + spacing_m / strides * math.sin(heading)
        points[index] = x, y
    return points


@kernel
def _seen_from(points: Doubles, x: float, y: float, yaw: float) -> Doubles:
    """Each waypoint faces away from the robot. Near the goal that fades, so that the model can say it has arrived."""
    waypoints = np.empty((len(points), 3))
    fade = min(math.hypot(points[-1, 0] - x, points[-1, 1] - y) / TURNS_FADE_M, 1.0) ** 2
    for index in range(len(points)):
        dx, dy = points[index, 0] - x, points[index, 1] - y
        ahead, left = math.cos(yaw) * dx + math.sin(yaw) * dy, math.cos(yaw) * dy - math.sin(yaw) * dx
        bearing, most = MOST_LEFT - (MOST_LEFT - math.atan2(left, ahead)) % math.tau, TURN_PER_WAYPOINT * (index + 1)
        waypoints[index] = ahead, left, fade * min(max(bearing, -most), most)
    return waypoints
