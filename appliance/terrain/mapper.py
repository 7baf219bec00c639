"""Clouds into one rolling grid. `floor` finds the ground, `marks` the obstacles, and `sight` what was never in view."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

from appliance.terrain import floor, marks, sight
from appliance.terrain.grid import Cell, Grid
from appliance.terrain.layers import RESOLUTION_M, SIZE, Layers
from firmware_bridge.bodies import GO2, Body
from firmware_bridge.geometry import STILL, Pose, wrap
from firmware_bridge.interfaces import BodyState, Cloud

_OWN_BODY_M = 0.07  # Around the footprint: range noise scatters the robot's own returns this far.
_FEWEST_RETURNS = 50  # A covered sensor still gives some strays. A sound cloud has more than this from the world,
_SMALLEST_SHARE = 0.03  # and more than this share of all that it holds.
_READY_S = 1.0
_REMEMBERED_CLOUDS = 64
_OFF_CENTRE = 8  # Cells that the robot may walk before the window follows.
_FARTHEST_M = 1e6
_JUMP_M, _JUMP_TURN = 0.3, 0.35  # Beyond what the measured motion explains.


class Mapper:
    """Not thread-safe. Each grid that it hands out is a snapshot of its own."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._half = (body.length_m / 2, body.width_m / 2)
        self._layers = Layers.blank()
        self._marks = marks.blank()
        self._corner = (0, 0)  # The window's cell [0, 0], counted in the odometry frame.
        self._fingerprints: deque[int] = deque(maxlen=_REMEMBERED_CLOUDS)
        self._last: Cloud | None = None
        self._sweeps = 0
        self._grid: Grid | None = None

    @property
    def ready(self) -> bool:
        """Whether there has been time to see the floor around the robot, so that arming makes sense."""
        return self._sweeps >= _READY_S * self._body.lidar_rate_hz

    def grid(self) -> Grid | None:
        """None until the first sound cloud."""
        return self._grid

    def integrate(self, cloud: Cloud) -> None:
        """An empty, repeated or senseless cloud changes nothing, so the grid goes stale and motion stops."""
        if cloud.fingerprint in self._fingerprints or not _makes_sense(cloud):
            return
        self._fingerprints.append(cloud.fingerprint)
        state, body = cloud.state, self._body
        corner = self._corner_around(state.pose)
        pose = (state.pose.x - corner[0] * RESOLUTION_M, state.pose.y - corner[1] * RESOLUTION_M, float(state.pose.yaw))
        offset = (corner[0] * RESOLUTION_M, corner[1] * RESOLUTION_M, 0.0)
        sensor = (cloud.origin[0] - offset[0], cloud.origin[1] - offset[1], float(cloud.origin[2]))
        points = _usable(cloud.points, offset)
        # The body moves during a sweep, and leaves a trail of its own returns.
        corner_speed = state.twist.speed + abs(state.twist.yaw_rate) * math.hypot(*self._half)
        masked_m = _OWN_BODY_M + min(corner_speed, 1.0) / body.lidar_rate_hz / 2
        near = sight.own_body(points, pose, self._half, masked_m)
        if np.count_nonzero(~near) < max(_FEWEST_RETURNS, _SMALLEST_SHARE * len(points)):
            return

        if self._last is not None and _has_jumped(self._last, cloud):
            self._layers, self._sweeps = Layers.blank(), 0
        if corner != self._corner:
            self._layers = self._layers.shifted(corner[0] - self._corner[0], corner[1] - self._corner[1])
        self._corner, self._last = corner, cloud
        self._sweeps += 1

        layers, feet = self._layers, (pose[0], pose[1], state.height_m - body.base_height_m)
        own = near & (points[:, 2] > feet[2] + floor.NOISE_M)
        world = np.compress(~own, points, axis=0)
        if self._sweeps == 1 or self._grid is None or self._grid.origin != offset[:2]:
            self._surface = floor.trace(layers, feet, body.max_step_m, body.max_slope)
        floor.absorb(layers, self._surface, world, sensor)
        self._surface = floor.trace(layers, feet, body.max_step_m, body.max_slope)
        marks.strike(self._marks, corner, layers, self._surface, world, body.height_m)
        marks.weigh(self._marks, corner, layers, world, sensor, pose, self._half, masked_m)
        axis, cone = sight.view_cone(body, state)
        sight.look(layers, self._surface.height_m, points[own], sensor, axis, cone, sight.SIGHTS[body.name].close_m)
        sight.tread(layers, pose, self._half)
        self._grid = self._draw(cloud.stamp_ns)

    def vouch(self, pose: Pose) -> float:
        """Take the operator's word for the floor that has never been in view. Returns the radius: 0 without a grid."""
        if self._grid is None:
            return 0.0
        radius_m = sight.SIGHTS[self._body.name].blind_radius_m
        x, y = pose.x - self._grid.origin[0], pose.y - self._grid.origin[1]
        sight.vouch(self._layers, self._grid.cells, x, y, radius_m)
        self._grid = self._draw(self._grid.stamp_ns)
        return radius_m

    def _corner_around(self, pose: Pose) -> tuple[int, int]:
        centred = (math.floor(pose.x / RESOLUTION_M) - SIZE // 2, math.floor(pose.y / RESOLUTION_M) - SIZE // 2)
        return centred if math.dist(centred, self._corner) > _OFF_CENTRE else self._corner

    def _draw(self, stamp_ns: int) -> Grid:
        layers, surface = self._layers, self._surface
        tops_m = marks.tops(self._marks, self._corner, layers, surface, self._body.height_m)
        raised, drops = floor.steps(layers, surface, self._body.max_step_m)
        obstacles = raised | ~np.isnan(tops_m)
        ground = floor.ground(layers, surface, obstacles, drops)
        cells = ground.astype(np.uint8) * np.uint8(Cell.GROUND)
        cells[drops] = Cell.DROP
        cells[obstacles] = Cell.OBSTACLE
        heights_m = np.where(ground, surface.height_m, np.where(raised & np.isnan(tops_m), layers.level_m, tops_m))
        origin = (self._corner[0] * RESOLUTION_M, self._corner[1] * RESOLUTION_M)
        return Grid(stamp_ns, origin, RESOLUTION_M, cells, heights_m.astype(np.float16))


def warm_up() -> None:
    """Compile the mapper, or load it from the cache, by mapping a patch of floor."""
    points = np.mgrid[-2:2:20j, -2:2:20j, 0:0:1j].reshape(3, -1).T.astype(np.float32)
    state = BodyState(0, Pose(), STILL, GO2.base_height_m, 0.0, 0.0, 1.0)
    mapper = Mapper(GO2)
    mapper.integrate(Cloud(0, points, (0.0, 0.0, GO2.base_height_m), state, 0))
    mapper.vouch(Pose())


def _makes_sense(cloud: Cloud) -> bool:
    """The kernels index by position without checks, so none may be wild."""
    state = cloud.state
    numbers = (*cloud.origin, *state.pose, *state.twist, state.height_m, state.roll, state.pitch)
    return all(abs(number) < _FARTHEST_M for number in numbers) and math.dist(cloud.origin[:2], state.pose.xy) < 1


def _usable(points: NDArray[np.float32], offset: tuple[float, float, float]) -> NDArray[np.float32]:
    """The finite returns, in the window's frame."""
    moved = np.ascontiguousarray(points, np.float32).reshape(-1, 3) - np.array(offset, np.float32)
    size = np.abs(moved)
    return np.compress(np.maximum(np.maximum(size[:, 0], size[:, 1]), size[:, 2]) < _FARTHEST_M, moved, axis=0)


def _has_jumped(before: Cloud, after: Cloud) -> bool:
    """After odometry jumps, the old grid would show ground where there are walls."""
    seconds = max((after.stamp_ns - before.stamp_ns) / 1e9, 0.0)
    old, new = before.state, after.state
    # The squares allow for speeding up and slowing down again, unseen, between the two.
    walked_m = max(old.twist.speed, new.twist.speed) * seconds + seconds**2
    turned = max(abs(old.twist.yaw_rate), abs(new.twist.yaw_rate)) * seconds + 2 * seconds**2
    return (
        old.pose.distance_to(new.pose) > walked_m + _JUMP_M
        or abs(wrap(new.pose.yaw - old.pose.yaw)) > turned + _JUMP_TURN
    )
