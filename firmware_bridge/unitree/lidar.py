"""The robot's LiDAR, placed by its odometry."""

import time
from collections import deque
from typing import Any

import numpy as np

from firmware_bridge.bodies import Mount
from firmware_bridge.interfaces import BodyState, Cloud
from firmware_bridge.registration import Floats, Sweep, register
from firmware_bridge.unitree.arrivals import MAX_DELAY_NS, Arrivals
from firmware_bridge.unitree.formats import Message
from firmware_bridge.unitree.odometry import Odometry
from firmware_bridge.unitree.pacing import STATE_LIFETIME_NS
from firmware_bridge.unitree.robot import Robot
from firmware_bridge.unitree.session import Session

# PointField's codes, from 1.
DATATYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))

_ODOMETRY_PERIOD_S = 0.002  # The quickest there is.
_LOOK_S = 0.02


class UnitreeLidar:
    def __init__(self, interface: str, robot: Robot, mount: Mount) -> None:
        self._mount = mount
        self._sweep_s = 1 / robot.body.lidar_rate_hz
        depth = round((self._sweep_s + MAX_DELAY_NS / 1e9) / _ODOMETRY_PERIOD_S)
        self._session = Session(interface)
        self._odometry = Odometry(self._session, robot, depth)
        self._clouds = self._session.reader(robot.cloud)
        self._states: deque[BodyState] = deque(maxlen=depth)
        self._arrivals = Arrivals()

    def read(self, timeout_s: float) -> Cloud | None:
        deadline = time.monotonic() + timeout_s
        while True:
            # Odometry is decoded while waiting, so that little is left to do when a cloud comes.
            self._clouds.wait(min(_LOOK_S, deadline - time.monotonic()))
            heard, arrived_ns = self._clouds.take(), time.monotonic_ns()
            self._states += self._odometry.take()
            try:
                if heard and (cloud := self._place(heard[-1].message, arrived_ns)):
                    return cloud
            except ValueError as error:
                self._clouds.complain(error)
            if time.monotonic() >= deadline:
                return None

    def close(self) -> None:
        self._session.close()

    def _place(self, message: Message, arrived_ns: int) -> Cloud | None:
        stamp = message.header.stamp
        end_ns = self._arrivals.sent_ns(stamp.sec * 10**9 + stamp.nanosec, arrived_ns)
        began_ns = end_ns - round(self._sweep_s * 1e9) - STATE_LIFETIME_NS
        states = [state for state in self._states if began_ns <= state.stamp_ns <= end_ns]
        if not states or end_ns - states[-1].stamp_ns > STATE_LIFETIME_NS:
            return None  # Where the robot stood is not known, and a guess would draw walls in the wrong place.
        returns = read_returns(message, self._sweep_s)
        returns[:, 3] += (end_ns - states[-1].stamp_ns) / 1e9
        return register(Sweep(returns, states), self._mount)


def read_returns(message: Message, sweep_s: float) -> Floats:
    """A PointCloud2 as `Sweep.returns`, by its own description of its points."""
    fields = {field.name: field for field in message.fields if field.datatype in DATATYPES}
    count = message.width * message.height
    if count == 0:
        return np.empty((0, 4), np.float32)
    if not fields.keys() >= set("xyz") or message.row_step not in (0, message.width * message.point_step):
        raise ValueError("its points are not packed rows of x, y and z")
    used = [fields[name] for name in ("x", "y", "z", "time") if name in fields]
    order = ">" if message.is_bigendian else "<"
    layout: Any = {
        "names": [field.name for field in used],
        "formats": [order + DATATYPES[field.datatype] for field in used],
        "offsets": [field.offset for field in used],
        "itemsize": message.point_step,
    }
    points: Any = np.frombuffer(message.data, np.dtype(layout), count)
    x, y, z = (points[axis].astype(np.float32) for axis in "xyz")
    # The times are in seconds on one LiDAR and nanoseconds on another, so only their proportions are used.
    times = points["time"].astype(float) if "time" in fields else np.zeros(1)
    if not 0 < np.ptp(times) < np.inf:
        times = np.arange(count, dtype=float)
    offsets_s = (times - times.max()) * (sweep_s / (np.ptp(times) or 1))
    echoed = (x != 0) | (y != 0) | (z != 0)  # A Mid-360 reports a ray that met nothing as a point at the origin.
    return np.stack([column[echoed] for column in (x, y, z, offsets_s.astype(np.float32))], axis=1)
