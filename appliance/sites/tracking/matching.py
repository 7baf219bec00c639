"""Aligns one planar scan with another by small_gicp's generalised ICP, and says how far the result can be believed.

ICP gives an answer in every direction, also along a bare corridor, where nothing holds it. So a match names its
weakest direction, and how wide the surfaces are that face that way.
"""

import math
from typing import NamedTuple

import numpy as np
import small_gicp
from numpy.typing import NDArray

from appliance.sites.tracking.keyframes import Points, inverse, placed
from appliance.sites.tracking.scans import CELL_M
from firmware_bridge.geometry import Pose

FIT_M = 0.12  # A point this near a surface lies on it.
FIRM_M = 1.1  # Of support. Wider than two people abreast, who may be walking along with the robot.
FEWEST_POINTS = 20
_LAYERS_M = (-0.08, 0.08)
_NEIGHBOURS = 12
_POLISHES, _NOISE_M = 3, 0.05
_WIDEST_GAP_M, _WIDEST_GAP = 0.2, 0.06  # Between two points of one surface; the second is an angle.
_FACING = 0.75  # Cosine.


class Surface:
    """Points made ready for matching. GICP works on planes, so each point is drawn out into a strip of wall."""

    def __init__(self, points: Points) -> None:
        self.points = self.normals = np.empty((0, 2))
        if len(points) < FEWEST_POINTS:
            return
        self.points = small_gicp.voxelgrid_sampling(_at_height(points, 0.0), CELL_M).points()[:, :2]
        self.cloud = small_gicp.PointCloud(np.concatenate([_at_height(self.points, z) for z in _LAYERS_M]))
        self.tree = small_gicp.KdTree(self.cloud)
        small_gicp.estimate_normals_covariances(self.cloud, self.tree, _NEIGHBOURS)
        # They face the origin. In clutter they point upwards, and so come out short.
        self.normals = self.cloud.normals()[: len(self.points), :2]

    def __len__(self) -> int:
        return len(self.points)

    def nearest(self, points: Points) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """For each of these, which of its own points is nearest, and how far that is."""
        indices, squares = self.tree.batch_nearest_neighbor_search(_at_height(points, _LAYERS_M[0]))
        return np.array(indices) % len(self), np.sqrt(squares)


class Match(NamedTuple):
    pose: Pose  # The source's, in the target's frame.
    overlap: float = 0.0  # The share of the source that lies on the target.
    support_m: float = 0.0  # The width of the matched surfaces that face along `weakest`.
    cross_support_m: float = 0.0  # And of those that face across it.
    weakest: float = 0.0  # A direction in the source's frame.
    spreads_m: tuple[float, float] = (0.0, 0.0)  # How far each support is spread out, gaps and all.
    turn_support_m: float = 0.0  # Either of them holds the heading.


def align(source: Surface, target: Surface, guess: Pose, reach_m: float = 0.5) -> Match:
    """`reach_m` is how far off the guess may put a point."""
    if min(len(source), len(target)) < FEWEST_POINTS:
        return Match(guess)
    result = small_gicp.align(
        target.cloud, source.cloud, target.tree, _matrix(guess), "GICP", reach_m, max_iterations=12
    )
    matrix = result.T_target_source
    pose = Pose(float(matrix[0, 3]), float(matrix[1, 3]), math.atan2(matrix[1, 0], matrix[0, 0]))
    return judge(source, target, _polished(source, target, pose)) if all(map(math.isfinite, pose)) else Match(guess)


def judge(source: Surface, target: Surface, pose: Pose) -> Match:
    """How well the source fits just where it is put."""
    if min(len(source), len(target)) < FEWEST_POINTS:
        return Match(pose)
    nearest, away_m = target.nearest(placed(source.points, pose))
    fits = away_m < FIT_M
    theirs = placed(target.normals[nearest], Pose(yaw=-pose.yaw))
    agreed = fits & (np.abs((source.normals * theirs).sum(axis=1)) > _FACING)
    normals, points = theirs[agreed], source.points[agreed]
    weak, strong = np.linalg.eigh(normals.T @ normals).eigenvectors.T
    ahead, abeam = (points[np.abs(normals @ axis) > _FACING] for axis in (weak, strong))
    supports_m = _width_m(ahead, strong), _width_m(abeam, weak)
    spreads_m = _spread_m(ahead @ strong), _spread_m(abeam @ weak)
    return Match(pose, float(fits.mean()), *supports_m, math.atan2(weak[1], weak[0]), spreads_m, max(supports_m))


def mutual_overlap(source: Surface, target: Surface, match: Match) -> float:
    """The greater of the two ways round. A map of one sparse scan covers little of the next, but is all seen again."""
    return max(match.overlap, judge(target, source, inverse(match.pose)).overlap)


def _polished(source: Surface, target: Surface, pose: Pose) -> Pose:
    """GICP weighs every pair alike. A few steps under Cauchy's loss let go of people, and of what has been moved."""
    for _ in range(_POLISHES):
        points = placed(source.points, pose)
        nearest, away_m = target.nearest(points)
        normals, (x, y) = target.normals[nearest], (points - pose.xy).T
        errors_m = ((points - target.points[nearest]) * normals).sum(axis=1)
        slopes = np.column_stack([normals, x * normals[:, 1] - y * normals[:, 0]])
        weighted = slopes.T * (away_m < 2 * FIT_M) / (1 + (errors_m / _NOISE_M) ** 2)
        pose = Pose(*(pose - np.linalg.solve(weighted @ slopes + np.eye(3), weighted @ errors_m)).tolist())
    return pose


def _width_m(points: Points, across: Points) -> float:
    """How much of a line the points cover, seen side by side. People in single file count once."""
    points = points[np.argsort(points @ across)]
    gaps_m = np.diff(points @ across)
    return float(gaps_m[gaps_m < np.maximum(_WIDEST_GAP_M, _WIDEST_GAP * np.hypot(*points[1:].T))].sum())


def _spread_m(positions_m: NDArray[np.float64]) -> float:
    """Without the outer tenths, which may be stray fits."""
    spared = len(positions_m) // 10
    return float(np.ptp(np.sort(positions_m)[spared : len(positions_m) - spared])) if len(positions_m) else 0.0


def _at_height(points: Points, z: float) -> Points:
    return np.column_stack([points, np.full(len(points), z)])


def _matrix(pose: Pose) -> Points:
    cos, sin = math.cos(pose.yaw), math.sin(pose.yaw)
    return np.array([[cos, -sin, 0, pose.x], [sin, cos, 0, pose.y], [0, 0, 1, 0], [0, 0, 0, 1]])
