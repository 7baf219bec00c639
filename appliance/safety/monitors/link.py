"""Lets a move run on briefly without the planner, so that a blink of the network costs nothing."""

from dataclasses import dataclass

from appliance.safety.braking import stopping_distance_m
from appliance.safety.faults import Code
from firmware_bridge.bodies import Body

WALK_WITHOUT_LINK_M = 1.0
RETREAT_WITHOUT_LINK_M = 5.0


@dataclass
class LinkMonitor:
    """Each allowance counts from when the planner was last heard, however many orders and grants share it."""

    walked_m: float = 0.0
    retreated_m: float = 0.0

    def check(self, unheard_s: float, step_m: float, body: Body, retreating: bool = False) -> Code | None:
        speed = body.max_forward_mps
        farthest_m = unheard_s * speed  # Each word from the planner brings this back to almost nothing.
        self.retreated_m = min(self.retreated_m + step_m * retreating, farthest_m)
        self.walked_m = min(self.walked_m + step_m, farthest_m)
        if retreating:
            self.walked_m = WALK_WITHOUT_LINK_M  # After a retreat nothing else walks.
        left_m = RETREAT_WITHOUT_LINK_M - self.retreated_m if retreating else WALK_WITHOUT_LINK_M - self.walked_m
        stopping_m = stopping_distance_m(speed, body.reaction_s, body)
        return Code.LINK_LOST if stopping_m >= left_m else None
