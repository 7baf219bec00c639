"""A world of boxes. Numba and MuJoCo load at the first ray and the first picture, so a body loop needs neither."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.geometry import Pose
from sim_shim.scenery.box_table import BoxTable
from sim_shim.scenery.boxes import Box, Eye
from sim_shim.scenery.rays import RayCaster

if TYPE_CHECKING:
    from sim_shim.scenery.rendering import Renderer

NEIGHBOURHOOD_M = 0.1
ORIGIN = Pose()


class BoxSet:
    """Boxes that never move, indexed for questions about a place or a ray."""

    def __init__(self, boxes: Iterable[Box]) -> None:
        self.boxes = tuple(boxes)
        self._table = BoxTable(self.boxes)
        self._limits = self._table.bounds.T.copy()
        self._remembered: dict[tuple[int, int, int], list[Box]] = {}

    def near(self, x: float, y: float, radius_m: float = 0.0) -> list[Box]:
        """At least the boxes within a radius. A walking body asks about the same few places many times over."""
        key = round(x / NEIGHBOURHOOD_M), round(y / NEIGHBOURHOOD_M), math.ceil(radius_m / NEIGHBOURHOOD_M + 0.5)
        if key not in self._remembered:
            if len(self._remembered) > 1000:
                self._remembered.clear()
            x, y, radius_m = (steps * NEIGHBOURHOOD_M for steps in key)
            x0, y0, _, x1, y1, _ = self._limits
            close = (x0 <= x + radius_m) & (x1 >= x - radius_m) & (y0 <= y + radius_m) & (y1 >= y - radius_m)
            self._remembered[key] = [self.boxes[index] for index in np.flatnonzero(close)]
        return self._remembered[key]

    def ranges(self, origins: NDArray[np.float64], directions: NDArray[np.float64]) -> NDArray[np.float64]:
        return self._caster.ranges(origins, directions) if self.boxes else np.full(len(origins), np.inf)

    @cached_property
    def _caster(self) -> RayCaster:
        return RayCaster(self._table)

    @cached_property
    def renderer(self) -> Renderer:
        from sim_shim.scenery.rendering import Renderer

        return Renderer(self.boxes)

    def __reduce__(self) -> tuple[type[BoxSet], tuple[tuple[Box, ...]]]:
        return BoxSet, (self.boxes,)  # A child process builds its own indexes and GL context.


class BoxWorld:
    """A `World`. No box is marked as floor: a body walks on whatever it can step onto."""

    def __init__(self, boxes: Iterable[Box], start: Pose = ORIGIN, name: str = "custom") -> None:
        self.name = name
        self.start = start
        self._set = BoxSet(boxes)
        self.boxes = self._set.boxes

    def floor_height(self, x: float, y: float, below_m: float) -> float:
        highest_m = -math.inf
        for box in self._set.near(x, y):
            if highest_m < (top_m := box.top_m + box.rise_near(x, y)) <= below_m and box.covers(x, y):
                highest_m = top_m
        return highest_m

    def intrusion(self, hull: Box, max_slope: float) -> float:
        x, y = hull.centre.xy
        deepest = 0.0
        for box in self._set.near(x, y, math.hypot(hull.length_m, hull.width_m) / 2):
            rise = box.rise_near(x, y)
            if abs(box.slope) > max_slope:  # Too steep to walk on, so what counts is its height at the toes.
                toes_rise = rise + abs(box.slope) * hull.reach(box.centre.yaw)
                rise = min(toes_rise, abs(box.slope) * box.length_m / 2)
            if box.top_m + rise > hull.bottom_m and box.bottom_m + rise < hull.top_m:
                deepest = max(deepest, hull.overlap(box))
        return deepest

    def ranges(self, origins: NDArray[np.float64], directions: NDArray[np.float64]) -> NDArray[np.float64]:
        return self._set.ranges(origins, directions)

    def render(self, eyes: Sequence[Eye], field_of_view: float, extras: Sequence[Box]) -> tuple[NDArray[np.uint8], ...]:
        return self._set.renderer.render(eyes, field_of_view, extras)

    def close(self) -> None:
        """No process answers for it."""
