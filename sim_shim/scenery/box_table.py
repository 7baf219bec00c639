"""Many boxes as arrays, for work on all of them at once."""

import math
from collections.abc import Sequence

import numpy as np

from sim_shim.scenery.boxes import Box


class BoxTable:
    def __init__(self, boxes: Sequence[Box]) -> None:
        self.rows = np.fromiter(map(_row, boxes), (float, 9), len(boxes))
        x, y, cos, sin, half_length, half_width, bottom, top, slope = self.rows.T
        half_x, half_y = half_length * abs(cos) + half_width * abs(sin), half_length * abs(sin) + half_width * abs(cos)
        rise = abs(slope) * half_length
        # Low x, y and z, then high. A level box that stands square to the axes is all of that.
        self.bounds = np.column_stack([x - half_x, y - half_y, bottom - rise, x + half_x, y + half_y, top + rise])
        self.fills_bounds = (slope == 0) & (abs(cos * sin) < 1e-12)


def _row(box: Box) -> tuple[float, ...]:
    x, y, yaw = box.centre
    return x, y, math.cos(yaw), math.sin(yaw), box.length_m / 2, box.width_m / 2, box.bottom_m, box.top_m, box.slope
