"""Clouds as seen from the robot, and the surfaces in them."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import scipy  # Its parts load when they are first used, and the daemon uses none.
from numpy.typing import NDArray
from small_gicp import KdTree

from appliance.terrain.sight import attitude
from firmware_bridge.bodies import Body, Mount
from firmware_bridge.interfaces import Cloud
from firmware_bridge.registration import mount_rotation

Doubles = NDArray[np.float64]

OWN_BODY_M = 0.12  # Around the footprint.


def surroundings(clouds: Sequence[Cloud], body: Body, reach_m: float) -> Doubles:
    """All returns but the robot's own: x ahead, y left, z truly up, from where the floor under it should be."""
    parts = [np.empty((0, 3))]
    for cloud in clouds:
        state = cloud.state
        heading = attitude(state._replace(roll=0.0, pitch=0.0))
        points = (cloud.points - np.array([*state.pose.xy, state.height_m - body.base_height_m])) @ heading
        x, y = np.abs(points[:, :2].T)
        beside = (x > body.length_m / 2 + OWN_BODY_M) | (y > body.width_m / 2 + OWN_BODY_M)
        parts.append(points[beside & (np.hypot(x, y) < reach_m) & (np.abs(points[:, 2]) < reach_m)])
    return np.concatenate(parts)


def remounted(cloud: Cloud, old: Mount, new: Mount) -> Cloud:
    """The cloud of a robot at rest, as it would have been placed by another mount."""
    turn = attitude(cloud.state)
    origin = cloud.origin + turn @ np.subtract(new.offset_m, old.offset_m)
    change = turn @ mount_rotation(new) @ mount_rotation(old).T @ turn.T
    points = (cloud.points - np.array(cloud.origin)) @ change.T + origin
    return dataclasses.replace(cloud, points=points.astype(np.float32), origin=tuple(origin.tolist()))


def difference(old: Mount, new: Mount) -> tuple[list[float], list[float]]:
    """The roll, pitch and yaw, and the shift, that take one mount to another."""
    turn = scipy.spatial.transform.Rotation.from_matrix(mount_rotation(new) @ mount_rotation(old).T)
    return turn.as_euler("xyz").tolist(), np.subtract(new.offset_m, old.offset_m).tolist()


def thinned(points: Doubles, cell_m: float, fewest: int = 1) -> Doubles:
    """The mean of each cell that holds enough points, so that what is near counts no more than what is far."""
    keys = np.floor(points / cell_m).astype(np.int64) @ 4096 ** np.arange(points.shape[1])
    _, cells, counts = np.unique(keys, return_inverse=True, return_counts=True)
    means: Doubles = np.column_stack([np.bincount(cells, column) / counts for column in points.T])
    return means[counts >= fewest]


def flat_patches(points: Doubles, neighbours: int, thickness_m: float) -> tuple[Doubles, Doubles]:
    """The centres and normals of the neighbourhoods that are flat: planes in space, or lines in a plane."""
    if len(points) < neighbours:
        return points[:0], points[:0]
    in_space = np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
    near = points[np.asarray(KdTree(in_space).batch_knn_search(in_space, neighbours)[0], np.intp)]
    centres = near.mean(axis=1)
    offsets = near - centres[:, None]
    variances, axes = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets / neighbours)
    flat = (variances[:, 0] < thickness_m**2) & (variances[:, 1] > 9 * variances[:, 0])
    return centres[flat], axes[flat, :, 0]
