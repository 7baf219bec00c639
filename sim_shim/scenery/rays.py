"""Rays against boxes, through a grid of columns.

MuJoCo casts many rays only from one origin, and tries each against every box. A moving LiDAR gives each ray its own
origin, and an office map has thousands of boxes.
"""

import math

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.compiling import kernel_with
from sim_shim.scenery.box_table import BoxTable

Doubles = NDArray[np.float64]
Integers = NDArray[np.int64]

COLUMN_M = 1.1
MAX_COLUMNS_PER_SIDE = 512
_ALONG_AN_AXIS = 1e300  # For one over a rate of zero. Infinity times a distance of zero would be no number.


class RayCaster:
    def __init__(self, table: BoxTable) -> None:
        self._table = table
        outlines = table.bounds[:, [0, 1, 3, 4]]
        self._corner = outlines[:, :2].min(axis=0)
        extent_m = outlines[:, 2:].max(axis=0) - self._corner
        self._column_m = max(COLUMN_M, float(extent_m.max()) / MAX_COLUMNS_PER_SIDE)
        x0, y0, x1, y1 = ((outlines - np.tile(self._corner, 2)) / self._column_m).astype(np.int64).T
        self._shape = np.array([x1.max(), y1.max()]) + 1
        counts = (x1 - x0 + 1) * (y1 - y0 + 1)
        owners = np.repeat(np.arange(len(counts)), counts)
        x, y = np.divmod(np.arange(len(owners)) - (counts.cumsum() - counts)[owners], (y1 - y0 + 1)[owners])
        columns = (x0[owners] + x) * self._shape[1] + y0[owners] + y
        # The boxes of column c are members[firsts[c]:firsts[c + 1]].
        self._members = owners[np.argsort(columns, kind="stable")].astype(np.uint32)
        self._firsts = np.bincount(columns + 1, minlength=self._shape.prod() + 1).cumsum().astype(np.uint32)

    def ranges(self, origins: Doubles, directions: Doubles) -> Doubles:
        rays = np.ascontiguousarray(origins), np.ascontiguousarray(directions)
        boxes = self._table.rows, self._table.bounds, self._table.fills_bounds
        return _cast(*rays, *boxes, self._corner, self._column_m, self._shape, self._firsts, self._members)


@kernel_with(error_model="numpy")
def _slowness(rate: float) -> float:
    return 1 / rate if abs(rate) > 1e-200 else _ALONG_AN_AXIS


@kernel_with(error_model="numpy")
def _between(at: float, slowness: float, low: float, high: float, enter: float, leave: float) -> tuple[float, float]:
    """Narrow a stretch of a ray to where one of its coordinates lies between two limits."""
    first, second = (low - at) * slowness, (high - at) * slowness
    return max(enter, min(first, second)), min(leave, max(first, second))


@kernel_with(error_model="numpy")
def _cast(
    origins: Doubles,
    directions: Doubles,
    rows: Doubles,
    bounds: Doubles,
    fills_bounds: NDArray[np.bool_],
    corner: Doubles,
    column_m: float,
    shape: Integers,
    firsts: NDArray[np.uint32],
    members: NDArray[np.uint32],
) -> Doubles:
    ranges = np.empty(len(origins))
    wide, deep = shape[0], shape[1]
    for ray in range(len(origins)):
        x, y, z = origins[ray, 0], origins[ray, 1], origins[ray, 2]
        dx, dy, dz = directions[ray, 0], directions[ray, 1], directions[ray, 2]
        per_x, per_y, per_z = _slowness(dx), _slowness(dy), _slowness(dz)
        grid_x, grid_y = x - corner[0], y - corner[1]
        travelled, end = _between(grid_x, per_x, 0.0, wide * column_m, 0.0, math.inf)
        travelled, end = _between(grid_y, per_y, 0.0, deep * column_m, travelled, end)
        ranges[ray] = nearest = math.inf
        if not travelled <= end:
            continue
        ix = min(max(int((grid_x + dx * travelled) / column_m), 0), wide - 1)
        iy = min(max(int((grid_y + dy * travelled) / column_m), 0), deep - 1)
        step_x, step_y = 1 if per_x > 0 else -1, 1 if per_y > 0 else -1
        while travelled < nearest and 0 <= ix < wide and 0 <= iy < deep:
            column = np.uint32(ix * deep + iy)
            for member in range(firsts[column], firsts[column + np.uint32(1)]):
                box = members[member]
                enter, leave = _between(x, per_x, bounds[box, 0], bounds[box, 3], 0.0, nearest)
                enter, leave = _between(y, per_y, bounds[box, 1], bounds[box, 4], enter, leave)
                enter, leave = _between(z, per_z, bounds[box, 2], bounds[box, 5], enter, leave)
                if not fills_bounds[box] and enter <= leave:
                    away_x, away_y, cos, sin = x - rows[box, 0], y - rows[box, 1], rows[box, 2], rows[box, 3]
                    along, along_rate = cos * away_x + sin * away_y, cos * dx + sin * dy
                    across, across_rate = cos * away_y - sin * away_x, cos * dy - sin * dx
                    up, up_rate = z - rows[box, 8] * along, dz - rows[box, 8] * along_rate  # Shear the slope away.
                    enter, leave = _between(up, _slowness(up_rate), rows[box, 6], rows[box, 7], 0.0, nearest)
                    enter, leave = _between(along, _slowness(along_rate), -rows[box, 4], rows[box, 4], enter, leave)
                    enter, leave = _between(across, _slowness(across_rate), -rows[box, 5], rows[box, 5], enter, leave)
                nearest = enter if enter <= leave else nearest
            next_x = ((ix + (step_x > 0)) * column_m - grid_x) * per_x
            next_y = ((iy + (step_y > 0)) * column_m - grid_y) * per_y
            travelled = min(next_x, next_y)
            ix += step_x * (next_x < next_y)
            iy += step_y * (next_x >= next_y)
        ranges[ray] = nearest
    return ranges
