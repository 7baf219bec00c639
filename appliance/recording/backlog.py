"""The recent past, kept in memory, from which every recording takes its beginning."""

from collections import deque
from collections.abc import Iterable
from itertools import islice

import zstandard

from appliance.recording.entries import GATE_STATE, HEIGHTS, SECOND_NS, TERRAIN, TICK, Entry

BEFORE_STOP_NS = 30 * SECOND_NS
MAX_BYTES = 96_000_000
# A replay starts at a gate state, up to a second earlier, and entries arrive a little out of order.
_KEPT_NS = BEFORE_STOP_NS + 3 * SECOND_NS
# A grid bears the stamp of its cloud and reaches the gate later, so the newest by stamp may not be the one in force.
_GRID_DELAY_NS = SECOND_NS
_ENTRY_OVERHEAD_BYTES = 200
_PACKED = (TERRAIN, HEIGHTS)  # As they come, these are half of the backlog, and nearly all of them is repetition.


class Backlog:
    def __init__(self) -> None:
        self._entries: deque[Entry] = deque()
        self._bytes = 0
        self._last_forgotten_grid: list[Entry] = []  # With the LiDAR silent, it is still the one in force.
        self.added = 0

    def add(self, entry: Entry) -> None:
        if entry.topic in _PACKED:
            packed = zstandard.compress(entry.data, 1)
            entry = entry._replace(data=bytes(memoryview(packed)))  # A copy: zstandard's keeps its worst-case room.
        self._entries.append(entry)
        self._bytes += len(entry.data) + _ENTRY_OVERHEAD_BYTES
        self.added += 1
        while self._entries and (self._bytes > MAX_BYTES or self._entries[0].stamp_ns < entry.stamp_ns - _KEPT_NS):
            oldest = self._entries.popleft()
            self._bytes -= len(oldest.data) + _ENTRY_OVERHEAD_BYTES
            if oldest.topic == TERRAIN:
                self._last_forgotten_grid = [oldest]

    def added_after(self, count: int) -> list[Entry] | None:
        """What has come since `added` was `count`, or None if some of it is forgotten."""
        start = len(self._entries) - (self.added - count)
        return _unpacked(islice(self._entries, start, None)) if start >= 0 else None

    def replayable_from(self, stamp_ns: int) -> list[Entry]:
        """The last gate state before a moment, the grids that the gate may have held then, and everything since."""
        states = [entry for entry in self._entries if entry.topic == GATE_STATE]
        first = [state for state in states if state.stamp_ns <= stamp_ns][-1:] or states[:1]
        start_ns = min([stamp_ns, *(state.stamp_ns for state in first)])

        candidates = [*self._last_forgotten_grid, *self._entries]
        settled = [e.stamp_ns for e in candidates if e.topic == TERRAIN and e.stamp_ns <= start_ns - _GRID_DELAY_NS]
        earliest_ns = {TERRAIN: max(settled, default=0), TICK: first[0].stamp_ns if first else start_ns}
        since = (e for e in candidates if e.stamp_ns >= earliest_ns.get(e.topic, start_ns) and e not in first)
        return first + _unpacked(since)


def _unpacked(entries: Iterable[Entry]) -> list[Entry]:
    return [e._replace(data=zstandard.decompress(e.data)) if e.topic in _PACKED else e for e in entries]
