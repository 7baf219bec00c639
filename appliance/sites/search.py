"""Every pose on a site's map at which a view might have been seen. `evidence` then weighs each."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import scipy  # Its parts load when first used, and an export or an import uses none.
from numpy.typing import NDArray

from appliance.sites.columns import Columns, Doubles, dot
from appliance.sites.occupancy import cells_at, grid_of
from appliance.sites.tracking.keyframes import Points, placed
from appliance.terrain.grid import Cell, Grid
from firmware_bridge.geometry import Pose, wrap

CELL_M = 0.15
HEADINGS = 90
BLUR_M = 0.2
REACH_M = 10.0  # Half a step of heading moves a wall this far away by about the blur.
AFRONT_M = 0.25  # Surfaces are compared this far in front of themselves, which parts the two faces of a thin wall.
PEAKS = 6  # For each heading.
MOST_CANDIDATES = 16
WEAKEST = 0.6  # Of the best candidate's score.
NEAR_M = 1.5  # How far off the operator's word may be.
APART_M, APART_TURN = 0.4, math.radians(12)  # Poses that are nearer together are the same answer.
_FACING_M = 0.12  # What a normal counts for, beside a position, in the search for a column's partner.
_SCALES_M = (0.25, 0.15, 0.1, 0.06, 0.04, 0.03, 0.03)


class Peak(NamedTuple):
    score: float
    pose: Pose


class Reference:
    """A stored site, made ready to search."""

    def __init__(self, columns: Columns, open_floor: Grid) -> None:
        self.open_floor = open_floor
        # What stood on floor that has been seen clear since was a passer-by, or has been moved.
        has_left = (cells_at(open_floor, columns.xy) == Cell.GROUND) & (columns.spans_m[:, 0] < 0.5)
        self.columns = columns.where(~has_left)
        self._tree = scipy.spatial.KDTree(_features(self.columns))

        bounds = _afront(self.columns) if len(self.columns.xy) else np.zeros((1, 2))
        self._corner = bounds.min(axis=0) - REACH_M / 2
        extent_m = bounds.max(axis=0) - self._corner + REACH_M / 2
        self._shape = tuple(scipy.fft.next_fast_len(math.ceil(side_m / CELL_M), real=True) for side_m in extent_m)

    @property
    def cells(self) -> int:
        """What one heading costs."""
        return math.prod(self._shape)

    def peaks(self, view: Columns, widths_m: Doubles, near: Pose | None = None) -> Iterator[list[Peak]]:
        """Those of each heading in turn. All are tried at all positions, so that no look-alike is overlooked."""
        in_reach = np.hypot(*view.xy.T) < REACH_M
        afront, widths_m = _afront(view)[in_reach], widths_m[in_reach]
        x, y = (corner + np.arange(cells) * CELL_M for corner, cells in zip(self._corner, self._shape, strict=True))
        for yaw in np.linspace(-math.pi, math.pi, HEADINGS, endpoint=False).tolist():
            scores = self._scores(placed(afront, Pose(yaw=yaw)), widths_m)
            if near:
                scores *= np.hypot(x[:, None] - near.x, y - near.y) < NEAR_M
            tops = np.flatnonzero((scores == cv2.dilate(scores, np.ones((5, 5)))) & (scores > WEAKEST * scores.max()))
            tops = tops[np.argsort(-scores.flat[tops])[:PEAKS]]
            rows, columns = np.unravel_index(tops, self._shape)
            yield [
                Peak(float(scores[i, j]), Pose(float(x[i]), float(y[j]), yaw))
                for i, j in zip(rows, columns, strict=True)
            ]

    def refined(self, view: Columns, pose: Pose) -> Pose:
        """Point-to-line ICP that forgives less at each round, so that what has been moved drops out."""
        view = view.where(np.arange(len(view.xy)) % (len(view.xy) // 300 + 1) == 0)
        for scale_m in _SCALES_M:
            seen = view.placed(pose)
            across_m, normals = self.gaps(seen, 0.15 + 2 * scale_m)
            paired = np.isfinite(across_m)
            across_m, normals, arms = across_m[paired], normals[paired], seen.xy[paired] - pose.xy
            slopes = np.column_stack([normals, normals[:, 1] * arms[:, 0] - normals[:, 0] * arms[:, 1]])
            weighted = slopes.T / (1 + (across_m / scale_m) ** 2) ** 2
            x, y, yaw = np.linalg.solve(weighted @ slopes + 0.3 * np.eye(3), -weighted @ across_m).tolist()
            pose = Pose(pose.x + x, pose.y + y, wrap(pose.yaw + yaw))
        return pose

    def around(self, pose: Pose, reach_m: float) -> Columns:
        return self.columns.where(np.hypot(*(self.columns.xy - pose.xy).T) < reach_m)

    def gaps(self, seen: Columns, reach_m: float) -> tuple[Doubles, Points]:
        """How far each column is in front of the nearest mapped surface that faces the same way, and that one's normal.

        The gap is infinite where there is none within reach.
        """
        gaps_m, normals = np.full(len(seen.xy), np.inf), np.zeros_like(seen.xy)
        distances_m, partners = self._tree.query(_features(seen), distance_upper_bound=reach_m)
        paired = np.isfinite(distances_m)
        normals[paired] = self.columns.normals[partners[paired]]
        gaps_m[paired] = dot(seen.xy[paired] - self.columns.xy[partners[paired]], normals[paired])
        gaps_m[dot(normals, seen.normals) < -0.2] = np.inf
        return gaps_m, normals

    @cached_property
    def _spectrum(self) -> NDArray[np.complex64]:
        """Of how near each cell is to a surface. Checking a look against the map needs none."""
        empty = np.ones(self._shape, np.uint8)
        empty[*self._cells(_afront(self.columns) - self._corner)] = 0
        away_m = cv2.distanceTransform(empty, cv2.DIST_L2, cv2.DIST_MASK_5) * CELL_M
        return np.asarray(scipy.fft.rfft2(np.exp(-0.5 * np.minimum(away_m / BLUR_M, 9) ** 2).astype(np.float32)))

    def _scores(self, points: Points, weights: Doubles) -> NDArray[np.float32]:
        """With the points' origin on each cell in turn. Of a large site they fill few rows, and the rest are spared."""
        ix, iy = self._cells(points)
        (rows, ix), width = np.unique(ix, return_inverse=True), self._shape[1]
        raster = np.bincount(ix * width + iy, weights, len(rows) * width).reshape(-1, width)
        product = np.zeros_like(self._spectrum)
        product[rows] = scipy.fft.rfft(raster.astype(np.float32))
        product = scipy.fft.fft(product, axis=0, overwrite_x=True)
        np.multiply(self._spectrum, np.conjugate(product, out=product), out=product)
        return np.asarray(scipy.fft.irfft(scipy.fft.ifft(product, axis=0, overwrite_x=True), width))

    def _cells(self, points: Points) -> NDArray[np.intp]:
        """They wrap around, as the Fourier transform takes them to."""
        return np.asarray((np.rint(points / CELL_M).astype(np.intp) % self._shape).T)


def open_floor_of(ground: Grid) -> Grid:
    """The ground that is well clear of everything else."""
    clear = (ground.cells == Cell.GROUND.value).view(np.uint8)
    cv2.erode(clear, np.ones((5, 5), np.uint8), dst=clear)
    return grid_of(clear, ground.origin)


def candidates(peaks: Iterable[Peak]) -> list[Pose]:
    """The best few that differ."""
    ranked, chosen = sorted(peaks, reverse=True), list[Pose]()
    for score, pose in ranked:
        if len(chosen) == MOST_CANDIDATES or score <= WEAKEST * ranked[0].score:
            break
        if not any(is_same(pose, other, 1.5) for other in chosen):
            chosen.append(pose)
    return chosen


def is_same(first: Pose, second: Pose, leeway: float = 1.0) -> bool:
    return first.distance_to(second) < APART_M * leeway and abs(wrap(first.yaw - second.yaw)) < APART_TURN * leeway


def _afront(columns: Columns) -> Points:
    return columns.xy + AFRONT_M * columns.normals


def _features(columns: Columns) -> Doubles:
    return np.hstack([columns.xy, _FACING_M * columns.normals])
