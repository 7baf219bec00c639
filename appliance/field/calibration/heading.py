"""The LiDAR's yaw and its place on the body, from how its view of a walk differs from odometry's.

A step shows the yaw: the room slides the wrong way. A turn shows the place: the room swings about the wrong point.
With planar vectors as complex numbers, each move gives  z * seen + (1 - e^(i turn)) * shift = walked,  where z holds
the yaw and odometry's scale.
"""

import cmath
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from appliance.errors import NavdError
from appliance.field.calibration.braking import Tick
from appliance.field.calibration.floor import Floor, find_floor, mended
from appliance.field.calibration.matching import Match, Outline, match, outline
from appliance.field.calibration.points import Doubles, remounted
from firmware_bridge.bodies import Body, Mount
from firmware_bridge.geometry import Pose, wrap
from firmware_bridge.interfaces import Cloud
from firmware_bridge.registration import displaced

Stand = Sequence[Cloud]  # The clouds from one place, at rest.

MAX_SCALE_ERROR = 0.2
MAX_YAW_DOUBT = math.radians(0.5)  # Standard errors.
MAX_SHIFT_DOUBT_M = 0.01
MAX_SCALE_DOUBT = 0.03
_ODOMETRY_DOUBT_M = 0.004  # In one move.
_FEWEST_PATCHES = 30
_TOO_BARE = "The LiDAR sees too little of the room to tell how the robot moved."
_FURNISH = "Try again where walls or furniture face the robot from two directions, within 6 m, and nobody walks about."


class Contradiction(NavdError):
    """The senses do not agree on how the robot moved, and no mount explains it."""

    def __init__(self, message: str) -> None:
        super().__init__(message, remedy="Check the LiDAR's axes and the robot's odometry, then run `navd calibrate`.")


class Alignment(NamedTuple):
    mount: Mount
    odometry_scale: float  # Metres by odometry for each metre by the LiDAR.


def check_signs(ticks: Sequence[Tick]) -> None:
    """Raises if odometry went against the commands."""
    steps = [(old.sent, old.pose.relative(new.pose)) for old, new in itertools.pairwise(ticks)]
    if sum(np.sign(sent.vx) * step.x for sent, step in steps) < -0.15:
        raise Contradiction("Told to walk one way, the robot walked the other by its odometry.")
    if sum(np.sign(sent.yaw_rate) * step.yaw for sent, step in steps) < -0.4:
        raise Contradiction("Told to turn one way, the robot turned the other by its odometry.")


def rough_yaw(before: Stand, after: Stand, body: Body) -> float:
    """From one straight step, however far out the mount is."""
    walked = _walked(before, after)
    step = complex(*walked.xy)
    steps = (step * cmath.exp(1j * math.tau * index / 12) for index in range(12))
    seen = _matched(outline(before, body), outline(after, body), [Pose(at.real, at.imag, walked.yaw) for at in steps])
    if np.linalg.eigvalsh(seen.information)[0] < 0.03**-2:
        raise NavdError(_TOO_BARE, remedy=_FURNISH)
    _check_scale(abs(step) / max(math.hypot(*seen.motion.xy), 1e-6))
    return cmath.phase(step / complex(*seen.motion.xy))


def aligned(stands: Sequence[Stand], body: Body) -> Alignment:
    """From steps and turns, with a mount that is already within about 15 degrees."""
    mount = mended(body.lidar, _floor_all_round(stands, body))
    outlines = [outline([remounted(cloud, body.lidar, mount) for cloud in stand], body) for stand in stands]
    rows, targets = [], []
    for (before, after), outline_pair in zip(itertools.pairwise(stands), itertools.pairwise(outlines), strict=True):
        walked = _walked(before, after)
        seen = _matched(*outline_pair, [walked])
        _check_turn(*outline_pair, walked, seen)
        weight = np.linalg.cholesky(np.linalg.inv(np.linalg.inv(seen.information) + _ODOMETRY_DOUBT_M**2 * np.eye(2))).T
        swing = 1 - cmath.exp(1j * seen.motion.yaw)
        rows.append(weight @ np.hstack([_times(complex(*seen.motion.xy)), _times(swing)]))
        targets.append(weight @ walked.xy)
    matrix, target = np.vstack(rows), np.concatenate(targets)
    solution = np.linalg.lstsq(matrix, target)[0]
    misfit = float(np.sum((matrix @ solution - target) ** 2)) / max(len(target) - 4, 1)
    doubts = np.sqrt(np.diag(np.linalg.inv(matrix.T @ matrix + 1e-9 * np.eye(4))) * max(misfit, 1.0))
    if doubts[0] > MAX_SCALE_DOUBT or doubts[1] > MAX_YAW_DOUBT or doubts[2:].max() > MAX_SHIFT_DOUBT_M:
        reason = "The LiDAR and odometry differ from move to move, as when feet slip." if misfit > 4 else _TOO_BARE
        raise NavdError(reason, remedy=_FURNISH)
    scaled_turn = complex(*solution[:2])
    _check_scale(abs(scaled_turn))
    lens = complex(*mount.offset_m[:2])
    shift = lens * scaled_turn / abs(scaled_turn) + complex(*solution[2:]) - lens
    return Alignment(
        displaced(mount, (0.0, 0.0, cmath.phase(scaled_turn)), (shift.real, shift.imag, 0.0)), abs(scaled_turn)
    )


def _floor_all_round(stands: Sequence[Stand], body: Body) -> Floor:
    """What turns with the robot is the mount's tilt. What stays with the room is the floor's own slope."""
    found = [(floor, stand[-1].state.pose.yaw) for stand in stands if (floor := find_floor(stand, body))]
    rows = np.array([(1, cmath.exp(-1j * yaw)) for _, yaw in found]).reshape(-1, 2)
    if len(found) < 3 or abs(rows[:, 1].mean()) > 0.8:
        raise NavdError("The floor was not seen from enough headings.", remedy="Try again on open, matt floor.")
    gradient = np.linalg.lstsq(rows, np.array([floor.gradient for floor, _ in found]))[0][0]
    return Floor(float(np.median([floor.height_m for floor, _ in found])), complex(gradient))


def _walked(before: Stand, after: Stand) -> Pose:
    return before[-1].state.pose.relative(after[-1].state.pose)


def _matched(before: Outline, after: Outline, guesses: list[Pose]) -> Match:
    if min(len(before.places), len(after.places)) < _FEWEST_PATCHES:
        raise NavdError(_TOO_BARE, remedy=_FURNISH)
    return match(before, after, guesses)


def _check_turn(before: Outline, after: Outline, walked: Pose, seen: Match) -> None:
    if abs(walked.yaw) > 0.3:
        contrary = match(before, after, [walked._replace(yaw=-walked.yaw)])
        if contrary.agreeing > max(2 * seen.agreeing, _FEWEST_PATCHES):
            raise Contradiction("The LiDAR and odometry disagree on which way the robot turned.")
    if abs(wrap(seen.motion.yaw - walked.yaw)) > 0.05 + MAX_SCALE_ERROR * abs(walked.yaw):
        raise NavdError("The LiDAR and odometry disagree on how far the robot turned.", remedy=_FURNISH)


def _check_scale(scale: float) -> None:
    if abs(scale - 1) > MAX_SCALE_ERROR:
        raise Contradiction(
            f"Odometry counts {min(scale, 99):.2f} m for each metre that the LiDAR sees the robot walk."
        )


def _times(number: complex) -> Doubles:
    return np.array([[number.real, -number.imag], [number.imag, number.real]])
