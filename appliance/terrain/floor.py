"""Where the floor is, and where it is missing.

Cells remember only the mean height of their low returns. What counts as floor is decided afresh for each sweep, by
tracing a surface outward from the robot's feet. That surface follows the cells no faster than the body's steepest
slope, so it takes ramps and sills, and neither climbs a wall's foot nor keeps an early mistake.
"""

import math
from functools import cache
from typing import Any, NamedTuple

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
_ACROSS = 6  # Cells, over which the steepest ramp rises less than a step.
_INF, _NAN, _HALF_NOISE_M = np.float32(np.inf), np.float32(np.nan), np.float32(NOISE_M / 2)

Heights = NDArray[np.float32]


class Surface(NamedTuple):
    """The floor as the robot would find it, walking straight to each cell."""

    height_m: NDArray[np.float32]
    tolerance_m: NDArray[np.float32]  # How far from that height the cell may lie and still be walked onto.
    found: NDArray[np.bool_]  # Whether the cell's own returns lie within that.


def by_uprights(layers: Layers) -> NDArray[np.bool_]:
    """The cells at the foot of something three marks tall. Their low returns may have come from its side."""
    return _grow(_hold_three(layers.occupied), 3)


@kernel
def _hold_three(occupied: NDArray[np.uint32]) -> NDArray[np.bool_]:
    hold = np.empty((SIZE, SIZE), np.bool_)
    for ix in range(SIZE):
        for iy in range(SIZE):
            fewer = occupied[ix, iy] & (occupied[ix, iy] - 1)
            hold[ix, iy] = fewer & (fewer - 1) != 0
    return hold


@kernel
def trace(
    layers: Layers, uprights: NDArray[np.bool_], feet: tuple[float, float, float], max_step_m: float, max_slope: float
) -> Surface:
    """Each cell continues the surface of its neighbour on the line to the robot."""
    height_m, tolerance_m = np.empty(SIZE * SIZE, np.float32), np.empty(SIZE * SIZE, np.float32)
    found, unseen_m = np.zeros(SIZE * SIZE, np.bool_), np.empty(SIZE * SIZE, np.float32)
    levels_m, returns, is_upright = layers.level_m.ravel(), layers.returns.ravel(), uprights.ravel()
    home_x, home_y = int(feet[0] / RESOLUTION_M), int(feet[1] / RESOLUTION_M)
    height_m[home_x * SIZE + home_y], unseen_m[home_x * SIZE + home_y] = feet[2], 0.0
    for dx in range(max(SIZE - home_x, home_x + 1)):
        for dy in range(max(SIZE - home_y, home_y + 1)):
            # The line to the robot passes between a straight and a diagonal neighbour.
            rings, range_m = max(dx, dy, 1), math.sqrt(dx * dx + dy * dy) * RESOLUTION_M
            share, stride_m = min(dx, dy) / rings, range_m / rings
            tilt_m = _TILT * max(range_m - _NEAR_FIELD_M, 0.0)
            for quadrant in range(4):  # Innermost, since each cell must wait for the last one of its own quadrant.
                sign_x, sign_y = 1 - (quadrant & 2), 1 - 2 * (quadrant & 1)
                ix, iy = home_x + sign_x * dx, home_y + sign_y * dy
                if not (0 <= ix < SIZE and 0 <= iy < SIZE):
                    continue
                back_x, back_y = sign_x * min(dx, 1) * SIZE, sign_y * min(dy, 1)
                cell = np.uintp(ix * SIZE + iy)
                diagonal = np.uintp(ix * SIZE + iy - back_x - back_y)
                straight = np.uintp(ix * SIZE + iy - (back_x if dx >= dy else back_y))
                height = share * height_m[diagonal] + (1 - share) * height_m[straight]
                unseen = min(share * unseen_m[diagonal] + (1 - share) * unseen_m[straight] + stride_m, _LONGEST_GAP_M)
                rise = max_slope * unseen
                tolerance = max(max_step_m, rise + NOISE_M) + tilt_m
                if returns[cell]:
                    step = levels_m[cell] - height
                    found[cell] = abs(step) <= tolerance
                    may_be_dust = range_m < _NEAR_FIELD_M and returns[cell] < _MEMORY
                    if found[cell] and may_be_dust and min(step, rise) > _HALF_NOISE_M and not is_upright[cell]:
                        # At the blind ring's rim few returns correct a stray, and the floor beyond would seem a drop.
                        height, unseen = height + _HALF_NOISE_M, unseen - _HALF_NOISE_M / max_slope
                    elif found[cell] or returns[cell] >= _CONVINCING:
                        if found[cell] and not is_upright[cell]:
                            height += min(max(step, -rise), rise)
                        unseen = 0.0
                height_m[cell], tolerance_m[cell], unseen_m[cell] = height, tolerance, unseen
    return Surface(height_m.reshape(SIZE, SIZE), tolerance_m.reshape(SIZE, SIZE), found.reshape(SIZE, SIZE))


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
    tops_m, levels_m = _sure_levels(layers, surface, uprights)
    highest_m: Any = cv2.dilate(tops_m, _square(5))
    high, low = _steps(layers, surface, levels_m, highest_m, np.float32(max_step_m))
    return high, _grow(low, 3)  # The cell at an edge is part floor and part air.


@kernel
def _sure_levels(layers: Layers, surface: Surface, uprights: NDArray[np.bool_]) -> tuple[Heights, Heights]:
    """How high each cell's floor is at least, or else -inf; and its level if that is certain, or else NaN."""
    tops_m, sure_m = np.empty((SIZE, SIZE), np.float32), np.empty((SIZE, SIZE), np.float32)
    levels_m, returns, height_m, found = layers.level_m, layers.returns, surface.height_m, surface.found
    for ix in range(SIZE):
        for iy in range(SIZE):
            level_m, least_m = levels_m[ix, iy], min(levels_m[ix, iy], height_m[ix, iy])
            is_certain = (returns[ix, iy] >= _CONVINCING) & (not uprights[ix, iy])
            tops_m[ix, iy] = least_m if is_certain & found[ix, iy] else -_INF
            sure_m[ix, iy] = level_m if is_certain else _NAN
    return tops_m, sure_m


@kernel
def _steps(
    layers: Layers, surface: Surface, sure_m: Heights, highest_m: Heights, max_step_m: np.float32
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    high, low = np.zeros((SIZE, SIZE), np.bool_), layers.pierced >= np.uint8(_CONVINCING)
    levels_m, returns, heights_m, found = layers.level_m, layers.returns, surface.height_m, surface.found
    for ix in range(SIZE):
        for iy in range(SIZE):
            if returns[ix, iy] < _CONVINCING:
                continue
            level_m, height_m = levels_m[ix, iy], heights_m[ix, iy]
            if not found[ix, iy]:
                high[ix, iy] = level_m > height_m
                low[ix, iy] |= not high[ix, iy]
            elif not math.isnan(sure_m[ix, iy]):
                # Along the open side of a ramp, both floors can be walked to, but not one from the other.
                low[ix, iy] |= highest_m[ix, iy] - max(level_m, height_m) > max_step_m
                if level_m > height_m + _HALF_NOISE_M:
                    high[ix, iy] = _is_beyond_a_step(sure_m, ix, iy, height_m, max_step_m, np.float32(1))
                elif level_m < height_m - _HALF_NOISE_M:
                    low[ix, iy] |= _is_beyond_a_step(sure_m, ix, iy, height_m, max_step_m, np.float32(-1))
    return high, low


@kernel
def _is_beyond_a_step(
    sure_m: Heights, ix: int, iy: int, height_m: np.float32, max_step_m: np.float32, up: np.float32
) -> bool:
    """Noise and shadow round off the edge of a step that is only just too high, but not the levels on its two sides."""
    here_m = _least_around(sure_m, ix, iy, up)
    if not here_m > up * height_m + _HALF_NOISE_M:
        return False
    for jx in range(max(ix - _ACROSS, 0), min(ix + _ACROSS + 1, SIZE)):
        for jy in range(max(iy - _ACROSS, 0), min(iy + _ACROSS + 1, SIZE)):
            if here_m > up * sure_m[jx, jy] + max_step_m and here_m > max_step_m - _least_around(sure_m, jx, jy, -up):
                return True
    return False


@kernel
def _least_around(sure_m: Heights, ix: int, iy: int, up: np.float32) -> np.float32:
    least_m = _INF
    for jx in range(max(ix - 1, 0), min(ix + 2, SIZE)):
        for jy in range(max(iy - 1, 0), min(iy + 2, SIZE)):
            if up * sure_m[jx, jy] < least_m:
                least_m = up * sure_m[jx, jy]
    return least_m


def ground(
    layers: Layers, surface: Surface, obstacles: NDArray[np.bool_], drops: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Floor that was seen or vouched for, and the small gaps between its returns. It never grows past an edge."""
    known = (surface.found | (layers.vouched & (layers.looks < _PATIENCE)) | layers.trusted) & ~drops
    # One sweep leaves most cells without a return. Wider gaps are closed only until there has been time to see them.
    return (_close(known | obstacles, 3) | (_close(known, 5) & (layers.chances < _PATIENCE))) & ~obstacles & ~drops


@kernel
def heights(layers: Layers, surface: Surface, ground: NDArray[np.bool_], tops_m: Heights) -> Heights:
    """The z of the ground or of an obstacle's top, and elsewhere of whatever was seen in place of the ground."""
    heights_m, floor_m = np.empty((SIZE, SIZE), np.float32), surface.height_m
    levels_m, returns, depths_m, deep_returns = layers.level_m, layers.returns, layers.depth_m, layers.deep_returns
    for ix in range(SIZE):
        for iy in range(SIZE):
            level_m, depth_m, walked_m, top_m = levels_m[ix, iy], depths_m[ix, iy], floor_m[ix, iy], tops_m[ix, iy]
            z = level_m if returns[ix, iy] >= _CONVINCING else _NAN
            z = depth_m if deep_returns[ix, iy] > returns[ix, iy] else z
            z = walked_m if ground[ix, iy] else z
            heights_m[ix, iy] = z if math.isnan(top_m) else top_m
    return heights_m


@cache
def _square(size: int) -> NDArray[np.uint8]:
    return np.ones((size, size), np.uint8)


def _grow(mask: NDArray[np.bool_], size: int) -> NDArray[np.bool_]:
    return cv2.dilate(mask.view(np.uint8), _square(size)).view(np.bool_)


def _close(mask: NDArray[np.bool_], size: int) -> NDArray[np.bool_]:
    return ~_grow(~_grow(mask, size), size)
