"""A G1's LiDAR sees the robot's raised arms, which would be obstacles within their own reach.

Their returns are drawn in along their rays, to over the footprint. The mapper then takes them for the robot's
own, and knows which floor they hide. That happens only during a gesture, when the robot does not walk.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
from small_gicp import KdTree

from appliance.terrain import sight
from firmware_bridge import skeleton
from firmware_bridge.interfaces import Cloud, Condition
from firmware_bridge.limbs import UPPER

MASK_M = skeleton.THICKNESS_M + 0.05  # With the range noise.
AHEAD_S = 0.15  # Joints are reported this much later than a sweep ends, at most.
DRAWN_IN_TO_M = 0.1  # From the LiDAR.
_ARMS_LENGTH_M = 1.1  # From the base.


def tuck_arms_in(cloud: Cloud, conditions: Sequence[Condition], commanded: Sequence[float] = ()) -> Cloud:
    """`conditions` are the last few, oldest first. The arms went through each, and on towards what is `commanded`."""
    heard = [condition for condition in conditions if condition.joints[UPPER]]
    if not heard:
        return cloud
    poses = [np.array(condition.joints[UPPER]) for condition in heard]
    if commanded:
        poses.append(np.array(commanded))
    elif len(heard) > 1:  # A built-in gesture says nothing of where it goes.
        gap_s = max((heard[-1].stamp_ns - heard[-2].stamp_ns) / 1e9, AHEAD_S / 2)
        poses.append(poses[-1] + (poses[-1] - poses[-2]) * AHEAD_S / gap_s)
    knots = np.nan_to_num([poses[0], *poses])
    beads = skeleton.beads(np.linspace(knots[:-1], knots[1:], 4).reshape(-1, knots.shape[1]))

    state = cloud.state
    on_body = (cloud.points - (*state.pose.xy, state.height_m)) @ sight.attitude(state)
    near = np.flatnonzero((np.abs(on_body) < _ARMS_LENGTH_M).all(axis=1))
    _, squared_gaps = KdTree(beads).batch_nearest_neighbor_search(on_body[near])
    own = near[np.sqrt(squared_gaps) <= MASK_M]
    points, rays = cloud.points.copy(), cloud.points[own] - cloud.origin
    points[own] = cloud.origin + rays * DRAWN_IN_TO_M / np.linalg.norm(rays, axis=1, keepdims=True).clip(DRAWN_IN_TO_M)
    return dataclasses.replace(cloud, points=points)
