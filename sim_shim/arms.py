"""The simulated joints. A G1's arms follow their commands after a short lag; the legs' angles never change."""

import math

from firmware_bridge.bodies import Body
from firmware_bridge.limbs import UPPER

LAG_S = 0.05
BUILT_IN_S = 3.0

_RAISED = (-1.2, -0.4, 0.0, 0.0, 0.0, 0.0, 0.0)  # The right arm, in place of every built-in gesture.


class Arms:
    """The last command holds for ever. What a real G1 does when they cease is not documented."""

    def __init__(self, body: Body) -> None:
        self.joints = self._standing = body.build.standing
        self.share = 0.0
        self._target = self._rest = self._standing[UPPER]
        self._built_in_s = 0.0  # What is left of one.

    @property
    def is_performing(self) -> bool:
        return self._built_in_s > 0

    @property
    def raised(self) -> tuple[float, ...]:
        """The angles of waist and arms, unless they hang."""
        return () if self.joints == self._standing else self.joints[UPPER]

    def hold(self, angles: tuple[float, ...], share: float) -> None:
        self._target, self.share = angles, share

    def perform(self) -> None:
        self._built_in_s = BUILT_IN_S

    def advance(self, seconds: float) -> None:
        if not (self.share or self.is_performing or self.raised):
            return
        target, share = self._target, self.share
        if self.is_performing:
            self._built_in_s = max(self._built_in_s - seconds, 0.0)
            target, share = (*self._rest[:10], *_RAISED), math.sin(math.pi * self._built_in_s / BUILT_IN_S) ** 2
        kept = math.exp(-seconds / LAG_S)
        goals = (rest + share * (angle - rest) for rest, angle in zip(self._rest, target, strict=False))
        upper = tuple(goal + kept * (now - goal) for goal, now in zip(goals, self.joints[UPPER], strict=True))
        is_back = not share and math.dist(upper, self._rest) < 1e-4
        self.joints = self._standing if is_back else (*self._standing[: UPPER.start], *upper)
