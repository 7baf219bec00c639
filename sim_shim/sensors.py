"""The LiDAR and the cameras: from the truth about a body to what its sensors report."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from firmware_bridge.bodies import Body, BodyName
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import VIEW_NAMES, Views
from firmware_bridge.registration import Sweep, Track, mount_rotation
from sim_shim.hardware import HARDWARE
from sim_shim.scenery.box_world import BoxSet
from sim_shim.walker import Moment
from sim_shim.worlds import World

RANGE_NOISE_M = 0.02
STRAY_SHARE = 0.0005
STRAY_RANGE = (0.05, 1.5)  # Of the true range: dust before a surface, and reflections that seem to lie behind it.
STRAY_REACH_M = 8.0
FIELD_OF_VIEW = math.radians(120)


def scan(world: World, body: Body, moments: Sequence[Moment], seed: int) -> Sweep:
    """The sweep that ends at the last moment. Each ray leaves from where the sensor truly was as it fired."""
    hardware, end_ns = HARDWARE[body.name], moments[-1].state.stamp_ns
    count = hardware.returns_per_sweep
    offsets_s = np.arange(1 - count, 1) / (count * body.lidar_rate_hz)
    azimuth, elevation = hardware.scan(end_ns / 1e9 + offsets_s)
    azimuth, elevation = (azimuth % math.tau).astype(np.float32), elevation.astype(np.float32)
    on_sensor = np.stack(
        [np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)], 1
    )
    on_body = on_sensor @ mount_rotation(body.lidar).T
    lens = np.tile(np.array(body.lidar.offset_m, np.float32), (count, 1))

    here = moments[-1].pose  # Tracking relative to this keeps single precision exact far from the world's origin.
    track = Track(
        [(moment.state.stamp_ns - end_ns) / 1e9 for moment in moments],
        [(m.pose.x - here.x, m.pose.y - here.y, m.height_m, m.roll, m.pitch, m.pose.yaw) for m in moments],
    )
    origins, tips = track.place(np.stack([lens, lens + on_body]), offsets_s.astype(np.float32)).astype(float)
    own_body = _own_body(body.name, round(moments[len(moments) // 2].swing, 1))
    ranges = np.minimum(
        world.ranges(origins + np.array([here.x, here.y, 0.0]), tips - origins),
        own_body.ranges(lens.astype(float), on_body.astype(float)),
    )

    random = np.random.default_rng([abs(seed), end_ns])
    ranges += random.normal(0, RANGE_NOISE_M, count)
    strays = random.integers(count, size=random.binomial(count, STRAY_SHARE))
    ranges[strays] = np.minimum(ranges[strays], STRAY_REACH_M) * random.uniform(*STRAY_RANGE, len(strays))
    heard = (ranges >= hardware.min_range_m) & (ranges <= hardware.max_range_m)
    returns = np.column_stack([on_sensor[heard] * ranges[heard, None], offsets_s[heard]]).astype(np.float32)
    return Sweep(returns, [moment.state for moment in moments])


@cache
def _own_body(name: BodyName, swing: float) -> BoxSet:
    return BoxSet(HARDWARE[name].shape(swing))


def photograph(world: World, body: Body, moment: Moment) -> Views:
    height_m = HARDWARE[body.name].camera_height_m
    eyes = [moment.pose.compose(Pose(yaw=-index * math.pi / 2)) for index in range(len(VIEW_NAMES))]
    images = world.render(eyes, moment.height_m - body.base_height_m + height_m, FIELD_OF_VIEW)
    return Views(moment.state.stamp_ns, moment.state.pose, images, FIELD_OF_VIEW, height_m)
