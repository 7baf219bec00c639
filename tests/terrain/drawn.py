"""Grids drawn by hand, and the true distances in them."""

import numpy as np

from appliance.terrain.grid import Cell, Grid


def drawn(*patches, fill=Cell.GROUND):
    """A 12 m grid around the origin. A patch is (x0, x1, y0, y1, cell)."""
    cells = np.full((240, 240), fill, np.uint8)
    for *bounds, cell in patches:
        x0, x1, y0, y1 = (min(max(round((edge + 6) / 0.05), 0), 240) for edge in bounds)
        cells[x0:x1, y0:y1] = cell
    return Grid(1, (-6.0, -6.0), 0.05, cells, np.zeros(cells.shape, np.float16))


def wall_at(x, cell=Cell.OBSTACLE):
    return x, x + 0.1, -6, 6, cell


def doorway(x, middle, width=0.8):
    return wall_at(x), (x, x + 0.1, middle - width / 2, middle + width / 2, Cell.GROUND)


def gap_m(grid, body, pose):
    """From the footprint to the nearest centre of a cell that is not ground."""
    offsets = grid.centres(np.argwhere(grid.cells != Cell.GROUND)) - pose.xy
    cos, sin = np.cos(pose.yaw), np.sin(pose.yaw)
    outside = np.abs(offsets @ [[cos, -sin], [sin, cos]]) - (body.length_m / 2, body.width_m / 2)
    return np.hypot(*np.maximum(outside, 0).T).min()
