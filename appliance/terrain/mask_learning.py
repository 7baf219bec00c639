"""Learns a `SelfMask` from what the LiDAR sees while the robot stands on open floor."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from appliance.errors import NavdError
from appliance.terrain import sight
from appliance.terrain.self_mask import AZIMUTHS, BIN, ELEVATIONS, SelfMask
from firmware_bridge.bodies import Body
from firmware_bridge.interfaces import Cloud

LEARNING_S = 3.0
CLEARANCE_M = 0.5  # Around the footprint, while learning.
_OVERHANG_M = 0.25  # Anything farther out is not part of the robot.
_NOISE_M = 0.05
_PIXEL_M = 0.025
_STILL_M, _STILL_TURN = 0.03, 0.03
_DIM = 0.1  # Of the usual number of returns.
_MOST_HIDDEN, _MOST_HIDDEN_AHEAD = 0.4, 0.1
_LANE = math.radians(15)


def learn(body: Body, clouds: Sequence[Cloud]) -> SelfMask:
    """From `LEARNING_S` of clouds, taken standing on level, matt floor. Raises NavdError if they will not do."""
    if len({cloud.fingerprint for cloud in clouds}) < LEARNING_S * body.lidar_rate_hz / 2:
        raise NavdError("Too few LiDAR clouds came to learn the robot's outline.", remedy="Check the LiDAR.")
    moves = [clouds[0].state.pose.relative(cloud.state.pose) for cloud in clouds]
    if any(math.hypot(*move.xy) > _STILL_M or abs(move.yaw) > _STILL_TURN for move in moves):
        raise NavdError("The robot moved while its outline was being learned.", remedy="Let it stand, and try again.")
    rays = np.concatenate([(cloud.points - cloud.origin) @ sight.attitude(cloud.state) for cloud in clouds])
    rays = rays[np.isfinite(rays).all(axis=1)]
    points = rays + body.lidar.offset_m
    above_m = points[:, 2] + body.base_height_m
    length_m, width_m = _outline(body, points[(above_m > body.max_step_m) & (above_m < body.height_m)], len(clouds))
    is_own = (np.abs(points[:, :2]) < np.array([length_m, width_m]) / 2 + _NOISE_M).all(axis=1) & (above_m > _NOISE_M)
    hidden = _shadows(body, rays[~is_own])
    rows = tuple("".join(row) for row in np.where(hidden, "#", "."))
    return SelfMask(length_m=length_m, width_m=width_m, shadows=rows)


def _outline(body: Body, points: NDArray[np.float64], sweeps: int) -> tuple[float, float]:
    half = np.array([body.length_m, body.width_m]) / 2
    near = points[(np.abs(points[:, :2]) < half + CLEARANCE_M).all(axis=1), :2]
    pixels, counts = np.unique(np.rint(near / _PIXEL_M), axis=0, return_counts=True)
    reach_m = np.abs(pixels[counts >= sweeps / 2]).max(axis=0, initial=0) * _PIXEL_M
    if (reach_m > half + _OVERHANG_M).any():
        raise NavdError(
            f"Something is within {CLEARANCE_M} m of the robot, and would be taken for a part of it.",
            remedy="Clear the floor around the robot, stand back, and try again.",
        )
    # The far side of a part is never seen. Some of the noise on its near side stands in for its thickness.
    length_m, width_m = (2 * np.where(reach_m > half + _NOISE_M, reach_m - _PIXEL_M, half)).round(3).tolist()
    return length_m, width_m


def _shadows(body: Body, rays: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The directions of close floor that show nothing of the world. A part too near the LiDAR returns nothing."""
    downs, azimuths = np.arctan2(-rays[:, 2], np.hypot(rays[:, 0], rays[:, 1])), np.arctan2(rays[:, 1], rays[:, 0])
    counts = np.histogram2d(downs, azimuths, (ELEVATIONS, AZIMUTHS), ((0, math.pi / 2), (-math.pi, math.pi)))[0]
    down, azimuth = (np.mgrid[:ELEVATIONS, :AZIMUTHS] + 0.5) * BIN - np.array([0, math.pi])[:, None, None]
    directions = np.stack([np.cos(down) * np.cos(azimuth), np.cos(down) * np.sin(azimuth), -np.sin(down)], axis=-1)
    axis, (low, high) = sight.view_cone(body)
    lens_m = body.base_height_m + body.lidar.offset_m[2]
    is_close = lens_m / np.tan(down) <= body.build.sight.close_m
    expected = (low <= directions @ axis) & (directions @ axis <= high) & is_close
    density = counts / np.cos(down)
    hidden = expected & (density <= _DIM * np.median(density[expected]))
    ahead = expected & (np.abs(azimuth) < _LANE)
    if hidden.sum() > _MOST_HIDDEN * expected.sum() or hidden[ahead].mean() > _MOST_HIDDEN_AHEAD:
        raise NavdError(
            "The LiDAR cannot see the floor straight ahead, or misses much of the floor around the robot.",
            remedy="Move whatever is mounted in its view to the back, or try again on an open, matt floor.",
        )
    return np.asarray(ndimage.maximum_filter(hidden, 3, mode=("nearest", "wrap")))
