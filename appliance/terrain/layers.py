"""The evidence that the mapper keeps, in a square window that rolls with the robot.

The window's own frame has its origin at the low corner of cell [0, 0], with the axes and the z of odometry.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

SIZE = 256
RESOLUTION_M = 0.05
SLICES = 32  # Of a column, each one cell high. They wrap around in z, and together span more than any body's height.


class Layers(NamedTuple):
    """Arrays indexed [ix, iy]. Zero means "no evidence" in each, which is how a cell enters the window."""

    # The floor.
    level_m: NDArray[np.float32]  # The mean z of the returns that came from near the floor.
    returns: NDArray[np.uint8]  # How many those were, up to a cap.
    depth_m: NDArray[np.float32]  # The same two, for returns from below the floor.
    deep_returns: NDArray[np.uint8]
    pierced: NDArray[np.uint8]  # Rays that went through where the floor should have been.
    chances: NDArray[np.uint8]  # Sweeps that had the floor here close and within the field of view.
    looks: NDArray[np.uint8]  # Those of them in which the robot itself did not hide it.
    vouched: NDArray[np.bool_]  # While it is out of view: by the operator at `arm`, or by the robot having stood here.
    trusted: NDArray[np.bool_]  # Although it is in view and returns nothing: by the operator, who was shown it.
    # What stands on it.
    occupied: NDArray[np.uint32]  # A bit for each slice that holds a mark.
    struck: NDArray[np.int32]  # The number of the last sweep in which a ray ended in this column.
    doubt: NDArray[np.uint8]  # Rays that have gone through its marks since then.
    vacated: NDArray[np.uint8]  # Marks that they have cleared,
    vacated_m: NDArray[np.float32]  # and the z of the highest.
    open_sweeps: NDArray[np.uint8]  # Sweeps in which this was ground with nothing on it, up to a cap.
    inherited: NDArray[np.uint8]  # What blocked it before this mapper began, until its floor is seen.

    @classmethod
    def blank(cls) -> "Layers":
        def zeros(dtype: DTypeLike) -> NDArray[Any]:
            return np.zeros((SIZE, SIZE), dtype)

        return cls(
            level_m=zeros(np.float32),
            returns=zeros(np.uint8),
            depth_m=zeros(np.float32),
            deep_returns=zeros(np.uint8),
            pierced=zeros(np.uint8),
            chances=zeros(np.uint8),
            looks=zeros(np.uint8),
            vouched=zeros(np.bool_),
            trusted=zeros(np.bool_),
            occupied=zeros(np.uint32),
            struck=zeros(np.int32),
            doubt=zeros(np.uint8),
            vacated=zeros(np.uint8),
            vacated_m=zeros(np.float32),
            open_sweeps=zeros(np.uint8),
            inherited=zeros(np.uint8),
        )

    def shifted(self, dx: int, dy: int) -> "Layers":
        """The same evidence, in a window that has moved by so many cells."""
        moved = Layers.blank()
        if max(abs(dx), abs(dy)) < SIZE:
            pairs: Iterable[tuple[Any, Any]] = zip(self, moved, strict=True)
            for source, target in pairs:
                target[_overlap(-dx), _overlap(-dy)] = source[_overlap(dx), _overlap(dy)]
        return moved


def _overlap(shift: int) -> slice:
    return slice(max(shift, 0), SIZE + min(shift, 0))
