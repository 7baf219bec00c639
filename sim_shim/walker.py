"""One body walking on a stage: where it truly is, and what it touches. Plain Python, and light."""

import math

from firmware_bridge.bodies import Body
from firmware_bridge.geometry import STILL, Pose, Twist
from sim_shim.footing import Footing, find_footing
from sim_shim.gait import Gait
from sim_shim.hardware import HARDWARE
from sim_shim.stage import Stage

SETTLING_S = 0.08  # The trunk follows the ground under the feet with this time constant.
RELEASE_M = 0.03  # One touch lasts until the body is this far clear.


class Walker:
    def __init__(self, stage: Stage, body: Body, pose: Pose, footing: Footing) -> None:
        self.stage = stage
        self.contacts = 0
        self._body = body
        self._sway_m = HARDWARE[body.name].sway_m
        self.set_down(pose, footing)

    def set_down(self, pose: Pose, footing: Footing) -> None:
        self.pose = pose  # The centre line, without the sway.
        self.footing = footing
        self.gait = Gait(self._body)
        self.swing = 0.0
        self.twist = STILL  # Of the swaying base.
        self.level_m, self.roll, self.pitch = footing.level_m, footing.roll, footing.pitch
        self._in_touch = False

    def change_stage(self, stage: Stage) -> None:
        self.stage = stage
        self.footing = self._footing_at(self.pose, self.swing)
        self._count_touch(self.footing.touching)

    def walk(self, seconds: float, now_ns: int) -> Pose | None:
        """Returns the step that was made, if any."""
        self.gait.advance(seconds, now_ns)
        self.twist = STILL
        step = self._try_step(seconds) if self.gait.stepping or self.swing else None
        blend = 1 - math.exp(-seconds / SETTLING_S)
        self.level_m += blend * (self.footing.level_m - self.level_m)
        self.roll += blend * (self.footing.roll - self.roll)
        self.pitch += blend * (self.footing.pitch - self.pitch)
        return step

    def swayed(self, pose: Pose) -> Pose:
        return pose.compose(Pose(0.0, self.swing * self._sway_m))

    def _try_step(self, seconds: float) -> Pose | None:
        twist = self.gait.twist
        # A sway that was held up by a wall rejoins the stride no faster than a stride can move it.
        most = 1.1 * math.tau * seconds / self._body.stride_s
        swing = max(self.swing - most, min(self.swing + most, self.gait.swing))
        step = Pose().advanced(twist, seconds)
        pose = self.pose.compose(step)
        footing = self._footing_at(pose, swing)
        self._count_touch(footing.touching)
        # Out of something that was placed on it, the body may still move.
        if footing.over_drop or footing.intrusion_m > self.footing.intrusion_m + 1e-9 * self.footing.touching:
            self.gait.stall()
            return None
        self.twist = Twist(twist.vx, twist.vy + (swing - self.swing) * self._sway_m / seconds, twist.yaw_rate)
        self.pose, self.swing, self.footing = pose, swing, footing
        return step

    def _count_touch(self, touching: bool) -> None:
        if touching and not self._in_touch:
            self.contacts += 1
            self._in_touch = True
        elif self._in_touch and not touching:
            self._in_touch = self._footing_at(self.pose, self.swing, RELEASE_M).touching

    def _footing_at(self, pose: Pose, swing: float, margin_m: float = 0.0) -> Footing:
        swayed = pose.compose(Pose(0.0, swing * self._sway_m))
        return find_footing(self.stage, self._body, swayed, self.footing.floor_m, margin_m)
