"""Clouds into planar scans of what stands upright.

One Go2 sweep is too sparse to match, so a scan gathers several. Only columns of returns count, which leaves out the
floor, ramps, table tops and stray returns, however the LiDAR is mounted and whether the robot stands or lies.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from appliance.sites.tracking.keyframes import Points, inverse, placed
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import Cloud

CELL_M = 0.08
RANGE_M = 15.0
GATHERING_NS = 290_000_000
_LONGEST_GATHERING_NS = 1_000_000_000
RESTING_NS = 1_500_000_000  # Between scans, while odometry says that the robot stands still.
_BAND_M = (0.1, 1.8)  # Above the floor.
_COLUMN_M, _COLUMN_RETURNS = 0.12, 3
_OWN_MARGIN_M = 0.1
_STILL_M, _STILL_TURN = 0.03, 0.02
_RETURNS_PER_SWEEP = 6_000  # More add cost and no accuracy.


class Scan(NamedTuple):
    stamp_ns: int
    pose: Pose  # Odometry.
    points: Points  # In the body's frame.

    def including(self, earlier: "Scan") -> "Scan":
        carried = placed(earlier.points, self.pose.relative(earlier.pose))
        return self._replace(points=np.concatenate([carried, self.points]))


class Gatherer:
    def __init__(self, body: Body) -> None:
        self._body = body
        self._returns: list[NDArray[np.float32]] = []
        self._began_ns = self._fingerprint = 0
        self._last: Scan | None = None

    def add(self, cloud: Cloud) -> Scan | None:
        is_repeat, self._fingerprint = cloud.fingerprint == self._fingerprint, cloud.fingerprint
        if is_repeat or (not self._returns and self._is_resting(cloud)):
            return None
        if not self._returns or cloud.stamp_ns - self._began_ns > RESTING_NS:
            self._returns, self._began_ns = [], cloud.stamp_ns
        stride = len(cloud.points) // _RETURNS_PER_SWEEP | 1  # Odd, since a LiDAR's lasers take turns.
        self._returns.append(in_band(cloud, self._body, stride))
        if not self._has_enough(cloud.stamp_ns - self._began_ns):
            return None
        self._last = Scan(cloud.stamp_ns, cloud.state.pose, uprights(np.concatenate(self._returns), cloud.state.pose))
        self._returns = []
        return self._last

    def _has_enough(self, span_ns: int) -> bool:
        """The first scan may begin a map, so it makes up for lost sweeps. Later ones keep time, for the witness."""
        sweep_ns = 1e9 / self._body.lidar_rate_hz
        if self._last is None and len(self._returns) * sweep_ns < GATHERING_NS:
            return span_ns >= _LONGEST_GATHERING_NS
        return span_ns + sweep_ns >= GATHERING_NS

    def _is_resting(self, cloud: Cloud) -> bool:
        if self._last is None or cloud.stamp_ns - self._last.stamp_ns >= RESTING_NS:
            return False
        step = self._last.pose.relative(cloud.state.pose)
        return math.hypot(*step.xy) < _STILL_M and abs(step.yaw) < _STILL_TURN


class Columns(NamedTuple):
    """Points, gathered by the cell of the floor that they are over."""

    middles: NDArray[np.float64]  # (N, 3)
    spans_m: NDArray[np.float64]  # From the lowest to the highest.
    counts: NDArray[np.intp]

    @classmethod
    def of(cls, points: NDArray[np.float64], cell_m: float) -> "Columns":
        cells = np.floor(points[:, :2] / cell_m).astype(np.int64) @ (1 << 20, 1)
        order = np.argsort(cells)
        _, starts, counts = np.unique(cells[order], return_index=True, return_counts=True)
        points = points[order]
        spans_m = np.maximum.reduceat(points[:, 2], starts) - np.minimum.reduceat(points[:, 2], starts)
        return cls(np.add.reduceat(points, starts) / counts[:, None], spans_m, counts)


def in_band(cloud: Cloud, body: Body, stride: int = 1) -> NDArray[np.float32]:
    """The returns that may be of walls and furniture."""
    points = cloud.points[::stride]
    above_m = points[:, 2] - (cloud.state.height_m - body.base_height_m)
    points = points[(above_m > _BAND_M[0]) & (above_m < _BAND_M[1])]
    away_m = np.hypot(points[:, 0] - cloud.state.pose.x, points[:, 1] - cloud.state.pose.y)
    own_m = math.hypot(body.length_m, body.width_m) / 2 + _OWN_MARGIN_M
    kept: NDArray[np.float32] = points[(away_m > own_m) & (away_m < RANGE_M)]
    return kept


def uprights(returns: NDArray[np.float32], pose: Pose) -> Points:
    """The middle of each column of returns, as seen from `pose`."""
    seen = np.column_stack([placed(returns[:, :2].astype(float), inverse(pose)), returns[:, 2]])
    columns = Columns.of(seen, CELL_M)
    points: Points = columns.middles[(columns.spans_m >= _COLUMN_M) & (columns.counts >= _COLUMN_RETURNS), :2]
    return points
