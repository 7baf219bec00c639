"""A site's ground as a picture for people, and as an occupancy map for ROS."""

import io

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image

from appliance.terrain.grid import Cell, Grid

COLOURS = {
    Cell.UNKNOWN: (0, 0, 0, 0),
    Cell.GROUND: (226, 230, 234, 255),
    Cell.OBSTACLE: (52, 60, 72, 255),
    Cell.DROP: (214, 64, 52, 255),
    Cell.STAIRS: (232, 150, 36, 255),
}
# map_server reads a grey g as the probability (255 - g) / 255 of being occupied. 205 lies between the thresholds.
FREE, UNKNOWN, OCCUPIED = 254, 205, 0
FREE_BELOW, OCCUPIED_ABOVE = 0.196, 0.65


def picture(grid: Grid) -> bytes:
    """A PNG with one pixel for each cell."""
    image = _north_up(grid.cells)
    image.putpalette([part for cell in Cell for part in COLOURS[cell]], "RGBA")
    return _encoded(image, "PNG")


def ros_map(grid: Grid, image_name: str) -> tuple[bytes, bytes]:
    """The YAML file, and the PGM that it names. Drops and stairs are occupied, since no robot may go there."""
    greys = {Cell.GROUND.value: FREE, Cell.UNKNOWN.value: UNKNOWN}
    image = _north_up(grid.cells).point([greys.get(cell, OCCUPIED) for cell in range(256)])
    description = {
        "image": image_name,
        "mode": "trinary",
        "resolution": grid.resolution_m,
        "origin": [round(grid.origin[0], 3), round(grid.origin[1], 3), 0.0],
        "negate": 0,
        "occupied_thresh": OCCUPIED_ABOVE,
        "free_thresh": FREE_BELOW,
    }
    text = yaml.safe_dump(description, sort_keys=False, default_flow_style=None, allow_unicode=True)
    return text.encode(), _encoded(image, "PPM")


def _north_up(cells: NDArray[np.uint8]) -> Image.Image:
    return Image.fromarray(cells).transpose(Image.Transpose.ROTATE_90)


def _encoded(image: Image.Image, kind: str) -> bytes:
    image.save(stream := io.BytesIO(), kind)
    return stream.getvalue()
