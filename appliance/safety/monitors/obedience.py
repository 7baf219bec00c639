"""Judges the robot by what it does, since one that ignores a command may still answer it with success."""

from dataclasses import dataclass

from appliance.safety.faults import Code
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Twist

START_WITHIN_S = 2.5  # Long enough for frozen odometry to be named first.
SPARE_S = 0.5


@dataclass
class StartMonitor:
    ignored_s: float = 0.0

    def check(self, commanded: bool, at_rest: bool, step_s: float) -> Code | None:
        self.ignored_s = self.ignored_s + step_s if commanded and at_rest else 0.0
        return Code.NOT_MOVING if self.ignored_s > START_WITHIN_S else None


def runaway(stopping_s: float, measured: Twist, body: Body) -> Code | None:
    """`measured` is a mean over a stride, so it shows rest a stride late, and stepping on the spot is no motion."""
    allowed_s = body.reaction_s + body.max_forward_mps / body.braking + body.stride_s + SPARE_S
    return Code.NOT_AT_REST if stopping_s > allowed_s and not body.ignores(measured) else None
