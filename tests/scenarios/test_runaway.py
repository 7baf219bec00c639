"""A robot that keeps moving after its zero is stopped by the watchdog's own route too."""

import os
from pathlib import Path
from unittest.mock import MagicMock

from appliance.daemon.watchdog import Watchdog
from appliance.safety.faults import FAULTS, Code
from firmware_bridge.bodies import GO2
from firmware_bridge.sim.faults import IgnoredZeros, Remote
from tests.scenarios.test_monitors import Walk


class LoneWatchdog(Watchdog):
    """The real step, with no children, sockets or files."""

    def __init__(self, readable):
        self._wards, self._unanswered, self._braking_until, self._stepped = [], [], 0.0, 0.0
        self._stops = MagicMock(fileno=lambda: readable, collect=list)
        for name in ("brake", "custody", "reports", "ward", "driving_note", "keep_mark", "publish_roster", "systemd"):
            setattr(self, f"_{name}", MagicMock())

    def brakes_on(self, report):
        self._custody.report = report
        self._brake.reset_mock()
        self._step()
        return self._brake.stop.called


def test_the_watchdog_repeats_the_stop_until_the_remote_takes_over():
    walk = Walk(GO2)
    with Path(os.devnull).open() as readable:
        watchdog = LoneWatchdog(readable.fileno())
        walk.simulator.inject(IgnoredZeros())
        assert not watchdog.brakes_on(walk.robot.report())
        walk.robot.hold()
        walk.rig.wait(2)
        assert walk.robot.report().faults == (Code.NOT_AT_REST,)
        assert "hand remote" in FAULTS[Code.NOT_AT_REST].remedy
        assert watchdog.brakes_on(walk.robot.report())
        walk.simulator.inject(Remote(forward=-0.2))
        walk.rig.wait(0.1)
        assert not watchdog.brakes_on(walk.robot.report())
