"""Floor that stays unseen, such as a black mat. To a LiDAR it is the same as a hole, so only a person can tell."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from appliance.terrain.grid import Cell, Grid
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Point, Pose

REACH_M = 2.0  # From the base: as much as one look can answer for.
_AHEAD_M = 0.6
_BESIDE_M = 0.15
_DROP_BERTH = 6  # Cells. The edge of a drop may lie anywhere in the unseen floor before it.


class Patch(NamedTuple):
    outline: tuple[Point, ...]  # In the odometry frame.
    area_m2: float


def unseen_patch(grid: Grid, body: Body, pose: Pose) -> Patch | None:
    """The unseen floor just ahead of the robot. None if there is none, or if it borders on a drop or on stairs."""
    cells = cells_of_patch(grid, body, pose)
    if not cells.any():
        return None
    rims, _ = cv2.findContours(cells.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    corners = grid.centres(np.asarray(rims[0][:, 0, ::-1], np.intp)).round(3)
    return Patch(tuple((x, y) for x, y in corners.tolist()), round(int(cells.sum()) * grid.resolution_m**2, 3))


def cells_of_patch(grid: Grid, body: Body, pose: Pose) -> NDArray[np.bool_]:
    east, north = np.moveaxis(grid.centres(np.moveaxis(np.indices(grid.cells.shape), 0, -1)) - pose.xy, -1, 0)
    ahead_m, left_m = (
        east * np.cos(pose.yaw) + north * np.sin(pose.yaw),
        north * np.cos(pose.yaw) - east * np.sin(pose.yaw),
    )
    unseen = (grid.cells == Cell.UNKNOWN) & (np.hypot(east, north) <= REACH_M) & (ahead_m > 0)
    in_the_way = unseen & (ahead_m < body.length_m / 2 + _AHEAD_M) & (np.abs(left_m) < body.width_m / 2 + _BESIDE_M)
    labels = cv2.connectedComponents(unseen.view(np.uint8), connectivity=4)[1]
    cells = unseen & (labels == labels.flat[np.argmin(np.where(in_the_way, ahead_m, np.inf))]) & in_the_way.any()
    berth = cv2.dilate(cells.view(np.uint8), np.ones((2 * _DROP_BERTH + 1,) * 2, np.uint8)).view(np.bool_)
    return np.asarray(cells & ~np.isin(grid.cells[berth], (Cell.DROP, Cell.STAIRS)).any())


def cells_within(grid: Grid, patch: Patch) -> NDArray[np.bool_]:
    corners = np.array([grid.index(point)[::-1] for point in patch.outline], np.int32)
    return cv2.fillPoly(np.zeros(grid.cells.shape, np.uint8), [corners], (1,)).astype(np.bool_)
