"""A few boxes as seen from one fixed point. Most rays miss them all, and are not cast."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.registration import Floats, Triple
from sim_shim.scenery.box_world import BoxSet
from sim_shim.scenery.boxes import Box

_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))


class Silhouette:
    def __init__(self, boxes: Sequence[Box], eye: Triple) -> None:
        self._set, self._eye = BoxSet(boxes), eye
        # A cone around each box, as its axis and the cosine of its half angle.
        corners = np.array([centre + _CORNERS * half @ axes.T for centre, half, axes in map(Box.frame, boxes)])
        towards = _unit(corners - eye)
        axes = _unit(towards.mean(axis=1))
        cosines = np.einsum("bci,bi->bc", towards, axes).min(axis=1)
        self._axes = axes.astype(np.float32)
        # A cone that is wider than a half space may hold the corners and not the box.
        self._cosines = (np.where(cosines > 0, cosines, -1.0) - 1e-4).astype(np.float32)[:, None]

    def ranges(self, directions: Floats) -> NDArray[np.float64]:
        """The directions are rows of x, y and z."""
        near = np.flatnonzero((self._axes @ directions >= self._cosines).any(axis=0))
        ranges = np.full(directions.shape[1], np.inf)
        ranges[near] = self._set.ranges(np.tile(self._eye, (len(near), 1)), directions.T[near].astype(float))
        return ranges


def _unit(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    unit: NDArray[np.float64] = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return unit
