"""Loop closure. A false one bends the whole map, and a missed one costs little, so a closure must pass four tests.

It is the only good fit within the drift that the walk allows; ICP finds it firm in both directions; a second one,
from further on, says the same; and the graph takes it with no more strain than its links' errors explain.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from appliance.sites.tracking import fusion
from appliance.sites.tracking.keyframes import KeyframeMap, Link, Points, inverse, placed
from appliance.sites.tracking.matching import FEWEST_POINTS, FIRM_M, Surface, align
from appliance.sites.tracking.relaxation import relax
from appliance.sites.tracking.scans import RANGE_M
from appliance.sites.tracking.vicinity import REACH_M, seen_from, vicinity
from firmware_bridge.geometry import Pose

_SHORTEST_LOOP_M = 2 * REACH_M  # So that the two vicinities share no keyframe.
_PASSING_M = 2.0  # How near an earlier walk the robot must come.
_LEAST_OVERLAP = 0.4  # A Go2 has seen only half of a place that it passed once.
_RIVAL_SHARE, _RIVAL_AWAY_M = 0.88, 0.7
_AGREEMENT_M, _AGREEMENT_TURN = 0.25, 0.04
_MOST_STRAIN = 16.3  # Chi-squared with three degrees of freedom, at one in a thousand.
_CELL_M, _TURN_STEP, _SEARCH_POINTS = 0.15, 0.025, 200


class LoopCloser:
    def __init__(self) -> None:
        self._proposed: tuple[int, Pose] | None = None  # By which keyframe, and how it would move the map frame.

    def close(self, atlas: KeyframeMap, keyframe: int) -> bool:
        """Look for a loop that ends at this keyframe, and correct the map if there is one."""
        if (link := _recognise(atlas, keyframe)) is None:
            return False
        drawn, found = atlas.poses[keyframe], atlas.poses[link.start].compose(link.step)
        earlier, self._proposed = self._proposed, (keyframe, found.compose(inverse(drawn)))
        if earlier is None or earlier[0] == keyframe:
            return False
        discord = found.relative(earlier[1].compose(drawn))
        if math.hypot(*discord.xy) > _AGREEMENT_M or abs(discord.yaw) > _AGREEMENT_TURN:
            return False
        self._proposed = None
        relaxed = relax(atlas.poses, [*atlas.links, link])
        if not relaxed.strain - relax(atlas.poses, atlas.links).strain < _MOST_STRAIN:
            return False
        atlas.link(link)
        atlas.move(relaxed.poses)
        return True


def _recognise(atlas: KeyframeMap, keyframe: int) -> Link | None:
    here, walks_m = atlas.poses[keyframe], atlas.around(keyframe)
    away_m = {key: here.distance_to(atlas.poses[key]) for key, walk_m in walks_m.items() if walk_m > _SHORTEST_LOOP_M}
    near = [key for key, distance_m in away_m.items() if distance_m < _PASSING_M + _drift(walks_m[key])[0]]
    if not near:
        return None
    other = min(near, key=away_m.__getitem__)
    source = Surface(seen_from(atlas, keyframe, here))
    if len(source) < FEWEST_POINTS:
        return None
    # All of its walls, since which of them face the robot is not yet known.
    earlier = placed(atlas.points(vicinity(atlas, other)), inverse(here))
    if (shift := _only_fit(source.points, earlier, *_drift(walks_m[other]))) is None:
        return None
    guess = here.compose(shift)
    other = min(near, key=lambda key: atlas.poses[key].distance_to(guess))
    match = align(source, Surface(seen_from(atlas, other, guess)), Pose(), 2 * _CELL_M)
    step = atlas.poses[other].relative(guess.compose(match.pose))
    if match.overlap < _LEAST_OVERLAP or match.support_m < FIRM_M or math.hypot(*step.xy) > REACH_M:
        return None
    return Link(other, keyframe, step, fusion.information(match, 0.0))


def _drift(walk_m: float) -> tuple[float, float]:
    """The most that position and heading can be off after a walk."""
    return min(0.8 + 0.02 * walk_m, 6.0), min(0.03 + 0.001 * walk_m, 0.25)


def _only_fit(source: Points, target: Points, shift_m: float, turn: float) -> Pose | None:
    """Try every pose in the window, coarsely. None if the best is poor, or has a rival."""
    shifts, half = math.ceil(shift_m / _CELL_M), math.ceil((RANGE_M + shift_m) / _CELL_M) + 2
    edges = (np.arange(-half, half + 2) - 0.5) * _CELL_M
    is_empty = np.histogram2d(target[:, 0], target[:, 1], (edges, edges))[0] == 0
    nearness = np.exp(-0.5 * ndimage.distance_transform_edt(is_empty) ** 2).astype(np.float32)
    windows = sliding_window_view(nearness, (2 * shifts + 1, 2 * shifts + 1))
    source = source[np.hypot(*source.T) < RANGE_M]
    source = source[:: len(source) // _SEARCH_POINTS + 1]
    yaws = np.arange(-math.ceil(turn / _TURN_STEP), math.ceil(turn / _TURN_STEP) + 1) * _TURN_STEP
    corners = (np.rint(placed(source, Pose(yaw=yaw)) / _CELL_M).astype(int) + half - shifts for yaw in yaws)
    scores = np.array([windows[*corner.T].sum(axis=0) for corner in corners])
    best = np.unravel_index(scores.argmax(), scores.shape)
    ix, iy = np.indices(scores.shape[1:])
    rival = scores[:, np.hypot(ix - best[1], iy - best[2]) * _CELL_M > _RIVAL_AWAY_M].max()
    if scores[best] <= _LEAST_OVERLAP * len(source) or rival > _RIVAL_SHARE * scores[best]:
        return None
    return Pose(float(best[1] - shifts) * _CELL_M, float(best[2] - shifts) * _CELL_M, float(yaws[best[0]]))
