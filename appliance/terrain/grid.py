"""The picture of the ground that gate, map and paths all read."""

import math
import struct
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.geometry import Point

MAX_BYTES = 512_000
_MAGIC = b"navdgrid"
_VERSION = 1
_HEADER = struct.Struct("<8sIHHqddd")  # Magic, version, shape, stamp, origin, resolution. Heights follow, then cells.


class Cell(IntEnum):
    UNKNOWN = 0
    GROUND = 1
    OBSTACLE = 2
    DROP = 3
    STAIRS = 4  # The foot or the head of a flight.


@dataclass(frozen=True)
class Grid:
    """An unchanging snapshot in the odometry frame. Arrays are indexed [ix, iy]; beyond them all is unknown."""

    stamp_ns: int  # Of the newest sound cloud in it: an empty or repeated cloud does not advance this.
    origin: tuple[float, float]  # The low corner of cell [0, 0]; a whole number of cells from the frame's origin.
    resolution_m: float
    cells: NDArray[np.uint8]
    # The z of the ground, of an obstacle's top, or of a drop's bottom. NaN where that is unknown, as it is for what
    # remains of an obstacle whose visible part has left.
    heights_m: NDArray[np.float16]

    def index(self, point: Point) -> tuple[int, int]:
        """Of the cell that holds a point. It may lie beyond the arrays."""
        return (
            math.floor((point[0] - self.origin[0]) / self.resolution_m),
            math.floor((point[1] - self.origin[1]) / self.resolution_m),
        )

    def at(self, point: Point) -> Cell:
        ix, iy = self.index(point)
        inside = 0 <= ix < self.cells.shape[0] and 0 <= iy < self.cells.shape[1]
        return Cell(self.cells[ix, iy]) if inside else Cell.UNKNOWN

    def centres(self, indices: NDArray[np.intp]) -> NDArray[np.float64]:
        """The points in the middle of cells: `grid.centres(np.argwhere(grid.cells == Cell.DROP))`."""
        return np.asarray(self.origin, np.float64) + (indices + 0.5) * self.resolution_m

    def to_bytes(self) -> bytes:
        header = _HEADER.pack(_MAGIC, _VERSION, *self.cells.shape, self.stamp_ns, *self.origin, self.resolution_m)
        return header + self.heights_m.astype("<f2", copy=False).tobytes() + self.cells.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> "Grid":
        """The arrays are views of `data`, which must not change afterwards. Raises ValueError on anything else."""
        if not _HEADER.size <= len(data) <= MAX_BYTES:
            raise ValueError(f"{len(data)} bytes cannot be a terrain grid.")
        magic, version, rows, columns, stamp_ns, x, y, resolution_m = _HEADER.unpack_from(data)
        if (magic, version) != (_MAGIC, _VERSION):
            raise ValueError(f"This is not a terrain grid of version {_VERSION}.")
        count = rows * columns
        if len(data) != _HEADER.size + 3 * count or not (math.isfinite(x + y + resolution_m) and resolution_m > 0):
            raise ValueError("The terrain grid is damaged.")
        heights_m = np.frombuffer(data, "<f2", count, _HEADER.size).reshape(rows, columns)
        cells = np.frombuffer(data, np.uint8, count, _HEADER.size + 2 * count).reshape(rows, columns)
        return cls(stamp_ns, (x, y), resolution_m, cells, heights_m)
