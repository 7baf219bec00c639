"""The geofence. It slows and holds a robot that heads out; turning, and the way back in, stay open."""

import math
from typing import NamedTuple

from appliance.safety.braking import LOOK_AHEAD_S, slowed_to, top_speed_mps
from appliance.safety.commands import Reason, Verdict
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Point, Pose


def berth_m(body: Body) -> float:
    """The base stays this far from a fence, so that no turn swings the body across it."""
    return math.hypot(body.length_m, body.width_m) / 2


class Fence(NamedTuple):
    corners: tuple[Point, ...]  # In the odometry frame.

    def placed(self, origin: Pose) -> "Fence":
        """When the frame in which it was drawn lies at `origin`."""
        return Fence(tuple(origin.compose(Pose(*corner)).xy for corner in self.corners))

    def depth_m(self, point: Point) -> float:
        """The distance to the nearest edge; negative outside."""
        x, y = point
        nearest_m, inside = math.inf, False
        for (x0, y0), (x1, y1) in zip(self.corners, (*self.corners[1:], self.corners[0]), strict=True):
            dx, dy = x1 - x0, y1 - y0
            share = min(max(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy or 1.0), 0.0), 1.0)
            nearest_m = min(nearest_m, math.hypot(x0 + share * dx - x, y0 + share * dy - y))
            inside ^= (y0 > y) != (y1 > y) and x < x0 + (y - y0) * dx / dy
        return nearest_m if inside else -nearest_m

    def restrain(self, verdict: Verdict, pose: Pose, body: Body) -> Verdict:
        twist = verdict.twist
        if twist.speed == 0:
            return verdict
        depth_m = self.depth_m(pose.xy)
        if self.depth_m(pose.advanced(twist, LOOK_AHEAD_S).xy) >= depth_m:
            return verdict
        top_speed = top_speed_mps(max(depth_m - berth_m(body), 0.0), body.reaction_s + LOOK_AHEAD_S, body)
        return verdict if twist.speed <= top_speed else slowed_to(top_speed, twist, body, Reason.GEOFENCE)
