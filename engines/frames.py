"""Camera frames on their way in: checked, copied, and named by their content."""

import hashlib
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from engines.codec import TOKEN_PIXELS, Grid, thumbnail
from engines.errors import BadInput
from engines.policy import Frames
from engines.resample import Picture

CAMERAS = ("front", "right", "back", "left")
MAX_SIDE_PIXELS = 4096


def check_size(camera: str, width: int, height: int) -> None:
    if min(width, height) < TOKEN_PIXELS or max(width, height) > MAX_SIDE_PIXELS:
        raise BadInput(
            f"The {camera} frame is {width}x{height} pixels.",
            f"Each side must be between {TOKEN_PIXELS} and {MAX_SIDE_PIXELS}.",
        )


def check_frames(frames: Frames) -> None:
    if len(frames) not in (1, len(CAMERAS)):
        raise BadInput(f"Got {len(frames)} frames, not 4 or 1.", f"Give {', '.join(CAMERAS)}, or the front alone.")
    for camera, pixels in zip(CAMERAS, frames, strict=False):
        if not isinstance(pixels, np.ndarray) or pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
            raise BadInput(f"The {camera} frame is not an HxWx3 array of uint8 RGB.")
        check_size(camera, pixels.shape[1], pixels.shape[0])


@dataclass(frozen=True)
class Frame:
    """One camera's image. Equal pixels make equal frames, so a cache keyed on frames cannot go stale."""

    digest: bytes
    picture: Picture = field(compare=False)
    thumbnail: NDArray[np.uint8] = field(compare=False)

    @classmethod
    def copy_of(cls, pixels: NDArray[np.uint8]) -> Self:
        """The caller may reuse its buffer afterwards."""
        picture = Picture(pixels)
        digest = hashlib.sha256(repr(pixels.shape).encode())
        digest.update(picture.columns.data)
        return cls(digest.digest(), picture, thumbnail(picture))


@dataclass(frozen=True)
class View:
    """A frame at the size that the model sees it. The vision tower's output depends on nothing else."""

    frame: Frame
    grid: Grid
