"""What the LiDAR can see of the floor, and the blind ring that it cannot.

A missing floor returns nothing at all, so only geometry can tell "looked for and not found" from "never in view".
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from appliance.terrain.grid import Cell
from appliance.terrain.layers import RESOLUTION_M, SIZE, Layers
from appliance.terrain.sweep import gap_m
from firmware_bridge.bodies import Body, BodyName
from firmware_bridge.interfaces import BodyState

_EDGE = math.radians(1.5)  # Returns thin out at the rim of a field of view, and no mount is exact.
_SHADOW_BINS = 72  # Around a whole turn.
_GROUND, _OBSTACLE, _DROP = int(Cell.GROUND), int(Cell.OBSTACLE), int(Cell.DROP)


@dataclass(frozen=True)
class Sight:
    elevations: tuple[float, float]  # The field of view, in the sensor's own frame. It is a whole turn wide.
    close_m: float  # Up to this range, a few sweeps are sure to show any floor.
    blind_radius_m: float  # Around the base.


SIGHTS: dict[BodyName, Sight] = {
    "go2": Sight((0.0, math.pi / 2), close_m=1.2, blind_radius_m=1.0),
    "g1": Sight((math.radians(-7), math.radians(52)), close_m=2.0, blind_radius_m=1.25),
}


def view_cone(body: Body, state: BodyState) -> tuple[tuple[float, float, float], tuple[float, float]]:
    """The sensor's axis in the odometry frame, and the range of a visible direction's dot product with it."""
    attitude = Rotation.from_euler("ZYX", (state.pose.yaw, state.pitch, state.roll))
    x, y, z = (attitude * Rotation.from_euler("YX", (body.lidar.pitch, body.lidar.roll))).apply((0, 0, 1)).tolist()
    low, high = SIGHTS[body.name].elevations
    return (x, y, z), (math.sin(low + _EDGE), 1.0 if high >= math.pi / 2 else math.sin(high - _EDGE))


@njit(cache=True)
def own_body(
    points: NDArray[np.float32], pose: tuple[float, float, float], half: tuple[float, float], masked_m: float
) -> NDArray[np.bool_]:
    """Which returns lie over the footprint, or within a margin of it."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    own = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        east, north = points[i, 0] - pose[0], points[i, 1] - pose[1]
        own[i] = gap_m(cos * east + sin * north, cos * north - sin * east, half) <= masked_m
    return own


@njit(cache=True, inline="always")
def _direction(x: float, y: float, z: float) -> tuple[int, int]:
    scale = _SHADOW_BINS / math.tau
    azimuth, elevation = math.atan2(y, x) + math.pi, math.atan2(z, math.hypot(x, y)) + math.pi
    return int(azimuth * scale) % _SHADOW_BINS, int(elevation * scale)


@njit(cache=True)
def look(
    layers: Layers,
    height_m: NDArray[np.float32],
    own: NDArray[np.float32],
    sensor: tuple[float, float, float],
    axis: tuple[float, float, float],
    cone: tuple[float, float],
    close_m: float,
) -> None:
    """Count a look at each cell whose floor is close, in the field of view, and not hidden by the robot itself."""
    shadows = np.zeros((_SHADOW_BINS, _SHADOW_BINS), np.bool_)
    for i in range(len(own)):
        azimuth, elevation = _direction(own[i, 0] - sensor[0], own[i, 1] - sensor[1], own[i, 2] - sensor[2])
        for near in range(azimuth - 1, azimuth + 2):
            shadows[near % _SHADOW_BINS, elevation - 1 : elevation + 2] = True
    looks = layers.looks
    for ix in range(int((sensor[0] - close_m) / RESOLUTION_M), int((sensor[0] + close_m) / RESOLUTION_M) + 1):
        for iy in range(int((sensor[1] - close_m) / RESOLUTION_M), int((sensor[1] + close_m) / RESOLUTION_M) + 1):
            x, y = (ix + 0.5) * RESOLUTION_M - sensor[0], (iy + 0.5) * RESOLUTION_M - sensor[1]
            if looks[ix, iy] == 255 or x * x + y * y > close_m * close_m:
                continue
            z = height_m[ix, iy] - sensor[2]
            along = (x * axis[0] + y * axis[1] + z * axis[2]) / max(math.sqrt(x * x + y * y + z * z), 1e-6)
            if cone[0] <= along <= cone[1] and not shadows[_direction(x, y, z)]:
                looks[ix, iy] += 1


@njit(cache=True)
def tread(layers: Layers, pose: tuple[float, float, float], half: tuple[float, float]) -> None:
    """There is floor where the robot stands, seen or not."""
    cos, sin, radius_m = math.cos(pose[2]), math.sin(pose[2]), math.hypot(half[0], half[1])
    for ix in range(int((pose[0] - radius_m) / RESOLUTION_M), int((pose[0] + radius_m) / RESOLUTION_M) + 1):
        for iy in range(int((pose[1] - radius_m) / RESOLUTION_M), int((pose[1] + radius_m) / RESOLUTION_M) + 1):
            east, north = (ix + 0.5) * RESOLUTION_M - pose[0], (iy + 0.5) * RESOLUTION_M - pose[1]
            if gap_m(cos * east + sin * north, cos * north - sin * east, half) < 0:
                layers.vouched[ix, iy], layers.looks[ix, iy] = True, 0


@njit(cache=True)
def vouch(layers: Layers, cells: NDArray[np.uint8], x: float, y: float, radius_m: float) -> None:
    """Fill the cells that were never in view, along spokes from the robot.

    A spoke ends at an obstacle. Where it meets a drop, or floor that was looked for and not found, the edge may lie
    anywhere since the last floor that was seen, so none of that stretch is filled.
    """
    spokes, step_m = 720, RESOLUTION_M / 2
    blind = np.empty((int(radius_m / step_m) + 1, 2), np.int64)
    for spoke in range(spokes):
        cos, sin = math.cos(spoke * math.tau / spokes), math.sin(spoke * math.tau / spokes)
        count = sure = missing = 0
        for step in range(len(blind)):
            ix, iy = int((x + cos * step * step_m) / RESOLUTION_M), int((y + sin * step * step_m) / RESOLUTION_M)
            if not (0 <= ix < SIZE and 0 <= iy < SIZE) or cells[ix, iy] == _OBSTACLE:
                break
            if cells[ix, iy] == _GROUND and layers.returns[ix, iy]:
                sure, missing = count, 0
            elif layers.looks[ix, iy] == 0 and cells[ix, iy] != _DROP:
                blind[count, 0], blind[count, 1] = ix, iy
                count += 1
            elif cells[ix, iy] != _GROUND:
                missing += 1
            if cells[ix, iy] == _DROP or missing * step_m > 2 * RESOLUTION_M:
                count = sure
                break
        for ix, iy in blind[:count]:
            layers.vouched[ix, iy] = True
