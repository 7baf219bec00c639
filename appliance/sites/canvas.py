"""A site's ground, painted from its sheets."""

import math
from collections.abc import Iterable, Mapping

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from appliance.sites import occupancy
from appliance.sites.sheets import RANGE_M, SIDE, Sheet
from appliance.sites.tracking.keyframes import Points, inverse, placed
from appliance.terrain.grid import Cell, Grid
from appliance.terrain.layers import RESOLUTION_M
from firmware_bridge.geometry import Pose, wrap

CLOSE_M = 2.5  # Ground that was seen from this near is not overruled by a newer glimpse from afar.
_SEEN_CLOSELY = np.uint8(0x80)  # A flag beside a cell's kind, since a second array would take up to 25 MB.
_CLOSENESS = (RANGE_M < CLOSE_M) * _SEEN_CLOSELY
_SPARE = SIDE // 2  # Cells by which it grows ahead of the robot.


class Canvas:
    """Sheets painted oldest first. It begins with room for sheets at the given poses, and grows for any other."""

    def __init__(self, poses: Iterable[Pose], height_m: float) -> None:
        firsts = _first_cells([pose.xy for pose in poses] or [(0.0, 0.0)])
        self._first = firsts.min(axis=0)  # Its cell [0, 0], counted in the map frame.
        self._cells = np.zeros(np.ptp(firsts, axis=0) + SIDE, np.uint8)
        self._height_m = height_m
        self.painted: dict[int, Pose] = {}

    def suits(self, poses: Mapping[int, Pose], height_m: float) -> bool:
        """Whether what has been painted still lies where it belongs."""

        def is_in_place(then: Pose, now: Pose) -> bool:
            return then.distance_to(now) + abs(wrap(then.yaw - now.yaw)) * CLOSE_M < RESOLUTION_M / 2

        kept = self.painted.keys() & poses.keys()
        return height_m == self._height_m and all(is_in_place(self.painted[number], poses[number]) for number in kept)

    def paint(self, number: int, sheet: Sheet, pose: Pose) -> None:
        self.painted[number] = pose
        ground, first = sheet.cells(), _first_cells(pose.xy)
        corner = Pose(*(first * RESOLUTION_M).tolist())
        axes = corner.relative(pose.compose(Pose(yaw=-sheet.odometry_yaw)))
        cells = _turned(ground, axes)

        blocked = np.flatnonzero(ground.cells > Cell.GROUND.value)  # Resampling may pass over a table's leg.
        centres = ground.centres(np.column_stack(np.divmod(blocked, SIDE)))
        _mark(cells, placed(centres, axes), ground.cells.take(blocked))
        # Walls are seen from further than the floor. And a tall robot must not plan under what a low one walked under.
        columns = sheet.columns
        xy, (lows_m, highs_m) = placed(columns.xy, corner.relative(pose)), columns.spans_m.T
        is_unseen = occupancy.cells_at(occupancy.grid_of(cells, (0.0, 0.0)), xy) == Cell.UNKNOWN.value
        is_overhead = (highs_m > sheet.height_m) & (self._height_m > sheet.height_m)
        walls = xy[(lows_m < self._height_m) & (is_unseen | is_overhead)]
        _mark(cells, walls, np.full(len(walls), Cell.OBSTACLE, np.uint8))

        under = self._window(first)
        prevails = (cells != Cell.UNKNOWN.value) & (under & _SEEN_CLOSELY <= _CLOSENESS)
        np.copyto(under, cells | _CLOSENESS, where=prevails)

    def grid(self) -> Grid:
        """Cropped to what is known."""
        y, x, columns, rows = cv2.boundingRect(self._cells)
        origin_x, origin_y = ((self._first + np.array([x, y])) * RESOLUTION_M).tolist()
        cells = self._cells[x : x + max(rows, 1), y : y + max(columns, 1)] & ~_SEEN_CLOSELY
        return occupancy.grid_of(cells, (origin_x, origin_y))

    def _window(self, first: NDArray[np.intp]) -> NDArray[np.uint8]:
        lacking = np.column_stack([self._first - first, first + SIDE - self._first - self._cells.shape])
        if lacking.max() > 0:
            added = np.where(lacking > 0, lacking + _SPARE, 0)
            self._cells, self._first = np.pad(self._cells, added), self._first - added[:, 0]
        x, y = first - self._first
        return self._cells[x : x + SIDE, y : y + SIDE]


def _first_cells(spots: ArrayLike) -> NDArray[np.intp]:
    """Of the windows of sheets that were made there."""
    return np.asarray(np.floor(np.divide(spots, RESOLUTION_M)).astype(np.intp) - SIDE // 2)


def _turned(ground: Grid, axes: Pose) -> NDArray[np.uint8]:
    """Onto a window of the same size, in whose frame the ground's own is at `axes`."""
    back = Pose(*ground.origin).relative(inverse(axes).compose(Pose(RESOLUTION_M / 2, RESOLUTION_M / 2)))
    cos, sin = math.cos(back.yaw), math.sin(back.yaw)
    # OpenCV takes the second index first, and counts from the middle of a cell.
    matrix = np.array([[cos, sin, back.y / RESOLUTION_M - 0.5], [-sin, cos, back.x / RESOLUTION_M - 0.5]])
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(ground.cells, matrix, (SIDE, SIDE), flags=flags), np.uint8)


def _mark(cells: NDArray[np.uint8], points: Points, kinds: NDArray[np.uint8]) -> None:
    ix, iy = np.floor(points / RESOLUTION_M).astype(np.intp).T
    inside = (np.minimum(ix, iy) >= 0) & (np.maximum(ix, iy) < SIDE)
    cells.put((ix * SIDE + iy)[inside], kinds[inside])
