"""Standing up and getting down, one call for each mode on the way. No I/O."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from firmware_bridge.interfaces import Posture, Stance
from firmware_bridge.unitree.robot import Mode
from firmware_bridge.unitree.service import Call

PATIENCE_NS = 10_000_000_000
SQUAT_DEPTH_M = 0.15  # At least, below the standing height.
SETTLED_M = 0.02
SETTLED_NS = 500_000_000

_GOALS = {"stand": {Stance.READY}, "sit": {Stance.SITTING, Stance.LYING}}


@dataclass
class Transition:
    """A call is never repeated, even if it seems lost: it may be queued, and the G1's squat is a toggle."""

    posture: Posture
    began_ns: int
    step: Callable[[Posture, Mode], Sequence[Call]]
    arrived: bool = False
    _visited: set[Mode] = field(default_factory=set)
    _fallbacks: list[Call] = field(default_factory=list)

    def is_over(self, now_ns: int) -> bool:
        return self.arrived or now_ns - self.began_ns > PATIENCE_NS

    def next_call(self, mode: Mode) -> Call | None:
        if mode not in self._visited:
            self._visited.add(mode)
            self._fallbacks = list(self.step(self.posture, mode))
            self.arrived = mode.stance in _GOALS[self.posture]
            return self.after_refusal()
        return None

    def after_refusal(self) -> Call | None:
        return self._fallbacks.pop(0) if self._fallbacks else None


@dataclass
class Squat:
    """Tells a robot that is down from one that is on its way, where one mode stands for both."""

    code: int | None
    standing_m: float  # Follows the robot while it is up, since the odometry's z follows the floor.
    _height_m: float = math.inf
    _since_ns: int = 0
    _is_settled: bool = False

    def hear(self, height_m: float, stamp_ns: int, mode: Mode) -> None:
        if abs(height_m - self._height_m) > SETTLED_M:
            self._height_m, self._since_ns = height_m, stamp_ns
        self._is_settled = stamp_ns - self._since_ns >= SETTLED_NS
        if self._is_settled and mode.stance is Stance.READY:
            self.standing_m = height_m

    def judge(self, mode: Mode) -> Mode:
        is_down = self._is_settled and self._height_m < self.standing_m - SQUAT_DEPTH_M
        return mode._replace(stance=Stance.BUSY) if mode.code == self.code and not is_down else mode
