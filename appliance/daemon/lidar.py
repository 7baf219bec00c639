"""Clouds into the terrain grid."""

import contextlib
import time
from collections.abc import Callable

import msgpack

from appliance.daemon.arm_mask import ArmMask
from appliance.daemon.child import Child
from appliance.daemon.hosting.surroundings import read_keepsake
from appliance.field.calibration.stored import Calibration
from appliance.ipc.mailbox import Letter, Mailbox
from appliance.terrain import mapper
from appliance.terrain.patches import Patch
from appliance.topics import channels
from firmware_bridge.bridges import open_bridge
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import Bridge

POLL_S = 0.2


def run(child: Child) -> None:
    calibrations = child.bus.reader(channels.CALIBRATION)
    vouches = Mailbox(child.runtime.mailbox("lidar"))
    mapper.warm_up()
    bridge = open_bridge(child.config.robot)
    child.enter_realtime()
    while child.beat():
        if (in_force := calibrations.latest()) is None:
            time.sleep(POLL_S)
            continue
        calibration = Calibration.model_validate_json(in_force.json)
        _map(child, bridge, vouches, calibration, until=calibrations.news)


def _map(child: Child, bridge: Bridge, vouches: Mailbox, calibration: Calibration, until: Callable[[], object]) -> None:
    """A new calibration comes only while disarmed, and voids the map that the old one drew."""
    clouds, grids = child.bus.writer(channels.CLOUDS), child.bus.writer(channels.GRIDS)
    terrain = mapper.Mapper(calibration.on(child.body), calibration.mask, read_keepsake(child.config.state_dir))
    arms, published_ns = ArmMask(child), 0
    with contextlib.closing(bridge.lidar(calibration.lidar)) as lidar:
        while child.beat() and not until():
            if (cloud := lidar.read(POLL_S)) is None or (cloud := arms.applied_to(cloud)) is None:
                continue
            if terrain.ready and (early := terrain.glance(cloud)) and early.stamp_ns > published_ns:
                published_ns = early.stamp_ns
                grids.send(early)
            terrain.integrate(cloud)
            # A stamp names exactly one grid, so that a recording can say which was in force.
            if terrain.ready and (grid := terrain.grid()) and grid.stamp_ns > published_ns:
                published_ns = grid.stamp_ns
                asked = [letter for letter in vouches.collect() if letter.is_awaited()]
                answers = [_vouch(terrain, letter, cloud.state.pose) for letter in asked]
                grids.send(terrain.grid() or grid)
                for letter, answer in zip(asked, answers, strict=True):
                    letter.answer(answer)
            clouds.send(cloud.at_most(channels.MAX_CLOUD_POINTS))


def _vouch(terrain: mapper.Mapper, letter: Letter, pose: Pose) -> float:
    """For a patch, or else for the blind ring."""
    word = msgpack.unpackb(letter.payload)
    return terrain.vouch(pose) if word == "vouch" else terrain.vouch_for(Patch(*word), pose)
