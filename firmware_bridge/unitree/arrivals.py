"""When a message of a steady stream was sent, on our clock. No I/O.

A robot's stamps may be zero, months off or running backwards, so age is judged by arrival. Where the stamps do run
forwards they show which messages were held up on the way: that can make a message older, and never newer.
"""

from collections import deque

MEMORY = 40  # Messages. The quickest of these sets the offset, which so follows a drifting clock.
MAX_DELAY_NS = 250_000_000


class Arrivals:
    def __init__(self) -> None:
        self._offsets_ns: deque[int] = deque(maxlen=MEMORY)
        self._stamp_ns = 0

    def sent_ns(self, stamp_ns: int, arrived_ns: int) -> int:
        if stamp_ns <= self._stamp_ns:
            self._offsets_ns.clear()
        self._stamp_ns = stamp_ns
        self._offsets_ns.append(arrived_ns - stamp_ns)
        return max(stamp_ns + min(self._offsets_ns), arrived_ns - MAX_DELAY_NS)
