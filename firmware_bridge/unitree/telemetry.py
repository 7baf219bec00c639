"""All that a robot says of its body unasked. It sends nothing, so it also serves a G1 under another controller."""

import os
import struct
import time

from firmware_bridge.interfaces import CONDITION_PERIOD_S, BodyState, Condition, Stance
from firmware_bridge.unitree import topics
from firmware_bridge.unitree.odometry import Odometry
from firmware_bridge.unitree.robot import Mode, Robot
from firmware_bridge.unitree.session import Session

STICK_DEAD_ZONE = 0.05  # Of full travel. A released stick does not rest at exactly zero.
REMOTE_LIFETIME_NS = 3_000_000_000
LOW_STATE_LIFETIME_NS = 500_000_000  # Ten messages.
REMOTE_BYTES = struct.Struct("<4xfff4xf16x")  # After a header and the keys: lx, rx, ry, a trigger, ly.

_LOOK_PERIOD_NS = 8_000_000


class Telemetry:
    def __init__(self, session: Session, robot: Robot) -> None:
        self._robot = robot
        self._odometry = Odometry(session, robot)
        self._low_states = session.reader(robot.low_state, 4)
        self._batteries = session.reader(robot.battery)
        self._remote_events = session.reader(topics.REMOTE, 16)  # These catch a flick between two low states.
        self._never_readable = os.eventfd(0)
        self._battery: float | None = None
        self._joints: tuple[float, ...] = ()
        self._short_wrists = False
        self._hottest_c: float | None = None
        self._remote_ns = self._stick_ns = self._looked_ns = self._low_state_ns = 0
        self._told = Condition(0, Stance.UNKNOWN)

    @property
    def mode(self) -> Mode | None:
        return self._odometry.mode

    def fileno(self) -> int:
        """Odometry comes every 2 to 4 ms, so every look finds it fresh, and waking for it would only cost."""
        return self._never_readable

    def state(self) -> BodyState | None:
        if (now_ns := time.monotonic_ns()) - self._looked_ns >= _LOOK_PERIOD_NS:
            self._looked_ns = now_ns
            self._read_slow_topics(now_ns)
        states = self._odometry.take()
        return states[-1]._replace(battery=self._battery) if states else None

    def condition(self, mode: Mode, rival_ns: int = 0, deaf: bool = False) -> Condition | None:
        """As of the last `state`, joined with what the side that commands knows."""
        now_ns, told = time.monotonic_ns(), self._told
        if not deaf and now_ns - self._low_state_ns > LOW_STATE_LIFETIME_NS:  # Blind to the sticks and the heat.
            mode, deaf = mode._replace(name=f"{mode.name}, but {self._robot.low_state.name} is silent"), True
        urgent = mode.stance, self._stick_ns, rival_ns, deaf
        is_news = urgent != (told.stance, told.stick_ns, told.rival_ns, told.deaf)
        if not is_news and now_ns - told.stamp_ns < CONDITION_PERIOD_S * 1e9:
            return None
        remote_seen = self._remote_ns > 0 and now_ns - self._remote_ns < REMOTE_LIFETIME_NS
        motors = self._hottest_c, self._joints, self._short_wrists
        self._told = Condition(now_ns, mode.stance, mode.name, remote_seen, self._stick_ns, rival_ns, deaf, *motors)
        return self._told

    @property
    def stick_ns(self) -> int:
        return self._stick_ns

    def close(self) -> None:
        os.close(self._never_readable)

    def _read_slow_topics(self, now_ns: int) -> None:
        for low_state, _ in self._low_states.take():
            motors = low_state["motor_state"][: self._robot.joint_count]
            self._joints, self._hottest_c = tuple(motors["q"].tolist()), self._robot.hottest_c(motors)
            self._low_state_ns, self._short_wrists = now_ns, self._robot.has_short_wrists(low_state)
            if any(remote := low_state["wireless_remote"].tobytes()):
                self._hear_sticks(REMOTE_BYTES.unpack(remote), now_ns)
        for event, _ in self._remote_events.take():
            self._hear_sticks(event.item()[:4], now_ns)
        for message, _ in self._batteries.take():
            self._battery = min(self._robot.charge_percent(message) / 100, 1.0)

    def _hear_sticks(self, axes: tuple[float, ...], now_ns: int) -> None:
        self._remote_ns = now_ns
        if not all(abs(axis) <= STICK_DEAD_ZONE for axis in axes):
            self._stick_ns = now_ns
