"""Cutting a level view out of a camera's picture, by a table that says where in the picture each pixel lies."""

import math
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from firmware_bridge.bodies import Mount
from firmware_bridge.cameras.lens import Equirectangular, Lens, Size
from firmware_bridge.cameras.rig import FIELD_OF_VIEW, HEADINGS, VIEW_PIXELS, Optics
from firmware_bridge.registration import mount_rotation

Image = NDArray[np.uint8]
Floats = NDArray[np.float32]

_NOWHERE = -10.0  # A place in no picture, which `remap` paints black.
_MAX_STRIDE_PX = 1.5
_MAX_OVERSAMPLING = 4


def cut(picture: Image, optics: Optics, view: str) -> Image:
    """The picture must have the lens's shape, at any size. What the lens does not see is black."""
    size = picture.shape[1], picture.shape[0]
    table = _table(optics, view, size, VIEW_PIXELS * _oversampling(optics.lens, size))
    is_sphere = isinstance(optics.lens, Equirectangular)
    fine = cv2.remap(
        picture, *table, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP if is_sphere else cv2.BORDER_CONSTANT
    )
    return resized(np.asarray(fine, np.uint8))


def resized(view: Image) -> Image:
    return np.asarray(cv2.resize(view, (VIEW_PIXELS, VIEW_PIXELS), interpolation=cv2.INTER_AREA), np.uint8)


def blank() -> Image:
    return np.zeros((VIEW_PIXELS, VIEW_PIXELS, 3), np.uint8)


@lru_cache(maxsize=16)
def coverage(optics: Optics, view: str) -> NDArray[np.bool_]:
    """Which pixels of the view the lens sees."""
    return np.asarray(_table(optics, view, optics.lens.size, VIEW_PIXELS)[0] != _NOWHERE)


def through_lens(view: Image, field_of_view: float, lens: Lens) -> Image:
    """The reverse of `cut`, for a simulator: a square pinhole view as a lens in its place would show it.

    Tangential distortion is left out.
    """
    table = _reverse_table(lens, len(view), field_of_view)
    return np.asarray(cv2.remap(view, *table, cv2.INTER_LINEAR), np.uint8)


def _oversampling(lens: Lens | Equirectangular, size: Size) -> int:
    """Interpolation reads two pixels across. In a finer picture it would skip some, and patterns would shimmer."""
    per_radian = (
        size[0] / math.tau if isinstance(lens, Equirectangular) else lens.intrinsics[0] * size[0] / lens.size[0]
    )
    return min(math.ceil(per_radian / _focal(VIEW_PIXELS, FIELD_OF_VIEW) / _MAX_STRIDE_PX), _MAX_OVERSAMPLING)


def _focal(pixels: int, field_of_view: float) -> float:
    return pixels / 2 / math.tan(field_of_view / 2)


@lru_cache(maxsize=16)
def _table(optics: Optics, view: str, size: Size, pixels: int) -> tuple[Floats, Floats]:
    offsets = (np.arange(pixels, dtype=np.float32) - (pixels - 1) / 2) / _focal(pixels, FIELD_OF_VIEW)
    right, down = np.meshgrid(offsets, offsets)
    rays = np.stack([np.ones_like(right), -right, -down], axis=-1)  # Forward, left and up, as on the body.
    turn = mount_rotation(Mount((0, 0, 0), spin=HEADINGS[view] - optics.yaw))
    tilt = mount_rotation(Mount((0, 0, 0), optics.pitch, optics.roll))
    forward, left, up = np.moveaxis(rays @ (turn.T @ tilt), -1, 0)

    # Both run from 0 to 1 between the picture's edges.
    if isinstance(optics.lens, Equirectangular):
        across = 0.5 - np.arctan2(left, forward) / math.tau
        along = 0.5 - np.arctan2(up, np.hypot(forward, left)) / math.pi
        seen = np.ones_like(across, bool)
    else:
        across, along, seen = _project(optics.lens, -left, -up, forward)
    column = np.where(seen, (1 - across if optics.mirrored else across) * size[0] - 0.5, _NOWHERE)
    row = np.where(seen, np.clip(along * size[1] - 0.5, 0, size[1] - 1), _NOWHERE)
    return column.astype(np.float32), row.astype(np.float32)


def _project(lens: Lens, right: Floats, down: Floats, forward: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    aside = np.maximum(np.hypot(right, down), 1e-9)
    off_axis = np.arctan2(aside, forward)
    angles, radii = _profile(lens)
    radius = np.interp(off_axis, angles, radii)
    x, y = right / aside * radius, down / aside * radius
    if lens.model == "pinhole" and lens.distortion:
        p1, p2 = lens.distortion[2:4]
        a, b = (part / np.maximum(forward, 1e-3) for part in (right, down))
        x, y = x + 2 * p1 * a * b + p2 * (3 * a * a + b * b), y + 2 * p2 * a * b + p1 * (a * a + 3 * b * b)
    fx, fy, cx, cy = lens.intrinsics
    across, along = (fx * x + cx + 0.5) / lens.size[0], (fy * y + cy + 0.5) / lens.size[1]
    seen = (off_axis <= angles[-1]) & (abs(across - 0.5) <= 0.5) & (abs(along - 0.5) <= 0.5)
    return across.astype(np.float32), along.astype(np.float32), seen


def _profile(lens: Lens) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Angles off the axis, and how many focal lengths from the centre each lands.

    Beyond the field that it was fitted on, a distortion polynomial turns back into the picture, which would paint
    a ghost of the scene around the view. So the profile ends where it stops rising.
    """
    series = np.polynomial.polynomial.polyval
    if lens.model == "fisheye":
        angles = np.linspace(0, math.pi, 4000)
        radii = angles * series(angles**2, (1, *lens.distortion))
    else:
        k1, k2, _, _, k3, *divisor = (*lens.distortion, *(0.0,) * 8)[:8]
        angles = np.linspace(0, math.radians(85), 4000)
        flat = np.tan(angles)
        radii = flat * series(flat**2, (1, k1, k2, k3)) / series(flat**2, (1, *divisor))
    rising = 1 + np.count_nonzero(np.logical_and.accumulate(np.diff(radii) > 0))
    return angles[:rising], radii[:rising]


@lru_cache(maxsize=4)
def _reverse_table(lens: Lens, pixels: int, field_of_view: float) -> tuple[Floats, Floats]:
    fx, fy, cx, cy = lens.intrinsics
    x, y = np.meshgrid((np.arange(lens.size[0]) - cx) / fx, (np.arange(lens.size[1]) - cy) / fy)
    radius = np.maximum(np.hypot(x, y), 1e-9)
    angles, radii = _profile(lens)
    off_axis = np.minimum(np.interp(radius, radii, angles, right=math.pi), math.radians(89))
    scale = np.tan(off_axis) * _focal(pixels, field_of_view) / radius
    return (x * scale + (pixels - 1) / 2).astype(np.float32), (y * scale + (pixels - 1) / 2).astype(np.float32)
