"""Keep-out zones. The robot slows and holds before one, as at the geofence; turning always stays open.

Zones lie on the site's map, so the gate gets them as they were last placed in the odometry frame, with how far from
there that placing may be trusted. Beyond that, only a person's hand walks the robot. So a robot that is unsure of where
it is, or whose locator has died, never wanders into a zone.
"""

import math
from typing import NamedTuple

from appliance.safety.braking import LOOK_AHEAD_S, slowed_to, stopping_distance_m, top_speed_mps
from appliance.safety.commands import Reason, Verdict
from appliance.safety.fence import Fence, berth_m
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import STILL, Point, Pose, Twist

SAMPLES = 4


class KeepOut(NamedTuple):
    """The default is a site with no zones."""

    in_force: bool = False
    odometry: tuple[int, int] | None = None  # Control's epoch and frame. Under any other, the rest is void.
    zones: tuple[Fence, ...] = ()  # All that the robot could reach from `placed_at`.
    placed_at: Point = (0.0, 0.0)
    trusted_m: float = 0.0

    def restrain(
        self, verdict: Verdict, pose: Pose, odometry: tuple[int, int], body: Body, by_hand: bool, is_leaving: bool
    ) -> Verdict:
        """Inside a zone the robot may go no deeper, unless it `is_leaving`: the way out may lead through the middle."""
        twist = verdict.twist
        if not self.in_force or twist.speed == 0:
            return verdict
        is_placed = odometry == self.odometry
        if not (by_hand or (is_placed and math.dist(pose.xy, self.placed_at) < self.trusted_m)):
            return Verdict(STILL, Reason.ZONES_UNPLACED)
        delay_s = body.reaction_s + LOOK_AHEAD_S
        stopping_m = stopping_distance_m(twist.speed, delay_s, body)
        room_m = stopping_m
        for zone in self.zones if is_placed else ():
            depth_m = zone.depth_m(pose.xy)
            if depth_m + stopping_m > -berth_m(body) and not (depth_m > 0 and (by_hand or is_leaving)):
                room_m = min(room_m, _room_m(zone, pose, twist, depth_m, max(depth_m, -berth_m(body)), stopping_m))
        if room_m >= stopping_m:
            return verdict
        return slowed_to(top_speed_mps(room_m, delay_s, body), twist, body, Reason.KEEP_OUT)


UNPLACED = KeepOut(in_force=True)


def _room_m(zone: Fence, pose: Pose, twist: Twist, depth_m: float, deepest_m: float, most_m: float) -> float:
    """How far the robot can follow its arc before it is deeper than allowed."""
    step_m = most_m / SAMPLES
    for step in range(SAMPLES):
        before_m, depth_m = depth_m, zone.depth_m(pose.advanced(twist, (step + 1) * step_m / twist.speed).xy)
        if depth_m > deepest_m + 1e-9:
            return (step + max(deepest_m - before_m, 0.0) / (depth_m - before_m)) * step_m
    return most_m
