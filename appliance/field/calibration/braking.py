"""How late and how hard the robot brakes, from a zero that came while it was cruising."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from appliance.field.calibration.stored import Stopping
from firmware_bridge.geometry import STILL, Pose, Twist

MARGIN = 1.1
CRUISE_S = 0.4
SETTLED_S = 0.3


class Tick(NamedTuple):
    """What control sent, and where it then had the robot. So a measured reaction includes odometry's own delay."""

    stamp_ns: int
    sent: Twist
    pose: Pose


class Stop(NamedTuple):
    """In metres, or in radians for a turn."""

    turning: bool
    speed: float
    reaction_s: float
    braking: float
    distance: float


def measure_stop(ticks: Sequence[Tick]) -> Stop | None:
    """The last stop. None unless the robot was cruising before it, and was seen to come to rest."""
    zero = next((index + 1 for index in reversed(range(len(ticks))) if ticks[index].sent != STILL), len(ticks))
    if zero == len(ticks):
        return None
    last_sent, here = ticks[zero - 1].sent, ticks[zero].pose
    turning = last_sent.speed == 0
    times_s = np.array([tick.stamp_ns - ticks[zero].stamp_ns for tick in ticks]) / 1e9
    sent = np.array([tick.sent.yaw_rate if turning else tick.sent.vx for tick in ticks])
    moves = np.array([here.relative(tick.pose) for tick in ticks])
    along = (np.unwrap(moves[:, 2]) if turning else moves[:, 0]) * np.sign(sent[zero - 1])
    along -= along[zero]

    cruise, after = (times_s >= -CRUISE_S) & (times_s < 0), times_s >= 0
    if times_s[0] > -CRUISE_S or cruise.sum() < 3 or np.ptp(sent[cruise]) > 0.1 * abs(sent[zero - 1]):
        return None
    speed = float(np.polyfit(times_s[cruise], along[cruise], 1)[0])
    if speed < 0.5 * abs(sent[zero - 1]) or np.ptp(along[times_s > times_s[-1] - SETTLED_S]) > 0.03 * speed:
        return None

    def misfit(guess: Sequence[float]) -> object:
        reaction_s, slowing_s = guess
        slowed_s = np.clip(times_s[after] - reaction_s, 0, slowing_s)
        return (
            speed * (np.minimum(times_s[after], reaction_s) + slowed_s - slowed_s**2 / (2 * slowing_s)) - along[after]
        )

    reaction_s, slowing_s = least_squares(misfit, (0.2, 0.3), bounds=((0, 0.01), (5, 10))).x.tolist()
    distance = float(along[after].max())
    # A body that sways on past its resting place still reaches that far.
    reaction_s = max(reaction_s, distance / speed - slowing_s / 2)
    return Stop(turning, speed, reaction_s, speed / slowing_s, distance)


def worst_of(known: Stopping, stops: Sequence[Stop]) -> Stopping:
    """The slowest reaction and the weakest braking, each with a margin, even if they come from different stops."""

    def weakest(before: float | None, turning: bool) -> float | None:
        least = min((before or math.inf, *(stop.braking / MARGIN for stop in stops if stop.turning == turning)))
        return least if least < math.inf else None

    return Stopping(
        reaction_s=max((known.reaction_s, *(stop.reaction_s * MARGIN for stop in stops))),
        braking=weakest(known.braking, turning=False),
        yaw_braking=weakest(known.yaw_braking, turning=True),
    )
