"""A mission's `RobotPort` with no control, body or sensor behind it, so that kilometres take seconds.

It slides along whatever path it is given, sees what is in line of sight on a known plan, and always knows where it is.
"""

import math

import cv2
import numpy as np

from appliance.control.orders import Budget, Order, Progress, Report
from appliance.control.polyline import Polyline
from appliance.mission.compass import direction
from appliance.safety.authority import Grant, Stamp
from appliance.safety.commands import Reason
from appliance.safety.latch import Mode
from appliance.sites.tracking.fix import Chart, Fix
from appliance.terrain.grid import Cell, Grid
from appliance.terrain.layers import SIZE
from firmware_bridge.bodies import GO2
from firmware_bridge.geometry import STILL, Pose, Twist
from firmware_bridge.interfaces import Views

STEP_M = 0.25
SEES_EVERY_M = 0.7
CAMERA_PX = 400
_TURNS = np.linspace(0, math.tau, 360, endpoint=False)
_RAYS = np.rint(np.arange(SIZE // 2)[:, None, None] * np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])).astype(
    np.int32
)


class Glider:
    body = GO2

    def __init__(self, plan: Grid, start: Pose, site: str, keyframes: dict[int, Pose]) -> None:
        """Odometry is the plan's own frame."""
        self.pose, self.keyframes, self.revision = start, keyframes, 0
        self._plan, self._site = plan, site
        self._keys, self._keyframes_xy = list(keyframes), np.array([pose.xy for pose in keyframes.values()])
        self._now_ns = 0
        self._order: Order | None = None
        self._followed: tuple[str, int] = "", 0
        self._line: Polyline | None = None
        self._along_m = 0.0
        self._seen_from, self._terrain = start, self._in_sight()
        noise = np.random.default_rng(0).integers(40, 220, (4, CAMERA_PX // 12, CAMERA_PX // 12, 1), np.uint8)
        self._images = tuple(np.asarray(cv2.resize(each.repeat(3, 2), (CAMERA_PX,) * 2), np.uint8) for each in noise)
        self.advance()

    def now_ns(self) -> int:
        return self._now_ns

    def report(self) -> Report:
        return self._report

    def order(self, order: Order | None) -> None:
        self._order = order

    def hold(self) -> None:
        raise AssertionError("Nothing that befalls a glider pauses a mission.")

    def terrain(self) -> Grid:
        return self._terrain

    def chart(self) -> Chart:
        return self._chart

    def views(self) -> Views:
        return Views(self._now_ns, self.pose, self._images, math.radians(120), 0.5)

    def advance(self) -> None:
        """By the time that one step takes."""
        self._now_ns += round(STEP_M / self.body.max_forward_mps * 1e9)
        order, stamp = self._order, Stamp(1, self._now_ns)
        is_walking = order is not None and self._follow(order)
        twist = Twist(self.body.max_forward_mps) if is_walking else STILL
        self._report = Report(
            stamp,
            Mode.RUNNING,
            faults=(),
            version=1,
            grant=order and Grant(1, 1, order.holder, order.permissions),
            pose=self.pose,
            at_rest=not is_walking,
            path_id=self._followed[1],
            progress=Progress.FOLLOWING if is_walking else Progress.ARRIVED,
            spent=Budget(0.0, 0.0, 0.0),
            requested=twist,
            sent=twist,
            reason=Reason.ALLOWED,
        )
        keyframe = self._keys[int(np.hypot(*(self._keyframes_xy - self.pose.xy).T).argmin())]
        fix = Fix(self._now_ns, (1, 0), Pose(), self.pose, keyframe, self.revision, self._site)
        self._chart = Chart(fix, self.keyframes)
        if self.pose.distance_to(self._seen_from) >= SEES_EVERY_M:
            self._seen_from, self._terrain = self.pose, self._in_sight()

    def _follow(self, order: Order) -> bool:
        """Returns whether there is further to go. It turns in no time."""
        if (path := order.path) is None:
            return False
        if self._followed != (order.holder, order.path_id):
            self._followed, self._line = (order.holder, order.path_id), Polyline.through(path.points)
            self._along_m = self._line.nearest(self.pose.xy, 0.0, 1.0) if self._line else 0.0
        if (line := self._line) is None or self._along_m >= line.length_m:
            self.pose = self.pose if path.final_yaw is None else self.pose._replace(yaw=path.final_yaw)
            return False
        self._along_m = min(self._along_m + STEP_M, line.length_m)
        self.pose = Pose(*(point := line.at(self._along_m)), direction(self.pose.xy, point))
        return True

    def _in_sight(self) -> Grid:
        plan, first = self._plan, np.array(self._plan.index(self.pose.xy)) - SIZE // 2
        shift = np.array([[1, 0, -first[1]], [0, 1, -first[0]]], float)
        cells = np.asarray(cv2.warpAffine(plan.cells, shift, (SIZE, SIZE), flags=cv2.INTER_NEAREST), np.uint8)
        rays = _RAYS + SIZE // 2
        reach = np.logical_and.accumulate(cells[rays[..., 0], rays[..., 1]] == Cell.GROUND.value).sum(axis=0)
        outline = rays[np.minimum(reach + 2, len(rays) - 1), np.arange(len(reach)), ::-1]
        cells *= np.asarray(cv2.fillPoly(np.zeros_like(cells), [np.ascontiguousarray(outline)], 1), np.uint8)
        x, y = (plan.origin + first * plan.resolution_m).tolist()
        heights_m = np.array([0, 0, 1, 0, 0], np.float16).take(cells)
        return Grid(self._now_ns, (x, y), plan.resolution_m, cells, heights_m)
