"""Pillow's resize, equal to the byte and several times faster. Resizing is most of the host's work in a step.

The authors resize with Pillow: columns are blended first and then rows, in fixed point, and each pass
rounds to bytes. Blending whole rows suits a vector unit and blending columns does not, so a picture is kept transposed.
"""

from functools import lru_cache
from typing import Literal

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

Filter = Literal["bilinear", "bicubic"]

FRACTION_BITS = 22
BLEND_TYPES = "void(uint8[:, ::1], int32[:, ::1], int32[:, ::1], uint8[:, ::1])"
REACH: dict[Filter, float] = {"bilinear": 1.0, "bicubic": 2.0}


class Picture:
    """A copy of an HxWx3 image."""

    def __init__(self, pixels: NDArray[np.uint8]) -> None:
        self.height, self.width = pixels.shape[:2]
        self.columns = _transposed(pixels)

    def resized(self, height: int, width: int, kind: Filter) -> NDArray[np.uint8]:
        if self.height - height > max(2 * (self.width - width), 0):  # Pillow 13 then blends the rows first.
            shortened = _with_rows(_transposed(self.columns), height, kind)
            return _transposed(_with_rows(_transposed(shortened), width, kind))
        return _with_rows(_transposed(_with_rows(self.columns, width, kind)), height, kind)


def _transposed(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray(cv2.transpose(pixels), np.uint8)


def _with_rows(pixels: NDArray[np.uint8], rows: int, kind: Filter) -> NDArray[np.uint8]:
    blended = np.empty((rows, *pixels.shape[1:]), np.uint8)
    _blend(pixels.reshape(len(pixels), -1), *_taps(len(pixels), rows, kind), blended.reshape(rows, -1))
    return blended


@lru_cache(maxsize=256)
def _taps(before: int, after: int, kind: Filter) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """For each new row, the old rows that it blends and their weights. A weight of zero pads the list."""
    scale = before / after
    stretch = max(scale, 1.0)
    reach = REACH[kind] * stretch
    centres = (np.arange(after)[:, None] + 0.5) * scale
    first = np.maximum((centres - reach + 0.5).astype(int), 0)
    end = np.minimum((centres + reach + 0.5).astype(int), before)
    sources = first + np.arange((end - first).max())

    x = np.abs((sources - centres + 0.5) * (1.0 / stretch))
    if kind == "bilinear":
        weights = np.maximum(1.0 - x, 0.0)
    else:  # Keys' kernel, with a = -0.5.
        weights = np.select([x < 1, x < 2], [(1.5 * x - 2.5) * x * x + 1, (((x - 5) * x + 8) * x - 4) * -0.5])
    weights *= sources < end
    weights /= weights.cumsum(axis=1)[:, -1:]  # Summed in order, since the last bit can decide a rounding.
    fixed = weights * (1 << FRACTION_BITS) + np.copysign(0.5, weights)
    return np.minimum(sources, before - 1).astype(np.int32), fixed.astype(np.int32)


def _blend_rows(
    old: NDArray[np.uint8], sources: NDArray[np.int32], weights: NDArray[np.int32], new: NDArray[np.uint8]
) -> None:
    total = np.empty(old.shape[1], np.int32)
    for row in range(len(new)):
        total[:] = 1 << (FRACTION_BITS - 1)
        for tap in range(sources.shape[1]):
            source, weight = old[sources[row, tap]], weights[row, tap]
            for index in range(len(total)):
                total[index] += source[index] * weight
        target = new[row]
        for index in range(len(total)):
            target[index] = min(max(np.int32(total[index] >> FRACTION_BITS), np.int32(0)), np.int32(255))


# Compiled now, so that no step pays for it.
try:
    _blend = numba.njit(BLEND_TYPES, cache=True, nogil=True)(_blend_rows)
except RuntimeError:  # No cache folder can be written, which costs a slower start and nothing else.
    _blend = numba.njit(BLEND_TYPES, nogil=True)(_blend_rows)
