"""Tells stairs from other obstacles and drops. This only names cells that already stop the robot."""

import math

import numpy as np
from numpy.typing import NDArray

from appliance.terrain.layers import RESOLUTION_M, SIZE
from firmware_bridge.compiling import kernel

_REACH = 32  # Cells from the middle of the window.
_DIRECTIONS = 16
_RUN = 17  # Cells: three treads.
_LANE = 4  # Cells between the three lines that must all rise or fall alike.
_GENTLEST, _STEEPEST = 0.3, 0.85
_RISERS_M = (0.03, 0.27)  # The band around those slopes in which treads lie.
_TWO_LEVELS_M = 0.11
_FEWEST_HEIGHTS = 4
_AGREEING = 0.8
_AROUND = 4  # Cells. The edge of a flight is ragged, and whichever cell the robot meets first must bear the name.


@kernel
def find(ground: NDArray[np.bool_], heights_m: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The cells at the foot or the head of a flight."""
    found = np.zeros((SIZE, SIZE), np.bool_)
    for ix in range(SIZE // 2 - _REACH, SIZE // 2 + _REACH):
        for iy in range(SIZE // 2 - _REACH, SIZE // 2 + _REACH):
            inland = ground[ix - 1, iy] and ground[ix + 1, iy] and ground[ix, iy - 1] and ground[ix, iy + 1]
            if inland or not ground[ix, iy] or not _starts_a_flight(heights_m, ix, iy):
                continue
            for jx in range(ix - _AROUND, ix + _AROUND + 1):
                for jy in range(iy - _AROUND, iy + _AROUND + 1):
                    found[jx, jy] = not ground[jx, jy]
    return found


@kernel
def _starts_a_flight(heights_m: NDArray[np.float32], ix: int, iy: int) -> bool:
    for direction in range(_DIRECTIONS):
        cos, sin = math.cos(direction * math.tau / _DIRECTIONS), math.sin(direction * math.tau / _DIRECTIONS)
        for sign in (1.0, -1.0):
            for lane in (0, -_LANE, _LANE):
                start = (ix + 0.5 - sin * lane, iy + 0.5 + cos * lane)
                if not _is_stepped(heights_m, start, (cos, sin), heights_m[ix, iy], sign):
                    break
            else:
                return True
    return False


@kernel
def _is_stepped(
    heights_m: NDArray[np.float32], start: tuple[float, float], way: tuple[float, float], floor_m: float, sign: float
) -> bool:
    """Whether the heights that are known along a line climb, or fall, through several levels at the pitch of stairs."""
    known = agreeing = 0
    first_m = last_m = 0.0
    for step in range(2, _RUN + 1):
        rise_m = sign * (heights_m[int(start[0] + way[0] * step), int(start[1] + way[1] * step)] - floor_m)
        if math.isnan(rise_m):
            continue
        known += 1
        run_m = step * RESOLUTION_M
        if _GENTLEST * run_m + _RISERS_M[0] <= rise_m <= _STEEPEST * run_m + _RISERS_M[1]:
            first_m, last_m = first_m if agreeing else rise_m, rise_m
            agreeing += 1
        elif known - agreeing > (1 - _AGREEING) * _RUN:  # The rest of the line cannot make up for these.
            return False
    if sign > 0 and first_m > _RISERS_M[1]:  # An armchair's seat and back climb at that pitch too, but from higher up.
        return False
    return agreeing >= max(_FEWEST_HEIGHTS, _AGREEING * known) and last_m - first_m >= _TWO_LEVELS_M
