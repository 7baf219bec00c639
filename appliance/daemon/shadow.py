"""Shadow mode's robot: a second controller on the real sensors, with no route to the robot.

It lives in the mission process, and the real controller stays disarmed and hears nothing of it.
"""

import time

from appliance.control.controller import Controller
from appliance.control.orders import Order, Report
from appliance.control.ticks import Inputs, Mandate
from appliance.daemon.child import Child
from appliance.daemon.ports import DaemonSenses
from appliance.safety.fence import Fence
from appliance.safety.latch import Latch, Mode
from appliance.topics import channels


class ShadowRobot(DaemonSenses):
    def __init__(self, child: Child) -> None:
        super().__init__(child)
        self._journal = child.journal
        self._states = child.bus.reader(channels.BODY)
        self._mandate: Mandate | None = None
        fence = Fence(child.config.geofence.outline) if child.config.geofence else None
        self._controller = Controller(self.body, epoch=0, fence=fence, shadow=True, latch=Latch(Mode.RUNNING))
        self._report = self._tick()

    def advance(self) -> None:
        report = self._report = self._tick()
        asked, sent = report.requested._asdict(), report.sent._asdict()
        self._journal("shadow", {"requested": asked, "would_send": sent, "reason": report.reason})

    def report(self) -> Report:
        return self._report

    def order(self, order: Order | None) -> None:
        self._mandate = Mandate(order)

    def hold(self) -> None:
        """There is nothing to pause, and nobody to resume it."""

    def _tick(self) -> Report:
        mandate, self._mandate = self._mandate, None
        state, grid = self._states.news(), self.terrain()
        return self._controller.tick(Inputs(time.monotonic_ns(), state, mandate), grid).report
