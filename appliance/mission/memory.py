"""Route memory: the walked trail, the nodes along it, their labels, and the way back to any of them.

Ways back are searched on the trail, not on the node graph. An edge only says that the robot passed within 1.5 m of two
nodes, perhaps on the far side of a wall. So every hop here was either walked, or seen to be clear.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from appliance.mission.nodes import JUMP_M, STOREY_M, Node, NodeGraph
from firmware_bridge.geometry import Point, Pose, wrap

STEP_M = 0.25
CROSSING_M = 0.3  # Less than either body is wide, so no wall fits between two trail points this close.
REVISIT_WITHIN_M = 1.0
RECENT_M = 3.0
MOST_TRAIL_POINTS = 8000  # 2 km. Beyond that the oldest quarter is forgotten, which bounds time, memory and the save.


class Spot(NamedTuple):
    """Somewhere the robot has stood, and the trail point beside it."""

    pose: Pose
    path_index: int
    beside: Point | None = None  # Where that point lay then. `RouteMemory.where` moves the pose along with it.


class Label(NamedTuple):
    name: str
    caption: str
    clause: int | None
    anchor: Spot | None  # Where the robot stood when it named the node.


class WaysBack(NamedTuple):
    """The shortest ways from the robot to every trail point."""

    trail: list[Point]
    first_index: int
    lengths_m: NDArray[np.float64]
    previous: NDArray[np.int32]

    def metres_to(self, path_index: int) -> float:
        return float(self.lengths_m[path_index - self.first_index])

    def to(self, path_index: int) -> list[Point]:
        return [self.trail[index - self.first_index] for index in self.indices_to(path_index)]

    def indices_to(self, path_index: int) -> list[int]:
        offsets = [path_index - self.first_index]
        while (before := int(self.previous[offsets[-1]])) >= 0:
            offsets.append(before)
        return [self.first_index + offset for offset in reversed(offsets)]


@dataclass
class RouteMemory:
    """All in the mission's map frame. A path index counts trail points from the mission's start, so it keeps its
    meaning when some are forgotten.
    """

    pose: Pose
    origin: Point  # The zero of the planner's coordinates: the start, unless odometry has been reset since.
    trail: list[Point]
    levels_m: list[float]  # The floor's height at each trail point.
    graph: NodeGraph
    first_index: int = 0  # Of `trail[0]`.
    level_m: float = 0.0
    turned: float = 0.0  # Net rotation, not wrapped.
    trail_m: float = 0.0
    labels: dict[int, Label] = field(default_factory=dict)
    shortcuts: list[tuple[int, int]] = field(default_factory=list)

    @classmethod
    def starting(cls, pose: Pose, node_cap: int | None, level_m: float = 0.0) -> Self:
        graph = NodeGraph.starting(pose.xy, node_cap, level_m)
        return cls(pose, pose.xy, [pose.xy], [level_m], graph, level_m=level_m)

    @property
    def walked_m(self) -> float:
        return self.trail_m + math.dist(self.trail[-1], self.pose.xy)

    @property
    def indices(self) -> range:
        return range(self.first_index, self.first_index + len(self.trail))

    def nearest_node(self, point: Point) -> Node:
        return self.graph.nearest(point, self.level_m)

    def spot_at(self, pose: Pose) -> Spot:
        """For a pose that the robot is at, or has only just left."""
        recent = self.indices[-6:]
        nearest = min(recent, key=lambda index: math.dist(self.point(index), pose.xy))
        return Spot(pose, nearest, self.point(nearest))

    def spot_on_trail(self, path_index: int) -> Spot:
        return Spot(Pose(*self.point(path_index)), path_index, self.point(path_index))

    def point(self, path_index: int) -> Point:
        return self.trail[path_index - self.first_index]

    def where(self, spot: Spot) -> Pose:
        """After whatever corrections the trail has had since."""
        if spot.beside is None or spot.path_index not in self.indices:
            return spot.pose
        x, y = self.point(spot.path_index)
        return Pose(spot.pose.x + (x - spot.beside[0]), spot.pose.y + (y - spot.beside[1]), spot.pose.yaw)

    def places_of(self, spots: Iterable[Spot]) -> NDArray[np.float64]:
        return np.array([self.where(spot)[:2] for spot in spots])

    def shift(self, stretches: Iterable[tuple[range, Pose]]) -> None:
        """Move stretches of the trail, each rigidly, and the nodes on them."""
        for indices, shift in stretches:
            for index in range(max(indices.start, self.first_index), indices.stop):
                x, y, _ = shift.compose(Pose(*self.point(index)))
                self.trail[index - self.first_index] = round(x, 3), round(y, 3)
        for node in self.graph.nodes.values():
            node.xy = self.point(node.path_index)
        self.graph.last = self.trail[-1]

    def track(self, pose: Pose) -> None:
        """Follow the robot, whoever drives."""
        self.turned += wrap(pose.yaw - self.pose.yaw)
        self.pose = pose
        gap_m = math.dist(self.trail[-1], pose.xy)
        if gap_m >= STEP_M:
            # A late tick is no jump, and must not cut the graph.
            pieces = 1 if gap_m < 0.9 * JUMP_M else math.ceil(gap_m / STEP_M)
            for x, y in np.linspace(self.trail[-1], pose.xy, pieces + 1)[1:].tolist():
                self._append((x, y))

    def mark_corner(self) -> None:
        """Put the end of a move on the trail, so that a way back does not cut the corner."""
        if math.dist(self.trail[-1], self.pose.xy) > STEP_M / 5:
            self._append(self.pose.xy)

    def start_again(self, pose: Pose) -> None:
        """Odometry has been reset, so nothing remembered is where it was."""
        self.trail_m, self.first_index = self.walked_m, self.indices.stop
        self.pose, self.origin, self.trail, self.levels_m = pose, pose.xy, [pose.xy], [self.level_m]
        self.graph = NodeGraph.starting(
            pose.xy, self.graph.cap, self.level_m, self.graph.newest.id + 1, self.first_index
        )
        self.labels, self.shortcuts = {}, []

    def stand_on(self, level_m: float) -> None:
        """Take the height of the floor underfoot. A trail that has only begun may have had to guess it."""
        self.level_m = level_m
        if len(self.trail) == 1:
            self.levels_m[0] = self.graph.newest.level_m = level_m

    def add_shortcut(self, node: Node) -> None:
        """The straight way from the newest trail point to this node has been seen to be clear."""
        self.shortcuts.append((self.indices[-1], node.path_index))

    def ways_back(self) -> WaysBack:
        points, levels_m, count = np.array(self.trail), np.array(self.levels_m), len(self.trail)
        crossings = KDTree(points).query_pairs(CROSSING_M, output_type="ndarray")
        crossings = crossings[np.abs(levels_m[crossings[:, 0]] - levels_m[crossings[:, 1]]) < STOREY_M]
        hops = np.array([*pairwise(self.indices), *self.shortcuts], dtype=np.intp).reshape(-1, 2) - self.first_index
        starts, ends = np.vstack([hops, crossings]).T
        # A hop that is listed twice becomes one entry. The toll keeps a hop of no length from reading as no hop.
        starts, ends = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(count, count)).tocsr().nonzero()
        lengths_m = np.linalg.norm(points[starts] - points[ends], axis=1) + 1e-6
        graph = coo_array((lengths_m, (starts, ends)), shape=(count, count)).tocsr()
        metres, previous = dijkstra(graph, directed=False, indices=count - 1, return_predecessors=True)
        return WaysBack(self.trail, self.first_index, metres + math.dist(self.trail[-1], self.pose.xy), previous)

    def revisiting(self) -> bool:
        """Whether the robot is near its earlier path, leaving out what it has only just walked."""
        backwards = np.array([self.pose.xy, *reversed(self.trail)])
        ago_m = np.linalg.norm(np.diff(backwards, axis=0), axis=1).cumsum()
        away_m = np.linalg.norm(backwards[1:] - backwards[0], axis=1)
        same_storey = np.abs(np.array(self.levels_m[::-1]) - self.level_m) < STOREY_M
        return bool(np.any((ago_m > RECENT_M) & (away_m <= REVISIT_WITHIN_M) & same_storey))

    def _append(self, point: Point) -> None:
        point = round(point[0], 3), round(point[1], 3)
        self.trail_m += math.dist(self.trail[-1], point)
        self.trail.append(point)
        self.levels_m.append(self.level_m)
        self.graph.extend(point, self.level_m)
        if len(self.trail) > MOST_TRAIL_POINTS:
            self._forget(MOST_TRAIL_POINTS // 4)

    def _forget(self, points: int) -> None:
        del self.trail[:points], self.levels_m[:points]
        self.first_index += points
        self.graph.forget_before(self.first_index, self.level_m)
        self.shortcuts = [pair for pair in self.shortcuts if min(pair) >= self.first_index]
        self.labels = {
            node_id: label if label.anchor and label.anchor.path_index in self.indices else label._replace(anchor=None)
            for node_id, label in self.labels.items()
            if node_id in self.graph.nodes
        }
