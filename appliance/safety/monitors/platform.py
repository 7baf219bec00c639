"""Whether the robot is upright, ready to walk, and navd's alone to drive."""

import math

from appliance.safety.faults import Code
from firmware_bridge.bodies import Body
from firmware_bridge.interfaces import BodyState, Condition, Stance

STICK_NS = 500_000_000  # How long each event counts as still going on.
RIVAL_NS = 3_000_000_000
CONDITION_LIFETIME_NS = 1_000_000_000
SPARE_TILT = math.radians(10)  # Beyond the steepest ramp.
FALLEN_TILT = math.radians(45)


def balance(state: BodyState, body: Body) -> Code | None:
    tilt = max(abs(state.roll), abs(state.pitch))
    if tilt > FALLEN_TILT:
        return Code.FALL
    return None if tilt <= math.atan(body.max_slope) + SPARE_TILT else Code.TILT


def readiness(condition: Condition | None, armed: bool, now_ns: int) -> list[Code]:
    if condition is None or now_ns - condition.stamp_ns > CONDITION_LIFETIME_NS:
        return [Code.UNRESPONSIVE]
    found = {
        Code.TAKEOVER: _is_recent(condition.stick_ns, STICK_NS, now_ns),
        Code.RIVAL_WRITER: _is_recent(condition.rival_ns, RIVAL_NS, now_ns),
        Code.UNRESPONSIVE: condition.deaf,
        Code.WRONG_MODE: condition.stance is not Stance.READY,
        # Somebody sat it down. When they stand it up again, it must not walk off.
        Code.MODE_CHANGED: armed and condition.stance not in (Stance.READY, Stance.UNKNOWN),
    }
    return [code for code, present in found.items() if present]


def _is_recent(event_ns: int, lifetime_ns: int, now_ns: int) -> bool:
    return event_ns > 0 and now_ns - event_ns < lifetime_ns
