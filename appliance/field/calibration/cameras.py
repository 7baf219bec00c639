"""Where each camera looks, and whether it is mirrored, from how its picture changed as the robot moved.

Every way that a camera might be fitted is tried against odometry. Turns tell mirroring and pitch, steps tell the side.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from appliance.field.calibration.points import Doubles
from firmware_bridge.cameras.correction import Correction
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import VIEW_NAMES, Views

MAX_PITCH_DEG = 15
_PITCHES_DEG = np.arange(-60, 61, 5)
_TOLERANCE = math.radians(2.5)
_NEAREST_M = 0.4
_FEWEST_VOTES = 8
_MAJORITY = 3


class Fitting(NamedTuple):
    """Of the camera behind one view. None where the pictures do not tell."""

    side: int | None = None  # The view that it should be behind.
    mirrored: bool | None = None
    pitch_deg: int | None = None  # Downwards.


class Findings(NamedTuple):
    correction: Correction
    mended: list[str]
    defects: list[str]
    doubts: list[str]


def examine(views: Sequence[Views]) -> Findings:
    """`views` were taken at rest, between the moves of a walk."""
    fittings = {
        index: _fitting([each for each in views if each.has(index)], index)
        for index, name in enumerate(VIEW_NAMES)
        if any(each.has(index) or name in each.lost for each in views)
    }
    found = Findings(_correction(fittings), [], [], [])
    for index, (side, mirrored, pitch_deg) in fittings.items():
        camera = f"The camera connected as {VIEW_NAMES[index]}"
        if mirrored:
            found.mended.append(f"{camera} is mirrored.")
        if (belongs := found.correction.order.index(index)) != index:
            found.mended.append(f"{camera} is swapped: it looks {VIEW_NAMES[belongs]}.")
        elif side not in (None, index):
            found.defects.append(f"{camera} looks {VIEW_NAMES[side]}, and no change of order mends that.")
        if pitch_deg and abs(pitch_deg) > MAX_PITCH_DEG:
            found.defects.append(f"{camera} is pitched about {abs(pitch_deg)}° {'down' if pitch_deg > 0 else 'up'}.")
        if side is None or mirrored is None:
            found.doubts.append(f"{camera} showed too little detail to be checked.")
    return found


def _correction(fittings: dict[int, Fitting]) -> Correction:
    indices = range(len(VIEW_NAMES))
    seen = [fittings.get(index, Fitting()) for index in indices]
    orders = [
        order
        for order in itertools.permutations(indices)
        if all(seen[at].side in (None, side) for side, at in enumerate(order))
    ]
    order = orders[0] if len(orders) == 1 and len(fittings) == len(indices) else tuple(indices)
    return Correction.model_validate({"order": order, "mirrored": [bool(each.mirrored) for each in seen]})


def _fitting(views: Sequence[Views], index: int) -> Fitting:
    # For each mirroring, side and pitch, which matched features it explains.
    votes = np.zeros((2, len(VIEW_NAMES), len(_PITCHES_DEG), 0), bool)
    features = [_features(each, index) for each in views]
    for (before, old), (after, new) in itertools.pairwise(zip(views, features, strict=True)):
        lens = Pose(before.camera_ahead_m)
        motion = before.pose.compose(lens).relative(after.pose.compose(lens))
        votes = np.concatenate([votes, _explained(*_paired(old, new), motion)], axis=-1)
    counts = votes.sum(axis=-1)
    mirrored, side, pitch = (int(at) for at in np.unravel_index(counts.argmax(), counts.shape))

    def beats(rivals: NDArray[np.bool_]) -> bool:
        """Distant things fit many fittings, so only the features on which two differ count."""
        ours = votes[mirrored, side, pitch]
        return bool(((ours & ~rivals).sum(-1) >= _FEWEST_VOTES + _MAJORITY * (rivals & ~ours).sum(-1)).all())

    if not beats(votes[1 - mirrored]):
        return Fitting()
    level = len(_PITCHES_DEG) // 2
    return Fitting(
        side if beats(np.delete(votes[mirrored], side, axis=0)) else None,
        bool(mirrored),
        int(_PITCHES_DEG[pitch]) if beats(votes[mirrored, side, level]) else None,
    )


class _Features(NamedTuple):
    rays: Doubles  # Unit vectors: along the lens, to the picture's left, and up.
    descriptors: NDArray[np.float32]


def _features(views: Views, index: int) -> _Features:
    grey = cv2.cvtColor(views.images[index], cv2.COLOR_RGB2GRAY)
    spots, descriptors = cv2.SIFT.create(nfeatures=600, contrastThreshold=0.015).detectAndCompute(grey, None)
    centre = (np.array(grey.shape[::-1]) - 1) / 2
    pixels = np.array([spot.pt for spot in spots]).reshape(-1, 2)
    rays = np.column_stack([np.full(len(spots), centre[0] / math.tan(views.field_of_view / 2)), centre - pixels])
    return _Features(rays / np.linalg.norm(rays, axis=1, keepdims=True), np.asarray(descriptors, np.float32))


def _paired(old: _Features, new: _Features) -> tuple[Doubles, Doubles]:
    pairs = []
    if min(len(old.rays), len(new.rays)) >= 2:
        nearest = cv2.BFMatcher().knnMatch(old.descriptors, new.descriptors, 2)
        pairs = [(best.queryIdx, best.trainIdx) for best, second in nearest if best.distance < 0.75 * second.distance]
    before, after = np.array(pairs, int).reshape(-1, 2).T
    return old.rays[before], new.rays[after]


def _explained(old: Doubles, new: Doubles, motion: Pose) -> NDArray[np.bool_]:
    """Whether some point, no nearer than `_NEAREST_M`, lies on both rays of each pair."""
    before, after = _on_body(old, 0.0), _on_body(new, motion.yaw)
    step = np.array([*motion.xy, 0.0])
    # Seen from the second place, a point at distance d lies along  before - step / d.
    before_across, step_across = np.cross(before, after), np.cross(step, after)
    nearness = (before_across * step_across).sum(-1) / ((step_across**2).sum(-1) + 1e-9)
    expected = before - np.clip(nearness, 0, 1 / _NEAREST_M)[..., None] * step
    explained: NDArray[np.bool_] = (expected * after).sum(-1) > math.cos(_TOLERANCE) * np.linalg.norm(expected, axis=-1)
    return explained


def _on_body(rays: Doubles, yaw: float) -> Doubles:
    """(N, 3) to (mirroring, side, pitch, N, 3)."""
    along, left, up = rays.T
    pitch = np.radians(_PITCHES_DEG)[:, None]
    outward, up = along * np.cos(pitch) + up * np.sin(pitch), up * np.cos(pitch) - along * np.sin(pitch)
    sides = np.exp(1j * (yaw - np.arange(len(VIEW_NAMES)) * math.pi / 2))[:, None, None]
    level = (outward + 1j * left * np.array([1, -1])[:, None, None, None]) * sides
    return np.stack(np.broadcast_arrays(level.real, level.imag, up), axis=-1)
