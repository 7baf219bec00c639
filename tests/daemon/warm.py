"""Run as a script: prints what `lidar` and `control` still load, compile or import once they have warmed up."""

import dataclasses
import gc
import pickle
import sys
from pathlib import Path

from appliance.control.controller import Controller
from appliance.control.ticks import Inputs
from appliance.daemon import control, lidar
from appliance.terrain.grid import Grid
from appliance.terrain.keepsake import Keepsake
from appliance.terrain.own_arms import tuck_arms_in
from appliance.terrain.patches import Patch
from firmware_bridge.compiling import _Kernel
from firmware_bridge.geometry import Pose, Twist
from firmware_bridge.registration import register


def loaded():
    kernels = (each for each in gc.get_objects() if type(each) is _Kernel and "_dispatcher" in vars(each))
    return {*sys.modules, *(f"{k._function.__name__}{types}" for k in kernels for types in k._dispatcher.signatures)}


def walk(body, sweeps, condition):
    terrain, controller = lidar.mapper.Mapper(body), Controller(body, epoch=1)
    for sweep in sweeps:
        cloud = tuck_arms_in(register(sweep, body.lidar), [condition, condition])
        terrain.glance(cloud)
        terrain.integrate(cloud)
        pose = cloud.state.pose
        terrain.vouch(pose)
        terrain.vouch_for(Patch([(0, 0), (1, 0), (1, 1)], 0.5), pose)
        grid = Grid.from_bytes(terrain.grid().to_bytes())
        control.zone.limit(grid, body, pose, Twist(1, 0, 0), 0)
        controller.tick(Inputs(cloud.stamp_ns, cloud.state, condition=condition), grid)
    jumped = cloud.state._replace(pose=Pose(pose.x + 1, pose.y))
    terrain.integrate(dataclasses.replace(cloud, state=jumped, origin=(pose.x + 1, pose.y, 0.5), fingerprint=0))
    lidar.mapper.Mapper(body, keepsake=Keepsake.of(grid, pose)).integrate(cloud)


if __name__ == "__main__":
    walks = pickle.loads(Path(sys.argv[1]).read_bytes())
    control.zone.warm_up()
    lidar.mapper.warm_up()
    before = loaded()
    assert any(name.startswith("_sweep(") for name in before)
    for each in walks:
        walk(*each)
    print(*sorted(loaded() - before), sep="\n", end="")
