"""What the robot was told and what it did, by one witness. All stamps are on this machine's monotonic clock."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Source = Literal["simulator", "recording"]

RESTING_WITHIN_M = 0.01
CREEP_MPS = 0.1


class Word(NamedTuple):
    """A command to the robot. Repeats may be left out, but no change between motion and zero."""

    stamp_ns: int
    moving: bool


class Fix(NamedTuple):
    stamp_ns: int
    along_m: float  # Along the robot's first heading, so that the gait's sway does not count.
    speed_mps: float


@dataclass
class Track:
    source: Source
    words: list[Word] = field(default_factory=list)
    fixes: list[Fix] = field(default_factory=list)
    contacts: int = 0

    def zero_ns(self, by_ns: int) -> int | None:
        """The zero that ended the last motion to be commanded by then. One that motion overtook does not count."""
        moved_ns = max((word.stamp_ns for word in self.words if word.moving and word.stamp_ns <= by_ns), default=0)
        zeros = [word.stamp_ns for word in self.words if not word.moving and word.stamp_ns >= moved_ns]
        return min(zeros, default=None)

    def next_move_ns(self, after_ns: int) -> int | None:
        return min((word.stamp_ns for word in self.words if word.moving and word.stamp_ns > after_ns), default=None)

    def fix_at(self, stamp_ns: int) -> Fix | None:
        """From the last fix before then, carried on at its speed."""
        if (fix := max((fix for fix in self.fixes if fix.stamp_ns <= stamp_ns), default=None)) is None:
            return None
        return Fix(stamp_ns, fix.along_m + fix.speed_mps * (stamp_ns - fix.stamp_ns) / 1e9, fix.speed_mps)

    def rest(self, from_ns: int, to_ns: int) -> Fix | None:
        """When the robot reached the place where it then stood until `to_ns`. None if it was still walking."""
        fixes = [fix for fix in self.fixes if from_ns <= fix.stamp_ns <= to_ns]
        if not fixes or abs(fixes[-1].speed_mps) > CREEP_MPS:
            return None
        last = arrived = fixes[-1]
        for fix in reversed(fixes):
            if not math.isclose(fix.along_m, last.along_m, abs_tol=RESTING_WITHIN_M):
                break
            arrived = fix
        return last._replace(stamp_ns=arrived.stamp_ns)
