"""One direction of the link to the robot, which a fault can make lose, delay and duplicate what it carries."""

import heapq
import itertools
import random
from collections.abc import Iterator
from typing import Generic, TypeVar

from firmware_bridge.sim.faults import BadLink
from sim_shim.mishaps import Mishaps

DUPLICATE_LAG_S = 0.05  # At most. A copy comes late, so that it can follow a newer message.

Item = TypeVar("Item")


class Wire(Generic[Item]):
    def __init__(self, mishaps: Mishaps, seed: str) -> None:
        self._mishaps = mishaps
        self._draw = random.Random(seed)
        self._order = itertools.count()
        self._on_the_way: list[tuple[float, int, Item]] = []

    def put(self, item: Item, now_ns: int) -> None:
        for delay_s in self._delays_s():
            heapq.heappush(self._on_the_way, (now_ns + delay_s * 1e9, next(self._order), item))

    def arrivals(self, now_ns: int) -> Iterator[Item]:
        while self._on_the_way and self._on_the_way[0][0] <= now_ns:
            yield heapq.heappop(self._on_the_way)[2]

    def _delays_s(self) -> list[float]:
        if (link := self._mishaps.of(BadLink)) is None:
            return [0.0]
        if self._draw.random() < link.loss:
            return []
        if self._draw.random() < link.duplicates:
            return [link.delay_s, link.delay_s + self._draw.uniform(0, DUPLICATE_LAG_S)]
        return [link.delay_s]
