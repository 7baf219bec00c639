"""Shadow mode's robot: a second controller on the real sensors, with no route to the robot.

It lives in the mission process, and the real controller stays disarmed and hears nothing of it.
"""

import time
from dataclasses import replace

import numpy as np

from appliance.control.controller import Controller
from appliance.control.orders import Order, Report
from appliance.control.ticks import Inputs, Mandate
from appliance.daemon.child import Child
from appliance.daemon.hosting.ports import DaemonSenses
from appliance.safety.fence import Fence
from appliance.safety.keep_out import KeepOut
from appliance.safety.latch import Latch, Mode
from appliance.sites.tracking.feed import SURVEY
from appliance.terrain.grid import Cell, Grid
from appliance.topics import channels
from firmware_bridge.bodies import Body
from firmware_bridge.interfaces import BodyState


class ShadowRobot(DaemonSenses):
    def __init__(self, child: Child) -> None:
        super().__init__(child)
        self._journal = child.journal
        self._states = child.bus.reader(channels.BODY)
        self._keep_outs = child.bus.reader(channels.KEEP_OUT)
        self._start: BodyState | None = None
        self._real_grid: Grid | None = None
        self._grid: Grid | None = None
        self._mandate: Mandate | None = None
        fence = Fence(child.config.geofence.outline) if child.config.geofence else None
        if fence and (survey := child.bus.reader(SURVEY).latest()):
            fence = fence.placed(survey.origin)
        self._controller = Controller(self.body, epoch=0, fence=fence, shadow=True, latch=Latch(Mode.RUNNING))
        self._report = self._tick()

    def advance(self) -> None:
        report = self._report = self._tick()
        asked, sent = report.requested._asdict(), report.sent._asdict()
        self._journal("shadow", {"requested": asked, "would_send": sent, "reason": report.reason})

    def terrain(self) -> Grid | None:
        if self._start and (grid := super().terrain()) is not self._real_grid:
            self._real_grid, self._grid = grid, grid and _as_if_armed(grid, self._start, self.body)
        return self._grid

    def report(self) -> Report:
        return self._report

    def chart(self) -> None:
        """Fixes hold for the real controller's odometry frame, of which this one knows nothing."""

    def order(self, order: Order | None) -> None:
        self._mandate = Mandate(order)

    def hold(self) -> None:
        """There is nothing to pause, and nobody to resume it."""

    def _tick(self) -> Report:
        mandate, self._mandate = self._mandate, None
        state = self._states.news()
        self._start = self._start or state
        keep_out = self._keep_outs.latest() or KeepOut()
        if keep_out.odometry:  # Both controllers read the same odometry, and name its frame differently.
            keep_out = keep_out._replace(odometry=(0, self._controller.lookout.odometry.frame))
        inputs = Inputs(time.monotonic_ns(), state, mandate, keep_out=keep_out)
        return self._controller.tick(inputs, self.terrain()).report


def _as_if_armed(grid: Grid, start: BodyState, body: Body) -> Grid:
    """A copy in which the blind ring is floor. Only `arm` may say so of the real grid, which a robot walks on."""
    unseen = np.argwhere(grid.cells == Cell.UNKNOWN)
    distances_m = np.linalg.norm(grid.centres(unseen) - start.pose.xy, axis=1)
    ring = tuple(unseen[distances_m <= body.build.sight.blind_radius_m].T)
    cells, heights_m = grid.cells.copy(), grid.heights_m.copy()
    cells[ring], heights_m[ring] = Cell.GROUND, start.height_m - body.base_height_m
    return replace(grid, cells=cells, heights_m=heights_m)
