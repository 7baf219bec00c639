"""A storey of any size: a square lattice of corridors, with a furnished hall at every junction.

Its stored site is built from level ray casts at true poses, in a small part of the time that a walk would take.
"""

import math
import random
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, product

import cv2
import numpy as np

from appliance.sites.columns import Columns, pooled, surfaces
from appliance.sites.looks import Look
from appliance.sites.marks import Place
from appliance.sites.occupancy import grid_of
from appliance.sites.sheets import Sheet
from appliance.sites.sitemap import SiteMap
from appliance.sites.store import Site, Store
from appliance.sites.survey import Survey
from appliance.sites.tracking import fusion
from appliance.sites.tracking.fix import Anchor
from appliance.sites.tracking.keyframes import KeyframeMap, Link, Points
from appliance.sites.tracking.matching import FIRM_M, Match
from appliance.sites.tracking.scans import RANGE_M
from appliance.terrain.grid import Cell, Grid
from appliance.terrain.layers import RESOLUTION_M
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Point, Pose
from sim_shim.scenery.box_world import BoxWorld
from sim_shim.scenery.boxes import WALL_HEIGHT_M, Box, Span, block, floor

SMALL, LARGE = 1, 4  # Blocks along a side.
PITCH_M, CORRIDOR_M, HALL_M = 50, 2.6, 9.0
_RIM_M = HALL_M / 2 + 1
_BEARINGS = np.radians(np.arange(0, 360, 0.5))
_EYE_M, _NOISE_M = 0.4, 0.01
_FIRM = fusion.information(Match(Pose(), 1.0, FIRM_M, FIRM_M, turn_support_m=FIRM_M), 1.0)


class Campus:
    """One block has 200 m of corridor round it, and four by four have 2 km. The first hall is at the map's origin."""

    def __init__(self, blocks: int) -> None:
        self._junctions = [float(PITCH_M * number) for number in range(blocks + 1)]
        self._span = (-_RIM_M, self._junctions[-1] + _RIM_M)
        self._solids = [*self._walls(), *self._furniture(random.Random(0))]
        self.length_m = 2 * blocks * (blocks + 1) * PITCH_M
        self.world = BoxWorld([floor(self._span, self._span), *self._solids], Pose(), "campus")
        middles = product(self._junctions, self._junctions)
        self.halls = {f"hall {number}": xy for number, xy in enumerate(middles, 1)}

    @cached_property
    def walk(self) -> list[Point]:
        """The corners of a walk from the first hall through every corridor. On a large campus it takes some twice."""
        there, back = self._junctions, self._junctions[::-1]
        if len(there) == 2:
            return [(there[x], there[y]) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))]
        rows = [(x, y) for row, y in enumerate(there) for x in (back if row % 2 else there)]
        across = back if rows[-1][0] else there
        return rows + [(x, y) for column, x in enumerate(across) for y in (there if column % 2 else back)][1:]

    @cached_property
    def occupancy(self) -> Grid:
        """The truth. What lies deep within a wall is unknown."""
        side = round((self._span[1] - self._span[0]) / RESOLUTION_M)
        solid = np.zeros((side, side), np.uint8)
        for box in self._solids:
            half = np.array([box.length_m, box.width_m]) / 2
            low, high = (np.rint((box.centre.xy + half * way + _RIM_M) / RESOLUTION_M).astype(int) for way in (-1, 1))
            solid[low[0] : high[0], low[1] : high[1]] = 1
        depth = solid + np.asarray(cv2.erode(solid, np.ones((5, 5), np.uint8)), np.uint8)
        cells = np.array([Cell.GROUND, Cell.OBSTACLE, Cell.UNKNOWN], np.uint8)[depth]
        return grid_of(cells, (-_RIM_M, -_RIM_M))

    def stored_in(self, store: Store, body: Body) -> Site:
        """With a keyframe and a sheet for every metre of corridor, and a place in each hall."""
        atlas, sheets, keys = KeyframeMap(), dict[int, Sheet](), dict[Point, int]()
        noise, last = np.random.default_rng(0), 0
        for pose in self._metres():
            if (key := keys.setdefault(pose.xy, len(keys))) not in atlas.poses:
                look = self._look(key, pose, noise)
                atlas.put(key, pose, look.columns.xy)
                sheets[key + 1] = Sheet.of(look, self.occupancy, pose, body.height_m)
            if key != last and last not in atlas.around(key, 1.5):
                atlas.link(Link(last, key, atlas.poses[last].relative(atlas.poses[key]), _FIRM))
            last = key
        places = [(Place(name=name, anchor=Anchor(keys[xy], Pose())), None) for name, xy in self.halls.items()]
        content = SiteMap(atlas, Survey(sheets), body.height_m).changes(whole=True)
        return store.create(f"{self.length_m} m", content, places)

    def scan(self, pose: Pose, noise: np.random.Generator) -> Points:
        """All round, in the frame of the pose."""
        angles = _BEARINGS + pose.yaw
        directions = np.column_stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)])
        ranges_m = self.world.ranges(np.tile((*pose.xy, _EYE_M), (len(angles), 1)), directions)
        ranges_m += noise.normal(0, _NOISE_M, len(angles))
        return np.asarray((ranges_m * np.array([np.cos(_BEARINGS), np.sin(_BEARINGS)])).T[ranges_m < RANGE_M])

    def _look(self, keyframe: int, pose: Pose, noise: np.random.Generator) -> Look:
        returns = self.scan(pose, noise)
        xy, spans_m, counts = pooled(returns, np.tile((0.2, 1.8), (len(returns), 1)))
        eyes = np.tile((0.0, 0.0, _EYE_M), (len(xy), 1))
        return Look(Anchor(keyframe, Pose()), Columns(*surfaces(xy, counts, eyes[:, :2]), spans_m), eyes, True)

    def _metres(self) -> Iterator[Pose]:
        for (x0, y0), (x1, y1) in pairwise(self.walk):
            east, north = (x1 - x0) / PITCH_M, (y1 - y0) / PITCH_M
            yield from (Pose(x0 + east * at, y0 + north * at, math.atan2(north, east)) for at in range(PITCH_M + 1))

    def _walls(self) -> Iterator[Box]:
        """Each block is a cross, whose missing corners make the halls."""

        def between(gap_m: float) -> list[Span]:
            return [(low + gap_m / 2, high - gap_m / 2) for low, high in pairwise(self._junctions)]

        def beyond(gap_m: float) -> list[Span]:
            return [(self._span[0], -gap_m / 2), (self._junctions[-1] + gap_m / 2, self._span[1])]

        arms = product(between(HALL_M), between(CORRIDOR_M) + beyond(CORRIDOR_M))
        for spans in (*arms, *product([self._span], beyond(HALL_M))):
            yield from (block(x, y, (0, WALL_HEIGHT_M)) for x, y in (spans, spans[::-1]))

    def _furniture(self, draw: random.Random) -> Iterator[Box]:
        """Cupboards in the corners of each hall and along the corridors' walls, so that no two spots are alike."""

        def cupboard(x: float, y: float, length_m: float, width_m: float) -> Box:
            return block((x - length_m / 2, x + length_m / 2), (y - width_m / 2, y + width_m / 2), (0, 1.9))

        for x, y, east, north in product(self._junctions, self._junctions, (-1, 1), (-1, 1)):
            for _ in range(2):
                sides_m = draw.uniform(0.5, 1.3), draw.uniform(0.5, 1.3)
                yield cupboard(x + east * draw.uniform(2, 4), y + north * draw.uniform(2, 4), *sides_m)
        for line, start, along_m in product(self._junctions, self._junctions[:-1], range(7, PITCH_M - 7, 4)):
            for way in (1, -1):
                spot = start + along_m + draw.uniform(0, 2), line + draw.choice((-1, 1)) * CORRIDOR_M / 2
                yield cupboard(*spot[::way], *(draw.uniform(0.5, 1.5), 0.8)[::way])
