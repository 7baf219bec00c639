"""Where the floor is, and where it is missing.

Cells remember only the mean height of their low returns. What counts as floor is decided afresh for each sweep, by
tracing a surface outward from the robot's feet. That surface follows the cells no faster than the body's steepest
slope, so it takes ramps and sills, and neither climbs a wall's foot nor keeps an early mistake.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from appliance.terrain.layers import RESOLUTION_M, SIZE, Layers
from firmware_bridge.compiling import kernel

NOISE_M = 0.045  # Three standard deviations of a floor return's height.
_LONGEST_GAP_M = 0.5  # An unseen stretch may hide a slope, but is not given the benefit of the doubt for ever.
_TILT = 0.01  # The error in the body's attitude that is forgiven, beyond the near field.
_NEAR_FIELD_M = 1.5
_MEMORY = 12  # Returns in a cell's running mean.
_CONVINCING = 3  # Returns or rays that cannot all be strays.
_PIERCED_CAP = 9
_PATIENCE = 10  # Looks after which a floor that is there would have shown.
_ACROSS = 13  # Cells, over which the steepest ramp rises less than a step.
_INF = np.float32(np.inf)


class Surface(NamedTuple):
    """The floor as the robot would find it, walking straight to each cell."""

    height_m: NDArray[np.float32]
    tolerance_m: NDArray[np.float32]  # How far from that height the cell may lie and still be walked onto.
    found: NDArray[np.bool_]  # Whether the cell's own returns lie within that.


def by_uprights(layers: Layers) -> NDArray[np.bool_]:
    """The cells at the foot of something three marks tall. Their low returns may have come from its side."""
    fewer = layers.occupied & (layers.occupied - 1)
    return _grow(fewer & (fewer - 1) != 0, 3)


@kernel
def trace(
    layers: Layers, uprights: NDArray[np.bool_], feet: tuple[float, float, float], max_step_m: float, max_slope: float
) -> Surface:
    """Each cell continues the surface of its neighbour on the line to the robot."""
    height_m, tolerance_m = np.empty((SIZE, SIZE), np.float32), np.empty((SIZE, SIZE), np.float32)
    found, unseen_m = np.zeros((SIZE, SIZE), np.bool_), np.empty((SIZE, SIZE), np.float32)
    levels_m, returns = layers.level_m, layers.returns
    home_x, home_y = int(feet[0] / RESOLUTION_M), int(feet[1] / RESOLUTION_M)
    height_m[home_x, home_y], unseen_m[home_x, home_y] = feet[2], 0.0
    for sign_x, sign_y in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        for dx in range(SIZE - home_x if sign_x > 0 else home_x + 1):
            for dy in range(SIZE - home_y if sign_y > 0 else home_y + 1):
                ix, iy = home_x + sign_x * dx, home_y + sign_y * dy
                # The line to the robot passes between a straight and a diagonal neighbour.
                rings = max(dx, dy, 1)
                diagonal_x, diagonal_y = ix - sign_x * min(dx, 1), iy - sign_y * min(dy, 1)
                straight_x, straight_y = (diagonal_x, iy) if dx >= dy else (ix, diagonal_y)
                share = min(dx, dy) / rings
                height = share * height_m[diagonal_x, diagonal_y] + (1 - share) * height_m[straight_x, straight_y]
                unseen = share * unseen_m[diagonal_x, diagonal_y] + (1 - share) * unseen_m[straight_x, straight_y]
                range_m = math.sqrt(dx * dx + dy * dy) * RESOLUTION_M
                unseen = min(unseen + range_m / rings, _LONGEST_GAP_M)
                rise = max_slope * unseen
                tolerance = max(max_step_m, rise + NOISE_M) + _TILT * max(range_m - _NEAR_FIELD_M, 0.0)
                if returns[ix, iy]:
                    step = levels_m[ix, iy] - height
                    found[ix, iy] = abs(step) <= tolerance
                    if found[ix, iy] and not uprights[ix, iy]:
                        height += min(max(step, -rise), rise)
                    if found[ix, iy] or returns[ix, iy] >= _CONVINCING:
                        unseen = 0.0
                height_m[ix, iy], tolerance_m[ix, iy], unseen_m[ix, iy] = height, tolerance, unseen
    return Surface(height_m, tolerance_m, found)


@kernel
def absorb(layers: Layers, surface: Surface, points: NDArray[np.float32], sensor: tuple[float, float, float]) -> None:
    """Take in the returns from near the floor, and those from below it."""
    levels_m, returns, pierced = layers.level_m, layers.returns, layers.pierced
    depths_m, deep_returns = layers.depth_m, layers.deep_returns
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        ix, iy = int(x / RESOLUTION_M), int(y / RESOLUTION_M)
        if not (x >= 0 and y >= 0 and ix < SIZE and iy < SIZE):
            continue
        above, tolerance = z - surface.height_m[ix, iy], surface.tolerance_m[ix, iy]
        # Cutting the noise off at the tolerance itself would make a step just over it average out just under it.
        if abs(above) <= tolerance + NOISE_M:
            returns[ix, iy] = min(returns[ix, iy] + 1, _MEMORY)
            levels_m[ix, iy] += (z - levels_m[ix, iy]) / returns[ix, iy]
        if abs(above) <= tolerance - NOISE_M / 2:
            for jx in range(max(ix - 1, 0), min(ix + 2, SIZE)):
                for jy in range(max(iy - 1, 0), min(iy + 2, SIZE)):
                    pierced[jx, jy] = max(int(pierced[jx, jy]) - (3 if (jx, jy) == (ix, iy) else 1), 0)
        elif above < -tolerance and z < sensor[2]:
            deep_returns[ix, iy] = min(deep_returns[ix, iy] + 1, _MEMORY)
            depths_m[ix, iy] += (z - depths_m[ix, iy]) / deep_returns[ix, iy]
            _pierce(pierced, surface.height_m, (x, y, z), sensor)


@kernel
def _pierce(
    pierced: NDArray[np.uint8],
    height_m: NDArray[np.float32],
    end: tuple[float, float, float],
    sensor: tuple[float, float, float],
) -> None:
    """Follow a ray back from its end for as long as it runs under the surface. It came in over the edge of the drop."""
    steps = max(int(max(abs(sensor[0] - end[0]), abs(sensor[1] - end[1])) / RESOLUTION_M), 1)
    for step in range(steps):
        back = step / steps
        ix = int((end[0] + back * (sensor[0] - end[0])) / RESOLUTION_M)
        iy = int((end[1] + back * (sensor[1] - end[1])) / RESOLUTION_M)
        if end[2] + back * (sensor[2] - end[2]) > height_m[ix, iy] - NOISE_M / 3:
            return
        pierced[ix, iy] = min(pierced[ix, iy] + 1, _PIERCED_CAP)


def steps(
    layers: Layers, surface: Surface, uprights: NDArray[np.bool_], max_step_m: float
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The cells that lie too high to walk onto, and those that lie too low."""
    certain = layers.returns >= _CONVINCING
    rejected = certain & ~surface.found
    high = rejected & (layers.level_m > surface.height_m)
    low = (rejected & ~high) | (layers.pierced >= _CONVINCING)
    # Along the open side of a ramp, both floors can be walked to, but not one from the other.
    certain &= ~uprights
    floor = certain & surface.found
    tops = np.where(floor, np.minimum(layers.level_m, surface.height_m), -_INF)
    low |= floor & (cv2.dilate(tops, _square(5)) - np.maximum(layers.level_m, surface.height_m) > max_step_m)
    # Noise and shadow round off the edge of a step that is only just too high, but not the levels on its two sides.
    upper = np.where(certain, cv2.erode(np.where(certain, layers.level_m, _INF), _square(3)), -_INF)
    lower = np.where(certain, cv2.dilate(np.where(certain, layers.level_m, -_INF), _square(3)), _INF)
    high |= floor & (upper > surface.height_m + NOISE_M / 2) & (upper > cv2.erode(lower, _square(_ACROSS)) + max_step_m)
    low |= floor & (lower < surface.height_m - NOISE_M / 2) & (lower < cv2.dilate(upper, _square(_ACROSS)) - max_step_m)
    return high, _grow(low, 3)  # The cell at an edge is part floor and part air.


def ground(
    layers: Layers, surface: Surface, obstacles: NDArray[np.bool_], drops: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Floor that was seen or vouched for, and the small gaps between its returns. It never grows past an edge."""
    known = (surface.found | (layers.vouched & (layers.looks < _PATIENCE)) | layers.trusted) & ~drops
    # One sweep leaves most cells without a return. Wider gaps are closed only until there has been time to see them.
    return (_close(known | obstacles, 3) | (_close(known, 5) & (layers.chances < _PATIENCE))) & ~obstacles & ~drops


def heights(layers: Layers, surface: Surface, ground: NDArray[np.bool_]) -> NDArray[np.float32]:
    """The z of the ground, and elsewhere of whatever was seen in place of it."""
    heights_m = np.full((SIZE, SIZE), np.nan, np.float32)
    np.copyto(heights_m, layers.level_m, where=layers.returns >= _CONVINCING)
    np.copyto(heights_m, layers.depth_m, where=layers.deep_returns > layers.returns)
    np.copyto(heights_m, surface.height_m, where=ground)
    return heights_m


def _square(size: int) -> NDArray[np.uint8]:
    return np.ones((size, size), np.uint8)


def _grow(mask: NDArray[np.bool_], size: int) -> NDArray[np.bool_]:
    return cv2.dilate(mask.view(np.uint8), _square(size)).view(np.bool_)


def _close(mask: NDArray[np.bool_], size: int) -> NDArray[np.bool_]:
    return ~_grow(~_grow(mask, size), size)
