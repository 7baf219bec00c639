"""Route memory: the walked trail, the nodes along it, their labels, and the way back to any of them.

Ways back are searched on the trail, not on the node graph. An edge only says that the robot passed within 1.5 m of two
nodes, perhaps on the far side of a wall. So every hop here was either walked, or seen to be clear.
"""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from appliance.mission.nodes import JUMP_M, Node, NodeGraph
from firmware_bridge.geometry import Point, Pose, wrap

STEP_M = 0.25
CROSSING_M = 0.3  # Less than either body is wide, so no wall fits between two trail points this close.
LOST_M = 1.5  # More than the robot can walk unwatched, since a grant lapses within a second.
REVISIT_WITHIN_M = 1.0
RECENT_M = 3.0


class Spot(NamedTuple):
    """Somewhere the robot has stood, and the trail point beside it."""

    pose: Pose
    path_index: int


class Label(NamedTuple):
    name: str
    caption: str
    clause: int | None
    anchor: Spot | None  # Where the robot stood when it named the node.


class WaysBack(NamedTuple):
    """The shortest ways from the robot to every trail point."""

    trail: list[Point]
    metres: NDArray[np.float64]  # Infinite where there is no way.
    previous: NDArray[np.int32]

    def to(self, path_index: int) -> list[Point]:
        indices = [path_index]
        while (before := int(self.previous[indices[-1]])) >= 0:
            indices.append(before)
        return [self.trail[index] for index in reversed(indices)]


class RouteMemory:
    def __init__(self, start: Pose, node_cap: int | None) -> None:
        self.pose = start
        self.turned = 0.0  # Net rotation, not wrapped.
        self.trail = [start.xy]
        self.graph = NodeGraph(start.xy, node_cap)
        self.labels: dict[int, Label] = {}
        self._trail_m = 0.0
        self._shortcuts: list[tuple[int, int]] = []
        self._new_frames: list[int] = []  # The trail points at which odometry began again.

    @property
    def walked_m(self) -> float:
        return self._trail_m + math.dist(self.trail[-1], self.pose.xy)

    @property
    def first_valid_index(self) -> int:
        return self._new_frames[-1] if self._new_frames else 0

    @property
    def origin(self) -> Point:
        """The zero of the planner's coordinates: the start, unless odometry has jumped since."""
        return self.trail[self.first_valid_index]

    def spot_at(self, pose: Pose) -> Spot:
        """For a pose that the robot is at, or has only just left."""
        recent = range(max(len(self.trail) - 6, self.first_valid_index), len(self.trail))
        return Spot(pose, min(recent, key=lambda index: math.dist(self.trail[index], pose.xy)))

    def track(self, pose: Pose) -> None:
        """Follow the robot, whoever drives."""
        self.turned += wrap(pose.yaw - self.pose.yaw)
        self.pose = pose
        gap_m = math.dist(self.trail[-1], pose.xy)
        if gap_m >= STEP_M:
            # A late tick is no jump, and must not cut the graph.
            pieces = 1 if gap_m < JUMP_M else math.ceil(gap_m / STEP_M)
            for x, y in np.linspace(self.trail[-1], pose.xy, pieces + 1)[1:].tolist():
                self._append((x, y))

    def mark_corner(self) -> None:
        """Put the end of a move on the trail, so that a way back does not cut the corner."""
        if math.dist(self.trail[-1], self.pose.xy) > STEP_M / 5:
            self._append(self.pose.xy)

    def start_again(self, pose: Pose) -> None:
        """Odometry has jumped, so nothing remembered is where it was."""
        self._trail_m = self.walked_m
        self.pose = pose
        self._new_frames.append(len(self.trail))
        self.trail.append(pose.xy)
        self.graph.start_again(pose.xy)

    def add_shortcut(self, node: Node) -> None:
        """The straight way from the newest trail point to this node has been seen to be clear."""
        self._shortcuts.append((len(self.trail) - 1, node.path_index))

    def ways_back(self) -> WaysBack:
        first, count = self.first_valid_index, len(self.trail)
        points = np.array(self.trail)
        crossings = KDTree(points[first:]).query_pairs(CROSSING_M, output_type="ndarray") + first
        hops = np.array([*pairwise(range(first, count)), *self._shortcuts], dtype=np.intp).reshape(-1, 2)
        starts, ends = np.unique(np.vstack([hops, crossings]), axis=0).T
        # The toll keeps a hop of no length from reading as no hop.
        lengths = np.linalg.norm(points[starts] - points[ends], axis=1) + 1e-6
        graph = coo_array((lengths, (starts, ends)), shape=(count, count)).tocsr()
        metres, previous = dijkstra(graph, directed=False, indices=count - 1, return_predecessors=True)
        return WaysBack(self.trail, metres + math.dist(self.trail[-1], self.pose.xy), previous)

    def revisiting(self) -> bool:
        """Whether the robot is near its earlier path, leaving out what it has only just walked."""
        backwards = np.array([self.pose.xy, *reversed(self.trail[self.first_valid_index :])])
        ago_m = np.linalg.norm(np.diff(backwards, axis=0), axis=1).cumsum()
        away_m = np.linalg.norm(backwards[1:] - backwards[0], axis=1)
        return bool(np.any((ago_m > RECENT_M) & (away_m <= REVISIT_WITHIN_M)))

    def save(self) -> dict[str, Any]:
        return {
            "pose": list(self.pose),
            "trail": [list(point) for point in self.trail],
            "new_frames": list(self._new_frames),
            "shortcuts": [list(pair) for pair in self._shortcuts],
            "labels": [
                [node_id, name, caption, clause, anchor and [list(anchor.pose), anchor.path_index]]
                for node_id, (name, caption, clause, anchor) in self.labels.items()
            ],
        }

    @classmethod
    def restore(cls, saved: Mapping[str, Any], node_cap: int | None) -> Self:
        """The graph is a function of the trail, so it is rebuilt rather than stored."""
        memory = cls(Pose(*saved["trail"][0]), node_cap)
        for index, (x, y) in enumerate(saved["trail"][1:], start=1):
            if index in saved["new_frames"]:
                memory.start_again(Pose(x, y))
            else:
                memory.pose = Pose(x, y)
                memory._append((x, y))
        memory.pose = Pose(*saved["pose"])
        memory._shortcuts = [(start, end) for start, end in saved["shortcuts"]]
        for node_id, name, caption, clause, anchor in saved["labels"]:
            memory.labels[node_id] = Label(name, caption, clause, anchor and Spot(Pose(*anchor[0]), anchor[1]))
        return memory

    def _append(self, point: Point) -> None:
        self._trail_m += math.dist(self.trail[-1], point)
        self.trail.append(point)
        self.graph.extend(point)
