"""The evidence that the mapper keeps, in a square window that rolls with the robot.

The window's own frame has its origin at the low corner of cell [0, 0], with the axes and the z of odometry.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SIZE = 256
RESOLUTION_M = 0.05
SLICES = 32  # Of a column, each one cell high. They wrap around in z, and together span more than any body's height.


class Layers(NamedTuple):
    """Arrays indexed [ix, iy]. Zero means "no evidence" in each, which is how a cell enters the window."""

    level_m: NDArray[np.float32]  # The mean z of the returns that came from near the floor.
    returns: NDArray[np.uint8]  # How many those were, up to a cap.
    pierced: NDArray[np.uint8]  # Rays that went through where the floor should have been.
    looks: NDArray[np.uint8]  # Sweeps that had the floor here in close view.
    vouched: NDArray[np.bool_]  # By the operator, or by the robot having stood here.
    occupied: NDArray[np.uint32]  # A bit for each slice that holds a mark.
    doubt: NDArray[np.uint8]  # Rays that went through this column's marks since one last ended in it.

    @classmethod
    def blank(cls) -> "Layers":
        shape = (SIZE, SIZE)
        return cls(
            level_m=np.zeros(shape, np.float32),
            returns=np.zeros(shape, np.uint8),
            pierced=np.zeros(shape, np.uint8),
            looks=np.zeros(shape, np.uint8),
            vouched=np.zeros(shape, np.bool_),
            occupied=np.zeros(shape, np.uint32),
            doubt=np.zeros(shape, np.uint8),
        )

    def shifted(self, dx: int, dy: int) -> "Layers":
        """The same evidence, in a window that has moved by so many cells."""
        moved = Layers.blank()
        if max(abs(dx), abs(dy)) < SIZE:
            for source, target in zip(self, moved, strict=True):
                target[_overlap(-dx), _overlap(-dy)] = source[_overlap(dx), _overlap(dy)]
        return moved


def _overlap(shift: int) -> slice:
    return slice(max(shift, 0), SIZE + min(shift, 0))
