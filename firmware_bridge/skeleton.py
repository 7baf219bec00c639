"""Where the G1's arms are, as a stick figure: for a gesture's reach, and to tell the arms from the world in a cloud."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from firmware_bridge.limbs import LINKS, SIDES, UPPER_JOINTS

FINGERTIP_M = 0.174  # From the last joint.
THICKNESS_M = 0.08  # No part of an arm or of a stock hand is farther than this from the figure.

_KNOTS = ("shoulder_roll", "elbow", "wrist_pitch", "wrist_yaw")


def arm_points(upper: ArrayLike) -> NDArray[np.float64]:
    """From angles (pose, joint), in the order of `UPPER_JOINTS`, to points (pose, side, shoulder to fingertip, xyz)."""
    angles = np.atleast_2d(np.asarray(upper, float))
    frames = {"": (np.eye(3)[None], np.zeros((1, 3)))}
    for name, angle in zip(UPPER_JOINTS, angles.T, strict=True):
        link = LINKS[name]
        axes, origin = frames[link.parent]
        roll, pitch = link.tilt
        frames[name] = (
            axes @ _turns(1, pitch) @ _turns(0, roll) @ _turns(link.axis, angle),
            origin + axes @ link.offset_m,
        )
    arms = []
    for side in SIDES:
        knots = [frames[f"{side}_{knot}_joint"] for knot in _KNOTS]
        hand_axes, wrist = knots[-1]
        arms.append(np.stack([*(origin for _, origin in knots), wrist + FINGERTIP_M * hand_axes[..., 0]], axis=1))
    return np.stack(arms, axis=1)


def beads(upper: ArrayLike) -> NDArray[np.float64]:
    """Points (n, xyz) along both arms in all of the poses, at most 5 cm apart."""
    points = arm_points(upper)
    return np.linspace(points[:, :, :-1], points[:, :, 1:], 5).reshape(-1, 3)


def _turns(axis: int, angles: ArrayLike) -> NDArray[np.float64]:
    """Matrices about x, y or z. SciPy has them, but would cost every process that sees a cloud 0.2 s to load."""
    cos, sin = np.cos(angles), np.sin(angles)
    first, second = (axis + 1) % 3, (axis + 2) % 3
    turns = np.zeros((*np.shape(angles), 3, 3))
    turns[..., axis, axis] = 1
    turns[..., first, first] = turns[..., second, second] = cos
    turns[..., second, first], turns[..., first, second] = sin, -sin
    return turns
