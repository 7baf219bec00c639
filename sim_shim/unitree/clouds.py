"""A sweep as each robot's LiDAR driver packs it."""

from typing import Any, NamedTuple

import numpy as np
from unitree_sdk2py.idl.builtin_interfaces.msg.dds_ import Time_
from unitree_sdk2py.idl.sensor_msgs.msg.dds_ import PointField_
from unitree_sdk2py.idl.std_msgs.msg.dds_ import Header_

from firmware_bridge.bodies import Body
from firmware_bridge.registration import Sweep
from firmware_bridge.unitree import topics
from firmware_bridge.unitree.formats import Message
from sim_shim.hardware import HARDWARE
from sim_shim.unitree.clock import robot_ns

_DATATYPES = {"u2": 4, "f4": 7}
_FIELDS = {"x": "f4", "y": "f4", "z": "f4", "intensity": "f4", "ring": "u2", "time": "f4"}


class Packing(NamedTuple):
    frame: str
    offsets: tuple[int, ...]
    point_bytes: int
    ticks_per_s: float
    keeps_misses: bool  # As points at the origin.


PACKINGS = {
    "go2": Packing("utlidar_lidar", (0, 4, 8, 16, 20, 24), 32, 1, keeps_misses=False),
    "g1": Packing("livox_frame", (0, 4, 8, 12, 16, 18), 22, 1e9, keeps_misses=True),
}


def pack(sweep: Sweep, body: Body) -> Message:
    packing, sweep_s, returns = PACKINGS[body.name], 1 / body.lidar_rate_hz, sweep.returns
    count = max(len(returns), HARDWARE[body.name].returns_per_sweep if packing.keeps_misses else 0)
    layout: Any = {"names": [*_FIELDS], "formats": [*_FIELDS.values()], "offsets": packing.offsets}
    points = np.zeros(count, np.dtype(layout | {"itemsize": packing.point_bytes}))
    for axis, column in zip("xyz", returns.T, strict=False):
        points[axis][: len(returns)] = column
    points["time"][: len(returns)] = (returns[:, 3] + sweep_s) * packing.ticks_per_s
    fields = [
        PointField_(name, offset, _DATATYPES[kind], 1)
        for (name, kind), offset in zip(_FIELDS.items(), packing.offsets, strict=True)
    ]
    began = Time_(*divmod(robot_ns(sweep.states[-1].stamp_ns - round(sweep_s * 1e9)), 10**9))
    data = points.view(np.uint8).tobytes()
    return topics.CLOUD.make(
        Header_(began, packing.frame), 1, count, fields, False, packing.point_bytes, len(data), data, True
    )
