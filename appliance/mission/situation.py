"""What a mission's threads share."""

import math
from dataclasses import dataclass, field
from typing import Any

from appliance.mission.compass import bearing_deg, map_xy
from appliance.mission.memory import STEP_M, RouteMemory
from appliance.mission.observed_map import ObservedMap
from appliance.mission.ports import Journal, RobotPort
from appliance.mission.settings import MissionSettings
from appliance.safety.latch import Mode
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import Views

VIEWS_LIFETIME_NS = 1_500_000_000


@dataclass
class Spent:
    steps: int = 0
    turns: int = 0
    seconds: float = 0.0  # The mission's clock, which stands still during a pause.
    policy_steps: int = 0  # Predictions that were acted on.
    panoramas: int = 0
    reviews: int = 0


@dataclass
class Situation:
    settings: MissionSettings
    robot: RobotPort
    journal: Journal
    memory: RouteMemory
    spent: Spent
    observed: ObservedMap = field(default_factory=ObservedMap)
    link_up: bool = True

    @property
    def pose(self) -> Pose:
        return self.memory.pose

    @property
    def paused(self) -> bool:
        return self.robot.report().mode is not Mode.RUNNING

    @property
    def steps_left(self) -> int:
        return max(self.settings.step_budget - self.spent.steps, 0)

    def charge_walk(self, metres: float) -> int:
        """A step for every 0.25 m begun, forgiving the follower's last few centimetres."""
        steps = min(math.ceil(metres / STEP_M - 0.25), self.steps_left)
        self.spent.steps += steps
        return steps

    def views(self, since_ns: int = 0) -> Views | None:
        """The newest views, unless they are old or were taken before `since_ns`."""
        views = self.robot.views()
        fresh = views is not None and views.stamp_ns >= max(since_ns, self.robot.now_ns() - VIEWS_LIFETIME_NS)
        return views if fresh else None

    def grow_map(self, views: Views | None) -> None:
        if grid := self.robot.terrain():
            self.observed.merge(grid, views)

    def whereabouts(self) -> dict[str, Any]:
        return {"you_are_at_xy": map_xy(self.pose.xy, self.memory.origin), "heading_deg": bearing_deg(self.pose.yaw)}
