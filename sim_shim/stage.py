"""A world with props on it. Any kind of world will do, as the props are laid over its answers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sim_shim.props import SKIN_M, Prop
from sim_shim.scenery.box_world import BoxWorld
from sim_shim.scenery.boxes import Box
from sim_shim.worlds import World

Doubles = NDArray[np.float64]


class Stage:
    def __init__(self, world: World, props: Sequence[Prop] = ()) -> None:
        self._world = world
        self._solids = BoxWorld(box for prop in props for box in prop.solids)
        self._pits = [prop.pit for prop in props if prop.pit]
        self._patches = [(prop.dark, prop.returned_share) for prop in props if prop.dark]

    def floor_height(self, x: float, y: float, below_m: float) -> float:
        height_m = self._world.floor_height(x, y, below_m)
        for pit in self._pits:
            if pit.bottom_m < height_m <= pit.top_m and pit.covers(x, y):
                height_m = pit.bottom_m
        return max(height_m, self._solids.floor_height(x, y, below_m)) if self._solids.boxes else height_m

    def intrusion(self, hull: Box, max_slope: float) -> float:
        depth_m = self._world.intrusion(hull, max_slope)
        return max(depth_m, self._solids.intrusion(hull, max_slope)) if self._solids.boxes else depth_m

    def echoes(self, origins: Doubles, directions: Doubles, random: np.random.Generator) -> Doubles:
        """The range that each ray reports; infinite where it meets nothing, or a dark floor swallows it."""
        ranges = self._world.ranges(origins, directions)
        for pit in self._pits:
            inside = _ending_in(pit, origins, directions, ranges)
            ranges[inside] = _way_out(pit, origins[inside], directions[inside])
        if self._solids.boxes:
            ranges = np.minimum(ranges, self._solids.ranges(origins, directions))
        for patch, returned_share in self._patches:
            inside = _ending_in(patch, origins, directions, ranges)
            ranges[inside[random.random(len(inside)) >= returned_share]] = np.inf
        return ranges

    def visible(self) -> list[Box]:
        """What the cameras see of the props. To them a pit is a black patch."""
        marks = [*self._pits, *(patch for patch, _ in self._patches)]
        return [*self._solids.boxes, *(replace(mark, bottom_m=mark.top_m - SKIN_M) for mark in marks)]


def _ending_in(box: Box, origins: Doubles, directions: Doubles, ranges: Doubles) -> NDArray[np.intp]:
    hits = np.flatnonzero(np.isfinite(ranges))
    centre, half_size, axes = box.frame()
    ends = origins[hits] + directions[hits] * ranges[hits, None]
    return hits[(np.abs((ends - centre) @ axes) <= half_size).all(axis=1)]


def _way_out(box: Box, origins: Doubles, directions: Doubles) -> Doubles:
    """Where rays that pass through a level box leave it."""
    centre, half_size, axes = box.frame()
    rates = directions @ axes
    with np.errstate(divide="ignore"):
        ranges: Doubles = ((np.copysign(half_size, rates) - (origins - centre) @ axes) / rates).min(axis=1)
    return ranges
