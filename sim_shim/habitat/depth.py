"""Depth pictures, and what a LiDAR would measure of the surfaces in them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim_shim.scenery.boxes import Eye

Doubles = NDArray[np.float64]

REFINEMENTS = 2
MAX_STRETCH = 1.5  # A plane that a ray meets much further off than the pixel lies has ended before then.


class Lens(NamedTuple):
    width: int
    height: int
    hfov: float

    @property
    def focal_px(self) -> float:
        return self.width / 2 / math.tan(self.hfov / 2)


class DepthPicture(NamedTuple):
    metres: NDArray[np.float32]  # Along the optical axis, and zero where nothing was hit.
    eye: Eye
    lens: Lens

    @property
    def origin(self) -> Doubles:
        return np.array([*self.eye.pose.xy, self.eye.z])

    def points(self) -> Doubles:
        """In the world, (N, 3), for the pixels that hit something, row by row."""
        rows, columns = np.nonzero(self.metres)
        width, height, _ = self.lens
        rays = np.column_stack([columns + 0.5 - width / 2, rows + 0.5 - height / 2]) / self.lens.focal_px
        on_camera = np.column_stack([rays, np.ones(len(rays))]) * self.metres[rows, columns, None]
        points: Doubles = on_camera @ self.eye.axes + self.origin
        return points


class DepthSphere:
    """Pictures through one lens from one point, which answer for rays that leave from near that point.

    A moving LiDAR gives each ray its own origin, and few rays pass through the middle of a pixel. On a plane the
    inverse of depth is linear in the pixel, so each pixel with its neighbours gives a plane that a ray meets exactly.
    """

    def __init__(self, pictures: Sequence[DepthPicture]) -> None:
        self._centre, self._lens = pictures[0].origin, pictures[0].lens
        self._axes = np.array([picture.eye.axes for picture in pictures])
        metres = np.array([picture.metres for picture in pictures])
        self._nearness = np.divide(1, metres, out=np.zeros_like(metres), where=metres > 0)

    def ranges(self, origins: Doubles, directions: Doubles) -> Doubles:
        offsets, aims = origins - self._centre, directions
        with np.errstate(divide="ignore", invalid="ignore"):
            for _ in range(REFINEMENTS):
                planes = self._planes(aims)
                to_pixel = np.linalg.norm(aims / _dot(planes, aims)[:, None] - offsets, axis=1)
                to_plane = (1 - _dot(planes, offsets)) / _dot(planes, directions)
                is_sound = (to_plane > to_pixel / MAX_STRETCH) & (to_plane < to_pixel * MAX_STRETCH)
                is_hit = _dot(planes, aims) > 0
                ranges = np.where(is_hit, np.where(is_sound, to_plane, to_pixel), np.inf)
                aims = np.where(is_hit[:, None], offsets + directions * ranges[:, None], directions)
        return ranges

    def _planes(self, aims: Doubles) -> Doubles:
        """For the surface seen along each aim, the n of n·p = 1 with p from the centre. Zero where there is none."""
        (width, height, _), focal_px = self._lens, self._lens.focal_px
        face = np.argmax(aims @ self._axes[:, 2].T, axis=1)
        axes = self._axes[face]
        right, down, forward = np.einsum("nij,nj->in", axes, aims)
        column = np.clip(right / forward * focal_px + width / 2, 1, width - 2).astype(np.intp)
        row = np.clip(down / forward * focal_px + height / 2, 1, height - 2).astype(np.intp)
        nearness = self._nearness
        here = nearness[face, row, column]
        across = _gentler(here - nearness[face, row, column - 1], nearness[face, row, column + 1] - here)
        along = _gentler(here - nearness[face, row - 1, column], nearness[face, row + 1, column] - here)
        on_axis = here - across * (column + 0.5 - width / 2) - along * (row + 0.5 - height / 2)
        planes: Doubles = np.einsum("in,nij->nj", [across * focal_px, along * focal_px, on_axis], axes)
        return planes


def _gentler(before: NDArray[np.float32], after: NDArray[np.float32]) -> NDArray[np.float32]:
    """Beside an outline, the steeper of two slopes spans the gap to another surface. A thin pole has neither."""
    return np.where(before * after > 0, np.where(abs(before) < abs(after), before, after), 0)


def _dot(first: Doubles, second: Doubles) -> Doubles:
    products: Doubles = np.einsum("ni,ni->n", first, second)
    return products
