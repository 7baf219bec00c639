"""A site's ground as one terrain grid in the map frame, in the form that is stored."""

import math
import struct
import zlib

import numpy as np
from numpy.typing import NDArray

from appliance.terrain.grid import Cell, Grid
from appliance.terrain.layers import RESOLUTION_M

MOST_CELLS = 25_000_000  # 250 m by 250 m.
_LAST_KIND = max(Cell).value
_HEADER = struct.Struct("<IIdd")  # Shape and origin. The site's file gives the version.


def grid_of(cells: NDArray[np.uint8], origin: tuple[float, float]) -> Grid:
    """Heights are not kept."""
    return Grid(0, origin, RESOLUTION_M, cells, np.broadcast_to(np.float16(math.nan), cells.shape))


def pack(grid: Grid) -> bytes:
    return _HEADER.pack(*grid.cells.shape, *grid.origin) + zlib.compress(np.ascontiguousarray(grid.cells).data, 3)


def unpack(payload: bytes, most_cells: int = MOST_CELLS) -> Grid:
    """Raises ValueError for anything that `pack` did not make."""
    try:
        rows, columns, x, y = _HEADER.unpack_from(payload)
        if not (0 < rows * columns <= most_cells and math.isfinite(x + y)):
            raise ValueError("a grid's size is out of bounds")
        content = zlib.decompressobj().decompress(payload[_HEADER.size :], rows * columns)
    except (struct.error, zlib.error) as error:
        raise ValueError("a grid is damaged") from error
    cells = np.frombuffer(content, np.uint8)
    if len(cells) != rows * columns or cells.max() > _LAST_KIND:
        raise ValueError("a grid is damaged")
    return grid_of(cells.reshape(rows, columns), (x, y))


def cells_at(grid: Grid, points: NDArray[np.float64]) -> NDArray[np.uint8]:
    ix, iy = np.floor((points - grid.origin) / grid.resolution_m).astype(np.intp).T
    rows, columns = grid.cells.shape
    inside = (np.minimum(ix, iy) >= 0) & (ix < rows) & (iy < columns)
    cells = np.full(len(points), Cell.UNKNOWN, np.uint8)
    cells[inside] = grid.cells[ix[inside], iy[inside]]
    return cells
