"""Standing up and getting down, one call for each mode on the way. No I/O."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from firmware_bridge.interfaces import Posture, Stance
from firmware_bridge.unitree.robot import Mode
from firmware_bridge.unitree.service import Call

PATIENCE_NS = 10_000_000_000

_GOALS = {"stand": {Stance.READY}, "sit": {Stance.SITTING, Stance.LYING}}


@dataclass
class Transition:
    """A call is never repeated, even if it seems lost: it may be queued, and the G1's squat is a toggle."""

    posture: Posture
    began_ns: int
    step: Callable[[Posture, Mode], Sequence[Call]]
    arrived: bool = False
    _visited: set[int] = field(default_factory=set)
    _fallbacks: list[Call] = field(default_factory=list)

    def is_over(self, now_ns: int) -> bool:
        return self.arrived or now_ns - self.began_ns > PATIENCE_NS

    def next_call(self, mode: Mode) -> Call | None:
        if mode.code not in self._visited:
            self._visited.add(mode.code)
            self._fallbacks = list(self.step(self.posture, mode))
            self.arrived = mode.stance in _GOALS[self.posture]
            return self.after_refusal()
        return None

    def after_refusal(self) -> Call | None:
        return self._fallbacks.pop(0) if self._fallbacks else None
