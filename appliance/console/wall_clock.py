"""Notices the date leaping, as at a late time sync or after a suspend. A timer then fires off its schedule."""

from appliance.ipc.bus import Bus
from appliance.topics import channels

LEAP_S = 10.0
DISTRUSTED_S = 60.0  # A timer's command takes far less to start.


class WallClock:
    """What it knows is on the bus, so a restarted console goes on from there."""

    def __init__(self, bus: Bus, wall_s: float, steady_s: float) -> None:
        inherited = bus.reader(channels.WALL_CLOCK).latest()
        self._offset_s, self._distrusted_until_s = inherited or (wall_s - steady_s, steady_s)
        self._bequest = bus.writer(channels.WALL_CLOCK)

    def has_just_leapt(self, wall_s: float, steady_s: float) -> bool:
        """Ask it all the time: a leap is dated from when it is first seen."""
        before_s, self._offset_s = self._offset_s, wall_s - steady_s
        if abs(self._offset_s - before_s) > LEAP_S:
            self._distrusted_until_s = steady_s + DISTRUSTED_S
        self._bequest.send((self._offset_s, self._distrusted_until_s))
        return steady_s < self._distrusted_until_s
