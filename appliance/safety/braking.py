"""How far a robot goes before it is at rest, and the speed from which it stops within a given room."""

import math

from appliance.safety.commands import Reason, Verdict
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import STILL, Twist

LOOK_AHEAD_S = 0.1  # A line on the floor is heeded this much earlier than the body's reaction alone would need.


def stopping_distance_m(speed_mps: float, delay_s: float, body: Body) -> float:
    return speed_mps * delay_s + speed_mps**2 / (2 * body.braking)


def top_speed_mps(room_m: float, delay_s: float, body: Body) -> float:
    return body.braking * (math.sqrt(delay_s**2 + 2 * room_m / body.braking) - delay_s)


def slowed_to(speed_mps: float, twist: Twist, body: Body, reason: Reason) -> Verdict:
    """All axes slow alike, so the path keeps its curve."""
    return Verdict(STILL if speed_mps < body.dead_band_mps else twist.scaled(min(speed_mps / twist.speed, 1.0)), reason)
