"""Keeps what the senses last said, and runs the monitors on it."""

import math
from dataclasses import dataclass, field

from appliance.control.gait import Gait
from appliance.control.ticks import Inputs
from appliance.safety.faults import Code
from appliance.safety.gate import Surroundings
from appliance.safety.monitors import obedience, platform, sensors
from appliance.safety.monitors.odometry import OdometryMonitor
from appliance.safety.monitors.vitals import Vitals
from appliance.terrain.grid import Grid
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import BodyState, Condition


@dataclass
class Lookout:
    gait: Gait = field(default_factory=Gait)
    condition: Condition | None = None
    odometry: OdometryMonitor = field(default_factory=OdometryMonitor)
    start: obedience.StartMonitor = field(default_factory=obedience.StartMonitor)
    vitals: Vitals = field(default_factory=Vitals)
    events: list[Code] = field(default_factory=list)  # Of this tick alone.

    def sense(self, inputs: Inputs, body: Body, commanded: bool, step_s: float) -> Pose:
        """Take in what has arrived, and return the step that the robot has made since the last tick."""
        before, self.events = self.gait.pose, []
        self.condition = inputs.condition or self.condition
        self.odometry.spend(step_s, commanded, inputs.now_ns)
        if inputs.state and self._is_usable(inputs.state):
            if self.odometry.has_jumped(inputs.state, body):
                before, self.gait = None, Gait()
                self.events.append(Code.ODOMETRY_JUMP)
            self.gait.update(inputs.state, body)
        if ignored := self.start.check(commanded, self.gait.at_rest, step_s):
            self.events.append(ignored)
        return before.relative(self.gait.pose) if before and self.gait.pose else Pose()

    def surroundings(self, grid: Grid | None, now_ns: int) -> Surroundings | None:
        if grid is None or self.gait.raw is None or self.gait.pose is None:
            return None
        age_ns = now_ns - min(grid.stamp_ns, self.gait.raw.stamp_ns)
        return Surroundings(grid, self.gait.pose, max(age_ns, 0) / 1e9)

    def senses(self, grid: Grid | None, body: Body, now_ns: int) -> list[Code]:
        """What is wrong with the senses themselves."""
        raw = self.gait.raw
        stale = sensors.stale(raw.stamp_ns if raw else None, grid.stamp_ns if grid else None, now_ns)
        return [*stale, Code.ODOMETRY_FROZEN] if self.odometry.is_frozen(body) else stale

    def health(self, now_ns: int) -> tuple[Code, ...]:
        raw, condition = self.gait.raw, self.condition
        return self.vitals.check(raw.battery if raw else None, condition.hottest_motor_c if condition else None, now_ns)

    def conduct(self, body: Body, armed: bool, now_ns: int) -> list[Code]:
        """What is wrong with how the robot stands and moves. Unless navd has it, that is its operator's affair."""
        leaning = self.gait.raw and platform.balance(self.gait.raw, body)
        return [*self.events, *platform.readiness(self.condition, armed, now_ns), *([leaning] if leaning else [])]

    def _is_usable(self, state: BodyState) -> bool:
        """Anything else is left to go stale, which stops the robot."""
        is_newer = self.gait.raw is None or state.stamp_ns > self.gait.raw.stamp_ns
        return is_newer and all(map(math.isfinite, (*state.pose, *state.twist, state.roll, state.pitch)))
