"""What the body process sends to the robot, given control's newest word.

A robot keeps obeying its last command, so silence is not a stop: when control's word expires, zeros take its place.
"""

from dataclasses import dataclass

from firmware_bridge.geometry import STILL, Twist

RESEND_NS = 20_000_000
UNATTENDED_STOP_NS = 2_000_000_000


@dataclass
class Relay:
    sent: Twist | None = None
    sent_ns: int = 0
    stick_ns: int = 0  # When the hand remote last moved, which ends the zeros that this sends by itself.

    def step(self, twist: Twist | None, expires_ns: int, now_ns: int) -> Twist | None:
        """What to send now, if anything."""
        if twist is not None and now_ns >= expires_ns:
            twist = STILL if now_ns < expires_ns + UNATTENDED_STOP_NS and self.stick_ns < expires_ns else None
        moving = self.sent not in (None, STILL)
        if twist is None and moving:
            twist = STILL  # This process was held up, and missed the zeros.
        if twist is None:
            self.sent = None
        elif (moving and twist == STILL) or self.sent is None or now_ns - self.sent_ns >= RESEND_NS:
            self.sent, self.sent_ns = twist, now_ns
            return twist
        return None
