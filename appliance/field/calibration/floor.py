"""The floor as the LiDAR has it. Under a true mount it is level and under the feet, unless it really slopes."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import default_rng  # Or it would load at the first `arm`, and hold up the console.
from numpy.typing import NDArray

from appliance.errors import NavdError
from appliance.field.calibration.points import Doubles, flat_patches, remounted, surroundings, thinned
from firmware_bridge.bodies import Body, Mount
from firmware_bridge.interfaces import Cloud
from firmware_bridge.registration import displaced

MAX_TILT = math.radians(35)
MAX_HEIGHT_M = 0.3
MAX_SLOPE = math.radians(2)  # Of a floor to calibrate on.
_BAND_M = 0.03
_CELL_M = 0.08
_GUESSES = 300
_FEWEST_CELLS = 150
_NARROWEST_M = 0.2  # A strip of floor says nothing of the tilt across it.
_WALL_DOUBT = 30.0  # In patches of wall: with no more than this, half of their lean is believed.


class Floor(NamedTuple):
    """z = height_m + gradient.real * x + gradient.imag * y."""

    height_m: float
    gradient: complex

    @property
    def tilt(self) -> float:
        return math.atan(abs(self.gradient))

    def above(self, points: Doubles) -> Doubles:
        return points[:, 2] - self.height_m - points[:, :2] @ (self.gradient.real, self.gradient.imag)


def find_floor(clouds: Sequence[Cloud], body: Body) -> Floor | None:
    """The largest plane that could be the floor, by random guesses with a fixed seed and then least squares."""
    cells = thinned(surroundings(clouds, body, body.build.sight.close_m + 0.5), _CELL_M)
    if len(cells) < _FEWEST_CELLS:
        return None
    rows = np.column_stack([np.ones(len(cells)), cells[:, :2]])
    picks = default_rng(0).integers(len(cells), size=(_GUESSES, 3))
    planes = (np.linalg.pinv(rows[picks]) @ cells[picks, 2:])[..., 0]
    planes = planes[(np.abs(planes[:, 0]) < MAX_HEIGHT_M) & (np.hypot(*planes[:, 1:].T) < math.tan(MAX_TILT))]
    if not len(planes):
        return None

    def lie_on(plane: Doubles) -> NDArray[np.bool_]:
        return np.asarray(np.abs(cells[:, 2] - rows @ plane) < _BAND_M)

    plane = max(planes, key=lambda plane: np.count_nonzero(lie_on(plane)))
    for _ in range(3):
        on = lie_on(plane)
        if on.sum() < _FEWEST_CELLS or np.linalg.eigvalsh(np.cov(cells[on, :2].T))[0] < _NARROWEST_M**2:
            return None
        plane = np.linalg.lstsq(rows[on], cells[on, 2])[0]
    return Floor(float(plane[0]), complex(*plane[1:]))


def true_slope(clouds: Sequence[Cloud], body: Body, floor: Floor) -> complex:
    """The part of the floor's gradient that the walls do not share. Zero along any direction that no wall faces.

    A crooked mount tilts floor and walls alike. A ramp tilts only the floor.
    """
    points = surroundings(clouds, body, 6.0)
    _, normals = flat_patches(thinned(points[floor.above(points) > 0.08], 0.1), 20, 0.025)
    up = np.array([-floor.gradient.real, -floor.gradient.imag, 1.0])
    leans = normals @ up / np.linalg.norm(up)
    facing, leans = normals[np.abs(leans) < 0.25, :2], leans[np.abs(leans) < 0.25]
    slope, weights = np.zeros(2), np.ones(len(leans))
    for _ in range(5):
        weighted = facing.T * weights
        slope = np.linalg.solve(weighted @ facing + _WALL_DOUBT * np.eye(2), -weighted @ leans)
        weights = 1 / (1 + ((leans + facing @ slope) / 0.05) ** 2)
    return complex(*slope)


def mended(mount: Mount, floor: Floor) -> Mount:
    """The mount that would have this floor level and under the feet. Exact only for a small tilt."""
    under_lens_m = -float(floor.above(np.array([[*mount.offset_m[:2], 0.0]]))[0])
    turn = -math.atan(floor.gradient.imag), math.atan(floor.gradient.real), 0.0
    return displaced(mount, turn, (0.0, 0.0, -under_lens_m))


def levelled(clouds: Sequence[Cloud], body: Body) -> Mount:
    """The LiDAR's height, roll and pitch, from the clouds of a robot at rest."""
    mount, placed = body.lidar, clouds
    for _ in range(3):
        if (floor := find_floor(placed, body)) is None:
            raise NavdError(
                f"The LiDAR finds no floor within {math.degrees(MAX_TILT):.0f}° and {MAX_HEIGHT_M} m of its place.",
                remedy="Stand the robot on open, matt floor, and check the LiDAR's bracket.",
            )
        mount = mended(mount, floor)
        placed = [remounted(cloud, body.lidar, mount) for cloud in clouds]
    state = clouds[-1].state
    slope = math.atan(abs(true_slope(placed, dataclasses.replace(body, lidar=mount), Floor(0.0, 0j))))
    if (worst := max(slope, math.hypot(state.roll, state.pitch) / 2)) > MAX_SLOPE:
        sign = "walls lean against it" if worst == slope else "robot leans"
        raise NavdError(f"The floor does not seem level: the {sign}.", remedy="Move the robot to level floor.")
    return mount
