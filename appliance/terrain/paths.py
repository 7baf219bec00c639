"""Clearances and routes on the grid, with the stop zone's own margins: what is walkable here, the gate lets through."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from appliance.terrain.grid import Cell, Grid
from appliance.terrain.sweep import free_time
from appliance.terrain.zone import MARGIN_M, STANDOFF_M
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Point, Pose, Twist

_COMFORT_M = 0.15  # Room beyond that needed to turn on the spot is worth no detour.
_TIGHT_COST = 6.0  # Of a metre with nothing to spare, in metres of open floor.
_UNKNOWN_COST = 1.5
_SPARE_M = 0.05  # A straight line needs this much on either side for the follower's errors.
_HELD_M = 0.4  # What holds a robot lies within this of its nose.
_WORTH_A_STEP_M = 0.15
_ESCAPE_M = 0.5  # How far from its ends a route may be as tight as they are.


def walkable_m(grid: Grid, body: Body, pose: Pose, turn: float, limit_m: float = 8.0) -> tuple[float, Cell]:
    """How far the body could walk straight along `pose.yaw + turn`, and what ends that (GROUND if only the limit)."""
    heading = Pose(pose.x, pose.y, pose.yaw + turn)
    free_m, cell = free_time(grid, body, heading, Twist(1.0), limit_m + STANDOFF_M, MARGIN_M)
    return limit_m if cell is Cell.GROUND else max(free_m - STANDOFF_M, 0.0), cell


def nearest_obstacle_m(grid: Grid, pose: Pose, turn: float, half_angle: float) -> float | None:
    """From the base to the nearest obstacle within `half_angle` of `pose.yaw + turn`."""
    offsets = grid.centres(np.argwhere(grid.cells == Cell.OBSTACLE)) - pose.xy
    ranges_m = np.hypot(*offsets.T)
    ahead_m = offsets @ (math.cos(pose.yaw + turn), math.sin(pose.yaw + turn))
    inside = ahead_m >= ranges_m * math.cos(min(half_angle, math.pi)) - 1e-9
    return float(ranges_m[inside].min()) if inside.any() else None


def step_back_m(grid: Grid, body: Body, pose: Pose) -> float:
    """How far to back away so that the LiDAR can see again what blocks the way ahead. 0 if that would show nothing new.

    This frees a robot from the remains of somebody who has left, and shows a G1 floor that lies in its blind ring.
    """
    indices = np.argwhere(grid.cells != Cell.GROUND)
    cos, sin = math.cos(pose.yaw), math.sin(pose.yaw)
    ahead_m, left_m = ((grid.centres(indices) - pose.xy) @ np.array([[cos, -sin], [sin, cos]])).T
    cells, heights_m = grid.cells[*indices.T], grid.heights_m[*indices.T]
    sight = body.build.sight
    doubtful = ((cells == Cell.OBSTACLE) & np.isnan(heights_m)) | ((cells == Cell.UNKNOWN) & sight.is_blind_ahead)
    near = (ahead_m > 0) & (ahead_m < body.length_m / 2 + _HELD_M) & (np.abs(left_m) < body.width_m / 2 + _HELD_M / 2)
    if not (doubtful & near).any():
        return 0.0
    wanted_m = sight.whole_m - float(ahead_m[doubtful & near].min())
    possible_m = walkable_m(grid, body, pose, math.pi, wanted_m)[0]
    return possible_m if possible_m >= _WORTH_A_STEP_M else 0.0


def route(
    grid: Grid, body: Body, start: Point, goal: Point, *, through_unknown: bool = False
) -> tuple[Point, ...] | None:
    """The corners of a short route that keeps its distance from things, from `start` to `goal`; None if there is none.

    With `through_unknown` it hopes that unseen cells are ground, also beyond the grid. The gate still guards each step.
    """
    if not math.isfinite(sum(start) + sum(goal)):
        return None
    ends = np.array([grid.index(start), grid.index(goal)], float)
    last = np.array(grid.cells.shape) - 1
    on_grid = ((ends >= 0) & (ends <= last)).all(axis=1)
    if not on_grid[0] or not (on_grid[1] or through_unknown):
        return None
    first, final = np.clip(ends, 0, last).astype(np.intp)
    clearance_m = _clearance_m(grid, body, first, through_unknown)
    needed_m = body.width_m / 2 + MARGIN_M
    if clearance_m[*final] < body.width_m / 2 and on_grid[1]:
        return None

    line = _line(first, final)
    tightest_m = max(min(needed_m + _SPARE_M, clearance_m[*first], clearance_m[*final]), needed_m)
    if on_grid[1] and clearance_m[line].min() >= tightest_m:
        return start, goal

    costs = _costs(grid, body, clearance_m, (first, final))
    cells = _cheapest(costs, first, final if on_grid[1] else (ends[1][0], ends[1][1]))
    if cells is None:
        return None
    corners = grid.centres(_straightened(cells, costs, clearance_m, needed_m + _SPARE_M))
    between = corners[1 : -1 if on_grid[1] else None]
    return start, *((float(corner[0]), float(corner[1])) for corner in between), goal


def _away_m(grid: Grid, cell: NDArray[np.intp]) -> NDArray[np.float64]:
    ix, iy = np.arange(grid.cells.shape[0])[:, None], np.arange(grid.cells.shape[1])
    return np.asarray(np.hypot(ix - cell[0], iy - cell[1]) * grid.resolution_m)


def _clearance_m(grid: Grid, body: Body, first: NDArray[np.intp], through_unknown: bool) -> NDArray[np.float32]:
    """From each cell to the nearest one that may not be walked on."""
    free = (grid.cells == Cell.GROUND) | ((grid.cells == Cell.UNKNOWN) & through_unknown)
    free |= _away_m(grid, first) < body.width_m / 2 - grid.resolution_m  # A speck under the robot is no barrier.
    framed = np.pad(free, 1, constant_values=through_unknown).view(np.uint8)
    cells = cv2.distanceTransform(framed, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]
    return np.asarray(np.minimum(cells, sum(free.shape)) * grid.resolution_m, np.float32)


def _costs(
    grid: Grid, body: Body, clearance_m: NDArray[np.float32], ends: tuple[NDArray[np.intp], ...]
) -> NDArray[np.float64]:
    """Of walking a unit of length through each cell; infinite where the body does not fit."""
    needed_m = body.width_m / 2 + MARGIN_M
    roomy_m = math.hypot(body.length_m, body.width_m) / 2 + MARGIN_M + _COMFORT_M
    fits = clearance_m >= needed_m
    for end in ends:
        if not fits[*end]:
            fits |= (_away_m(grid, end) < _ESCAPE_M) & (clearance_m >= clearance_m[*end]) & (clearance_m > 0)
    tightness = np.maximum(roomy_m - clearance_m.astype(float), 0) / (roomy_m - needed_m)
    costs = np.where(grid.cells == Cell.GROUND, 1.0, _UNKNOWN_COST) + _TIGHT_COST * tightness**2
    return np.where(fits, costs, np.inf)


def _cheapest(
    costs: NDArray[np.float64], first: NDArray[np.intp], final: NDArray[np.intp] | Point
) -> NDArray[np.intp] | None:
    """The cells of the cheapest path. To a point beyond the grid, it ends at the best place to leave the grid."""
    nodes = np.arange(costs.size, dtype=np.int32).reshape(costs.shape)
    whole, head, tail = slice(None), slice(None, -1), slice(1, None)
    neighbours = (
        ((head, whole), (tail, whole), 1.0),
        ((whole, head), (whole, tail), 1.0),
        ((head, head), (tail, tail), math.sqrt(2)),
        ((head, tail), (tail, head), math.sqrt(2)),
    )
    weights = np.concatenate([((costs[a] + costs[b]) * length / 2).ravel() for a, b, length in neighbours])
    sources = np.concatenate([nodes[a].ravel() for a, _, _ in neighbours])
    targets = np.concatenate([nodes[b].ravel() for _, b, _ in neighbours])
    open_ = np.isfinite(weights)
    graph = coo_array((weights[open_], (sources[open_], targets[open_])), (costs.size, costs.size)).tocsr()
    totals, previous = dijkstra(graph, directed=False, indices=nodes[*first], return_predecessors=True)
    if isinstance(final, tuple):
        rim = np.concatenate([nodes[0], nodes[-1], nodes[:, 0], nodes[:, -1]])
        ix, iy = np.unravel_index(rim, costs.shape)
        path = [rim[np.argmin(totals[rim] + _UNKNOWN_COST * np.hypot(ix - final[0], iy - final[1]))]]
    else:
        path = [nodes[*final]]
    if not np.isfinite(totals[path[0]]):
        return None
    while previous[path[-1]] >= 0:
        path.append(previous[path[-1]])
    return np.column_stack(np.unravel_index(path[::-1], costs.shape))


def _straightened(
    cells: NDArray[np.intp], costs: NDArray[np.float64], clearance_m: NDArray[np.float32], ample_m: float
) -> NDArray[np.intp]:
    """Replace each stretch of a path by a straight line, for as long as that is no dearer and no tighter."""
    along = costs[*cells.T]
    spent = np.r_[0, np.cumsum((along[:-1] + along[1:]) / 2 * np.hypot(*np.diff(cells, axis=0).T))]
    room_m = np.minimum(clearance_m[*cells.T], ample_m)

    def is_shortcut(i: int, j: int) -> bool:
        line = _line(cells[i], cells[j])
        cost = costs[line].mean() * math.dist(cells[i], cells[j])
        return bool(cost <= 1.03 * (spent[j] - spent[i]) + 1 and clearance_m[line].min() >= room_m[i : j + 1].min())

    corners = [0]
    while (i := corners[-1]) < len(cells) - 1:
        corners.append(next((j for j in range(len(cells) - 1, i + 1, -2) if is_shortcut(i, j)), i + 1))
    return cells[corners]


def _line(first: NDArray[np.intp], final: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    steps = max(abs(final - first))
    ix, iy = np.rint(first[:, None] + (final - first)[:, None] * (np.arange(steps + 1) / max(steps, 1))).astype(np.intp)
    return ix, iy
