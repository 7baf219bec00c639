"""All the ground seen in a mission: the rolling terrain grids merged, and coloured from the cameras.

It is kept in tiles, so memory follows the area seen and not the box around it.
"""

import base64
import math
import zlib
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from appliance.terrain.grid import Cell, Grid
from appliance.terrain.reframing import Reframing
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import Views

TILE_CELLS = 64
NEAREST_COLOUR_M = 0.5  # Any nearer, and the picture may show the robot itself.
FARTHEST_COLOUR_M = 6.0
SIGHT_LINES = 240
WALL_DEPTH_M = 0.15
STRAY_CELLS = 16
MOST_TILES = 3000  # About 30,000 m². Beyond that, what was seen longest ago is forgotten.
MOST_COLOURED_TILES = 600  # Colours take seven times the memory of cells, so they go first.

UNMOVED = Pose()
_BLACK = np.zeros((TILE_CELLS, TILE_CELLS, 3), np.uint8)
_NEVER = np.full((TILE_CELLS, TILE_CELLS), np.inf, np.float32)

Key = tuple[int, int]  # A tile's place, counted in tiles.
Window = tuple[slice, slice]


class Tile:
    """Indexed [ix, iy], like a grid. A cell that no camera has seen is black."""

    def __init__(
        self, cells: NDArray[np.uint8], colours: NDArray[np.uint8] = _BLACK, range_m: NDArray[np.float32] = _NEVER
    ) -> None:
        self.cells, self.colours, self.coloured_from_m = cells, colours, range_m

    def copy(self) -> "Tile":
        """Only a fresh copy may be changed: other tiles share arrays, and have answers cached."""
        return Tile(self.cells.copy(), self.colours.copy(), self.coloured_from_m.copy())

    @cached_property
    def packed(self) -> str:
        """The cells without their colours, which would be a hundred times the size."""
        return base64.b64encode(zlib.compress(self.cells.tobytes())).decode()

    @cached_property
    def floor_box(self) -> tuple[int, int, int, int] | None:
        """The first ix and iy of its floor, and those just past the last. None for a few stray cells."""
        is_floor = (self.cells == Cell.GROUND.value).view(np.uint8)
        iy, ix, columns, rows = cv2.boundingRect(is_floor)
        return (ix, iy, ix + rows, iy + columns) if cv2.countNonZero(is_floor) > STRAY_CELLS else None


BLANK = Tile(np.zeros((TILE_CELLS, TILE_CELLS), np.uint8))


class PackedMap(NamedTuple):
    resolution_m: float
    tiles: list[tuple[int, int, str]]


class ObservedMap:
    def __init__(self) -> None:
        self.tiles: dict[Key, Tile] = {}
        self.resolution_m = 0.0  # The grids'.

    @property
    def seen_area_m2(self) -> float:
        return sum(int(np.count_nonzero(tile.cells)) for tile in self.tiles.values()) * self.resolution_m**2

    def seen_corners(self) -> NDArray[np.float64]:
        """The four corners of the floor seen in each tile."""
        rows = np.array([(*key, *tile.floor_box) for key, tile in self.tiles.items() if tile.floor_box]).reshape(-1, 6)
        corners = [rows[:, :2] * TILE_CELLS + rows[:, [x, y]] for x in (2, 4) for y in (3, 5)]
        return np.vstack(corners, dtype=np.float64) * self.resolution_m

    def mosaic(self, low: Key, high: Key, patch_of: Callable[[Tile], NDArray[Any]]) -> NDArray[Any]:
        """A square patch for each tile from `low` to just before `high`, side by side. Zero where none is kept."""
        blank = patch_of(BLANK)
        side, *channels = blank.shape[1:]
        whole = np.zeros(((high[0] - low[0]) * side, (high[1] - low[1]) * side, *channels), blank.dtype)
        for (tile_x, tile_y), tile in self.tiles.items():
            if low[0] <= tile_x < high[0] and low[1] <= tile_y < high[1]:
                x, y = (tile_x - low[0]) * side, (tile_y - low[1]) * side
                whole[x : x + side, y : y + side] = patch_of(tile)
        return whole

    def merge(self, grid: Grid, views: Views | None, odometry: Pose = UNMOVED) -> None:
        """The newest word on a cell wins, and the colour seen from nearest. `odometry` is the grid's frame in ours."""
        self.resolution_m = grid.resolution_m
        colours, range_m = _colours(grid, views)
        if odometry != UNMOVED:
            move = Reframing.of(grid, odometry)
            grid, colours, range_m = move.grid(grid), move.layer(colours), move.layer(range_m, math.inf)
        for key, in_tile, in_grid in _overlaps(grid):
            cells = grid.cells[in_grid]
            known = cells != Cell.UNKNOWN.value
            if not known.any():
                continue
            tile = self.tiles[key] = self.tiles.pop(key, BLANK).copy()  # The last in order is the last forgotten.
            changed = known & (cells != tile.cells[in_tile])
            tile.cells[in_tile][changed], tile.coloured_from_m[in_tile][changed] = cells[changed], np.inf
            nearer = changed | (range_m[in_grid] < tile.coloured_from_m[in_tile])
            tile.colours[in_tile][nearer] = colours[in_grid][nearer]
            tile.coloured_from_m[in_tile][nearer] = range_m[in_grid][nearer]
        for key in list(self.tiles)[:-MOST_TILES]:
            del self.tiles[key]
        for tile in list(self.tiles.values())[:-MOST_COLOURED_TILES]:
            tile.colours, tile.coloured_from_m = _BLACK, _NEVER

    def pack(self) -> PackedMap:
        return PackedMap(self.resolution_m, [(*key, tile.packed) for key, tile in self.tiles.items()])

    @classmethod
    def unpack(cls, packed: PackedMap) -> "ObservedMap":
        if packed.tiles and packed.resolution_m <= 0:
            raise ValueError("its map has no scale")
        observed = cls()
        observed.resolution_m = packed.resolution_m
        for tile_x, tile_y, text in packed.tiles:
            cells = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8).reshape(TILE_CELLS, TILE_CELLS)
            tile = observed.tiles[tile_x, tile_y] = Tile(cells)
            tile.packed = text
        return observed


def _overlaps(grid: Grid) -> Iterator[tuple[Key, Window, Window]]:
    """Each tile that the grid touches, and their common part as a window on each."""
    axes = []
    for origin_m, size in zip(grid.origin, grid.cells.shape, strict=True):
        first = round(origin_m / grid.resolution_m)
        spans = []
        for tile in range(first // TILE_CELLS, (first + size - 1) // TILE_CELLS + 1):
            corner = tile * TILE_CELLS
            low, high = max(first, corner), min(first + size, corner + TILE_CELLS)
            spans.append((tile, slice(low - corner, high - corner), slice(low - first, high - first)))
        axes.append(spans)
    for (tile_x, in_tile_x, in_grid_x), (tile_y, in_tile_y, in_grid_y) in product(*axes):
        yield (tile_x, tile_y), (in_tile_x, in_tile_y), (in_grid_x, in_grid_y)


def _colours(grid: Grid, views: Views | None) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """The colour of each cell that a camera can see, and its range; for the others the range is infinite."""
    colours = np.zeros((*grid.cells.shape, 3), np.uint8)
    seen_from_m = np.full(grid.cells.shape, np.inf, np.float32)
    ix, iy = np.nonzero(((grid.cells == Cell.GROUND) | (grid.cells == Cell.OBSTACLE)) & np.isfinite(grid.heights_m))
    is_obstacle = grid.cells[ix, iy] == Cell.OBSTACLE.value
    if views is None or is_obstacle.all():
        return colours, seen_from_m

    lens = views.pose.compose(Pose(views.camera_ahead_m))
    east_m, north_m = (grid.centres(np.column_stack([ix, iy])) - lens.xy).T
    range_m, azimuth = np.hypot(east_m, north_m), np.arctan2(north_m, east_m) - lens.yaw
    height_m = grid.heights_m[ix, iy].astype(np.float32)
    floor_m = height_m[np.where(is_obstacle, np.inf, range_m).argmin()]
    # An obstacle is sampled halfway up: its top may be an edge against what lies behind it.
    below_camera_m = floor_m + views.camera_height_m - np.where(is_obstacle, (floor_m + height_m) / 2, height_m)

    sight_line = np.floor(azimuth / math.tau * SIGHT_LINES).astype(np.intp) % SIGHT_LINES
    horizon_m = np.full(SIGHT_LINES, FARTHEST_COLOUR_M)
    np.minimum.at(horizon_m, sight_line[is_obstacle], range_m[is_obstacle])
    horizon_m = np.minimum.reduce([horizon_m, np.roll(horizon_m, 1), np.roll(horizon_m, -1)])
    in_sight = (range_m > NEAREST_COLOUR_M) & (range_m < horizon_m[sight_line] + WALL_DEPTH_M * is_obstacle)

    quarter_turns = np.rint(azimuth / (math.pi / 2)).astype(np.intp)
    for index, image in enumerate(views.images):
        mine = np.flatnonzero(in_sight & (-quarter_turns % 4 == index))  # The views go round clockwise.
        off_axis = azimuth[mine] - quarter_turns[mine] * math.pi / 2
        rows, columns = image.shape[:2]
        focal_px = columns / 2 / math.tan(views.field_of_view / 2)
        column = np.floor(columns / 2 - focal_px * np.tan(off_axis)).astype(np.intp)
        row = np.floor(rows / 2 + focal_px * below_camera_m[mine] / (range_m[mine] * np.cos(off_axis))).astype(np.intp)
        framed = (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
        pixels = image[row[framed], column[framed]]
        lit = pixels.any(axis=1)  # Pure black is what a lens does not cover, or a view that has no camera.
        mine = mine[framed][lit]
        colours[ix[mine], iy[mine]] = pixels[lit]
        seen_from_m[ix[mine], iy[mine]] = range_m[mine]
    return colours, seen_from_m
