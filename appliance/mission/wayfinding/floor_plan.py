"""A site's stored map with what the LiDAR sees today laid over it, and the cheapest way across that.

Ways are searched on a lattice of every other cell, and then drawn smooth and clear of things on the cells themselves.
A long way is first found in outline, on wider blocks, and drawn exactly a stretch at a time as the robot comes to it.
Everything is in the site's map frame. Jobs yield between their steps, so that no search starves a heartbeat.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import map_coordinates

from appliance.mission.lattice import KING, KING_AND_KNIGHT, Costs, Ways, in_blocks
from appliance.mission.threads import WORKING, Job
from appliance.safety.fence import berth_m
from appliance.terrain.grid import Cell, Grid
from appliance.terrain.reframing import Reframing
from appliance.terrain.zone import MARGIN_M, STANDOFF_M
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Point, Pose, wrap

BORDER_CELLS = 120  # For what is seen beyond the stored map.
SEARCHED_AROUND_M = (15.0, 60.0, math.inf)  # The two ends' bounding box. A wider search follows one that fails.
MOST_EXACT_CELLS = 1_500_000  # About 60 m by 60 m, which is searched well within a grant's lease.
OUTLINE_STRIDE = 4
PATCH_CELLS = 1024  # An outline's costs are worked out a patch at a time, which bounds memory and the length of a tick.
PATCH_RIM_CELLS = 32  # Nothing further from a cell has a say in its cost.
AROUND_A_STRETCH_M = 8.0
COMFORT_M = 0.2  # Room beyond that needed to turn on the spot is worth no detour.
TIGHT_COST = 6.0  # Of a metre with nothing to spare, in metres of open floor.
UNSEEN_COST = 3.0
UNSEEN_REACH_M = 0.6  # Unseen cells are hoped to be floor only this near to floor that has been seen.
ZONE_COST = 30.0
ZONE_SPARE_M = 0.12  # The gate slows the robot well before the berth.
ESCAPE_M = 0.6  # How far from its ends a way may be as tight as they are.
SHORT_BY_M = 1.0  # How far from a goal that is covered a way may end.
RUN_UP_M = 1.2
POINT_EVERY_M = 0.1
STRETCH_POINTS = round(20.0 / POINT_EVERY_M)
WALKED_HOP_M = 2.5

Points = NDArray[np.float64]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]


class Terms(NamedTuple):
    """What a metre costs in each cell of a part of the plan; infinite where the body may not be."""

    origin: Points
    cell_m: float
    costs: Costs
    room_m: NDArray[np.float32]  # To the nearest thing that the body must keep clear of.

    def indices(self, points: Points) -> NDArray[np.intp]:
        indices = np.floor((points - self.origin) / self.cell_m).astype(np.intp)
        return np.asarray(np.clip(indices, 0, np.array(self.costs.shape) - 1))

    def cost_of(self, points: Points) -> float:
        """A line may graze a cell that does not fit, since the lattice does."""
        costs = np.minimum(self.costs[*self.indices(points[1:]).T], 10 * ZONE_COST)
        return float(costs @ np.hypot(*np.diff(points, axis=0).T))

    def room_at(self, points: Points) -> Points:
        coordinates = ((points - self.origin) / self.cell_m - 0.5).T
        return np.asarray(map_coordinates(self.room_m, coordinates, order=1, mode="nearest"), float)


class Way(NamedTuple):
    points: Points
    terms: Terms
    nodes: int  # That were searched.
    beyond: Points = np.empty((0, 2))  # The rest of a long way, in outline.


class Outlook(NamedTuple):
    is_hopeful: bool = False  # That what lies across a way once walked has gone.
    as_stored: bool = False  # Leaving out what has been seen today.


TODAY = Outlook()


class FloorPlan:
    def __init__(
        self,
        stored: Grid,
        zones: Sequence[Sequence[Point]],
        walked: Sequence[Point],
        body: Body,
        fence: Sequence[Point] = (),
    ) -> None:
        """`walked` are the keyframes' positions, in the order in which they were made. Outside `fence` is a zone."""
        self._body, self._cell_m = body, stored.resolution_m
        self._origin = np.array(stored.origin) - BORDER_CELLS * self._cell_m
        self._stored = np.pad(stored.cells, BORDER_CELLS)
        self._today = np.zeros(self._stored.shape, np.uint8)
        self._barred: list[Point] = []
        self._zones, self._fence = zones, fence
        ends = np.reshape(walked, (-1, 2))
        self._hops = np.stack([ends[:-1], ends[1:]], axis=1)[np.hypot(*np.diff(ends, axis=0).T) < WALKED_HOP_M]
        self._needed_m = body.width_m / 2 + MARGIN_M
        self._roomy_m = berth_m(body) + MARGIN_M + COMFORT_M

    def see(self, terrain: Grid, odometry: Pose) -> None:
        """`odometry` is the terrain's frame, on the map."""
        move = Reframing.of(terrain, odometry, (self._origin[0], self._origin[1]))
        first = np.rint((move.origin - self._origin) / self._cell_m).astype(int)
        low, high = np.maximum(first, 0), np.minimum(first + move.shape, self._today.shape)
        if (low < high).all():
            seen = move.layer(terrain.cells)[_between(low - first, high - first)]
            np.copyto(self._today[_between(low, high)], seen, where=seen != Cell.UNKNOWN)

    def bar(self, point: Point) -> None:
        """The robot was held here by something that the cells do not show, such as floor that returns no light."""
        self._barred.append(point)

    def way(self, start: Point, goal: Point, as_stored: bool = False, is_brief: bool = False) -> Job[Way | None]:
        """Failing any other, it hopes that a door which was once walked through, and last seen shut, is open again.

        A search that `is_brief` gives up rather than outlast a grant.
        """
        ends = np.array([start, goal])
        for is_hopeful in (False, True):
            for around_m in SEARCHED_AROUND_M:
                low, high = self._window(ends, around_m)
                is_wide = np.prod(high - low) > MOST_EXACT_CELLS
                if (high - low < 2).any() or (is_brief and is_wide):
                    return None
                search = self._in_outline if is_wide else self._exactly
                if way := (yield from search(ends, low, high, Outlook(is_hopeful, as_stored))):
                    return way
                if tuple(high - low) == self._stored.shape:
                    break
        return None

    def next_stretch(self, line: Points, outlook: Outlook = TODAY) -> Job[Way | None]:
        """The best way to a point some distance along a line, and then the rest of that. It is brief."""
        stretch = line[:STRETCH_POINTS]
        way = yield from self._exactly(stretch[[0, -1]], *self._window(stretch, AROUND_A_STRETCH_M), outlook)
        return way and way._replace(beyond=line[STRETCH_POINTS:])

    def run_up(self, way: Way, yaw: float | None) -> Points | None:
        """A last stretch that runs along a wall, if the way would end with the robot's nose too close to that.

        There may be no room to turn at its end, so it should come in facing `yaw`.
        """
        terms, end = way.terms, way.points[-1]

        def has_room_ahead(heading: Points) -> bool:
            nose = end + heading / max(float(np.hypot(*heading)), 1e-9) * self._body.length_m / 2
            return bool(terms.room_at(nose[None])[0] >= max(self._needed_m, MARGIN_M + STANDOFF_M))

        if len(way.points) < 5 or len(way.beyond) or has_room_ahead(end - way.points[-5]):
            return None
        choices = []
        for angle in np.radians(range(0, 360, 10)).tolist():
            heading = np.array([math.cos(angle), math.sin(angle)])
            line = evenly(np.array([end - RUN_UP_M * heading, end]))
            if has_room_ahead(heading) and np.isfinite(terms.costs[*terms.indices(line).T]).all():
                turn = 0.0 if yaw is None else abs(wrap(angle - yaw))
                choices.append((terms.cost_of(line) + math.dist(way.points[0], line[0]) + 2 * turn, line))
        return min(choices, key=lambda choice: choice[0])[1] if choices else None

    def _window(self, points: Points, around_m: float) -> tuple[Index, Index]:
        """Its first cell, and the one past its last."""
        low = np.maximum((points.min(axis=0) - around_m - self._origin) / self._cell_m, 0)
        high = np.minimum((points.max(axis=0) + around_m - self._origin) / self._cell_m, self._stored.shape)
        return low.astype(np.intp), high.astype(np.intp)

    def _exactly(self, ends: Points, low: Index, high: Index, outlook: Outlook) -> Job[Way | None]:
        terms = yield from self._terms(ends, low, high, outlook)
        is_covered = not np.isfinite(terms.costs[*terms.indices(ends[1])])
        blocks = in_blocks(terms.costs, 2)
        points = yield from _cheapest(blocks, terms.origin, 2 * self._cell_m, ends, is_covered, is_exact=True)
        return None if points is None else Way(self._smoothed(points, terms), terms, int(np.isfinite(blocks).sum()))

    def _in_outline(self, ends: Points, low: Index, high: Index, outlook: Outlook) -> Job[Way | None]:
        blocks = np.full(-((low - high) // OUTLINE_STRIDE), np.inf, np.float32)
        for corner in map(np.array, product(*map(range, low, high, (PATCH_CELLS, PATCH_CELLS)))):
            end = np.minimum(corner + PATCH_CELLS, high)
            outer = np.maximum(corner - PATCH_RIM_CELLS, 0), np.minimum(end + PATCH_RIM_CELLS, self._stored.shape)
            if self._stored[_between(*outer)].any() or self._today[_between(*outer)].any():
                costs = (yield from self._terms(ends, *outer, outlook)).costs
                patch = in_blocks(costs[_between(corner - outer[0], end - outer[0])], OUTLINE_STRIDE)
                blocks[_between(first := (corner - low) // OUTLINE_STRIDE, first + patch.shape)] = patch
        yield WORKING
        origin, block_m = self._origin + low * self._cell_m, OUTLINE_STRIDE * self._cell_m
        is_covered = not np.isfinite(blocks[*_block_of(ends[1], blocks, origin, block_m)])
        if (line := (yield from _cheapest(blocks, origin, block_m, ends, is_covered, is_exact=False))) is None:
            return None
        if way := (yield from self.next_stretch(line, outlook)):
            return way
        # The outline slips through a gap that is just too narrow. The robot is held there, and that is then barred.
        return Way(line[:1], (yield from self._terms(ends, *self._window(line[:1], ESCAPE_M), outlook)), 0, line[1:])

    def _cells(self, low: Index, high: Index, outlook: Outlook) -> NDArray[np.uint8]:
        window, origin = _between(low, high), self._origin + low * self._cell_m
        cells = self._stored[window].copy()
        if outlook.is_hopeful:
            width = round(2 * (self._needed_m + COMFORT_M) / self._cell_m)
            trodden = cv2.polylines(np.zeros_like(cells), list(self._pixels(self._hops, origin)), False, 1, width)
            cells[(trodden > 0) & (cells == Cell.OBSTACLE.value)] = Cell.UNKNOWN
        if not outlook.as_stored:
            np.copyto(cells, self._today[window], where=self._today[window] != Cell.UNKNOWN.value)
            for point in self._barred:
                centre = self._pixels(point, origin).tolist()
                cv2.circle(cells, centre, round(self._needed_m / self._cell_m), Cell.OBSTACLE.value, -1)
        return cells

    def _terms(self, ends: Points, low: Index, high: Index, outlook: Outlook) -> Job[Terms]:
        """The ends may lie outside the window."""
        cells, origin = self._cells(low, high, outlook), self._origin + low * self._cell_m
        first, last = np.floor((ends - origin) / self._cell_m).astype(np.intp)
        is_ground = cells == Cell.GROUND.value
        is_open = is_ground | ((cells == Cell.UNKNOWN.value) & (self._metres_to(is_ground) <= UNSEEN_REACH_M))
        is_open |= self._disc(cells, first, self._body.width_m / 2 - self._cell_m)  # A speck underfoot is no barrier.
        yield WORKING
        room_m = self._metres_to(~is_open)
        fits = room_m >= self._needed_m
        for end, least_m in ((first, self._cell_m), (last, self._body.width_m / 2)):
            if _holds(cells, end) and not fits[*end] and room_m[*end] >= least_m:
                fits |= self._disc(cells, end, ESCAPE_M) & (room_m >= room_m[*end])
        yield WORKING
        costs = np.where(is_ground, np.float32(1.0), np.float32(UNSEEN_COST))
        if self._zones or self._fence:
            zone_m, is_leaving = self._zone_distances(cells, origin, first)
            is_clear = zone_m >= berth_m(self._body) + ZONE_SPARE_M / 2
            fits &= is_clear | is_leaving
            costs += ~is_clear * (ZONE_COST * (1 - zone_m))
            room_m = np.where(is_clear, np.minimum(room_m, zone_m - berth_m(self._body) + self._needed_m), room_m)
            yield WORKING
        costs += TIGHT_COST * (np.maximum(self._roomy_m - room_m, 0) / (self._roomy_m - self._needed_m)) ** 2
        costs[~fits] = np.inf
        return Terms(origin, self._cell_m, costs, room_m)

    def _zone_distances(
        self, cells: NDArray[np.uint8], origin: Points, first: Index
    ) -> tuple[NDArray[np.float32], Mask]:
        """To the nearest zone, and where a robot that starts in or beside one may pass on its way out."""
        around, others = np.zeros_like(cells), np.zeros_like(cells)
        if self._fence:
            cv2.fillPoly(others := np.ones_like(cells), [self._pixels(self._fence, origin)], 0)
        for corners in (self._pixels(zone, origin) for zone in self._zones):
            is_inside = cv2.pointPolygonTest(corners, first[::-1].tolist(), False) >= 0
            cv2.fillPoly(around if is_inside else others, [corners], 1)
        others_m, reach_m = self._metres_to(others > 0), berth_m(self._body) + ZONE_SPARE_M / 2
        is_leaving = others_m >= reach_m
        if _holds(cells, first):
            is_leaving |= self._disc(cells, first, ESCAPE_M) & (others_m >= others_m[*first])
        return np.minimum(others_m, self._metres_to(around > 0)) if around.any() else others_m, is_leaving

    def _smoothed(self, points: Points, terms: Terms) -> Points:
        """An elastic band: each point is drawn to its neighbours, and pushed away from what is near."""
        inner, steps = points[1:-1], np.eye(2) * self._cell_m
        for _ in range(25):
            slope = np.column_stack([terms.room_at(inner + step) - terms.room_at(inner - step) for step in steps])
            want = np.maximum(self._roomy_m - terms.room_at(inner), 0.0)
            moved = (points[:-2] + points[2:] + 2 * inner) / 4 + 0.02 * want[:, None] * slope / self._cell_m
            here, there = (terms.costs[*terms.indices(each).T] for each in (inner, moved))
            is_leaving_a_zone = np.isfinite(here) & (here >= ZONE_COST / 2)
            np.copyto(inner, moved, where=((there <= here + TIGHT_COST) & ~is_leaving_a_zone)[:, None])
        return points

    def _metres_to(self, mask: Mask) -> NDArray[np.float32]:
        cells = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        return np.asarray(np.minimum(cells * self._cell_m, np.float32(100.0)), np.float32)

    def _disc(self, like: NDArray[np.uint8], centre: NDArray[np.intp], radius_m: float) -> Mask:
        return cv2.circle(np.zeros_like(like), centre[::-1].tolist(), round(radius_m / self._cell_m), 1, -1) > 0

    def _pixels(self, points: ArrayLike, origin: Points) -> NDArray[np.int32]:
        """In OpenCV's order, which is (iy, ix)."""
        return np.ascontiguousarray(np.floor((np.array(points) - origin) / self._cell_m)[..., ::-1], np.int32)


def _cheapest(
    blocks: Costs, origin: Points, block_m: float, ends: Points, is_covered: bool, is_exact: bool
) -> Job[Points | None]:
    """A way may end a little short of a goal that is covered."""
    first = _block_of(ends[0], blocks, origin, block_m)
    if not np.isfinite(blocks[*first]):
        return None
    ways = yield from Ways.search(blocks, first, KING_AND_KNIGHT if is_exact else KING, cuts_corners=is_exact)
    goal = (ends[1] - origin) / block_m - 0.5
    near = np.flatnonzero(np.isfinite(ways.totals) & (np.abs(ways.blocks[:, 0] - goal[0]) <= SHORT_BY_M / block_m))
    short_m = np.hypot(*(ways.blocks[near] - goal).T) * block_m
    if short_m.min(initial=np.inf) > (SHORT_BY_M if is_covered else 1.5 * block_m):
        return None
    centres = origin + (ways.to(near[short_m.argmin()]) + 0.5) * block_m
    return evenly(np.vstack([ends[0], centres[1:-1], centres[-1] if is_covered else ends[1]]))


def _block_of(point: Points, blocks: Costs, origin: Points, block_m: float) -> list[int]:
    return [int(index) for index in np.clip((point - origin) // block_m, 0, np.array(blocks.shape) - 1)]


def _between(low: Index, high: Index) -> tuple[slice, ...]:
    return tuple(map(slice, low, high))


def _holds(cells: NDArray[np.uint8], index: Index) -> bool:
    return bool(((index >= 0) & (index < cells.shape)).all())


def evenly(points: Points) -> Points:
    """The same line, with a point every `POINT_EVERY_M` or so."""
    along_m = np.r_[0.0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
    marks_m = np.linspace(0.0, along_m[-1], math.ceil(along_m[-1] / POINT_EVERY_M) + 2)
    return np.column_stack([np.interp(marks_m, along_m, axis) for axis in points.T])
