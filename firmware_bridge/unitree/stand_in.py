"""Where the robot offers no odometry: its raw senses in, and an estimate out, on a topic of navd's own.

The drive and the LiDAR read that topic whenever the robot's is silent, so they treat both alike, staleness included.
"""

import math
import time
from typing import NamedTuple

from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import Attitude, BodyState
from firmware_bridge.registration import Floats
from firmware_bridge.unitree import topics
from firmware_bridge.unitree.arrivals import Arrivals
from firmware_bridge.unitree.point_cloud import read_returns, stamp_ns
from firmware_bridge.unitree.robot import Robot
from firmware_bridge.unitree.session import Session

TAKING_OVER_NS = 3_000_000_000  # Of hearing the robot's IMU, and none of its odometry.
_SILENCE_NS = 1_000_000_000


class Returns(NamedTuple):
    returns: Floats  # As in a `Sweep`.
    end_ns: int


class OdometryStandIn:
    def __init__(self, interface: str, robot: Robot) -> None:
        self._session = session = Session(interface)
        self._sweep_s = 1 / robot.body.lidar_rate_hz
        self._own = session.reader(robot.odometry)
        self._imu = session.reader(topics.G1_QUICK_LOW_STATE)
        self._clouds = session.reader(robot.cloud)
        self._estimates = session.writer(topics.ESTIMATED_ODOMETRY)
        self._imu_arrivals, self._cloud_arrivals = Arrivals(), Arrivals()
        self._imu_ns = self._unneeded_ns = 0

    @property
    def is_needed(self) -> bool:
        """As of the last `attitude`."""
        return self._imu_ns - self._unneeded_ns > TAKING_OVER_NS

    def attitude(self) -> Attitude | None:
        """The newest since the last call."""
        now_ns = time.monotonic_ns()
        if self._own.take() or (now_ns - self._imu_ns > _SILENCE_NS and not self.is_needed):
            self._unneeded_ns = now_ns
        for message, written_ns in self._imu.take():
            angles = message["imu_state"]["rpy"].tolist()
            if math.isfinite(sum(angles)):
                self._imu_ns = max(self._imu_ns + 1, self._imu_arrivals.sent_ns(written_ns, now_ns))
                return Attitude(self._imu_ns, *angles)
        return None

    def sweep(self) -> Returns | None:
        for message, _ in self._clouds.take():
            end_ns = self._cloud_arrivals.sent_ns(stamp_ns(message), time.monotonic_ns())
            try:
                return Returns(read_returns(message, self._sweep_s), end_ns)
            except ValueError as error:
                self._clouds.complain(error)
        return None

    def publish(self, state: BodyState) -> None:
        message = topics.SPORT_STATE.blank()
        message["position"] = *state.pose.xy, state.height_m
        message["imu_state"]["rpy"] = state.roll, state.pitch, state.pose.yaw
        message["velocity"] = *Pose(yaw=state.pose.yaw).compose(Pose(state.twist.vx, state.twist.vy)).xy, 0.0
        message["yaw_speed"] = state.twist.yaw_rate
        self._estimates.write(message, state.stamp_ns)

    def close(self) -> None:
        self._session.close()
