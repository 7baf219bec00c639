"""The mission's own tools, with their motion done as in NavGPT-3's release.

Each step is followed by a yield, in which the mission's monitor adds it to the trail, the nodes and the map.
"""

import math
from collections.abc import Sequence
from typing import Any

from appliance.evaluation.episode import Position
from appliance.evaluation.suites.paths import densely
from appliance.evaluation.ways.steps.agent import Agent
from appliance.mission import evidence, tools, waypoints
from appliance.mission.compass import direction
from appliance.mission.delegation import ARRIVAL_STREAK, REVIEW_DUE, Driver, failure_of
from appliance.mission.detours import NO_LEEWAY, Leeway
from appliance.mission.memory import STEP_M
from appliance.mission.monitor import LOST_M
from appliance.mission.nodes import STOREY_M
from appliance.mission.outcomes import ARRIVED, Halt, Outcome
from appliance.mission.situation import Situation
from appliance.mission.task import Task
from appliance.mission.threads import Job, Reply
from appliance.mission.walking import Walker
from firmware_bridge.geometry import Point, Pose, length_m, wrap

BLOCKED = Halt(Outcome.BLOCKED, "A wall or other obstacle is in the way.", "obstacle")


def agent_of(situation: Situation) -> Agent:
    assert isinstance(situation.robot, Agent)
    return situation.robot


class StepWalker(Walker):
    def __init__(
        self, situation: Situation, holder: str, metres: float, radians: float, leeway: Leeway = NO_LEEWAY
    ) -> None:
        super().__init__(situation, holder, metres, radians, leeway)
        self._agent = agent_of(situation)
        self._tool = holder

    def turn(self, yaw: float, roughly: float) -> Job[Halt]:
        agent, turned = self._agent, self._situation.tally.turned
        if self._tool == tools.NavigatePrimitive.tool_name:
            roughly = math.copysign(math.radians(agent.rules.turn_deg), roughly)
        yield from self._visit([agent.position], wrap(agent.pose.yaw + roughly))
        self._situation.tally.turned = turned + roughly  # The monitor saw only where it ended.
        return ARRIVED

    def walk(self, points: Sequence[Point], final_yaw: float | None, backwards: bool = False) -> Job[Halt]:
        agent = self._agent
        if self._tool == tools.NavigateToNode.tool_name:
            return (yield from self._replay(points, final_yaw))
        if self._tool == tools.SearchOnward.tool_name:
            return (yield from self._trace(points, final_yaw))
        distance_m = length_m(points)
        steps = math.floor(distance_m / STEP_M + 1e-6)
        if steps and self._leeway.extra_m:
            way = agent.mesh.path(agent.position, agent.ahead(Pose(distance_m)))
            if len(way) > 1 and length_m([point[:2] for point in way]) <= distance_m + self._leeway.extra_m:
                self.has_left_line = len(way) > 2
                yield from self._visit(densely([agent.position, *way[1:]])[1:], agent.pose.yaw)
                # They call it arrived even where the target lay in a wall. A planner should hear that it fell short.
                return ARRIVED if math.dist(agent.pose.xy, points[-1]) <= STEP_M else BLOCKED
        for _ in range(steps):
            has_moved = agent.step(-STEP_M if backwards else STEP_M)
            yield from self._settle()
            if not has_moved:
                return BLOCKED
        return ARRIVED

    def _trace(self, points: Sequence[Point], final_yaw: float | None) -> Job[Halt]:
        """A way that was planned on the seen map. The navmesh only says where each step of it ends."""
        agent, halt, positions = self._agent, ARRIVED, [self._agent.position]
        for x, y, _ in densely([(*point, 0.0) for point in points])[1:] if points else ():
            positions.append(agent.mesh.try_step(positions[-1], (x, y, positions[-1][2]), True))
            if math.dist(positions[-1][:2], (x, y)) > 2 * STEP_M:
                halt = BLOCKED
                break
        yield from self._visit(positions[1:] or positions, agent.pose.yaw if final_yaw is None else final_yaw)
        return halt

    def _replay(self, points: Sequence[Point], final_yaw: float | None) -> Job[Halt]:
        """It is not checked for collisions. The trail has no heights, so they come from the visits that made it."""
        agent, earlier = self._agent, [visit.position for visit in self._agent.visits]
        positions = [agent.position]
        for x, y, _ in densely([(*point, 0.0) for point in points])[1:] if points else ():
            same_storey = (position for position in earlier if abs(position[2] - positions[-1][2]) < STOREY_M)
            positions.append((x, y, min(same_storey, key=lambda position: math.dist(position[:2], (x, y)))[2]))
        if final_yaw is None:
            final_yaw = direction(positions[-2][:2], positions[-1][:2]) if positions[1:] else agent.pose.yaw
        yield from self._visit(positions[1:] or positions, final_yaw)
        return ARRIVED

    def _visit(self, positions: Sequence[Position], yaw: float) -> Job[None]:
        """The VLA is shown only where this ends."""
        for number, position in enumerate(positions, start=1):
            self._agent.place(position, yaw)
            yield from self._settle(is_shown=number == len(positions))

    def _settle(self, is_shown: bool = True) -> Job[None]:
        self._agent.is_new_to_the_vla = is_shown
        yield
        self._situation.memory.mark_corner()


class StepDriver(Driver):
    """One look, one prediction, one waypoint."""

    def drive(self) -> Job[None]:
        situation, delegation, agent = self._situation, self._delegation, agent_of(self._situation)
        policy, arrivals, is_stuck = self._history.policy, 0, False
        delegation.halt = None
        while not delegation.halt:
            views = agent.views()
            assert views
            answer = policy.prediction(policy.predict(views, delegation.instructions[-1], keep=True))
            assert answer
            if failure := failure_of(answer):
                delegation.halt = failure
                return
            arrivals = arrivals + 1 if waypoints.suggest_arrival(answer.waypoints) else 0
            if arrivals >= ARRIVAL_STREAK and agent.drives_alone:
                delegation.halt = ARRIVED  # Alone, they stop in place of this step. Under a planner they take it.
                return
            self._count_step(views)
            situation.spent.policy_steps += 1
            before = agent.visits[-1]
            self._step(agent, answer.waypoints[agent.rules.waypoint], is_stuck)
            # Their test: the heading is exactly as it was, and so is some coordinate. On level ground the height is.
            after = agent.visits[-1]
            is_stuck = (
                delegation.steps > 1
                and after.yaw == before.yaw
                and any(map(math.isclose, before.position, after.position))
            )
            yield
            situation.memory.mark_corner()
            self.measure()
            delegation.halt = self._verdict(arrivals)

    def _step(self, agent: Agent, waypoint: Pose, is_stuck: bool) -> None:
        delegation, target = self._delegation, agent.ahead(waypoint)
        if math.hypot(*waypoint.xy) < LOST_M and agent.is_navigable(target):  # Any further reads as lost odometry.
            delegation.blocked_streak = 0
            agent.place(target, wrap(agent.pose.yaw + waypoint.yaw))
            return
        delegation.blocked_streak += 1
        delegation.blocked_events += 1
        if waypoint.yaw and (is_stuck or abs(waypoint.yaw) > waypoints.WANTS_TO_TURN):
            turn = math.copysign(math.radians(agent.rules.turn_deg), waypoint.yaw)
            agent.place(agent.position, wrap(agent.pose.yaw + turn))
        else:
            agent.step(STEP_M)

    def _verdict(self, arrivals: int) -> Halt | None:
        delegation = self._delegation
        if arrivals >= ARRIVAL_STREAK:
            return ARRIVED
        if delegation.steps >= delegation.step_budget:
            return self._check_limits()
        if delegation.review_is_due(self._situation.settings.review_every):
            delegation.reviewed_at_step = delegation.steps
            return REVIEW_DUE
        return None


class StepTask(Task):
    walker_type = StepWalker
    driver_type = StepDriver

    def __init__(self, instruction: str, situation: Situation, *parts: Any) -> None:
        super().__init__(instruction, situation, *parts)
        self._agent = agent_of(situation)
        situation.probe = self._agent.probe

    def run(self, call: tools.Tool) -> Job[Reply]:
        if isinstance(call, tools.ObserveForward):
            return (yield from evidence.forward(self._situation, self._agent.forward_view()))
        return (yield from super().run(call))

    def keep_history(self) -> None:
        """Under the `standard` display, their VLA is not shown what the planner drives."""
        is_new, self._agent.is_new_to_the_vla = self._agent.is_new_to_the_vla, False
        is_shown = is_new and self._situation.settings.display != "standard"
        if is_shown and self._history and (views := self._agent.views()):
            self._history.policy.observe(views)
