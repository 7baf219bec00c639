"""The node graph of NavGPT-3: a pure function of the walked path, and the places that a planner can name."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from firmware_bridge.geometry import Point

REVISIT_M = 1.5
SPACING_M = 2.5
JUMP_M = 0.5


@dataclass
class Node:
    id: int
    xy: Point
    path_index: int
    visits: int = 1


class Edge(NamedTuple):
    length_m: float  # To the millimetre, which also decides ties as the authors' code does.
    span: tuple[int, int]  # Indices into the path.


class NodeGraph:
    """Ids are chronological, and never merged, moved or reused."""

    def __init__(self, start: Point, cap: int | None = None) -> None:
        self.nodes = [Node(0, start, 0)]
        self.edges: dict[tuple[int, int], Edge] = {}  # Keyed by the two ids in order; the shortest traversal.
        self.current = 0
        self.first_valid = 0  # Earlier nodes lie in a frame of odometry that is gone.
        self._cap = cap
        self._last, self._index = start, 0
        self._begin_stretch()

    @property
    def valid(self) -> list[Node]:
        return self.nodes[self.first_valid :]

    def extend(self, point: Point) -> None:
        """Take the next point of the path."""
        step_m = math.dist(self._last, point)
        self._last, self._index = point, self._index + 1
        self._stretch_m += step_m
        self._jumped |= step_m > JUMP_M
        nearest = self.nearest(point)
        distance_m = math.dist(nearest.xy, point)
        if distance_m <= REVISIT_M and nearest.id != self.current:
            nearest.visits += 1
            self._enter(nearest)
        elif distance_m > SPACING_M and (self._cap is None or len(self.nodes) < self._cap):
            self._enter(self._create())

    def start_again(self, point: Point) -> None:
        """Take a point that is in a new frame, which voids every node so far."""
        self._last, self._index = point, self._index + 1
        self._jumped = True
        self._enter(self._create())
        self.first_valid = self.current

    def nearest(self, point: Point) -> Node:
        return min(self.valid, key=lambda node: math.dist(node.xy, point))

    def links(self, node: Node) -> list[int]:
        return sorted(a + b - node.id for a, b in self.edges if node.id in (a, b))

    def _create(self) -> Node:
        self.nodes.append(Node(len(self.nodes), self._last, self._index))
        return self.nodes[-1]

    def _enter(self, node: Node) -> None:
        pair = min(self.current, node.id), max(self.current, node.id)
        if not self._jumped and (pair not in self.edges or self._stretch_m < self.edges[pair].length_m):
            self.edges[pair] = Edge(round(self._stretch_m, 3), (self._stretch_start, self._index))
        self.current = node.id
        self._begin_stretch()

    def _begin_stretch(self) -> None:
        self._stretch_start, self._stretch_m, self._jumped = self._index, 0.0, False
