"""Obstacles, in three dimensions.

A mark is the mean of the returns in one 5 cm cube, with a score. A ray that ends in the cube raises the score, and a
ray that goes on through the mark itself lowers it. Nothing else does: not time, not a ray over a low box or under a
table, and not losing sight of it.
"""

import math
import mmap

import numpy as np
from numpy.typing import NDArray

from appliance.terrain.floor import NOISE_M, Surface
from appliance.terrain.layers import RESOLUTION_M, SIZE, SLICES, Layers
from appliance.terrain.sweep import gap_m
from firmware_bridge.compiling import kernel

Marks = NDArray[np.float32]  # Indexed by cell of the odometry frame, wrapped, so that rolling the window copies none.
X, Y, Z, SCORE = range(4)  # x and y count from the cell's low corner.

QUIET_SWEEPS = 3  # Without a hit, before a column may be thought empty.
_HIT = 2.0  # A miss costs 1: many rays pass close by a chair's leg.
_SCORE_CAP = 6.0
_SUPPORT = 5.0  # Three returns close together make an obstacle. One or two may be strays.
_RADIUS_M = 0.022  # A ray this close to a mark goes through it,
_BEYOND_M = 0.03  # if it ends this much farther on.
_DOUBT_PER_POINT = 3  # Each so many misses without a hit make the next cost more, so that what has left goes at once.
_UNDERFOOT_M = 0.04
_BY_THE_LENS_M = 0.4
_URGENT = 36  # Cells from the middle of the window: more than any stop zone reaches.
_AZIMUTHS, _ELEVATIONS = 360, 120
_KNOTS = 1024
_ARCTANGENTS = np.arctan(np.arange(_KNOTS + 2) / _KNOTS)


def blank() -> Marks:
    """Its 32 MB take up memory only where a mark has been. NumPy would ask for huge pages, and so hold all of it."""
    pages = mmap.mmap(-1, SIZE * SIZE * SLICES * 4 * 4, mmap.MAP_PRIVATE)
    return np.frombuffer(pages, np.float32).reshape(SIZE, SIZE, SLICES, 4)


@kernel
def _in_the_way(
    z: float, floor_m: float, tolerance_m: float, found: bool, level_m: float, body_height_m: float
) -> bool:
    on_a_sill = found and z < level_m + NOISE_M
    return tolerance_m < z - floor_m <= body_height_m and not on_a_sill


@kernel
def strike(
    marks: Marks,
    corner: tuple[int, int],
    layers: Layers,
    surface: Surface,
    points: NDArray[np.float32],
    own: NDArray[np.bool_],
    body_height_m: float,
    sweep: int,
) -> None:
    """Raise the marks in which rays ended. `weigh` must follow, to cap their scores."""
    occupied, struck, doubt, vacated = layers.occupied, layers.struck, layers.doubt, layers.vacated
    floor_m, tolerance_m, found, level_m = surface.height_m, surface.tolerance_m, surface.found, layers.level_m
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        ix, iy = int(x / RESOLUTION_M), int(y / RESOLUTION_M)
        if not (x >= 0 and y >= 0 and ix < SIZE and iy < SIZE):
            continue
        if not _in_the_way(z, floor_m[ix, iy], tolerance_m[ix, iy], found[ix, iy], level_m[ix, iy], body_height_m):
            continue
        struck[ix, iy], doubt[ix, iy], vacated[ix, iy] = sweep, 0, 0
        if own[i]:
            continue
        level = math.floor(z / RESOLUTION_M) % SLICES
        mark = marks[(corner[0] + ix) % SIZE, (corner[1] + iy) % SIZE, level]
        if not occupied[ix, iy] >> level & 1 or abs(mark[Z] - z) > 2 * RESOLUTION_M:
            mark[SCORE] = 0.0
        occupied[ix, iy] |= 1 << level
        mark[SCORE] += _HIT
        share = _HIT / mark[SCORE]
        mark[X] += share * (x - ix * RESOLUTION_M - mark[X])
        mark[Y] += share * (y - iy * RESOLUTION_M - mark[Y])
        mark[Z] += share * (z - mark[Z])


@kernel
def weigh(
    marks: Marks,
    corner: tuple[int, int],
    layers: Layers,
    points: NDArray[np.float32],
    sensor: tuple[float, float, float],
    pose: tuple[float, float, float],
    half: tuple[float, float],
    masked_m: float,
    sweep: int,
) -> None:
    """Lower the marks that rays went through."""
    rays, starts = _by_direction(points, sensor)
    occupied, doubt, vacated, vacated_m = layers.occupied, layers.doubt, layers.vacated, layers.vacated_m
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    for ix in range(SIZE):
        for iy in range(SIZE):
            if not occupied[ix, iy]:
                continue
            cost = 1 + doubt[ix, iy] // _DOUBT_PER_POINT
            for level in range(SLICES):
                if not occupied[ix, iy] >> level & 1:
                    continue
                mark = marks[(corner[0] + ix) % SIZE, (corner[1] + iy) % SIZE, level]
                x, y = ix * RESOLUTION_M + mark[X], iy * RESOLUTION_M + mark[Y]
                east, north = x - pose[0], y - pose[1]
                gap = gap_m(cos * east + sin * north, cos * north - sin * east, half)
                # Right beside the body, hits are thrown away as its own, and misses alone would wear a wall away.
                # They count only where rays are so dense that anything still there would have been hit.
                misses = 0
                if gap > masked_m or (
                    math.hypot(x - sensor[0], y - sensor[1]) < _BY_THE_LENS_M
                    and _is_quiet(layers.struck, ix, iy, sweep)
                ):
                    misses = _misses(rays, starts, x - sensor[0], y - sensor[1], mark[Z] - sensor[2])
                doubt[ix, iy] = min(doubt[ix, iy] + misses, 255)
                mark[SCORE] = min(mark[SCORE] - cost * misses, _SCORE_CAP)
                if mark[SCORE] <= 0 or gap < -_UNDERFOOT_M:
                    occupied[ix, iy] ^= 1 << level
                    vacated_m[ix, iy] = max(vacated_m[ix, iy], mark[Z]) if vacated[ix, iy] else mark[Z]
                    vacated[ix, iy] += misses > 0


@kernel
def _is_quiet(struck: NDArray[np.int32], ix: int, iy: int, sweep: int) -> bool:
    for jx in range(ix - 1, ix + 2):
        for jy in range(iy - 1, iy + 2):
            if struck[jx, jy] > sweep - QUIET_SWEEPS:
                return False
    return True


@kernel
def _azimuth(x: float, y: float) -> float:
    """In bins. The table is good to 1e-7 rad, and `atan2` for every ray and mark was the largest cost of a sweep."""
    place = min(abs(x), abs(y)) / max(abs(x), abs(y), 1e-30) * _KNOTS
    knot = np.uintp(place)
    angle = _ARCTANGENTS[knot] + (place - knot) * (_ARCTANGENTS[knot + np.uintp(1)] - _ARCTANGENTS[knot])
    angle = math.pi / 2 - angle if abs(y) > abs(x) else angle
    angle = math.copysign(math.pi - angle if x < 0 else angle, y)
    return (angle / math.tau + 0.5) * _AZIMUTHS


@kernel
def _elevation(sine: float) -> int:
    return min(max(int((sine + 1) / 2 * _ELEVATIONS), 0), _ELEVATIONS - 1)


@kernel
def _by_direction(
    points: NDArray[np.float32], sensor: tuple[float, float, float]
) -> tuple[NDArray[np.float32], NDArray[np.uint32]]:
    """Rays as (unit vector, range), sorted into bins of direction, and where each bin starts.

    Looking up the few rays near each mark is far cheaper than walking every ray through the grid.
    """
    unsorted, bins = np.empty((len(points), 4), np.float32), np.empty(len(points), np.uint32)
    starts, rays = np.zeros(_AZIMUTHS * _ELEVATIONS + 1, np.uint32), np.empty_like(unsorted)
    for i in range(len(points)):
        x, y, z = points[i, 0] - sensor[0], points[i, 1] - sensor[1], points[i, 2] - sensor[2]
        range_m = max(math.sqrt(x * x + y * y + z * z), 1e-6)
        unsorted[i, 0], unsorted[i, 1], unsorted[i, 2], unsorted[i, 3] = x / range_m, y / range_m, z / range_m, range_m
        bins[i] = int(_azimuth(x, y)) % _AZIMUTHS * _ELEVATIONS + _elevation(z / range_m)
    for i in range(len(points)):
        starts[bins[i]] += 1
    total = 0  # Numba's `np.cumsum` would bring SciPy into the lidar process.
    for i in range(len(starts)):
        total += starts[i]
        starts[i] = total
    for i in range(len(points)):
        starts[bins[i]] -= 1
        for axis in range(4):
            rays[starts[bins[i]], axis] = unsorted[i, axis]
    return rays, starts


@kernel
def _misses(rays: NDArray[np.float32], starts: NDArray[np.uint32], x: float, y: float, z: float) -> int:
    """How many rays went through a point, given relative to the sensor."""
    squared = x * x + y * y + z * z
    range_m = max(math.sqrt(squared), _RADIUS_M)
    low, high = _elevation((z - _RADIUS_M) / range_m), _elevation((z + _RADIUS_M) / range_m)
    azimuth = _azimuth(x, y)
    spread = _RADIUS_M / max(math.sqrt(x * x + y * y), _RADIUS_M) / math.tau * _AZIMUTHS
    misses = 0
    for column in range(math.floor(azimuth - spread), math.floor(azimuth + spread) + 1):
        first = column % _AZIMUTHS * _ELEVATIONS
        for i in range(starts[first + low], starts[first + high + 1]):
            along = rays[i, 0] * x + rays[i, 1] * y + rays[i, 2] * z
            misses += (rays[i, 3] > range_m + _BEYOND_M) & (squared - along * along < _RADIUS_M**2)
    return misses


@kernel
def tops(
    marks: Marks, corner: tuple[int, int], layers: Layers, surface: Surface, body_height_m: float
) -> NDArray[np.float32]:
    """The z of each cell's highest mark that is in the body's way and has support; NaN where there is none."""
    tops_m = np.full((SIZE, SIZE), np.nan, np.float32)
    occupied = layers.occupied
    floor_m, tolerance_m, found, level_m = surface.height_m, surface.tolerance_m, surface.found, layers.level_m
    for ix in range(SIZE):
        for iy in range(SIZE):
            if not occupied[ix, iy]:
                continue
            for level in range(SLICES - 1, -1, -1):
                if not occupied[ix, iy] >> level & 1:
                    continue
                z = marks[(corner[0] + ix) % SIZE, (corner[1] + iy) % SIZE, level, Z]
                if z <= tops_m[ix, iy]:
                    continue
                if _in_the_way(
                    z, floor_m[ix, iy], tolerance_m[ix, iy], found[ix, iy], level_m[ix, iy], body_height_m
                ) and _is_supported(marks, corner, occupied, ix, iy, level):
                    tops_m[ix, iy] = z
    return tops_m


@kernel
def _is_supported(
    marks: Marks, corner: tuple[int, int], occupied: NDArray[np.uint32], ix: int, iy: int, level: int
) -> bool:
    if marks[(corner[0] + ix) % SIZE, (corner[1] + iy) % SIZE, level, SCORE] <= _HIT:
        # A lone return beside a solid mark is that surface's range noise. Counting it would narrow every door.
        for jx in range(max(ix - 1, 0), min(ix + 2, SIZE)):
            for jy in range(max(iy - 1, 0), min(iy + 2, SIZE)):
                score = marks[(corner[0] + jx) % SIZE, (corner[1] + jy) % SIZE, level, SCORE]
                if occupied[jx, jy] >> level & 1 and score >= _SUPPORT:
                    return False
    support = 0.0
    for jx in range(max(ix - 1, 0), min(ix + 2, SIZE)):
        for jy in range(max(iy - 1, 0), min(iy + 2, SIZE)):
            for near in range(level - 2, level + 3):
                if occupied[jx, jy] >> near % SLICES & 1:
                    support += marks[(corner[0] + jx) % SIZE, (corner[1] + jy) % SIZE, near % SLICES, SCORE]
            if support >= _SUPPORT:
                return True
    return False


@kernel
def newcomers(
    ground: NDArray[np.bool_], surface: Surface, points: NDArray[np.float32], own: NDArray[np.bool_], top_m: float
) -> NDArray[np.float32]:
    """Rows of (ix, iy, z): ground near the robot on which this sweep alone shows an obstacle beyond doubt."""
    first, last = SIZE // 2 - _URGENT, SIZE // 2 + _URGENT
    floor_m, tolerance_m = surface.height_m, surface.tolerance_m
    hits, found, count = np.zeros((SIZE, SIZE), np.int32), np.empty((len(points), 3), np.float32), 0
    for i in range(len(points)):
        ix, iy = int(points[i, 0] / RESOLUTION_M), int(points[i, 1] / RESOLUTION_M)
        if own[i] or not (first <= ix < last and first <= iy < last and ground[ix, iy]):
            continue
        if tolerance_m[ix, iy] + NOISE_M < points[i, 2] - floor_m[ix, iy] <= top_m:
            hits[ix, iy] += 1
            if hits[ix, iy] * _HIT >= _SUPPORT > (hits[ix, iy] - 1) * _HIT and _is_open(ground, ix, iy):
                found[count, 0], found[count, 1], found[count, 2] = ix, iy, points[i, 2]
                count += 1
    return found[:count]


@kernel
def _is_open(ground: NDArray[np.bool_], ix: int, iy: int) -> bool:
    """Whether a cell has ground all round, so that returns in it are not the noise of a wall."""
    for jx in range(ix - 1, ix + 2):
        for jy in range(iy - 1, iy + 2):
            if not ground[jx, jy]:
                return False
    return True
