"""Which parts of a large world a picture can show, so that a campus takes no longer to draw than a floor."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from sim_shim.scenery.box_table import BoxTable
from sim_shim.scenery.boxes import Box

Mask = NDArray[np.bool_]

NEAR_M, FAR_M = 8.0, 150.0
WORTH_A_LOOK = 1500  # Boxes. Drawing this many takes as long as finding out whether they are hidden.

_CORNERS = list(itertools.product((0, 3), (1, 4), (2, 5)))  # As columns of `BoxTable.bounds`.


class Parts:
    def __init__(self, parts: Sequence[Sequence[Box]]) -> None:
        each = [BoxTable(boxes).bounds for boxes in parts]
        bounds = np.array([(*part[:, :3].min(axis=0), *part[:, 3:].max(axis=0)) for part in each]).reshape(-1, 6)
        self._corners = bounds[:, _CORNERS]
        self._sizes = np.array([len(boxes) for boxes in parts], int)

    def seen(
        self,
        eye: NDArray[np.float64],
        axes: NDArray[np.float64],
        field_of_view: float,
        depths_of: Callable[[Mask], NDArray[np.float32]],
    ) -> Mask:
        """At least those that show. `axes` are the camera's right, up and backward, as columns.

        `depths_of` draws some parts. A far one can show only in a column of pixels that the near ones leave open.
        """
        right, _, backward = np.moveaxis((self._corners - eye) @ axes, -1, 0)
        edge, nearest_m = -backward * math.tan(field_of_view / 2), -backward.max(axis=1)
        seen: Mask = ~((right > edge).all(axis=1) | (right < -edge).all(axis=1) | (nearest_m > FAR_M))
        far = seen & (nearest_m > NEAR_M)
        if self._sizes[far].sum() > WORTH_A_LOOK:
            is_open = depths_of(seen & ~far).max(axis=0) > NEAR_M
            columns = (right[far] / edge[far] + 1) / 2 * len(is_open)
            spans = np.clip([columns.min(axis=1) - 1, columns.max(axis=1) + 2], 0, len(is_open)).astype(int)
            open_before, open_by_the_end = np.cumsum(np.append(False, is_open))[spans]
            seen[far] = open_by_the_end > open_before
        return seen
