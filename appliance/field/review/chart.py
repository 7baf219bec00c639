"""The route over the terrain that the gate saw, drawn from the recording alone."""

import io
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from appliance.recording import entries
from appliance.recording.reader import Recorded
from appliance.recording.sensors import decode_grid
from appliance.terrain.grid import Cell, Grid
from firmware_bridge.geometry import Point

COLOURS = {
    Cell.UNKNOWN: (238, 240, 243),
    Cell.GROUND: (255, 255, 255),
    Cell.OBSTACLE: (52, 62, 78),
    Cell.DROP: (190, 70, 220),
    Cell.STAIRS: (40, 190, 110),
}
GRID_EVERY_NS = 1_000_000_000
POSE_EVERY_NS = 200_000_000
TILE_CELLS = 100
LONGEST_PX = 2000


class Drawing(NamedTuple):
    png: bytes
    low: Point  # Its corner and size in the odometry frame.
    size_m: Point


class Chart:
    """Memory grows with the ground covered, and not with how far apart its ends are."""

    def __init__(self) -> None:
        self.route: list[Point] = []
        self._tiles: dict[tuple[int, int], NDArray[np.uint8]] = {}
        self._resolution_m = 0.0
        self._grid_ns = self._pose_ns = 0

    def take(self, message: Recorded) -> None:
        at_ns = message.log_time_ns
        if message.topic == entries.TERRAIN and at_ns - self._grid_ns >= GRID_EVERY_NS:
            self._grid_ns = at_ns
            self._lay(decode_grid(message.stamp_ns, message.content))
        elif message.topic == entries.POSE and at_ns - self._pose_ns >= POSE_EVERY_NS:
            self._pose_ns, position = at_ns, message.content.pose.position
            point = (round(position.x, 2), round(position.y, 2))
            if math.isfinite(sum(point)) and point not in self.route[-1:]:
                self.route.append(point)

    def draw(self) -> Drawing | None:
        if not self._tiles:
            return None
        corners = np.concatenate([(known.min(axis=0), known.max(axis=0)) for known, _ in self._known()])
        low, high = corners.min(axis=0) - 10, corners.max(axis=0)
        shrink = math.ceil((high - low).max() / LONGEST_PX)
        cells = np.zeros((high - low) // shrink + 11, np.uint8)
        for known, kinds in self._known():
            np.maximum.at(cells, tuple(((known - low) // shrink).T), kinds)  # Shrinking keeps whatever blocks.
        image, png = Image.fromarray(np.ascontiguousarray(cells.T[::-1])), io.BytesIO()
        image.putpalette([value for cell in Cell for value in COLOURS[cell]])
        image.save(png, "PNG")
        (x, y), (width, height) = (low * self._resolution_m).tolist(), np.multiply(cells.shape, shrink).tolist()
        return Drawing(png.getvalue(), (x, y), (width * self._resolution_m, height * self._resolution_m))

    def _known(self) -> Iterator[tuple[NDArray[np.intp], NDArray[np.uint8]]]:
        """Tile by tile, the cells that are known and their kinds."""
        for key, tile in self._tiles.items():
            yield np.argwhere(tile) + np.multiply(key, TILE_CELLS), tile[tile > 0]

    def _lay(self, grid: Grid) -> None:
        self._resolution_m = grid.resolution_m
        corner = np.rint(np.divide(grid.origin, grid.resolution_m)).astype(int)
        first, before = np.divmod(corner, TILE_CELLS)
        after = -(before + grid.cells.shape) % TILE_CELLS
        cells = np.pad(grid.cells, np.stack([before, after], axis=1))
        for row, column in np.ndindex(*(np.array(cells.shape) // TILE_CELLS)):
            patch = cells[row * TILE_CELLS :, column * TILE_CELLS :][:TILE_CELLS, :TILE_CELLS]
            if patch.any():
                tile = self._tiles.setdefault((first[0] + row, first[1] + column), patch.copy())
                np.copyto(tile, patch, where=patch > 0)
