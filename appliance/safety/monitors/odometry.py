"""Odometry that jumps or freezes.

Real odometry stalls and then catches up, so a step is judged against the time that the robot has had to make it: the
time under command since the pose last changed. Standing still earns none, however long it lasts.
"""

import math
from dataclasses import dataclass

from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import BodyState

MARGIN_M, MARGIN_ANGLE = 0.1, 0.15  # Sway and noise.
OVERSHOOT = 1.5  # A gait is briefly faster than its command.
COASTING_NS = 1_000_000_000
CARRIED_OVER = 0.5  # Of the time that a step left unused, since a catch-up can come in two parts.
# When navd is not driving, the hand remote may be, at the robot's own top speed.
FREE_SPEED_MPS, FREE_YAW_RATE, FREE_GAP_S = 4.0, 4.0, 0.15
FROZEN_AFTER_S = 0.75  # Under command, beyond the body's reaction time.


@dataclass
class OdometryMonitor:
    frame: int = 0  # Counts the jumps. Places and paths of an earlier frame are void.
    last: BodyState | None = None
    commanded_ns: int | None = None
    earned_s: float = 0.0
    unanswered_s: float = 0.0  # Under command, since the pose last changed.

    def spend(self, step_s: float, commanded: bool, now_ns: int) -> None:
        """Account for one control tick."""
        if commanded:
            self.commanded_ns = now_ns
            self.unanswered_s += step_s
        if self.commanded_ns is not None and now_ns - self.commanded_ns < COASTING_NS:
            self.earned_s += step_s

    def has_jumped(self, state: BodyState, body: Body) -> bool:
        before, self.last = self.last, state
        if before is None or state.pose == before.pose:
            return False
        step = before.pose.relative(state.pose)
        needed_s = _time_for(step, OVERSHOOT * body.max_forward_mps, OVERSHOOT * body.max_yaw_rate)
        gap_s = min((state.stamp_ns - before.stamp_ns) / 1e9, FREE_GAP_S)
        jumped = needed_s > self.earned_s and _time_for(step, FREE_SPEED_MPS, FREE_YAW_RATE) > gap_s
        self.earned_s = CARRIED_OVER * max(self.earned_s - needed_s, 0.0)
        self.unanswered_s = 0.0
        self.frame += jumped
        return jumped

    def is_frozen(self, body: Body) -> bool:
        """Stays true until the pose changes."""
        return self.unanswered_s > body.reaction_s + FROZEN_AFTER_S


def _time_for(step: Pose, speed_mps: float, yaw_rate: float) -> float:
    return max((math.hypot(*step.xy) - MARGIN_M) / speed_mps, (abs(step.yaw) - MARGIN_ANGLE) / yaw_rate, 0.0)
