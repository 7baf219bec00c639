"""Lets a move run on briefly without the planner, so that a blink of the network costs nothing."""

from dataclasses import dataclass

from appliance.safety.faults import Code
from firmware_bridge.bodies import Body

WALK_WITHOUT_LINK_M = 1.0


@dataclass
class LinkMonitor:
    walked_m: float = 0.0

    def check(self, link_up: bool, step_m: float, body: Body) -> Code | None:
        self.walked_m = 0.0 if link_up else self.walked_m + step_m
        speed = body.max_forward_mps
        stopping_m = speed * body.reaction_s + speed**2 / (2 * body.braking)
        return Code.LINK_LOST if self.walked_m + stopping_m >= WALK_WITHOUT_LINK_M else None
