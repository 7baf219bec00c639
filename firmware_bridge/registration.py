"""Raw LiDAR returns into the odometry frame, each by the body's pose at the instant it was measured.

A G1 rolls up to 2 degrees within one sweep. Placed by a single pose, floor 3 m away would be 10 cm out: an obstacle.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from firmware_bridge.bodies import Mount
from firmware_bridge.interfaces import BodyState, Cloud

Floats = NDArray[np.float32]
Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Sweep:
    """What a LiDAR and the odometry measured during one sweep, which ends at the last state's stamp."""

    returns: Floats  # (N, 4): x, y, z in the sensor's frame, and seconds from the end of the sweep (so not positive).
    states: Sequence[BodyState]  # Oldest first.


def register(sweep: Sweep, mount: Mount) -> Cloud:
    last = sweep.states[-1]
    finite = np.isfinite(sweep.returns)
    returns = sweep.returns if finite.all() else sweep.returns[finite.all(axis=1)]
    track = Track(
        [(state.stamp_ns - last.stamp_ns) / 1e9 for state in sweep.states],
        [(*state.pose.xy, state.height_m, state.roll, state.pitch, state.pose.yaw) for state in sweep.states],
    )
    lens, on_sensor = np.array(mount.offset_m, np.float32)[:, None], returns[:, :3].T.copy()
    points = np.stack(track.at(returns[:, 3]).place(mount_rotation(mount) @ on_sensor + lens), axis=1)
    x, y, z = (float(axis[0]) for axis in track.at(np.zeros(1)).place(lens))
    return Cloud(last.stamp_ns, points, (x, y, z), last, zlib.crc32(on_sensor.data))


class Frames:
    """Where a body is at each of N instants. Points and directions are rows of x, y and z, which NumPy is quick on."""

    def __init__(self, position: Sequence[Floats], angles: Sequence[Floats | float]) -> None:
        self._position = position
        self._turns = [(np.cos(angle, dtype=np.float32), np.sin(angle, dtype=np.float32)) for angle in angles]

    def turn(self, directions: Floats) -> tuple[Floats, Floats, Floats]:
        """Rz(yaw) Ry(pitch) Rx(roll), without building a matrix for every instant."""
        (x, y, z), (roll, pitch, yaw) = directions, self._turns
        y, z = _turned(y, z, *roll)
        z, x = _turned(z, x, *pitch)
        return *_turned(x, y, *yaw), z

    def place(self, points: Floats) -> list[Floats]:
        return [turned + shift for turned, shift in zip(self.turn(points), self._position, strict=True)]


class Track:
    """A body's motion, from samples of (x, y, z, roll, pitch, yaw). Outside their times the nearest one holds."""

    def __init__(self, times_s: ArrayLike, samples: ArrayLike) -> None:
        self._times_s = np.array(times_s, float)
        self._samples = np.array(samples, float)
        self._samples[:, 5] = np.unwrap(self._samples[:, 5])

    def at(self, times_s: ArrayLike) -> Frames:
        times_s = np.asarray(times_s, float)
        values = [np.interp(times_s, self._times_s, column).astype(np.float32) for column in self._samples.T]
        return Frames(values[:3], values[3:])


@lru_cache(maxsize=16)
def mount_rotation(mount: Mount) -> Floats:
    """The matrix that takes the sensor's axes to the body's."""
    spun = _rotated(np.eye(3, dtype=np.float32), 0.0, 0.0, mount.spin)
    matrix = _rotated(spun, mount.roll, mount.pitch, 0.0)
    matrix.setflags(write=False)
    return matrix


def displaced(mount: Mount, turn: Triple, shift_m: Triple = (0.0, 0.0, 0.0)) -> Mount:
    """A mount turned by roll, pitch and yaw about the body's axes, and shifted along them."""
    x, y, z = np.add(mount.offset_m, shift_m).tolist()
    # Two sets of angles give each rotation. Keep to the mount's own, in which an inverted sensor has a roll near pi.
    side = math.copysign(1, math.cos(mount.roll))
    matrix = side * _rotated(mount_rotation(mount), *turn)
    roll = math.atan2(-side * matrix[1, 2], side * math.hypot(matrix[1, 0], matrix[1, 1]))
    return Mount((x, y, z), math.atan2(matrix[0, 2], matrix[2, 2]), roll, math.atan2(matrix[1, 0], matrix[1, 1]))


def _rotated(matrix: Floats, roll: float, pitch: float, yaw: float) -> Floats:
    return np.array(Frames((), (roll, pitch, yaw)).turn(matrix))


def _turned(first: Floats, second: Floats, cos: Floats, sin: Floats) -> tuple[Floats, Floats]:
    return cos * first - sin * second, sin * first + cos * second
