"""Upright surfaces seen from above: a column for each 10 cm of wall, cupboard or table leg."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np
import scipy  # Its parts load when first used, and an export or an import uses none.
from numpy.typing import NDArray

from appliance.sites.tracking.keyframes import Points, placed
from firmware_bridge.geometry import Pose

Doubles = NDArray[np.float64]

COLUMN_M = 0.1
_NEIGHBOURS, _NEIGHBOURHOOD_M = 12, 0.24
_PARTS_AT_A_TIME = 64
_FLAT = 0.25  # Of the variance along a surface, what there may be across it.


class Columns(NamedTuple):
    xy: Points
    normals: Points  # Towards where it was seen from, so the two faces of a wall are never taken for each other.
    spans_m: Doubles  # (N, 2): the lowest and the highest return, above the floor.

    @classmethod
    def joined(cls, parts: Iterable["Columns"]) -> "Columns":
        return cls(*map(np.concatenate, zip(NONE, *parts, strict=True)))

    @classmethod
    def merged(cls, parts: Iterable["Columns"]) -> "Columns":
        """Joined and thinned, a few at a time: each wall of a site is on dozens of its sheets."""
        parts, pools = iter(parts), [NONE._pooled()]
        while batch := list(islice(parts, _PARTS_AT_A_TIME)):
            pools.append(cls.joined(batch)._pooled())
        means, spans_m, counts = map(np.concatenate, zip(*pools, strict=True))
        return _of_pool(*pooled(means, spans_m, _facing(means[:, 2:]), counts)[:2])

    def placed(self, pose: Pose) -> "Columns":
        return Columns(placed(self.xy, pose), placed(self.normals, Pose(yaw=pose.yaw)), self.spans_m)

    def where(self, wanted: NDArray[np.bool_]) -> "Columns":
        return Columns(*(array[wanted] for array in self))

    def thinned(self) -> "Columns":
        """One for each cell and each way that a surface in it faces."""
        return _of_pool(*self._pooled()[:2])

    def _pooled(self) -> tuple[Doubles, Doubles, Doubles]:
        return pooled(np.hstack([self.xy, self.normals]), self.spans_m, _facing(self.normals))

    def widths_m(self) -> Doubles:
        """How much outline each stands for, however densely they lie."""
        reach_m = 2.5 * COLUMN_M
        crowd = scipy.spatial.KDTree(self.xy).query_ball_point(self.xy, reach_m, return_length=True)
        return np.asarray(np.minimum(2 * reach_m / crowd, COLUMN_M))


NONE = Columns(np.empty((0, 2)), np.empty((0, 2)), np.empty((0, 2)))


def pooled(
    rows: Doubles, spans_m: Doubles, kinds: NDArray[np.int64] | int = 0, counts: Doubles | None = None
) -> tuple[Doubles, Doubles, Doubles]:
    """Rows that begin with x and y, by cell and by one of four kinds: their means, their whole spans, their counts.

    Rows that are means themselves come with their `counts`.
    """
    if not len(rows):
        return rows, spans_m, np.empty(0)
    cells = np.floor(rows[:, :2] / COLUMN_M).astype(np.int64)
    keys = (cells[:, 0] << 32) + (cells[:, 1] << 2) + kinds
    order = np.argsort(keys)
    firsts = np.flatnonzero(np.r_[True, np.diff(keys[order]) != 0])
    lows, highs = np.minimum.reduceat(spans_m[order, 0], firsts), np.maximum.reduceat(spans_m[order, 1], firsts)
    counts = np.ones(len(rows)) if counts is None else counts[order]
    sums, totals = np.add.reduceat(rows[order] * counts[:, None], firsts), np.add.reduceat(counts, firsts)
    return sums / totals[:, None], np.column_stack([lows, highs]), totals


def surfaces(xy: Points, weights: Doubles, eyes: Points) -> tuple[Points, Points]:
    """Each point moved onto the line that its neighbours lie on, and that line's normal. A lone post faces the eye."""
    if not len(xy):
        return xy, xy
    distances_m, neighbours = scipy.spatial.KDTree(xy).query(xy, _NEIGHBOURS, distance_upper_bound=_NEIGHBOURHOOD_M)
    neighbours = np.minimum(neighbours, len(xy) - 1)
    to_eye = _unit(eyes - xy)
    shares = weights[neighbours] * np.isfinite(distances_m)
    shares /= shares.sum(axis=1, keepdims=True)
    centres = np.einsum("nk,nki->ni", shares, xy[neighbours])
    offsets = xy[neighbours] - centres[:, None]
    variances, axes = np.linalg.eigh(np.einsum("nk,nki,nkj->nij", shares, offsets, offsets))
    is_flat = (variances[:, 0] < _FLAT * variances[:, 1]) & (variances[:, 1] > (COLUMN_M / 2) ** 2)
    normals = axes[:, :, 0] * np.where(dot(axes[:, :, 0], to_eye) < 0, -1, 1)[:, None]
    on_line = xy - normals * dot(xy - centres, normals)[:, None]
    return np.where(is_flat[:, None], on_line, xy), np.where(is_flat[:, None], normals, to_eye)


def dot(first: Points, second: Points) -> Doubles:
    return np.asarray(np.einsum("ni,ni->n", first, second))


def _facing(normals: Points) -> NDArray[np.int64]:
    return np.rint(np.arctan2(normals[:, 1], normals[:, 0]) / (np.pi / 2)).astype(np.int64) % 4


def _of_pool(means: Doubles, spans_m: Doubles) -> Columns:
    return Columns(means[:, :2], _unit(means[:, 2:]), spans_m)


def _unit(vectors: Points) -> Points:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9))
