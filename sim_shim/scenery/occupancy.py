"""An occupancy map raised into a world: every cell that is not known to be free becomes wall."""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from firmware_bridge.geometry import Pose
from sim_shim.errors import WorldError
from sim_shim.scenery.box_world import BoxWorld
from sim_shim.scenery.boxes import PLASTER, WALL_HEIGHT_M, Box, Finish, Span, block, ceiling, floor
from sim_shim.scenery.map_file import OccupancyMap, read_map

Mask = NDArray[np.bool_]
Rectangle = tuple[int, int, int, int]  # Cells x0:x1, y0:y1.

TILE_CELLS = 32  # Merging stops at tiles, so that no box is so long that it slows every ray.
MAX_BOXES = 400_000
MIN_CLEARANCE_M = 0.15  # No robot fits a pocket that is narrower than twice this all over.
CARPET = Finish((132, 140, 150), "tiles")


def build_from_map(path: Path) -> BoxWorld:
    free, resolution_m, origin = read_map(path)
    free = np.ascontiguousarray(np.pad(free, 1))  # What lies beyond the image is unknown too.
    origin = origin.compose(Pose(-resolution_m, -resolution_m))
    clearance_m = np.asarray(cv2.distanceTransform(free.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5), np.float32)
    clearance_m *= resolution_m
    if clearance_m.max() < MIN_CLEARANCE_M:
        raise WorldError(f"The map {path} has no free space for a robot. Check its negate, free_thresh and resolution.")
    start, is_roomy = origin.compose(_roomiest_start(clearance_m, resolution_m)), clearance_m >= MIN_CLEARANCE_M
    del clearance_m  # Of a campus, a quarter of a gigabyte.
    grid = OccupancyMap(_regions_holding(is_roomy, free), resolution_m, origin)
    boxes = [box.moved(origin) for box in islice(_raise(grid), MAX_BOXES + 1)]
    if len(boxes) > MAX_BOXES:
        raise WorldError(f"The walls of the map {path} need over {MAX_BOXES:,} boxes. Crop it or remove its speckle.")
    return BoxWorld(boxes, start, str(path))


def _regions_holding(seeds: Mask, free: Mask) -> Mask:
    count, labels = cv2.connectedComponents(free.view(np.uint8), connectivity=4)
    regions, is_kept = np.asarray(labels, np.int32), np.zeros(count, bool)
    for row, row_seeds in zip(regions, seeds, strict=True):  # By rows, which spares a copy of it all.
        is_kept[row[row_seeds]] = True
    return is_kept[regions]


def _raise(grid: OccupancyMap) -> Iterator[Box]:
    """Walls, floor and ceiling, for the tiles that have or touch free space. No other tile can be seen or reached."""

    def spans(rectangle: Rectangle, cell_m: float, x: int = 0, y: int = 0) -> tuple[Span, Span]:
        x0, x1, y0, y1 = rectangle
        return ((x + x0) * cell_m, (x + x1) * cell_m), ((y + y0) * cell_m, (y + y1) * cell_m)

    exposed = cv2.dilate(grid.free.view(np.uint8), np.ones((3, 3), np.uint8))
    for axis in (0, 1):
        exposed = np.maximum.reduceat(exposed, np.arange(0, exposed.shape[axis], TILE_CELLS), axis=axis)
    for rectangle in _rectangles(exposed > 0):
        yield floor(*spans(rectangle, TILE_CELLS * grid.resolution_m), finish=CARPET)
        yield ceiling(*spans(rectangle, TILE_CELLS * grid.resolution_m))
    for x, y in (np.argwhere(exposed) * TILE_CELLS).tolist():
        free = grid.free[x : x + TILE_CELLS, y : y + TILE_CELLS]
        if free.size == TILE_CELLS**2 and free.all():
            continue
        solid = np.ones((TILE_CELLS, TILE_CELLS), bool)
        solid[: free.shape[0], : free.shape[1]] = ~free
        crosswise = [(x0, x1, y0, y1) for y0, y1, x0, x1 in _rectangles(solid.T)]
        for rectangle in min(_rectangles(solid), crosswise, key=len):
            yield block(*spans(rectangle, grid.resolution_m, x, y), (0, WALL_HEIGHT_M), PLASTER)


def _rectangles(mask: Mask) -> list[Rectangle]:
    """Cover a mask exactly: runs of cells along y, merged with the same runs at the following x."""
    rows, edges = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    rectangles: list[Rectangle] = []
    latest: dict[tuple[int, int], int] = {}
    for x, y0, y1 in zip(rows[::2].tolist(), edges[::2].tolist(), edges[1::2].tolist(), strict=True):
        index = latest.get((y0, y1))
        if index is not None and rectangles[index][1] == x:
            rectangles[index] = rectangles[index][0], x + 1, y0, y1
        else:
            latest[y0, y1] = len(rectangles)
            rectangles.append((x, x + 1, y0, y1))
    return rectangles


def _roomiest_start(clearance_m: NDArray[np.float32], resolution_m: float) -> Pose:
    """The cell farthest from any wall, facing along whichever of the map's axes has the longest wide way."""
    x, y = (int(index) for index in np.unravel_index(clearance_m.argmax(), clearance_m.shape))
    ways = clearance_m[x:, y], clearance_m[x, y:], clearance_m[x::-1, y], clearance_m[x, y::-1]
    quarter_turns = int(np.argmax([np.argmax(way < clearance_m[x, y] / 2) for way in ways]))
    return Pose((x + 0.5) * resolution_m, (y + 0.5) * resolution_m, quarter_turns * math.pi / 2)
