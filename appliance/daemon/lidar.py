"""Clouds into the terrain grid."""

import contextlib

from appliance.daemon.child import Child
from appliance.ipc.mailbox import Mailbox
from appliance.terrain import mapper
from appliance.topics import channels
from firmware_bridge.bridges import open_bridge

POLL_S = 0.2


def run(child: Child) -> None:
    clouds, grids = child.bus.writer(channels.CLOUDS), child.bus.writer(channels.GRIDS)
    vouches = Mailbox(child.runtime.mailbox("lidar"))
    terrain = mapper.Mapper(child.body)
    mapper.warm_up()
    bridge = open_bridge(child.config.robot)
    child.enter_realtime()
    published_ns = 0
    with contextlib.closing(bridge.lidar(child.body.lidar)) as lidar:
        while child.beat():
            if (cloud := lidar.read(POLL_S)) is None:
                continue
            if terrain.ready and (early := terrain.glance(cloud)) and early.stamp_ns > published_ns:
                published_ns = early.stamp_ns
                grids.send(early)
            terrain.integrate(cloud)
            # A stamp names exactly one grid, so that a recording can say which was in force.
            if terrain.ready and (grid := terrain.grid()) and grid.stamp_ns > published_ns:
                published_ns = grid.stamp_ns
                asked = [letter for letter in vouches.collect() if letter.is_awaited()]
                radius_m = terrain.vouch(cloud.state.pose) if asked else None
                grids.send((terrain.grid() or grid) if asked else grid)
                for letter in asked:
                    letter.answer(radius_m)
            clouds.send(cloud)
