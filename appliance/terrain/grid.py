"""The picture of the ground that gate, map and paths all read."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class Cell(IntEnum):
    UNKNOWN = 0
    GROUND = 1
    OBSTACLE = 2
    DROP = 3


@dataclass(frozen=True)
class Grid:
    """An unchanging snapshot in the odometry frame. Arrays are indexed [ix, iy]; beyond them all is unknown."""

    stamp_ns: int  # Of the newest sound cloud in it: an empty or repeated cloud does not advance this.
    origin: tuple[float, float]  # The low corner of cell [0, 0]; a whole number of cells from the frame's origin.
    resolution_m: float
    cells: NDArray[np.uint8]
    heights_m: NDArray[np.float16]  # The z of the ground, or of an obstacle's top; NaN where unknown.
