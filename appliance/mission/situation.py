"""What a mission's threads share."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from appliance.control.orders import Budget
from appliance.link.robot_end import MAX_AGE_NS
from appliance.mission.compass import bearing_deg, map_xy
from appliance.mission.inquiry.findings import Findings
from appliance.mission.map_frame import MapFrame
from appliance.mission.memory import STEP_M, RouteMemory, Spot
from appliance.mission.motion import Motion
from appliance.mission.observed_map import ObservedMap
from appliance.mission.outcomes import Halt
from appliance.mission.ports import VIEWS_LIFETIME_NS, Journal, RobotPort
from appliance.mission.settings import MissionSettings
from appliance.safety.latch import Mode
from appliance.terrain import paths
from appliance.terrain.grid import Cell, Grid
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import Views

SHADOW_LENIENCY_S = 60.0  # For the person with the remote to get going.


@dataclass
class Spent:
    steps: int = 0
    turns: int = 0
    seconds: float = 0.0  # The mission's clock, which stands still during a pause.
    policy_steps: int = 0  # Predictions that were acted on.
    panoramas: int = 0
    reviews: int = 0


@dataclass
class Tally:
    """What one move has come to, leaving out whatever a person did with the robot during a pause."""

    walked_m: float = 0.0
    turned: float = 0.0
    protective_stops: list[str] = field(default_factory=list)

    def status(self) -> dict[str, Any]:
        return {"turned_deg": round(math.degrees(self.turned), 1) + 0.0, "walked_m": round(self.walked_m, 2)}


@dataclass
class Situation:
    settings: MissionSettings
    robot: RobotPort
    journal: Journal
    memory: RouteMemory
    shadow: bool = False  # A person drives, and orders reach no robot.
    frame: MapFrame = field(default_factory=MapFrame)
    spent: Spent = field(default_factory=Spent)
    tally: Tally = field(default_factory=Tally)
    observed: ObservedMap = field(default_factory=ObservedMap)
    findings: Findings | None = None  # In a bundle that searches.
    notices: list[str] = field(default_factory=list)  # What the planner has yet to be told.
    unheard_s: float = 0.0  # Since the planner was last known to be there.
    retreating: bool = False
    awaiting: str = ""  # What the running call needs of the operator, in words for them.
    frame_began_ns: int = 0  # Grids and views from before then lie in a frame of odometry that is void.
    upset: Halt | None = None  # The last event that outdated the planner's plans. Compared by identity.
    veto: Halt | None = None  # Set if the running call was planned before that event.
    motion: Motion | None = None  # The newest.
    stepped_back_from: list[Pose] = field(default_factory=list)  # In that motion.
    probe: Callable[[Pose, float], tuple[float, Cell]] | None = None  # Answers `walkable_m` in place of the terrain.

    @property
    def link_up(self) -> bool:
        return self.unheard_s < MAX_AGE_NS / 1e9

    @property
    def pose(self) -> Pose:
        """In the odometry frame, as the terrain, the views and every path are. Memory and map are in the map frame."""
        return self.to_odometry(self.memory.pose)

    def to_map(self, odometry: Pose) -> Pose:
        return self.frame.to_map(odometry)

    def to_odometry(self, on_map: Pose) -> Pose:
        return self.frame.to_odometry(on_map)

    def spot_at(self, odometry: Pose) -> Spot:
        return self.memory.spot_at(self.to_map(odometry))

    @property
    def paused(self) -> bool:
        return self.robot.report().mode is not Mode.RUNNING

    @property
    def leniency_s(self) -> float:
        return SHADOW_LENIENCY_S if self.shadow else 0.0

    @property
    def steps_left(self) -> int:
        return max(self.settings.step_budget - self.spent.steps, 0)

    @property
    def step_m(self) -> float:
        return (self.settings.asking and self.settings.asking.step_m) or STEP_M

    @property
    def metres_left(self) -> float:
        return self.steps_left * self.step_m

    @property
    def is_spent(self) -> bool:
        """A question can still be answered with no step left."""
        return not (self.steps_left or self.settings.asking)

    def take_hold(self, holder: str, budget: Budget) -> Motion:
        body, wait_s = self.robot.body, self.leniency_s
        # Commands are charged whether or not the robot obeys them, so waiting for a person costs metres too.
        budget = budget.plus(wait_s, wait_s * body.max_forward_mps, wait_s * body.max_yaw_rate)
        self.motion = Motion(self.robot, holder, budget, wait_s, self.retreating)
        self.stepped_back_from = []
        if self.veto and not self.retreating:
            self.motion.end(self.veto)
        return self.motion

    def charge_walk(self, metres: float) -> int:
        """Every step begun counts, forgiving the follower's last few centimetres."""
        steps = min(max(math.ceil((metres - STEP_M / 4) / self.step_m), 0), self.steps_left)
        self.spent.steps += steps
        return steps

    def views(self, since_ns: int = 0) -> Views | None:
        """The newest views, unless they are old or were taken before `since_ns`."""
        views, oldest_ns = self.robot.views(), self.robot.now_ns() - VIEWS_LIFETIME_NS
        return views if views and views.stamp_ns >= max(since_ns, oldest_ns, self.frame_began_ns) else None

    def terrain(self) -> Grid | None:
        grid = self.robot.terrain()
        return grid if grid and grid.stamp_ns >= self.frame_began_ns else None

    def walkable_m(self, pose: Pose, turn: float) -> tuple[float, Cell]:
        """How far the robot could walk that way, and what ends that."""
        if self.probe:
            return self.probe(pose, turn)
        grid = self.terrain()
        return paths.walkable_m(grid, self.robot.body, pose, turn) if grid else (0.0, Cell.UNKNOWN)

    def grow_map(self, views: Views | None) -> None:
        if grid := self.terrain():
            self.observed.merge(grid, views, self.frame.odometry)

    def whereabouts(self) -> dict[str, Any]:
        pose = self.memory.pose
        return {"you_are_at_xy": map_xy(pose.xy, self.memory.origin), "heading_deg": bearing_deg(pose.yaw)}

    def step_count(self) -> dict[str, int]:
        return {"steps_taken_total": self.spent.steps, "steps_remaining_approx": self.steps_left}
