"""When a velocity may go to the robot. No I/O.

A request has no expiry: a robot that is frozen or busy queues what it is sent, and walks it all when it recovers. So
moves are few, and they go out only to a robot that has just shown that it is alive and keeps up with its requests.
"""

from dataclasses import dataclass

from firmware_bridge.geometry import STILL, Twist

MOVE_PERIOD_NS = 50_000_000
STATE_LIFETIME_NS = 100_000_000
QUERY_PERIOD_NS = 100_000_000
ANSWER_LIFETIME_NS = 300_000_000  # From the asking, so a backlog of answers proves nothing. One lost answer is no harm.

_NEVER = -(1 << 62)


@dataclass
class Pacer:
    state_ns: int = _NEVER  # The newest body state.
    answered_ns: int = _NEVER  # When the newest call that has been answered was sent.
    moved_ns: int = _NEVER
    queried_ns: int = _NEVER

    def admit(self, twist: Twist, now_ns: int) -> Twist | None:
        """What to send in place of a command, if anything. Nothing is kept for later, and a zero never waits."""
        blind = now_ns - self.state_ns >= STATE_LIFETIME_NS
        if twist == STILL or not twist.is_finite() or blind or self.is_deaf(now_ns):
            return STILL
        if now_ns - self.moved_ns < MOVE_PERIOD_NS:
            return None
        self.moved_ns = now_ns
        return twist

    def is_deaf(self, now_ns: int) -> bool:
        return now_ns - self.answered_ns >= ANSWER_LIFETIME_NS

    def hear_answer(self, asked_ns: int) -> None:
        self.answered_ns = max(self.answered_ns, asked_ns)

    def take_query_turn(self, now_ns: int) -> bool:
        """A Go2 never answers a move, so only queries show that its service keeps up."""
        if due := now_ns - self.queried_ns >= QUERY_PERIOD_NS:
            self.queried_ns = now_ns
        return due
