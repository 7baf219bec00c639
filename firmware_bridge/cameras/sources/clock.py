"""Dating the pictures of a device or a stream, whose buffers hand over old ones as readily as new.

The time at which a picture is read says little. There are two better witnesses, and we believe the earlier.

- The last wait. If we had to wait for a picture, the buffers were empty as the wait began, so that picture and all
  after it came later. This dates a backlog on our side, and what bursts out after a stall.
- The sender's timestamps. Their origin is unknown, but the quickest picture so far shows the offset to our clock.
  This dates a backlog on the sender's side, such as grows behind a slow link.
"""

from firmware_bridge.cameras.sources.shots import Trouble

MIN_WAIT_NS = 5_000_000  # A read that takes less found its picture in a buffer.
MAX_LAG_NS = 1_000_000_000
DRIFT = 2e-3  # Covers a camera that runs at 29.97 Hz and counts 30.


class ArrivalClock:
    def __init__(self) -> None:
        self._has_flowed = False
        self._empty_ns: int | None = None
        self._last: tuple[int, int] | None = None  # A picture's timestamp, and its date by the timestamps.

    def date(self, asked_ns: int, read_ns: int, timestamp_ns: int | None) -> int | None:
        """When the picture could first have reached us. None within the backlog found on opening, of unknown age."""
        if read_ns - asked_ns >= MIN_WAIT_NS:
            self._empty_ns = asked_ns
        timely_ns = read_ns
        if timestamp_ns is not None:
            if self._last and (step_ns := timestamp_ns - self._last[0]) > 0:
                timely_ns = min(read_ns, self._last[1] + round(step_ns * (1 + DRIFT)))
            self._last = timestamp_ns, timely_ns
        if self._empty_ns is None:
            return None
        sent_ns = min(timely_ns, self._empty_ns)
        self._has_flowed |= read_ns - sent_ns <= MAX_LAG_NS  # A camera may take seconds to start.
        if self._has_flowed and read_ns - sent_ns > MAX_LAG_NS:
            raise Trouble("fell over a second behind")  # Opening it again is the quickest way to drop the backlog.
        return sent_ns
