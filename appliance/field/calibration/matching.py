"""How the robot moved between two places, by the LiDAR alone: its two outlines of the room, laid over each other.

Planar points and directions are complex numbers here.
"""

import cmath
import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from appliance.field.calibration.points import Doubles, flat_patches, surroundings, thinned
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import Cloud

Complexes = NDArray[np.complexfloating]

REACH_M = 8.0
_HEIGHTS_M = (0.12, 1.5)
_REACHES_M = (0.5, 0.3, 0.3, 0.2, 0.2, 0.1, 0.1, 0.1, 0.06, 0.06, 0.06)  # For a partner, round by round.
_SCATTER_M = 0.02  # Of a patch. More than it seems, as neighbouring patches share their points.


class Outline(NamedTuple):
    """The upright surfaces around the robot, seen from above."""

    places: Complexes
    normals: Complexes


class Match(NamedTuple):
    motion: Pose
    agreeing: int  # Patches.
    information: Doubles  # The inverse covariance of the motion's x and y. Along a bare corridor it is next to zero.


def outline(clouds: Sequence[Cloud], body: Body) -> Outline:
    # All as seen from the last pose, since a robot at rest still shifts its weight.
    points = surroundings([dataclasses.replace(cloud, state=clouds[-1].state) for cloud in clouds], body, REACH_M)
    upright = points[(points[:, 2] > _HEIGHTS_M[0]) & (points[:, 2] < _HEIGHTS_M[1]), :2]
    places, normals = flat_patches(thinned(upright, 0.06, fewest=2), 10, 0.035)
    return Outline(places @ (1, 1j), normals @ (1, 1j))


def match(before: Outline, after: Outline, guesses: Iterable[Pose]) -> Match:
    """The best of the fits that begin at each guess."""
    if not (len(before.places) and len(after.places)):
        return Match(Pose(), 0, np.zeros((2, 2)))
    tree = KDTree(_columns(before.places))
    return max((_fit(before, tree, after, guess) for guess in guesses), key=lambda fit: fit.agreeing)


def _fit(before: Outline, tree: KDTree, after: Outline, guess: Pose) -> Match:
    """Iterative closest points, each drawn to its partner's line."""
    shift, yaw = complex(*guess.xy), guess.yaw
    for reach_m in _REACHES_M:
        turn = cmath.exp(1j * yaw)
        turned = after.places * turn
        distances, partners = tree.query(_columns(turned + shift))
        across = before.normals[partners].conj()
        gaps = ((turned + shift - before.places[partners]) * across).real
        paired = (distances < reach_m + 0.05) & (np.abs((after.normals * turn * across).real) > 0.9)
        weights = paired / (1 + (3 * gaps / reach_m) ** 2)
        rates = np.column_stack([across.real, -across.imag, (1j * turned * across).real])
        normal = (rates.T * weights) @ rates + 1e-6 * np.eye(3)
        step = np.linalg.solve(normal + np.eye(3), -(rates.T * weights) @ gaps)  # Damped, so it stays where it is free.
        shift, yaw = shift + complex(*step[:2]), yaw + float(step[2])
    # Noise in the normals of one straight wall looks like a little knowledge along it.
    strengths, axes = np.linalg.eigh(np.linalg.inv(np.linalg.inv(normal)[:2, :2]))
    information = (axes * np.maximum(strengths - 0.02 * weights.sum(), 1e-6)) @ axes.T / _SCATTER_M**2
    return Match(Pose(shift.real, shift.imag, yaw), int(np.sum(paired & (np.abs(gaps) < 0.03))), information)


def _columns(places: Complexes) -> Doubles:
    return np.column_stack([places.real, places.imag])
