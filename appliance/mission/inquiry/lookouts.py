"""Where to look next: the reachable places from which the most is in sight that no picture has yet shown from close by.

That takes in both the frontier of the map and floor that only the LiDAR has seen. A look uses up whatever it had in
sight, so a search always ends, even where the map promises space that is not there.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from appliance.mission.inquiry.album import Glance
from appliance.mission.lattice import Ways, in_blocks
from appliance.mission.observed_map import TILE_CELLS, ObservedMap
from appliance.mission.threads import WORKING, Job, finished
from appliance.terrain import paths
from appliance.terrain.grid import Cell, Grid
from appliance.terrain.zone import MARGIN_M
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Point, Pose

WINDOW_M = 16.0  # To each side of the robot. It bounds the time that one turn of the job takes.
SIGHT_M = 4.0  # A thing of 0.3 m is then about ten pixels wide, in a view of 120 degrees and 512 pixels.
RAYS = 90
SPECK_CELLS = 5  # A gap in the seen floor that is narrower than this fills in as the robot nears it.
CHINK_CELLS = 9  # Nothing is to be seen through a hole this small in the map of a wall.
HOPED_FOR_M = 1.5  # How much of the unknown a line of sight is credited with.
SPACING_M = 0.5
USUAL_CANDIDATES = 400  # In a wide space they are spread, to keep to about this many.
USUAL_NODES = 50_000  # Likewise for the lengths of walks. It is 125 m² of single cells.
AROUND_THE_WAY_M = 2.0  # How far from the shortest way a more comfortable one is looked for.
MOST_LOOKOUTS = 5
WORTH_A_LOOK_M2 = 1.2
LOOK_COSTS_M = 2.0  # As much as a walk of this length.
STAND_OFF_M = 0.1  # Beyond the room that a turn on the spot needs.

_TURNS = np.arange(RAYS) * math.tau / RAYS
_DIRECTIONS = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])


class Lookout(NamedTuple):
    pose: Pose  # Facing the most that is unseen.
    walk_m: float
    unseen_m2: float


class Surroundings:
    """The seen map round the robot, and how far it is to walk to each part of it."""

    def __init__(self, observed: ObservedMap, body: Body, trail: Sequence[Point]) -> None:
        """The robot stands at the end of the `trail`."""
        self._body, self._here = body, (here := trail[-1])
        self.grid = grid = _mosaic(observed, here)
        free, solid = (grid.cells == Cell.GROUND.value).view(np.uint8), _solid(grid.cells)
        fits = cv2.erode(free, _disc((body.width_m / 2 + MARGIN_M) / grid.resolution_m))
        # However tight it has come to look, the way that the robot came by leads out again.
        walked = np.floor((np.array([trail[0], *trail]) - grid.origin) / grid.resolution_m).astype(np.int32)
        cv2.polylines(fits, [walked[:, ::-1]], False, (1,))
        fits[[0, -1], :] = fits[:, [0, -1]] = 0
        parts = cv2.connectedComponents(fits)[1]
        self._reachable = parts == parts[grid.index(here)]
        self._stride = stride = math.ceil(math.sqrt(np.count_nonzero(self._reachable) / USUAL_NODES))
        self._ways = self._ways_in_blocks(stride)
        self._walks_m = np.full(np.array(fits.shape) // stride + 1, np.inf)
        self._walks_m[*self._ways.blocks.T] = self._ways.totals * stride * grid.resolution_m
        turning_m = math.hypot(body.length_m, body.width_m) / 2 + MARGIN_M
        # Floor beside a place is usually seen on the way there, so only what is solid counts against room to turn.
        self._room_m = cv2.distanceTransform(1 - solid, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) * grid.resolution_m
        self._roomy = self._reachable & (self._room_m >= turning_m + STAND_OFF_M)
        self._unknown = grid.cells == Cell.UNKNOWN.value
        chinks = cv2.morphologyEx(solid, cv2.MORPH_CLOSE, np.ones((CHINK_CELLS, CHINK_CELLS), np.uint8)) & self._unknown
        self._opaque = cv2.dilate(solid | chinks, np.ones((3, 3), np.uint8)).astype(bool)
        self._ranges_m = np.arange(grid.resolution_m, SIGHT_M, 2 * grid.resolution_m)

    def way_to(self, goal: Point) -> tuple[Point, ...] | None:
        """One that keeps its distance from things or, failing that, the shortest, which may follow the trail."""
        grid, cell = self.grid, self.grid.index(goal)
        if not (0 <= cell[0] < grid.cells.shape[0] and 0 <= cell[1] < grid.cells.shape[1] and self._reachable[cell]):
            return paths.route(grid, self._body, self._here, goal)  # It forgives a tight end.
        rough, margin = _way_to(self._ways, cell, self._stride), round(AROUND_THE_WAY_M / grid.resolution_m)
        low = np.maximum(rough.min(axis=0) - margin, 0)
        window, (x, y) = tuple(map(slice, low, rough.max(axis=0) + margin)), grid.origin + low * grid.resolution_m
        around = replace(grid, origin=(x, y), cells=grid.cells[window], heights_m=grid.heights_m[window])
        if way := paths.route(around, self._body, self._here, goal):
            return way
        shortest = _way_to(self._ways_in_blocks(1), cell, 1).astype(np.int32)
        corners = cv2.approxPolyDP(shortest, 1.0, False).reshape(-1, 2).astype(np.intp)
        return self._here, *((x, y) for x, y in grid.centres(corners[1:-1]).tolist()), goal

    def nearest_stand(self, point: Point) -> Point | None:
        """The place nearest to a point at which the robot can stand and turn, on this side of any wall if it can."""
        cells = np.argwhere(self._roomy)
        if not len(cells):
            return None
        centres = self.grid.centres(cells)
        away_m = np.hypot(*(centres - point).T)
        x, y = centres[(away_m + 0.1 * self._walk_m(cells)).argmin()].tolist()
        return x, y

    def lookouts(self, glances: Iterable[Glance], field_of_view: float) -> Job[list[Lookout]]:
        """The best first, each for what the ones before it leave. `field_of_view` is that of all the cameras."""
        unseen = np.ones(self.grid.cells.shape, np.uint8)
        for number, glance in enumerate(glances, start=1):
            self._strike(unseen, glance)
            if number % 100 == 0:
                yield WORKING
        # With one camera, a turn may be all that it takes.
        cells = np.vstack([self._candidates(), self.grid.index(self._here)])
        centres, walks_m = self.grid.centres(cells), self._walk_m(cells)
        yield WORKING
        samples, in_sight = self._cast(centres)
        step_m, hoped_for = 2 * self.grid.resolution_m, np.zeros(samples.shape[1:], np.uint8)
        for is_unknown, at_that_range in zip(self._unknown.take(samples, mode="clip"), in_sight, strict=True):
            hoped_for += is_unknown
            at_that_range &= hoped_for <= round(HOPED_FOR_M / step_m)
        areas_m2 = (self._ranges_m * step_m * math.tau / RAYS).astype(np.float32)
        apart = np.abs((_TURNS[:, None] - _TURNS + math.pi) % math.tau - math.pi)
        found: list[Lookout] = []
        while len(found) < MOST_LOOKOUTS:
            yield WORKING
            by_ray_m2 = np.tensordot(areas_m2, unseen.take(samples, mode="clip") & in_sight, 1)
            facings = (by_ray_m2 @ np.maximum(np.cos(apart), 0)).argmax(axis=1)
            gains_m2 = (by_ray_m2 * (apart[facings] <= field_of_view / 2)).sum(axis=1)
            worth = np.where(gains_m2 >= WORTH_A_LOOK_M2, gains_m2 / (LOOK_COSTS_M + walks_m), 0.0)
            if not worth[best := worth.argmax()]:
                break
            x, y = centres[best].tolist()
            pose = Pose(x, y, math.remainder(_TURNS[facings[best]], math.tau))
            found.append(Lookout(pose, float(walks_m[best]), float(gains_m2[best])))
            self._strike(unseen, Glance(pose, field_of_view))
        return found

    def _ways_in_blocks(self, stride: int) -> Ways:
        costs = in_blocks(np.where(self._reachable, np.float32(1), np.float32(np.inf)), stride)
        return finished(Ways.search(costs, [index // stride for index in self.grid.index(self._here)]))

    def _walk_m(self, cells: NDArray[np.intp]) -> NDArray[np.float64]:
        return np.asarray(self._walks_m[*(cells // self._stride).T])

    def _candidates(self) -> NDArray[np.intp]:
        """The roomiest cell of each square of a lattice."""
        stride, area = self._stride, np.count_nonzero(self._roomy)
        cells = np.argwhere(self._roomy[::stride, ::stride]) * stride
        cells = cells[np.argsort(-self._room_m[*cells.T], kind="stable")]
        spacing = max(round(SPACING_M / self.grid.resolution_m), math.ceil(math.sqrt(area / USUAL_CANDIDATES)))
        squares = np.ravel_multi_index((cells // spacing).T, self._roomy.shape)
        return cells[np.unique(squares, return_index=True)[1]]

    def _cast(self, eyes: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """For each range, eye and ray: the cell's flat index, and whether nothing hides it.

        A ray that leaves the grid comes in again on its far side, where the border is just as unseen.
        """
        grid, flatten = self.grid, (self.grid.cells.shape[1], 1)
        starts = ((eyes - grid.origin) / grid.resolution_m).astype(np.intp) @ flatten
        offsets = np.rint(self._ranges_m[:, None, None] * _DIRECTIONS / grid.resolution_m).astype(np.intp) @ flatten
        samples = offsets[:, None] + starts[:, None]
        return samples, ~np.logical_or.accumulate(self._opaque.take(samples, mode="clip"))

    def _strike(self, unseen: NDArray[np.uint8], glance: Glance) -> None:
        grid, lens = self.grid, glance.lens
        if max(abs(lens.x - self._here[0]), abs(lens.y - self._here[1])) > WINDOW_M:
            return
        reach_m = self._cast(np.array([lens.xy]))[1][:, 0].sum(axis=0) * 2 * grid.resolution_m + grid.resolution_m
        aside = (_TURNS - lens.yaw + math.pi) % math.tau - math.pi
        rays = [ray for ray in aside.argsort() if abs(aside[ray]) <= glance.field_of_view / 2]
        outline = np.vstack([lens.xy, lens.xy + _DIRECTIONS[rays] * reach_m[rays, None]])
        corners = [((outline - grid.origin) / grid.resolution_m)[:, ::-1].astype(np.int32)]
        cv2.fillPoly(unseen, corners, (0,))
        cv2.polylines(unseen, corners, True, (0,), 3)  # Or slivers would be left along every wall.


def _mosaic(observed: ObservedMap, here: Point) -> Grid:
    """With a border of unseen tiles, for lines of sight to run into."""
    tile_m = TILE_CELLS * observed.resolution_m
    own, keys = np.floor(np.divide(here, tile_m)).astype(int), np.array(list(observed.tiles))
    near = np.vstack([keys[np.abs(keys - own).max(axis=1) <= WINDOW_M / tile_m], own])
    low, high = near.min(axis=0), near.max(axis=0) + 1
    cells = np.pad(observed.mosaic(tuple(low.tolist()), tuple(high.tolist()), lambda tile: tile.cells), TILE_CELLS)
    ground, speck = (cells == Cell.GROUND.value).view(np.uint8), np.ones((SPECK_CELLS, SPECK_CELLS), np.uint8)
    specks = cv2.morphologyEx(ground, cv2.MORPH_CLOSE, speck).astype(bool) & (cells == Cell.UNKNOWN.value)
    cells[specks & (cv2.dilate(_solid(cells), speck) == 0)] = Cell.GROUND  # A hole in the map of a wall is no door.
    x_m, y_m = ((low - 1) * tile_m).tolist()
    return Grid(0, (x_m, y_m), observed.resolution_m, cells, np.zeros(cells.shape, np.float16))


def _solid(cells: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray((cells != Cell.GROUND.value) & (cells != Cell.UNKNOWN.value)).view(np.uint8)


def _disc(radius_cells: float) -> NDArray[np.uint8]:
    offsets = np.arange(-int(radius_cells), int(radius_cells) + 1)
    return np.asarray(np.hypot(offsets[:, None], offsets) < radius_cells).view(np.uint8)


def _way_to(ways: Ways, cell: tuple[int, int], stride: int) -> NDArray[np.intp]:
    """In cells."""
    return ways.to(int((ways.blocks == np.array(cell) // stride).all(axis=1).argmax())) * stride
