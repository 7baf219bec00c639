"""What the LiDAR can see of the floor, and the blind ring that it cannot.

A missing floor returns nothing at all, so only geometry can tell "looked for and not found" from "never in view".
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from appliance.terrain.grid import Cell
from appliance.terrain.layers import RESOLUTION_M, SIZE, Layers
from appliance.terrain.self_mask import AZIMUTHS, BIN, ELEVATIONS
from appliance.terrain.sweep import gap_m
from firmware_bridge.bodies import Body
from firmware_bridge.compiling import kernel
from firmware_bridge.interfaces import BodyState
from firmware_bridge.registration import mount_rotation

_EDGE = math.radians(1.5)  # Returns thin out at the rim of a field of view, and no mount is exact.
_GROUND, _OBSTACLE, _DROP, _STAIRS = int(Cell.GROUND), int(Cell.OBSTACLE), int(Cell.DROP), int(Cell.STAIRS)


def attitude(state: BodyState) -> NDArray[np.float64]:
    """The matrix that takes the body's axes to those of odometry."""
    angles = np.array([state.roll, state.pitch, state.pose.yaw], float)
    roll, pitch, yaw = (cv2.Rodrigues(about_one_axis)[0] for about_one_axis in np.diag(angles))
    return np.asarray(yaw @ pitch @ roll, np.float64)


def view_cone(body: Body) -> tuple[NDArray[np.float64], tuple[float, float]]:
    """The sensor's axis in the body frame, and the range of a visible direction's dot product with it."""
    low, high = body.build.sight.elevations
    axis = mount_rotation(body.lidar)[:, 2].astype(float)
    return axis, (math.sin(low + _EDGE), 1.0 if high >= math.pi / 2 else math.sin(high - _EDGE))


@kernel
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


@kernel
def _on_body(turn: NDArray[np.float64], x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        x * turn[0, 0] + y * turn[1, 0] + z * turn[2, 0],
        x * turn[0, 1] + y * turn[1, 1] + z * turn[2, 1],
        x * turn[0, 2] + y * turn[1, 2] + z * turn[2, 2],
    )


@kernel
def _bin(x: float, y: float, z: float) -> tuple[int, int]:
    """Of a direction in the body frame. All that lies above the horizon is in the first row."""
    row = min(max(int(math.atan2(-z, math.hypot(x, y)) / BIN), 0), ELEVATIONS - 1)
    return row, int((math.atan2(y, x) + math.pi) / BIN) % AZIMUTHS


@kernel
def shade(
    hidden: NDArray[np.bool_], own: NDArray[np.float32], sensor: tuple[float, float, float], turn: NDArray[np.float64]
) -> None:
    """Add the directions in which this sweep met the robot itself."""
    for i in range(len(own)):
        row, column = _bin(*_on_body(turn, own[i, 0] - sensor[0], own[i, 1] - sensor[1], own[i, 2] - sensor[2]))
        for near_row in range(max(row - 1, 0), min(row + 2, ELEVATIONS)):
            for near_column in range(column - 1, column + 2):
                hidden[near_row, near_column % AZIMUTHS] = True


@kernel
def look(
    layers: Layers,
    height_m: NDArray[np.float32],
    hidden: NDArray[np.bool_],
    sensor: tuple[float, float, float],
    turn: NDArray[np.float64],
    view: tuple[NDArray[np.float64], tuple[float, float]],
    close_m: float,
) -> None:
    """Count a chance at each cell whose floor is close and in the field of view, and a look unless it is hidden."""
    chances, looks, (axis, cone) = layers.chances, layers.looks, view
    for ix in range(int((sensor[0] - close_m) / RESOLUTION_M), int((sensor[0] + close_m) / RESOLUTION_M) + 1):
        for iy in range(int((sensor[1] - close_m) / RESOLUTION_M), int((sensor[1] + close_m) / RESOLUTION_M) + 1):
            east, north = (ix + 0.5) * RESOLUTION_M - sensor[0], (iy + 0.5) * RESOLUTION_M - sensor[1]
            if looks[ix, iy] == 255 or east * east + north * north > close_m * close_m:
                continue
            x, y, z = _on_body(turn, east, north, height_m[ix, iy] - sensor[2])
            along = (x * axis[0] + y * axis[1] + z * axis[2]) / max(math.sqrt(x * x + y * y + z * z), 1e-6)
            if cone[0] <= along <= cone[1]:
                chances[ix, iy] = min(chances[ix, iy] + 1, 255)
                looks[ix, iy] += not hidden[_bin(x, y, z)]


@kernel
def tread(layers: Layers, pose: tuple[float, float, float], half: tuple[float, float]) -> None:
    """There is floor where the robot stands, seen or not."""
    cos, sin, radius_m = math.cos(pose[2]), math.sin(pose[2]), math.hypot(half[0], half[1])
    for ix in range(int((pose[0] - radius_m) / RESOLUTION_M), int((pose[0] + radius_m) / RESOLUTION_M) + 1):
        for iy in range(int((pose[1] - radius_m) / RESOLUTION_M), int((pose[1] + radius_m) / RESOLUTION_M) + 1):
            east, north = (ix + 0.5) * RESOLUTION_M - pose[0], (iy + 0.5) * RESOLUTION_M - pose[1]
            if gap_m(cos * east + sin * north, cos * north - sin * east, half) < 0:
                layers.vouched[ix, iy], layers.looks[ix, iy] = True, 0


@kernel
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
            is_edge = cells[ix, iy] == _DROP or cells[ix, iy] == _STAIRS
            if cells[ix, iy] == _GROUND and layers.returns[ix, iy]:
                sure, missing = count, 0
            elif layers.looks[ix, iy] == 0 and not is_edge:
                blind[count, 0], blind[count, 1] = ix, iy
                count += 1
            elif cells[ix, iy] != _GROUND:
                missing += 1
            if is_edge or missing * step_m > 2 * RESOLUTION_M:
                count = sure
                break
        for i in range(count):
            layers.vouched[blind[i, 0], blind[i, 1]] = True
