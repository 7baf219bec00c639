"""A sheet is one look, with the ground that was in sight. It hangs on a keyframe, and so follows every loop closure."""

import math
from typing import NamedTuple

import cv2
import msgpack
import numpy as np
from numpy.typing import NDArray

from appliance.sites import occupancy
from appliance.sites.columns import Columns
from appliance.sites.looks import Look
from appliance.sites.marks import FARTHEST_M
from appliance.sites.tracking.fix import Anchor
from appliance.sites.tracking.unpacking import unpacked
from appliance.terrain.grid import Cell, Grid
from appliance.terrain.layers import RESOLUTION_M
from firmware_bridge.geometry import Pose

MOST_COLUMNS = 20_000
REACH_M = 5.0
SIDE = 2 * round(REACH_M / RESOLUTION_M)
_EAST_M, _NORTH_M = (np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2) * RESOLUTION_M
RANGE_M, _AZIMUTH = np.hypot(_EAST_M, _NORTH_M), np.arctan2(_NORTH_M, _EAST_M)
_SIGHT_LINES = 360
_WALL_M = 0.2
_UNIT_M = 0.002


class Sheet(NamedTuple):
    anchor: Anchor  # The robot. The rest is in its frame.
    station: Anchor  # Where the first of its forerunners was made, so that a row of sheets cannot creep along.
    height_m: float  # Of the robot: what it could walk under counts as ground.
    odometry_yaw: float  # The ground keeps the axes that it was mapped on.
    ground: bytes
    outline: bytes

    @classmethod
    def of(cls, look: Look, terrain: Grid | None, odometry: Pose, height_m: float) -> "Sheet":
        outline = np.rint(np.hstack(look.columns.thinned())[:MOST_COLUMNS] / _UNIT_M).astype("<i2").tobytes()
        return cls(
            look.anchor, look.anchor, height_m, odometry.yaw, occupancy.pack(_in_sight(terrain, odometry)), outline
        )

    @property
    def columns(self) -> Columns:
        rows = np.frombuffer(self.outline, "<i2").reshape(-1, 6) * _UNIT_M
        return Columns(rows[:, :2], rows[:, 2:4], rows[:, 4:])

    def to_bytes(self) -> bytes:
        payload: bytes = msgpack.packb(self)
        return payload

    @classmethod
    def from_bytes(cls, payload: bytes) -> "Sheet":
        """Raises ValueError for anything else."""
        try:
            anchor, station, height_m, yaw, ground, outline = unpacked(payload, most_items=24, longest=6)
            sheet = cls(_anchor(*anchor), _anchor(*station), float(height_m), float(yaw), ground, outline)
            numbers, corner = (*sheet.anchor.offset, *sheet.station.offset, height_m, yaw), sheet.cells().origin
            is_sound = all(abs(number) < FARTHEST_M for number in numbers) and max(map(abs, corner)) <= REACH_M + 1
            if not is_sound or len(np.frombuffer(outline, "<i2").reshape(-1, 6)) > MOST_COLUMNS:
                raise ValueError
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError("a sheet of its map is damaged") from error
        return sheet

    def cells(self) -> Grid:
        """Around the robot, on the axes of its odometry."""
        grid = occupancy.unpack(self.ground, SIDE**2)
        if grid.cells.shape != (SIDE, SIDE):
            raise ValueError("a sheet of its map is damaged")
        return grid


def _anchor(keyframe: int, offset: list[float]) -> Anchor:
    x, y, yaw = map(float, offset)
    return Anchor(int(keyframe), Pose(x, y, yaw))


def _in_sight(terrain: Grid | None, odometry: Pose) -> Grid:
    """The terrain also remembers the rooms behind the walls, but odometry has drifted since the robot was there."""
    if terrain is None:
        return occupancy.grid_of(np.zeros((SIDE, SIDE), np.uint8), (-REACH_M, -REACH_M))
    first = np.array(terrain.index(odometry.xy)) - SIDE // 2
    shift = np.array([[1.0, 0, first[1]], [0, 1, first[0]]])
    cells = np.asarray(
        cv2.warpAffine(terrain.cells, shift, (SIDE, SIDE), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
    )
    blocking = cells == Cell.OBSTACLE.value
    horizon_m = np.full(_SIGHT_LINES, REACH_M - _WALL_M)
    for side in (-1, 0, 1):  # A near cell spans several sight lines.
        edge = _AZIMUTH[blocking] + side * RESOLUTION_M / 3 / RANGE_M[blocking]
        np.minimum.at(horizon_m, _sight_line(edge), RANGE_M[blocking])
    cells[horizon_m[_SIGHT_LINE_OF_CELL] + _WALL_M * (cells > Cell.GROUND.value) < RANGE_M] = Cell.UNKNOWN
    x, y = (terrain.origin + first * RESOLUTION_M - odometry.xy).tolist()
    return occupancy.grid_of(cells.astype(np.uint8), (x, y))


def _sight_line(azimuth: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.floor(azimuth / math.tau * _SIGHT_LINES).astype(np.intp) % _SIGHT_LINES


_SIGHT_LINE_OF_CELL = _sight_line(_AZIMUTH)
