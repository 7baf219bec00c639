"""How the legs answer a velocity command: late, gradually, not at all if it is small, and for a limited time."""

import math
from collections import deque

from firmware_bridge.bodies import Body
from firmware_bridge.geometry import STILL, Twist

# The legs keep the promises of `Body`, narrowly. The rest of the reaction time is left for the link.
LAG_SHARE = 0.85
BRAKING_MARGIN = 1.08
ACCELERATION_MARGIN = 1.25


class Gait:
    def __init__(self, body: Body) -> None:
        self._body = body
        self._on_the_way: deque[tuple[int, Twist, float]] = deque()
        self._wanted = STILL
        self._wanted_until_ns = 0
        self._vigour = 0.0  # 0 standing, 1 stepping.
        self._phase = 0.0
        self.twist = STILL  # Along the centre line.

    @property
    def stepping(self) -> bool:
        return self._vigour > 0

    @property
    def swing(self) -> float:
        """Where the stride is, from -1 to 1. It fades to zero at rest."""
        return self._vigour * math.sin(self._phase)

    def command(self, twist: Twist, now_ns: int, hold_s: float | None = None) -> None:
        felt_ns = now_ns + round(LAG_SHARE * self._body.reaction_s * 1e9)
        hold_s = self._body.command_hold_s if hold_s is None else hold_s
        self._on_the_way.append((felt_ns, STILL if self._body.ignores(twist) else twist, hold_s))

    def advance(self, seconds: float, now_ns: int) -> None:
        """Move on by a short time, which ends at `now_ns`."""
        body = self._body
        while self._on_the_way and self._on_the_way[0][0] <= now_ns:
            felt_ns, self._wanted, hold_s = self._on_the_way.popleft()
            self._wanted_until_ns = felt_ns + round(hold_s * 1e9)
        if now_ns >= self._wanted_until_ns:
            self._wanted = STILL
        have, want = self.twist, self._wanted
        velocity = _approach(
            complex(have.vx, have.vy), complex(want.vx, want.vy), body.acceleration, body.braking, seconds
        )
        yaw_rate = _approach(have.yaw_rate, want.yaw_rate, body.yaw_acceleration, body.yaw_braking, seconds)
        self.twist = Twist(velocity.real, velocity.imag, yaw_rate.real)
        fade = seconds / (body.stride_s / 2)
        self._vigour = max(0.0, self._vigour - fade) if self.twist == STILL else min(1.0, self._vigour + fade)
        self._phase = (self._phase + math.tau * seconds / body.stride_s) % math.tau

    def forget(self) -> None:
        """Drop every command, and brake."""
        self._on_the_way.clear()
        self._wanted = STILL

    def stall(self) -> None:
        """The body has met something, and loses its speed."""
        self.twist = STILL


def _approach(have: complex, want: complex, acceleration: float, braking: float, seconds: float) -> complex:
    gap = want - have
    slowing = (gap * have.conjugate()).real < 0
    most = (braking * BRAKING_MARGIN if slowing else acceleration * ACCELERATION_MARGIN) * seconds
    return want if abs(gap) <= most else have + gap * most / abs(gap)
