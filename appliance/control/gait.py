"""Sees through the gait: where the body is and how it moves, without the sway of each step."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from firmware_bridge.bodies import Body
from firmware_bridge.geometry import STILL, Pose, Twist
from firmware_bridge.interfaces import BodyState

MAX_SWAY_M = 0.05
REST_NS = 250_000_000
REST_RADIUS_M = 0.01
REST_ANGLE = 0.01
REST_SPEED_MPS = 0.08


class Totals(NamedTuple):
    """Integrals over time: the difference of two, divided by the time between them, is a mean."""

    stamp_ns: int
    sideways: float = 0.0
    vx: float = 0.0
    vy: float = 0.0
    yaw_rate: float = 0.0


@dataclass
class Gait:
    raw: BodyState | None = None
    pose: Pose | None = None
    twist: Twist = STILL  # The mean over the last stride.
    sideways_m: float = 0.0  # All sideways displacement so far, which is nearly all sway.
    stride: list[Totals] = field(default_factory=list)
    resting_at: Pose = field(default_factory=Pose)
    moved_ns: int = 0

    @property
    def at_rest(self) -> bool:
        return self.raw is not None and self.raw.stamp_ns - self.moved_ns >= REST_NS

    def update(self, state: BodyState, body: Body) -> None:
        if not (all(map(math.isfinite, state.pose)) and state.twist.is_finite()):
            return  # Left to go stale, which stops the robot.
        if self.raw is None:
            self.stride = [Totals(state.stamp_ns)]
            self.pose, self.resting_at, self.moved_ns = state.pose, state.pose, state.stamp_ns
        elif state.stamp_ns > self.raw.stamp_ns:
            self.sideways_m += self.raw.pose.relative(state.pose).y
            self._average(state, body)
            self._watch_for_rest(state)
        else:
            return
        self.raw = state

    def _average(self, state: BodyState, body: Body) -> None:
        last = self.stride[-1]
        step_s = (state.stamp_ns - last.stamp_ns) / 1e9
        now = (self.sideways_m, *state.twist)
        newest = Totals(state.stamp_ns, *(total + value * step_s for total, value in zip(last[1:], now, strict=True)))
        self.stride.append(newest)
        while state.stamp_ns - self.stride[1].stamp_ns >= body.stride_s * 1e9:
            del self.stride[0]
        oldest = self.stride[0]
        span_s = (newest.stamp_ns - oldest.stamp_ns) / 1e9
        centre_m, *means = ((new - old) / span_s for new, old in zip(newest[1:], oldest[1:], strict=True))
        self.twist = Twist(*means)
        # Only the sideways part is smoothed: along the way a lagging pose would eat into the braking distance.
        sway_m = min(max(self.sideways_m - centre_m, -MAX_SWAY_M), MAX_SWAY_M)
        self.pose = state.pose.compose(Pose(0.0, -sway_m, 0.0))

    def _watch_for_rest(self, state: BodyState) -> None:
        drift = self.resting_at.relative(state.pose)
        if math.hypot(*drift.xy) > REST_RADIUS_M or abs(drift.yaw) > REST_ANGLE or state.twist.speed > REST_SPEED_MPS:
            self.resting_at, self.moved_ns = state.pose, state.stamp_ns
