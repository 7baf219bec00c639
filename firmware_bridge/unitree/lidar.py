"""The robot's LiDAR, placed by its odometry."""

import time
from collections import deque

from firmware_bridge.bodies import Mount
from firmware_bridge.interfaces import BodyState, Cloud
from firmware_bridge.registration import Sweep, register
from firmware_bridge.unitree.arrivals import MAX_DELAY_NS, Arrivals
from firmware_bridge.unitree.formats import Message
from firmware_bridge.unitree.odometry import Odometry
from firmware_bridge.unitree.pacing import STATE_LIFETIME_NS
from firmware_bridge.unitree.point_cloud import read_returns, stamp_ns
from firmware_bridge.unitree.robot import Robot
from firmware_bridge.unitree.session import Session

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
        end_ns = self._arrivals.sent_ns(stamp_ns(message), arrived_ns)
        began_ns = end_ns - round(self._sweep_s * 1e9) - STATE_LIFETIME_NS
        states = [state for state in self._states if began_ns <= state.stamp_ns <= end_ns]
        if not states or end_ns - states[-1].stamp_ns > STATE_LIFETIME_NS:
            return None  # Where the robot stood is not known, and a guess would draw walls in the wrong place.
        returns = read_returns(message, self._sweep_s)
        returns[:, 3] += (end_ns - states[-1].stamp_ns) / 1e9
        return register(Sweep(returns, states), self._mount)
