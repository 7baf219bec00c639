"""Clouds into one rolling grid. `floor` finds the ground, `marks` the obstacles, and `sight` what was never in view."""

import dataclasses
import math
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from appliance.terrain import departures, floor, marks, patches, sight, stairs
from appliance.terrain.grid import Cell, Grid
from appliance.terrain.keepsake import Keepsake
from appliance.terrain.layers import RESOLUTION_M, SIZE, Layers
from appliance.terrain.self_mask import SelfMask
from firmware_bridge.bodies import GO2, Body
from firmware_bridge.compiling import kernel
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
_MOVING = 0.08  # In m/s or rad/s.
_STOPPED_WITHIN_S = 1.5  # Of losing the LiDAR or the odometry, so a longer gap explains no more.
_UNMOVED_NS = 1_000_000_000  # After a longer gap, the robot may stand somewhere else altogether.


class _Sweep(NamedTuple):
    """A sound cloud, in the frame of a window."""

    points: NDArray[np.float32]
    own: NDArray[np.bool_]  # Which of them may have come from the robot itself.
    masked_m: float  # How far beyond the footprint those reach.
    pose: tuple[float, float, float]
    feet: tuple[float, float, float]
    sensor: tuple[float, float, float]


class Mapper:
    """Not thread-safe. Each grid that it hands out is a snapshot of its own."""

    def __init__(self, body: Body, mask: SelfMask | None = None, keepsake: Keepsake | None = None) -> None:
        mask = mask or SelfMask()
        self._body = body = mask.on(body)
        self._half = (body.length_m / 2, body.width_m / 2)
        self._hidden, self._view = mask.hidden(), sight.view_cone(body)
        self._layers = Layers.blank()
        self._keepsake = keepsake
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

    def glance(self, cloud: Cloud) -> Grid | None:
        """The last grid with the obstacles that a cloud adds near the robot; None if it adds none. Quick.

        `integrate` must follow. The rest of this grid is no newer than before, so its stamp rises only by a nanosecond.
        """
        grid, last = self._grid, self._last
        if not (grid and last and self._is_news(cloud)) or cloud.stamp_ns <= grid.stamp_ns + 1:
            return None
        if _has_jumped(last, cloud) or (sweep := self._in_window(cloud, self._corner)) is None:
            return None
        ground = grid.cells == Cell.GROUND.value
        found = marks.newcomers(ground, self._surface, sweep.points, sweep.own, self._body.height_m)
        if not len(found):
            return None
        cells, heights_m, where = grid.cells.copy(), grid.heights_m.copy(), tuple(found[:, :2].T.astype(np.intp))
        cells[where], heights_m[where] = Cell.OBSTACLE, found[:, 2]
        return Grid(grid.stamp_ns + 1, grid.origin, grid.resolution_m, cells, heights_m)

    def integrate(self, cloud: Cloud) -> None:
        """An empty, repeated or senseless cloud changes nothing, so the grid goes stale and motion stops."""
        if not self._is_news(cloud):
            return
        if self._grid and self._last and _is_frozen(self._last.state, cloud.state):
            # Placed by a pose that is out of date, its rays would clear what they never reached. So it can only add.
            if self._in_window(cloud, self._corner):
                self._grid = dataclasses.replace(self.glance(cloud) or self._grid, stamp_ns=cloud.stamp_ns)
            self._fingerprints.append(cloud.fingerprint)
            return
        self._fingerprints.append(cloud.fingerprint)
        corner = self._corner_around(cloud.state.pose)
        if (sweep := self._in_window(cloud, corner)) is None:
            return
        if self._grid and self._last and _has_jumped(self._last, cloud):
            self._layers, self._sweeps = Layers.blank(), 0
            if cloud.stamp_ns - self._last.stamp_ns < _UNMOVED_NS:
                self._keepsake = Keepsake.of(self._grid, self._last.state.pose).moved_to(cloud.state.pose)
        if corner != self._corner or self._sweeps == 0:
            self._layers = self._layers.shifted(corner[0] - self._corner[0], corner[1] - self._corner[1])
            self._trace(sweep)
        keepsake, self._keepsake = self._keepsake, None
        if keepsake and keepsake.fits(cloud.state.pose):
            self._layers.inherited[:] = keepsake.in_window(corner)
        self._corner, self._last = corner, cloud
        self._sweeps += 1
        self._weigh(sweep, sight.attitude(cloud.state))
        self._grid = self._draw(cloud.stamp_ns)
        departures.count_open(self._layers, self._grid.cells == Cell.GROUND.value)

    def vouch(self, pose: Pose) -> float:
        """Take the operator's word for the floor that has never been in view. Returns the radius: 0 without a grid."""
        if self._grid is None:
            return 0.0
        radius_m = self._body.build.sight.blind_radius_m
        x, y = pose.x - self._grid.origin[0], pose.y - self._grid.origin[1]
        sight.vouch(self._layers, self._grid.cells, x, y, radius_m)
        self._grid = self._draw(self._grid.stamp_ns)
        return radius_m

    def vouch_for(self, patch: patches.Patch, pose: Pose) -> float:
        """Take the operator's word for as much of a patch as is still on offer. Returns that area in square metres."""
        if self._grid is None or not patch.outline or not all(abs(x) + abs(y) < _FARTHEST_M for x, y in patch.outline):
            return 0.0
        cells = patches.cells_within(self._grid, patch) & patches.cells_of_patch(self._grid, self._body, pose)
        self._layers.trusted[cells] = True
        self._grid = self._draw(self._grid.stamp_ns)
        return int(cells.sum()) * RESOLUTION_M**2

    def _is_news(self, cloud: Cloud) -> bool:
        return cloud.fingerprint not in self._fingerprints and _makes_sense(cloud)

    def _corner_around(self, pose: Pose) -> tuple[int, int]:
        centred = (math.floor(pose.x / RESOLUTION_M) - SIZE // 2, math.floor(pose.y / RESOLUTION_M) - SIZE // 2)
        return centred if math.dist(centred, self._corner) > _OFF_CENTRE else self._corner

    def _in_window(self, cloud: Cloud, corner: tuple[int, int]) -> _Sweep | None:
        """None if the cloud shows next to nothing of the world."""
        state, body = cloud.state, self._body
        x, y = corner[0] * RESOLUTION_M, corner[1] * RESOLUTION_M
        pose = (state.pose.x - x, state.pose.y - y, float(state.pose.yaw))
        feet = (pose[0], pose[1], float(state.height_m - body.base_height_m))
        points = _usable(np.require(cloud.points, np.float32, ["C", "W"]).reshape(-1, 3), x, y)
        # The body moves during a sweep, and leaves a trail of its own returns.
        corner_speed = state.twist.speed + abs(state.twist.yaw_rate) * math.hypot(*self._half)
        masked_m = _OWN_BODY_M + min(corner_speed, 1.0) / body.lidar_rate_hz / 2
        near = sight.own_body(points, pose, self._half, masked_m)
        if np.count_nonzero(~near) < max(_FEWEST_RETURNS, _SMALLEST_SHARE * len(points)):
            return None
        sensor = (cloud.origin[0] - x, cloud.origin[1] - y, float(cloud.origin[2]))
        return _Sweep(points, near & (points[:, 2] > feet[2] + floor.NOISE_M), masked_m, pose, feet, sensor)

    def _trace(self, sweep: _Sweep) -> None:
        self._uprights = floor.by_uprights(self._layers)
        self._surface = floor.trace(
            self._layers, self._uprights, sweep.feet, self._body.max_step_m, self._body.max_slope
        )

    def _weigh(self, sweep: _Sweep, attitude: NDArray[np.float64]) -> None:
        """Add a sweep to the evidence."""
        body, layers, corner, number = self._body, self._layers, self._corner, self._sweeps
        world = _chosen(sweep.points, ~sweep.own)
        floor.absorb(layers, self._surface, world, sweep.sensor)
        self._trace(sweep)
        marks.strike(self._marks, corner, layers, self._surface, sweep.points, sweep.own, body.height_m, number)
        marks.weigh(self._marks, corner, layers, world, sweep.sensor, sweep.pose, self._half, sweep.masked_m, number)
        self._departed = departures.settle(self._marks, corner, layers, number)
        hidden, close_m = self._hidden.copy(), body.build.sight.close_m
        sight.shade(hidden, _chosen(sweep.points, sweep.own), sweep.sensor, attitude)
        sight.look(layers, self._surface.height_m, hidden, sweep.sensor, attitude, self._view, close_m)
        sight.tread(layers, sweep.pose, self._half)

    def _draw(self, stamp_ns: int) -> Grid:
        layers, surface = self._layers, self._surface
        tops_m = marks.tops(self._marks, self._corner, layers, surface, self._body.height_m)
        raised, drops = floor.steps(layers, surface, self._uprights, self._body.max_step_m)
        obstacles = raised | ~np.isnan(tops_m)
        ground = floor.ground(layers, surface, obstacles, drops)
        heights_m = floor.heights(layers, surface, ground, tops_m)
        heights_m[obstacles & self._departed] = np.nan
        cells = ground.astype(np.uint8) * np.uint8(Cell.GROUND)
        cells[drops] = Cell.DROP
        cells[obstacles] = Cell.OBSTACLE
        cells[stairs.find(ground, heights_m)] = Cell.STAIRS
        if layers.inherited.max():
            layers.inherited[surface.found & (layers.returns > 1) & ~obstacles] = 0
            unconfirmed = (layers.inherited > 0) & (cells <= Cell.GROUND.value)
            cells[unconfirmed], heights_m[unconfirmed] = layers.inherited[unconfirmed], np.nan
        origin = (self._corner[0] * RESOLUTION_M, self._corner[1] * RESOLUTION_M)
        return Grid(stamp_ns, origin, RESOLUTION_M, cells, heights_m.astype(np.float16))


def warm_up() -> None:
    """Compile the mapper, or load it from the cache, by mapping a patch of floor."""
    points = np.mgrid[-2:2:20j, -2:2:20j, 0:0:1j].reshape(3, -1).T.astype(np.float32)
    state = BodyState(0, Pose(), STILL, GO2.base_height_m, 0.0, 0.0, 1.0)
    mapper = Mapper(GO2)
    first, second = (Cloud(10 * number, points, (0.0, 0.0, GO2.base_height_m), state, number) for number in range(2))
    mapper.integrate(first)
    mapper.glance(second)
    mapper.vouch(Pose())


def _makes_sense(cloud: Cloud) -> bool:
    """The kernels index by position without checks, so none may be wild."""
    state = cloud.state
    numbers = (*cloud.origin, *state.pose, *state.twist, state.height_m, state.roll, state.pitch)
    return all(abs(number) < _FARTHEST_M for number in numbers) and math.dist(cloud.origin[:2], state.pose.xy) < 1


@kernel
def _usable(points: NDArray[np.float32], corner_x: float, corner_y: float) -> NDArray[np.float32]:
    """The finite returns, in the window's frame."""
    kept, count = np.empty((len(points), 3), np.float32), 0
    for i in range(len(points)):
        x, y, z = points[i, 0] - corner_x, points[i, 1] - corner_y, points[i, 2]
        if abs(x) + abs(y) + abs(z) < _FARTHEST_M:
            kept[count, 0], kept[count, 1], kept[count, 2] = x, y, z
            count += 1
    return kept[:count]


@kernel
def _chosen(points: NDArray[np.float32], wanted: NDArray[np.bool_]) -> NDArray[np.float32]:
    kept, count = np.empty((len(points) + 1, 3), np.float32), 0
    for i in range(len(points)):
        kept[count, 0], kept[count, 1], kept[count, 2] = points[i, 0], points[i, 1], points[i, 2]
        count += wanted[i]
    return kept[:count]


def _is_frozen(before: BodyState, after: BodyState) -> bool:
    """Odometry that says the robot moves, and has not changed."""
    is_moving = after.twist.speed > _MOVING or abs(after.twist.yaw_rate) > _MOVING
    return is_moving and (after.pose, after.twist) == (before.pose, before.twist)


def _has_jumped(before: Cloud, after: Cloud) -> bool:
    """After odometry jumps, the old grid would show ground where there are walls."""
    seconds = min(max((after.stamp_ns - before.stamp_ns) / 1e9, 0.0), _STOPPED_WITHIN_S)
    unseen_s = min(seconds, 0.5)
    old, new = before.state, after.state
    # The squares allow for speeding up and slowing down again, unseen, between the two.
    walked_m = max(old.twist.speed, new.twist.speed) * seconds + unseen_s**2
    turned = max(abs(old.twist.yaw_rate), abs(new.twist.yaw_rate)) * seconds + unseen_s**2
    return (
        old.pose.distance_to(new.pose) > walked_m + _JUMP_M
        or abs(wrap(new.pose.yaw - old.pose.yaw)) > turned + _JUMP_TURN
    )
