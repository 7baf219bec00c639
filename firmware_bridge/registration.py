"""Raw LiDAR returns into the odometry frame, each by the body's pose at the instant it was measured.

A G1 rolls up to 2 degrees within one sweep. Placed by a single pose, floor 3 m away would be 10 cm out: an obstacle.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from firmware_bridge.bodies import Mount
from firmware_bridge.interfaces import BodyState, Cloud

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Sweep:
    """What a LiDAR and the odometry measured during one sweep, which ends at the last state's stamp."""

    returns: Floats  # (N, 4): x, y, z in the sensor's frame, and seconds from the end of the sweep (so not positive).
    states: Sequence[BodyState]  # Oldest first.


def register(sweep: Sweep, mount: Mount) -> Cloud:
    last = sweep.states[-1]
    returns = sweep.returns[np.isfinite(sweep.returns).all(axis=1)]
    track = Track(
        [(state.stamp_ns - last.stamp_ns) / 1e9 for state in sweep.states],
        [(*state.pose.xy, state.height_m, state.roll, state.pitch, state.pose.yaw) for state in sweep.states],
    )
    on_body = returns[:, :3] @ mount_rotation(mount).T + np.array(mount.offset_m, np.float32)
    x, y, z = track.place(np.array([mount.offset_m], np.float32), np.zeros(1, np.float32))[0].tolist()
    fingerprint = zlib.crc32(returns[:, :3].tobytes())
    return Cloud(last.stamp_ns, track.place(on_body, returns[:, 3]), (x, y, z), last, fingerprint)


class Track:
    """A body's motion, from samples of (x, y, z, roll, pitch, yaw). Outside their times the nearest one holds."""

    def __init__(self, times_s: ArrayLike, samples: ArrayLike) -> None:
        self._times_s = np.array(times_s, float)
        self._samples = np.array(samples, float)
        self._samples[:, 5] = np.unwrap(self._samples[:, 5])

    def place(self, points: Floats, times_s: Floats) -> Floats:
        """Body-frame points (..., N, 3) in the track's frame, each at its own time."""
        x, y, z, roll, pitch, yaw = (
            np.interp(times_s, self._times_s, column).astype(np.float32) for column in self._samples.T
        )
        placed: Floats = _rotated(points, roll, pitch, yaw) + np.stack([x, y, z], axis=-1)
        return placed


def mount_rotation(mount: Mount) -> Floats:
    """The matrix that takes the sensor's axes to the body's."""
    spun = _rotated(np.eye(3, dtype=np.float32), 0.0, 0.0, mount.spin)
    return _rotated(spun, mount.roll, mount.pitch, 0.0).T


def _rotated(points: Floats, roll: Floats | float, pitch: Floats | float, yaw: Floats | float) -> Floats:
    """Rz(yaw) Ry(pitch) Rx(roll), without building a matrix for every point."""
    x, y, z = np.moveaxis(points, -1, 0)
    y, z = _turned(y, z, roll)
    z, x = _turned(z, x, pitch)
    x, y = _turned(x, y, yaw)
    return np.stack([x, y, z], axis=-1, dtype=np.float32)


def _turned(first: Floats, second: Floats, angle: Floats | float) -> tuple[Floats, Floats]:
    cos, sin = np.cos(angle), np.sin(angle)
    return cos * first - sin * second, sin * first + cos * second
