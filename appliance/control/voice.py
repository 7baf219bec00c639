"""What the robot hears: motion; after it, or after a stop, zeros until it is seen at rest; then nothing."""

from dataclasses import dataclass

from firmware_bridge.geometry import STILL, Twist

SHORTEST_STOP_NS = 500_000_000  # A robot that looks at rest may only be about to obey its last command.


@dataclass
class Voice:
    stopping_since_ns: int | None = None

    @property
    def is_speaking(self) -> bool:
        return self.stopping_since_ns is not None

    def begin_stop(self, now_ns: int) -> None:
        if self.stopping_since_ns is None:
            self.stopping_since_ns = now_ns

    def stopping_s(self, now_ns: int) -> float:
        return 0.0 if self.stopping_since_ns is None else (now_ns - self.stopping_since_ns) / 1e9

    def say(self, twist: Twist, at_rest: bool, blind: bool, taken_over: bool, now_ns: int) -> Twist | None:
        """After a takeover one zero goes out. More would fight the person at the hand remote."""
        if twist != STILL:
            self.stopping_since_ns = now_ns
        elif self.stopping_since_ns is None:
            return None
        elif taken_over:
            self.stopping_since_ns = None
        elif blind:  # Whether the stop works can only be judged from when the robot is seen again.
            self.stopping_since_ns = now_ns
        elif at_rest and now_ns - self.stopping_since_ns > SHORTEST_STOP_NS:
            self.stopping_since_ns = None
        return twist
