"""A site's stored map with what the LiDAR sees today laid over it, and the cheapest way across that.

Ways are searched on a lattice of every other cell, and then drawn smooth and clear of things on the cells themselves.
Everything is in the site's map frame. Jobs yield between their steps, so that no search starves a heartbeat.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from appliance.errors import NavdError
from appliance.mission.threads import Job
from appliance.safety.fence import berth_m
from appliance.terrain.grid import Cell, Grid
from appliance.terrain.reframing import Reframing
from appliance.terrain.zone import MARGIN_M, STANDOFF_M
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Point, Pose, wrap

BORDER_CELLS = 120  # For what is seen beyond the stored map.
SEARCHED_AROUND_M = (15.0, 60.0, math.inf)  # The two ends' bounding box. A wider search follows one that fails.
MOST_NODES = 1_000_000  # 10,000 m² of floor.
MOST_BRIEF_CELLS = 1_500_000  # About 60 m by 60 m.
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
WALKED_HOP_M = 2.5
_MOVES = ((1, 0), (0, 1), (1, 1), (1, -1), (2, 1), (2, -1), (1, 2), (1, -2))

Points = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Terms(NamedTuple):
    """What a metre costs in each cell of a part of the plan; infinite where the body may not be."""

    origin: Points
    cell_m: float
    costs: NDArray[np.float32]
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
        self._zones, self._walked, self._fence = zones, walked, fence
        self._needed_m = body.width_m / 2 + MARGIN_M
        self._roomy_m = berth_m(body) + MARGIN_M + COMFORT_M

    def see(self, terrain: Grid, odometry: Pose) -> None:
        """`odometry` is the terrain's frame, on the map."""
        move = Reframing.of(terrain, odometry, (self._origin[0], self._origin[1]))
        first = np.rint((move.origin - self._origin) / self._cell_m).astype(int)
        low, high = np.maximum(first, 0), np.minimum(first + move.shape, self._today.shape)
        if (low < high).all():
            seen = move.layer(terrain.cells)[*map(slice, low - first, high - first)]
            np.copyto(self._today[*map(slice, low, high)], seen, where=seen != Cell.UNKNOWN)

    def bar(self, point: Point) -> None:
        """The robot was held here by something that the cells do not show, such as floor that returns no light."""
        self._barred.append(point)

    def way(self, start: Point, goal: Point, as_stored: bool = False, is_brief: bool = False) -> Job[Way | None]:
        """Failing any other, it hopes that a door which was once walked through, and last seen shut, is open again.

        A search that `is_brief` gives up rather than outlast a grant. Raises NavdError for a way that is too long.
        """
        ends = np.array([start, goal])
        for is_hopeful in (False, True):
            for around_m in SEARCHED_AROUND_M:
                low = np.maximum((ends.min(axis=0) - around_m - self._origin) / self._cell_m, 0).astype(int)
                high = np.minimum((ends.max(axis=0) + around_m - self._origin) / self._cell_m, self._stored.shape)
                window = slice(low[0], int(high[0])), slice(low[1], int(high[1]))
                origin = self._origin + low * self._cell_m
                if (high - low < 2).any() or (is_brief and np.prod(high - low) > MOST_BRIEF_CELLS):
                    return None
                terms = yield from self._terms(self._cells(window, origin, is_hopeful, as_stored), origin, ends)
                if way := (yield from self._search(terms, ends)):
                    return way
                if terms.costs.shape == self._stored.shape:
                    break
        return None

    def run_up(self, way: Way, yaw: float | None) -> Points | None:
        """A last stretch that runs along a wall, if the way would end with the robot's nose too close to that.

        There may be no room to turn at its end, so it should come in facing `yaw`.
        """
        terms, end = way.terms, way.points[-1]

        def has_room_ahead(heading: Points) -> bool:
            nose = end + heading / max(float(np.hypot(*heading)), 1e-9) * self._body.length_m / 2
            return bool(terms.room_at(nose[None])[0] >= max(self._needed_m, MARGIN_M + STANDOFF_M))

        if len(way.points) < 5 or has_room_ahead(end - way.points[-5]):
            return None
        choices = []
        for angle in np.radians(range(0, 360, 10)).tolist():
            heading = np.array([math.cos(angle), math.sin(angle)])
            line = evenly(np.array([end - RUN_UP_M * heading, end]))
            if has_room_ahead(heading) and np.isfinite(terms.costs[*terms.indices(line).T]).all():
                turn = 0.0 if yaw is None else abs(wrap(angle - yaw))
                choices.append((terms.cost_of(line) + math.dist(way.points[0], line[0]) + 2 * turn, line))
        return min(choices, key=lambda choice: choice[0])[1] if choices else None

    def _cells(
        self, window: tuple[slice, slice], origin: Points, is_hopeful: bool, as_stored: bool
    ) -> NDArray[np.uint8]:
        cells = self._stored[window].copy()
        if is_hopeful:
            hops = [hop for hop in pairwise(self._walked) if math.dist(*hop) < WALKED_HOP_M]
            width = round(2 * (self._needed_m + COMFORT_M) / self._cell_m)
            trodden = cv2.polylines(np.zeros_like(cells), self._pixels(hops, origin), False, 1, width)
            cells[(trodden > 0) & (cells == Cell.OBSTACLE)] = Cell.UNKNOWN
        if not as_stored:
            np.copyto(cells, self._today[window], where=self._today[window] != Cell.UNKNOWN)
            for centre in self._pixels([[point] for point in self._barred], origin):
                cv2.circle(cells, centre[0].tolist(), round(self._needed_m / self._cell_m), int(Cell.OBSTACLE), -1)
        return cells

    def _terms(self, cells: NDArray[np.uint8], origin: Points, ends: Points) -> Job[Terms]:
        terms = Terms(origin, self._cell_m, np.ones(cells.shape, np.float32), np.empty(0, np.float32))
        first, last = terms.indices(ends)
        is_ground = cells == Cell.GROUND
        is_open = is_ground | ((cells == Cell.UNKNOWN) & (self._metres_to(is_ground) <= UNSEEN_REACH_M))
        is_open |= self._disc(cells, first, self._body.width_m / 2 - self._cell_m)  # A speck underfoot is no barrier.
        yield
        room_m = self._metres_to(~is_open)
        fits = room_m >= self._needed_m
        for end, least_m in ((first, self._cell_m), (last, self._body.width_m / 2)):
            if not fits[*end] and room_m[*end] >= least_m:
                fits |= self._disc(cells, end, ESCAPE_M) & (room_m >= room_m[*end])
        yield
        costs = np.where(is_ground, np.float32(1.0), np.float32(UNSEEN_COST))
        if self._zones or self._fence:
            zone_m, is_leaving = self._zone_distances(cells, origin, first)
            is_clear = zone_m >= berth_m(self._body) + ZONE_SPARE_M / 2
            fits &= is_clear | is_leaving
            costs += ~is_clear * (ZONE_COST * (1 - zone_m))
            room_m = np.where(is_clear, np.minimum(room_m, zone_m - berth_m(self._body) + self._needed_m), room_m)
            yield
        costs += TIGHT_COST * (np.maximum(self._roomy_m - room_m, 0) / (self._roomy_m - self._needed_m)) ** 2
        costs[~fits] = np.inf
        return terms._replace(costs=costs, room_m=room_m)

    def _zone_distances(
        self, cells: NDArray[np.uint8], origin: Points, first: NDArray[np.intp]
    ) -> tuple[NDArray[np.float32], Mask]:
        """To the nearest zone, and where a robot that starts in or beside one may pass on its way out."""
        around, others = np.zeros_like(cells), np.zeros_like(cells)
        if self._fence:
            cv2.fillPoly(others := np.ones_like(cells), self._pixels([self._fence], origin), 0)
        for corners in self._pixels(self._zones, origin):
            is_inside = cv2.pointPolygonTest(corners, first[::-1].tolist(), False) >= 0
            cv2.fillPoly(around if is_inside else others, [corners], 1)
        others_m, reach_m = self._metres_to(others > 0), berth_m(self._body) + ZONE_SPARE_M / 2
        is_no_nearer = self._disc(cells, first, ESCAPE_M) & (others_m >= others_m[*first])
        return np.minimum(others_m, self._metres_to(around > 0)), (others_m >= reach_m) | is_no_nearer

    def _search(self, terms: Terms, ends: Points) -> Job[Way | None]:
        rows, columns = (size // 2 for size in terms.costs.shape)
        quarters = [terms.costs[x : 2 * rows : 2, y : 2 * columns : 2] for x in (0, 1) for y in (0, 1)]
        lattice = np.minimum.reduce(quarters)
        nodes = np.argwhere(np.isfinite(lattice))
        numbers = np.full((rows + 4, columns + 4), -1, np.int32)  # With a rim, so that no move leaves it.
        numbers[*(nodes + 2).T] = np.arange(len(nodes))
        if len(nodes) > MOST_NODES:
            raise NavdError("No way was found in the floor that one search covers.", remedy="Go by a place between.")
        if (first := numbers[*terms.indices(ends[0]) // 2 + 2]) < 0:
            return None
        costs, hops = lattice[*nodes.T], []
        for move in _MOVES:
            targets = numbers[*(nodes + 2 + move).T]
            sources = np.flatnonzero(targets >= 0).astype(np.int32)
            hops.append(((costs[sources] + costs[targets[sources]]) * math.hypot(*move), sources, targets[sources]))
        yield
        weights, sources, targets = map(np.concatenate, zip(*hops, strict=True))
        graph = coo_array((weights, (sources, targets)), (len(nodes), len(nodes))).tocsr()
        yield
        totals, previous = dijkstra(graph, directed=False, indices=first, return_predecessors=True)
        yield
        centres = terms.origin + (nodes + 0.5) * 2 * self._cell_m
        short_m = np.where(np.isfinite(totals), np.hypot(*(centres - ends[1]).T), np.inf)
        is_covered = not np.isfinite(terms.costs[*terms.indices(ends[1])])
        path = [int(short_m.argmin())]
        if short_m[path[0]] > (SHORT_BY_M if is_covered else 3 * self._cell_m):
            return None
        while previous[path[-1]] >= 0:
            path.append(previous[path[-1]])
        points = np.vstack([ends[0], centres[path[-2:0:-1]], centres[path[0]] if is_covered else ends[1]])
        return Way(self._smoothed(evenly(points), terms), terms, len(nodes))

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

    def _pixels(self, lines: Sequence[Sequence[Point]], origin: Points) -> list[NDArray[np.int32]]:
        """In OpenCV's order, which is (iy, ix)."""
        return [np.floor((np.array(line) - origin) / self._cell_m).astype(np.int32)[:, ::-1].copy() for line in lines]


def evenly(points: Points) -> Points:
    """The same line, with a point every `POINT_EVERY_M` or so."""
    along_m = np.r_[0.0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
    marks_m = np.linspace(0.0, along_m[-1], math.ceil(along_m[-1] / POINT_EVERY_M) + 2)
    return np.column_stack([np.interp(marks_m, along_m, axis) for axis in points.T])
