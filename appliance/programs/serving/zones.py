"""Keep-out zones on the terrain grid, so that a program's ways go round them. It is the gate that enforces them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from appliance.safety.fence import Fence, berth_m
from appliance.terrain.grid import Cell, Grid
from appliance.terrain.zone import MARGIN_M
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Point

_SPARE_M = 0.1  # For the follower's errors, and the grid's.


def walled(grid: Grid, body: Body, zones: Sequence[Fence]) -> Grid:
    """With the zones as obstacles, so much larger that a route round them gives them the gate's berth."""
    if not zones:
        return grid
    is_shut = _away_m(grid, zones) <= berth_m(body) + _SPARE_M - body.width_m / 2 - MARGIN_M
    return replace(grid, cells=np.where(is_shut, np.uint8(Cell.OBSTACLE), grid.cells))


def barred_after_m(grid: Grid, body: Body, zones: Sequence[Fence], points: Sequence[Point]) -> float | None:
    """Where the gate would hold the robot before a zone, as far as the grid reaches. It may leave one's side."""
    if not zones:
        return None
    away_m = _away_m(grid, zones)
    lengths_m = np.cumsum([0.0, *(math.dist(*ends) for ends in pairwise(points))])
    along_m = np.linspace(0, lengths_m[-1], min(math.ceil(lengths_m[-1] / grid.resolution_m), 10_000) + 1)
    samples = np.column_stack([np.interp(along_m, lengths_m, axis) for axis in zip(*points, strict=True)])
    cells = np.floor((samples - grid.origin) / grid.resolution_m).astype(np.intp)
    on_grid = ((cells >= 0) & (cells < away_m.shape)).all(axis=1)
    room_m = np.full(len(cells), np.inf)
    room_m[on_grid] = away_m[*cells[on_grid].T]
    is_barred = room_m < min(berth_m(body), room_m[0]) - grid.resolution_m
    return max(float(along_m[is_barred.argmax()]) - _SPARE_M, 0.0) if is_barred.any() else None


def _away_m(grid: Grid, zones: Sequence[Fence]) -> NDArray[np.float32]:
    """From each cell to the nearest zone."""
    outside = np.ones(grid.cells.shape, np.uint8)
    for zone in zones:
        cv2.fillPoly(outside, [np.array([grid.index(corner)[::-1] for corner in zone.corners], np.int32)], (0,))
    return np.asarray(cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) * grid.resolution_m)
