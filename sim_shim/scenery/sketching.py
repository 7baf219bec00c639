"""Pictures of a flat without OpenGL, quick enough to train on, which also say what each pixel shows.

The camera is level and every box stands square to the axes. So one ray in the plane serves a whole column of pixels,
and each box that it crosses fills a run of them. Light and patterns are those of `rendering`.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from firmware_bridge.compiling import kernel_with
from sim_shim.scenery.boxes import WALL_HEIGHT_M, Box, Eye, Finish
from sim_shim.scenery.textures import AMBIENT, LIGHTS, TEXTURE_M, texture

Floats = NDArray[np.float32]

SAMPLES = 2  # Each way, for one pixel.
TEXELS = 64  # A pattern's finer detail is lost in so small a picture anyway.
NORMALS = ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1))
TOP, BOTTOM = 4, 5


class Sketch(NamedTuple):
    pixels: NDArray[np.uint8]
    boxes: NDArray[np.int32]
    """Which box each pixel shows."""
    nearness: Floats
    """One over its depth in metres."""


class Sketcher:
    def __init__(self, boxes: Sequence[Box]) -> None:
        if any(box.slope or abs(math.sin(2 * box.centre.yaw)) > 1e-6 for box in boxes):
            raise ValueError("Only level boxes that stand square to the axes can be sketched.")
        self._limits = np.array([_limits(box) for box in boxes], np.float32).T.copy()
        self._turns = np.array([(math.cos(box.centre.yaw), math.sin(box.centre.yaw)) for box in boxes], np.float32)
        finishes = list(dict.fromkeys(box.finish for box in boxes))
        self._finishes = np.array([finishes.index(box.finish) for box in boxes], np.int32)
        self._is_plain = np.array([finish.pattern == "plain" for finish in finishes])
        self._texels = np.stack([_lit(finish) for finish in finishes])

    def sketch(self, eye: Eye, field_of_view: float, side: int) -> Sketch:
        """One square picture. The eye's pitch is taken to be zero."""
        fine = SAMPLES * side
        colours, owners = np.zeros((fine, fine), np.uint32), np.zeros((fine, fine), np.int32)
        nearness = np.zeros((fine, fine), np.float32)
        view = np.array([*eye.pose, eye.z, 2 * math.tan(field_of_view / 2) / fine], np.float32)
        tables = self._limits, self._turns, self._finishes, self._is_plain, self._texels
        _draw(view, *tables, colours, owners, nearness)
        columns = cv2.resize(colours.view(np.uint8).reshape(fine, fine, 4), (side, side), interpolation=cv2.INTER_AREA)
        pixels = np.asarray(cv2.cvtColor(cv2.transpose(columns), cv2.COLOR_RGBA2RGB), np.uint8)
        return Sketch(pixels, owners[::SAMPLES, ::SAMPLES].T >> 3, nearness[::SAMPLES, ::SAMPLES].T)


def _limits(box: Box) -> tuple[float, ...]:
    (x, y), half_x, half_y = box.centre.xy, box.reach(0), box.reach(math.pi / 2)
    return x - half_x, x + half_x, y - half_y, y + half_y, box.bottom_m, box.top_m


@cache
def _lit(finish: Finish) -> NDArray[np.uint32]:
    """The pattern as it looks on each face, with four bytes to a texel."""
    light = np.full(len(NORMALS), AMBIENT)
    for direction, strength in LIGHTS:
        light += strength * np.maximum(-np.dot(NORMALS, direction) / np.linalg.norm(direction), 0)
    if finish.pattern == "plain":
        pattern = np.full((TEXELS, TEXELS, 3), finish.colour)
    else:  # OpenGL saturates the light before it applies a texture, but after it applies a colour.
        pattern = cv2.resize(texture(finish), (TEXELS, TEXELS), interpolation=cv2.INTER_AREA)
        light = light.clip(max=1)
    lit = (light[:, None, None, None] * pattern).round().clip(max=255).astype(np.uint8)
    return np.pad(lit, [(0, 0)] * 3 + [(0, 1)]).view(np.uint32)[..., 0]


@kernel_with(fastmath=True, error_model="numpy")
def _fill(
    owners: NDArray[np.int32], nearness: Floats, run: tuple[float, float], face: int, line: tuple[float, float]
) -> None:
    """Give a face those rows of a run where it is nearest. Its nearness is a line over the rows."""
    first, stop = int(min(max(run[0] + 0.5, 0.0), len(owners))), int(min(max(run[1] + 0.5, 0.0), len(owners)))
    at_first, rate = np.float32(line[0] + line[1] * (first + 0.5)), np.float32(line[1])
    run_owners, run_nearness = owners[first:stop], nearness[first:stop]
    for row in range(len(run_owners)):
        near = at_first + rate * np.float32(row)
        is_nearer = near > run_nearness[row]
        run_owners[row] = np.int32(face) if is_nearer else run_owners[row]
        run_nearness[row] = near if is_nearer else run_nearness[row]


@kernel_with(fastmath=True, error_model="numpy")
def _draw(
    view: Floats,
    limits: Floats,
    turns: Floats,
    finishes: NDArray[np.int32],
    is_plain: NDArray[np.bool_],
    texels: NDArray[np.uint32],
    colours: NDArray[np.uint32],
    owners: NDArray[np.int32],
    nearness: Floats,
) -> None:
    """The results are [column, row]. An owner is eight times the box, plus the face."""
    x, y, yaw, z, pitch = view[0], view[1], view[2], view[3], view[4]
    west, east, south, north = limits[0] - x, limits[1] - x, limits[2] - y, limits[3] - y
    below, above = limits[4] - z, limits[5] - z
    is_wall = (limits[4] <= 0) & (limits[5] >= WALL_HEIGHT_M)
    middle = len(colours) / 2
    enter, leave = np.empty_like(west), np.empty_like(west)
    for column in range(len(colours)):
        aside = (middle - column - 0.5) * pitch
        dx, dy = math.cos(yaw) - aside * math.sin(yaw), math.sin(yaw) + aside * math.cos(yaw)
        per_x, per_y = np.float32(1 / (dx if dx else 1e-9)), np.float32(1 / (dy if dy else 1e-9))
        x_in, x_out = (west, east) if per_x > 0 else (east, west)
        y_in, y_out = (south, north) if per_y > 0 else (north, south)
        for each in range(len(enter)):
            enter[each] = max(x_in[each] * per_x, y_in[each] * per_y, np.float32(1e-3))
            leave[each] = min(x_out[each] * per_x, y_out[each] * per_y)
        crossed = np.flatnonzero(enter < leave)
        horizon = 1e3
        for box in crossed:
            if is_wall[box]:
                horizon = min(horizon, enter[box])
        column_owners, column_nearness = owners[column], nearness[column]
        for box in crossed:
            if enter[box] > horizon:
                continue
            near, far = 1 / (enter[box] * pitch), 1 / (leave[box] * pitch)
            top, bottom = middle - above[box] * near, middle - below[box] * near
            side = int(per_x > 0) if x_in[box] * per_x > y_in[box] * per_y else 2 + int(per_y > 0)
            _fill(column_owners, column_nearness, (top, bottom), 8 * int(box) + side, (1 / enter[box], 0.0))
            if above[box] < 0:
                rate, run = -pitch / above[box], (middle - above[box] * far, top)
                _fill(column_owners, column_nearness, run, 8 * int(box) + TOP, (-middle * rate, rate))
            if below[box] > 0:
                rate, run = -pitch / below[box], (bottom, middle - below[box] * far)
                _fill(column_owners, column_nearness, run, 8 * int(box) + BOTTOM, (-middle * rate, rate))

        for row in range(len(column_owners)):
            box, face = column_owners[row] >> 3, column_owners[row] & 7
            u = v = 0.0
            if not is_plain[finishes[box]]:
                depth = 1 / max(column_nearness[row], 1e-3)
                at_x, at_y, cos, sin = x + dx * depth, y + dy * depth, turns[box, 0], turns[box, 1]
                u, v = cos * at_x + sin * at_y, cos * at_y - sin * at_x
                if face < TOP:
                    u, v = v if (face < 2) == (abs(cos) > 0.5) else u, z + (middle - row - 0.5) * pitch * depth
            across, down = math.floor(u * (TEXELS / TEXTURE_M)), math.floor(v * (TEXELS / TEXTURE_M))
            colours[column, row] = texels[finishes[box], face, down & (TEXELS - 1), across & (TEXELS - 1)]
