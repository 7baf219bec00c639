"""Where the robot was at a past instant."""

import bisect
from collections import deque
from collections.abc import Callable, Iterable

from firmware_bridge.geometry import Pose, wrap
from firmware_bridge.interfaces import BodyState

MAX_GAP_NS = 250_000_000
MAX_OVERHANG_NS = 100_000_000
MAX_STEP_M = 0.5  # Between two states. More is a jump, and then the frame of an instant between them is unknown.
MAX_STEP_TURN = 0.5
_KEPT_STATES = 2048


class Trail:
    def __init__(self, news: Callable[[], Iterable[BodyState]]) -> None:
        """`news` gives the states since it was last called, oldest first."""
        self._news = news
        self._states: deque[BodyState] = deque(maxlen=_KEPT_STATES)

    def pose_at(self, stamp_ns: int) -> Pose | None:
        """None where odometry was silent or jumped: a guess would anchor the VLA's path in the wrong place."""
        self._states.extend(self._news())
        index = bisect.bisect_right(self._states, stamp_ns, key=lambda state: state.stamp_ns)
        if index == 0:
            return None
        before = self._states[index - 1]
        if index == len(self._states):
            overhang_ns = stamp_ns - before.stamp_ns
            return before.pose.advanced(before.twist, overhang_ns / 1e9) if overhang_ns <= MAX_OVERHANG_NS else None
        after = self._states[index]
        gap_ns, turn = after.stamp_ns - before.stamp_ns, wrap(after.pose.yaw - before.pose.yaw)
        if gap_ns > MAX_GAP_NS or before.pose.distance_to(after.pose) > MAX_STEP_M or abs(turn) > MAX_STEP_TURN:
            return None
        share = (stamp_ns - before.stamp_ns) / gap_ns
        x, y = (start + share * (end - start) for start, end in zip(before.pose.xy, after.pose.xy, strict=True))
        return Pose(x, y, wrap(before.pose.yaw + share * turn))
