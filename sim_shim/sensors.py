"""The LiDAR and the cameras: from the truth about a body to what its sensors report."""

import math
from functools import cache, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from firmware_bridge import skeleton
from firmware_bridge.bodies import Body, BodyName
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import VIEW_NAMES, Views
from firmware_bridge.registration import Floats, Sweep, Track, Triple, mount_rotation
from firmware_bridge.sim.protocol import CameraPlace
from sim_shim.hardware import HARDWARE
from sim_shim.props import Prop
from sim_shim.rig import Rig
from sim_shim.scenery.boxes import Eye
from sim_shim.scenery.silhouette import Silhouette
from sim_shim.stage import Doubles, Stage
from sim_shim.truth import Exposure, Scan
from sim_shim.worlds import World

STRAY_RANGE = (0.05, 1.5)  # Of the true range: dust before a surface, and reflections that seem to lie behind it.
STRAY_REACH_M = 8.0
ARM_RADIUS_M = 0.04
FIELD_OF_VIEW = math.radians(120)


class Scanner:
    def __init__(self, world: World, body: Body, rig: Rig, seed: int) -> None:
        self._stage = lru_cache(maxsize=1)(partial(Stage, world))
        self._body = body
        self._hardware = HARDWARE[body.name]
        count = self._hardware.returns_per_sweep
        self._offsets_s = np.arange(1 - count, 1) / (count * body.lidar_rate_hz)
        self._mast = rig.mast
        self._seed = abs(seed)
        self._last: Floats | None = None

    def sweep(self, scan: Scan) -> Sweep:
        if self._last is None or not scan.frozen:
            self._last = self._returns(scan)
        return Sweep(self._last, [moment.state for moment in scan.moments])

    def _returns(self, scan: Scan) -> Floats:
        hardware, end_ns = self._hardware, scan.moments[-1].state.stamp_ns
        count, offsets_s = hardware.returns_per_sweep, self._offsets_s
        azimuth, elevation = (angle.astype(np.float32) for angle in hardware.scan(end_ns / 1e9 + offsets_s))
        level = np.cos(elevation)
        on_sensor = np.stack([np.cos(azimuth) * level, np.sin(azimuth) * level, np.sin(elevation)])
        on_body = mount_rotation(scan.mount) @ on_sensor  # Rows of x, y and z.

        random = np.random.default_rng([self._seed, end_ns])
        swing = round(scan.moments[len(scan.moments) // 2].swing, 1)
        # From the factory's place, since a lens that is a little off it is still outside the head.
        to_own_body = _own_body(self._body.name, self._body.lidar.offset_m, swing, self._mast).ranges(on_body)
        ranges = np.minimum(self._to_scenery(scan, on_body, offsets_s, random), to_own_body)
        if scan.arms:
            ranges = np.minimum(ranges, _to_arms(scan.arms, scan.mount.offset_m, on_body.T))

        ranges += random.normal(0, scan.noise.sigma_m, count)
        strays = random.integers(count, size=random.binomial(count, scan.noise.stray_share))
        ranges[strays] = np.minimum(ranges[strays], STRAY_REACH_M) * random.uniform(*STRAY_RANGE, len(strays))
        heard = (ranges >= hardware.min_range_m) & (ranges <= hardware.max_range_m)
        if scan.lost_share:
            heard &= random.random(count) >= scan.lost_share
        on_sensor *= np.where(heard, ranges, 0.0).astype(np.float32)
        return np.stack([*on_sensor, offsets_s], axis=1, dtype=np.float32).compress(heard, axis=0)

    def _to_scenery(self, scan: Scan, on_body: Floats, offsets_s: Doubles, random: np.random.Generator) -> Doubles:
        """Each ray leaves from where the sensor truly was as it fired, and meets only what was there by then."""
        last = scan.moments[-1]
        here, end_ns = last.pose, last.state.stamp_ns  # Tracking from here keeps single precision exact anywhere.
        track = Track(
            [(moment.state.stamp_ns - end_ns) / 1e9 for moment in scan.moments],
            [(m.pose.x - here.x, m.pose.y - here.y, m.height_m, m.roll, m.pitch, m.pose.yaw) for m in scan.moments],
        )
        frames = track.at(offsets_s)
        x, y, z = frames.place(np.array(scan.mount.offset_m, np.float32))
        origins = np.stack([x + np.float64(here.x), y + np.float64(here.y), z], axis=1)
        directions = np.stack(frames.turn(on_body), axis=1, dtype=float)
        changes = np.searchsorted(offsets_s, [(staging.since_ns - end_ns) / 1e9 for staging in scan.stagings[1:]])
        parts = zip(scan.stagings, np.split(origins, changes), np.split(directions, changes), strict=True)
        return np.concatenate([self._stage(each.props).echoes(a, b, random) for each, a, b in parts])


def _to_arms(angles: tuple[float, ...], lens: Triple, directions: Floats) -> Floats:
    """Each arm is a string of balls."""
    centres = (skeleton.beads(angles) - lens).astype(np.float32)
    along = directions @ centres.T
    depths_squared = along**2 - (centres**2).sum(axis=1) + ARM_RADIUS_M**2
    rays, balls = np.nonzero((depths_squared > 0) & (along > 0))
    ranges = np.full(len(directions), np.inf, np.float32)
    np.minimum.at(ranges, rays, along[rays, balls] - np.sqrt(depths_squared[rays, balls]))
    return ranges


@cache
def _own_body(name: BodyName, lens: Triple, swing: float, mast: bool) -> Silhouette:
    hardware = HARDWARE[name]
    return Silhouette([*hardware.shape(swing), *([hardware.mast] if mast else [])], lens)


class Photographer:
    def __init__(self, world: World, body: Body, rig: Rig) -> None:
        self._world = world
        self._rig = rig
        self._base_height_m = body.base_height_m
        self._usual_place = CameraPlace(body.build.mast_m)
        self._draw = lru_cache(maxsize=1)(self._pictures)  # A robot at rest costs no drawing.

    def views(self, exposure: Exposure) -> Views:
        moment, place = exposure.moment, exposure.camera or self._usual_place
        z = round(moment.height_m - self._base_height_m + place.height_m, 3)
        images = self._draw(moment.pose.compose(Pose(place.ahead_m)), z, exposure.props)
        return Views(moment.state.stamp_ns, moment.state.pose, images, FIELD_OF_VIEW, *place)

    def _pictures(self, pose: Pose, z: float, props: tuple[Prop, ...]) -> tuple[NDArray[np.uint8], ...]:
        rig = self._rig
        eyes = [
            Eye(pose.compose(Pose(yaw=-index * math.pi / 2)), z, rig.pitched_down.get(name, 0.0))
            for index, name in enumerate(VIEW_NAMES)
        ]
        drawn = self._world.render(eyes, FIELD_OF_VIEW, Stage(self._world, props).visible())
        images = dict(zip(VIEW_NAMES, drawn, strict=True))
        for name in rig.mirrored:
            images[name] = images[name][:, ::-1].copy()
        if rig.swapped:
            first, second = rig.swapped
            images[first], images[second] = images[second], images[first]
        for image in images.values():
            image.setflags(write=False)  # The next caller may be handed the same pictures.
        return tuple(images.values())
