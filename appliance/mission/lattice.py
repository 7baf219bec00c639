"""The cheapest ways from one spot to all others, over blocks of a grid's cells."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from appliance.mission.threads import WORKING, Job

KING = ((1, 0), (0, 1), (1, 1), (1, -1))  # Each is also taken backwards.
KING_AND_KNIGHT = (*KING, (2, 1), (2, -1), (1, 2), (1, -2))
_RIM = 2  # So that no move leaves the arrays.

Costs = NDArray[np.float32]
"""Of a unit of length in each cell or block; infinite where the body may not be."""


def in_blocks(costs: Costs, stride: int) -> Costs:
    """Each block is as cheap as its cheapest cell, so no passage is lost."""
    pooled = cv2.erode(costs, np.ones((stride, stride), np.uint8), anchor=(0, 0))[::stride, ::stride]
    return np.where(pooled < np.finfo(np.float32).max, pooled, np.float32(np.inf))


class Ways(NamedTuple):
    """A node is a block in which the body may be."""

    blocks: NDArray[np.intp]  # Of each node.
    totals: NDArray[np.float64]  # In blocks' widths times their costs. Infinite where there is no way.
    previous: NDArray[np.int32]

    @classmethod
    def search(
        cls, costs: Costs, start: Sequence[int], moves: Sequence[tuple[int, int]] = KING, cuts_corners: bool = True
    ) -> Job[Self]:
        """The body must be allowed at `start`. Across the corner of two large blocks there is room for a wall."""
        framed = np.pad(costs, _RIM, constant_values=np.inf)
        width, flat = framed.shape[1], framed.ravel()
        nodes = np.flatnonzero(np.isfinite(flat))
        numbers = np.full(flat.shape, -1, np.int32)
        numbers[nodes] = np.arange(len(nodes))
        targets, weights = (np.empty((len(nodes), len(moves)), kind) for kind in (np.int32, np.float32))
        own = flat[nodes]
        for column, (x, y) in enumerate(moves):
            ends = nodes + (x * width + y)
            targets[:, column], weights[:, column] = numbers[ends], (own + flat[ends]) * (math.hypot(x, y) / 2)
            if not cuts_corners and x and y:
                targets[(numbers[nodes + x * width] < 0) & (numbers[nodes + y] < 0), column] = -1
        yield WORKING
        is_hop = targets >= 0
        firsts = np.r_[0, is_hop.sum(axis=1).cumsum()].astype(np.int32)
        graph = csr_array((weights[is_hop].astype(float), targets[is_hop], firsts), (len(nodes), len(nodes)))
        first = numbers[(start[0] + _RIM) * width + start[1] + _RIM]
        totals, previous = dijkstra(graph, directed=False, indices=first, return_predecessors=True)
        yield WORKING
        return cls(np.column_stack(np.divmod(nodes, width)) - _RIM, totals, previous)

    def to(self, node: int) -> NDArray[np.intp]:
        """The blocks from the start to a node."""
        nodes = [node]
        while (before := int(self.previous[nodes[-1]])) >= 0:
            nodes.append(before)
        return self.blocks[nodes[::-1]]
