"""What blocked the ground around the robot, kept for a mapper that starts afresh.

A G1 that stands before a low box no longer sees it. A new mapper would never know, and `arm` would vouch for its place.
"""

import math
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from appliance.terrain.grid import Cell, Grid
from appliance.terrain.layers import RESOLUTION_M, SIZE
from firmware_bridge.geometry import Pose

RADIUS_M = 2.5
STRAYED_M = 1.5  # Further from where it was kept than the robot coasts: its odometry may be another.
AT_ZERO = 0.1

Index = Annotated[int, Field(ge=-(2**31), lt=2**31)]


class Keepsake(BaseModel):
    """Only what blocks is kept, so one that is out of date can hold the robot back, and never lead it on."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: Literal[1] = 1
    pose: Pose
    cells: tuple[tuple[Index, Index, Cell], ...]  # Counted in the odometry frame.

    @classmethod
    def of(cls, grid: Grid, pose: Pose) -> Self:
        found = np.argwhere(grid.cells > Cell.GROUND)
        near = found[np.hypot(*(grid.centres(found) - pose.xy).T) < RADIUS_M]
        corner = np.rint(np.divide(grid.origin, grid.resolution_m)).astype(int)
        return cls(pose=pose, cells=np.column_stack([near + corner, grid.cells[tuple(near.T)]]).tolist())

    def moved_to(self, pose: Pose) -> Self:
        """The same surroundings, for odometry that has jumped and now gives this pose for the same spot."""
        cells = []
        for ix, iy, cell in self.cells:
            x, y, _ = pose.compose(self.pose.relative(Pose((ix + 0.5) * RESOLUTION_M, (iy + 0.5) * RESOLUTION_M)))
            cells.append((math.floor(x / RESOLUTION_M), math.floor(y / RESOLUTION_M), cell))
        return type(self)(pose=pose, cells=tuple(cells))

    def fits(self, pose: Pose) -> bool:
        """Whether odometry has carried on since. A robot that has rebooted is back at zero."""
        has_rebooted = math.hypot(*pose) < AT_ZERO and math.hypot(*self.pose) > 3 * AT_ZERO
        return self.pose.distance_to(pose) < STRAYED_M and not has_rebooted

    def in_window(self, corner: tuple[int, int]) -> NDArray[np.uint8]:
        window = np.zeros((SIZE, SIZE), np.uint8)
        for ix, iy, cell in self.cells:
            if cell > Cell.GROUND and 0 <= ix - corner[0] < SIZE and 0 <= iy - corner[1] < SIZE:
                window[ix - corner[0], iy - corner[1]] = cell
        return window
