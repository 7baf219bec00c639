"""Walking to somewhere on a site's map, and planning again as the LiDAR shows what has changed."""

import math
from collections.abc import Callable

import numpy as np

from appliance.mission.course import Course, Lie
from appliance.mission.detours import Leeway
from appliance.mission.outcomes import ARRIVED, OUT_OF_STEPS, Halt, Outcome
from appliance.mission.situation import Situation
from appliance.mission.threads import Job
from appliance.mission.walking import HELD_S, Walker, come_to_rest
from appliance.mission.wayfinding.floor_plan import POINT_EVERY_M, RUN_UP_M, STRETCH_POINTS, FloorPlan, Points, Way
from appliance.mission.wayfinding.orienting import FIX_LOST, orient, stay_sure, watched
from appliance.safety.fence import Fence, berth_m
from appliance.sites.marking import laid_out
from appliance.sites.store import Site
from appliance.sites.tracking.fix import Anchor, Chart
from appliance.sites.tracking.keyframes import inverse, placed
from firmware_bridge.geometry import Point, Pose, length_m

REACHED_WITHIN_M = 0.22
THERE_ALREADY_M = 0.08
ATTEMPTS = 4
LOOK_EVERY_S = 1.0
NODES_A_SECOND = 30_000  # A larger search is repeated less often.
WORTH_A_CHANGE = 1.5  # In metres of open floor.
MOVED_M = 0.1  # By a correction.
BARRED_AHEAD_POINTS = round(0.75 / POINT_EVERY_M)
SAME_WAY_M = 0.15
LEEWAY = Leeway(extra_m=10.0, aside_m=1.0, shift_m=1.0, may_back_out=True, final_m=3 * RUN_UP_M)
COVERED = Halt(Outcome.BLOCKED, "Something stands on the spot, or too close to it.", "obstacle")
NO_WAY = Halt(Outcome.BLOCKED, "The map shows no way there that the robot fits through and may take.", "no_way")
FENCED_OFF = Halt(Outcome.BLOCKED, "It lies outside the operator's geofence, or too close to that.", "geofence")

Geofence = Callable[[], Fence | None]
"""As it lies in odometry now."""


class Journey:
    def __init__(
        self, situation: Situation, holder: str, site: Site, geofence: Geofence, chart: Chart, goal: Anchor, faces: bool
    ) -> None:
        """With `faces`, the robot ends with the goal's heading, if there is room to turn."""
        self.replans = 0
        self._situation = situation
        self._holder = holder
        self._site = site
        self._geofence = geofence
        self._chart = chart  # The newest on which the robot was sure.
        self._goal = goal
        self._faces = faces
        self._way: Points = np.empty((0, 2))
        self._in_outline = 0  # The way's last so many points have yet to be drawn exactly.
        self._aimed_at = Pose()
        self._zones: dict[str, tuple[Point, ...]] = {}

    @property
    def short_m(self) -> float:
        return self._here.distance_to(self._goal_pose)

    def go(self) -> Job[Halt]:
        halt = yield from self._reach()
        if halt.arrived and self._faces:
            yaw = self._sure_chart.fix.to_odometry(self._goal_pose).yaw
            return (yield from face(self._situation, self._holder, yaw))
        return halt

    def _reach(self) -> Job[Halt]:
        plan, halt = self._floor_plan(), NO_WAY
        for attempt in range(ATTEMPTS):
            if zone := self._zone_at(self._goal_pose.xy, berth_m(self._situation.robot.body)):
                return Halt(Outcome.BLOCKED, f'It lies in or beside the keep-out zone "{zone}".', "keep_out")
            if self.short_m <= THERE_ALREADY_M:
                return ARRIVED
            if (fence := self._fence) and fence.depth_m(self._goal_pose.xy) < berth_m(self._situation.robot.body):
                return FENCED_OFF
            way = yield from self._search(plan)
            if way is None and halt.outcome is Outcome.BLOCKED and attempt:
                return halt.adding("The map shows no other way.")
            # With every way shut, the robot goes up to what shuts the usual one. That may be a person, who will leave.
            if (way := way or (yield from self._search(plan, as_stored=True))) is None:
                return NO_WAY
            self.replans += attempt > 0
            halt = yield from self._walk(plan, way)
            if halt.outcome in (Outcome.ARRIVED, Outcome.BLOCKED) and self.short_m <= REACHED_WITHIN_M:
                return ARRIVED
            if halt.arrived:
                halt = COVERED
                if math.dist(self._way[-1], self._aimed_at.xy) > THERE_ALREADY_M and not self._in_outline:
                    return halt
            elif halt == FIX_LOST:
                if isinstance(found := (yield from orient(self._situation, self._holder)), Halt):
                    return found
            elif halt.blocked_by == "keep_out":
                plan = self._floor_plan()  # The zone may be newer than the plan.
            elif halt.outcome not in (Outcome.BLOCKED, Outcome.NO_PROGRESS):
                return halt
            else:
                yield from self._learn_from_being_held(plan)
        return halt

    @property
    def _sure_chart(self) -> Chart:
        chart = self._situation.robot.chart()
        if chart and chart.fix.sure and chart.fix.site == self._site.id:
            self._chart = chart
        return self._chart

    @property
    def _here(self) -> Pose:
        return self._sure_chart.fix.to_map(self._situation.pose)

    @property
    def _goal_pose(self) -> Pose:
        return self._sure_chart.on_map(self._goal) or self._aimed_at

    @property
    def _fence(self) -> Fence | None:
        return fence.placed(self._sure_chart.fix.origin) if (fence := self._geofence()) else None

    def _floor_plan(self) -> FloorPlan:
        chart, fence = self._sure_chart, self._fence
        inside = fence.corners if fence and fence.depth_m(self._here.xy) > 0 else ()  # The way back in is open.
        outlines = ((zone.name, laid_out(chart, zone.corners) or ()) for zone in self._site.marks().zones)
        self._zones = {name: tuple(corner.xy for corner in corners) for name, corners in outlines if corners}
        walked = [pose.xy for pose in chart.keyframes.values()]
        return FloorPlan(self._site.occupancy(), [*self._zones.values()], walked, self._situation.robot.body, inside)

    def _zone_at(self, point: Point, within_m: float) -> str:
        return next((name for name, corners in self._zones.items() if Fence(corners).depth_m(point) > -within_m), "")

    def _search(self, plan: FloorPlan, as_stored: bool = False, is_brief: bool = False) -> Job[Way | None]:
        if terrain := self._situation.terrain():
            plan.see(terrain, self._sure_chart.fix.origin)
        goal = self._goal_pose
        way = yield from plan.way(self._here.xy, goal.xy, as_stored, is_brief)
        if way is None or (run_up := plan.run_up(way, goal.yaw if self._faces else None)) is None:
            return way
        first = yield from plan.way(self._here.xy, (run_up[0, 0], run_up[0, 1]), as_stored, is_brief)
        if first is None or len(first.beyond):
            return way
        return first._replace(points=np.vstack([first.points, run_up[1:]]))

    def _learn_from_being_held(self, plan: FloorPlan) -> Job[None]:
        """A plan that would set off the same way again does not show what held the robot."""
        rest, way = self._rest(), (yield from self._search(plan))
        ahead = rest[min(BARRED_AHEAD_POINTS, len(rest) - 1)]
        if way and np.hypot(*(np.vstack([way.points, way.beyond]) - ahead).T).min() < SAME_WAY_M:
            plan.bar((ahead[0], ahead[1]))

    def _walk(self, plan: FloorPlan, way: Way) -> Job[Halt]:
        situation = self._situation
        course, self._aimed_at = Course(self._take(way)), self._goal_pose
        metres = 2 * length_m(course.points) + 40.0  # The way round a shut door may be the longer part.
        # Only a way that was planned out of a zone may cross one. A zone drawn round the robot since then holds it.
        leeway = LEEWAY._replace(may_leave_zone=bool(self._zone_at(self._here.xy, MOVED_M)))
        with Walker(situation, self._holder, metres, math.tau, leeway) as walker:
            watchers = stay_sure(situation, self._site.id), within_budget(situation), self._finish()
            halt = yield from watched(walker.keep_to(course, None), *watchers, self._replan(plan, course, way.nodes))
        yield from come_to_rest(situation)
        return halt

    def _take(self, way: Way) -> Lie:
        self._way = points = np.vstack([way.points, way.beyond])
        self._in_outline = len(way.beyond)
        return lambda: [(x, y) for x, y in placed(points, inverse(self._sure_chart.fix.origin)).tolist()]

    def _rest(self) -> Points:
        return self._way[np.hypot(*(self._way - self._here.xy).T).argmin() :]

    def _rest_from_here(self) -> Points:
        return np.vstack([self._here.xy, self._rest()[1:]])

    def _replan(self, plan: FloorPlan, course: Course, nodes: int) -> Job[None]:
        """All the way to the goal if that is near enough for a brief search, and otherwise the next stretch."""
        situation = self._situation
        while True:
            due_s = situation.spent.seconds + LOOK_EVERY_S + nodes / NODES_A_SECOND
            while situation.spent.seconds < due_s or len(self._rest()) * POINT_EVERY_M < 1.5 * RUN_UP_M:
                yield
            start, was_at = situation.pose, self._here
            whole = yield from self._search(plan, is_brief=True)
            way = whole or (yield from plan.next_stretch(self._rest_from_here()))
            # After a correction during the search, the way starts beside the robot, and would leap there.
            if way is None or self._sure_chart.fix.to_map(start).distance_to(was_at) > MOVED_M:
                continue
            nodes, rest, cost = way.nodes, self._rest_from_here(), way.terms.cost_of(way.points)
            is_better = way.terms.cost_of(rest[: len(rest) - len(way.beyond)]) - cost > WORTH_A_CHANGE + 0.05 * cost
            is_news = is_better or (whole is not None and self._goal_pose.distance_to(self._aimed_at) > MOVED_M)
            if is_news or (self._in_outline and len(rest) - self._in_outline < STRETCH_POINTS / 2):
                self.replans += is_news
                self._aimed_at = self._goal_pose if whole else self._aimed_at
                course.replace(self._take(way))

    def _finish(self) -> Job[None]:
        """The gate stops the robot a little before a spot that is close to a wall. That is no reason to wait there."""
        motion = self._situation.motion
        while motion:
            if motion.held_s > HELD_S / 2 and self.short_m <= REACHED_WITHIN_M:
                motion.end(ARRIVED)
            yield


def within_budget(situation: Situation) -> Job[None]:
    while situation.tally.walked_m < situation.metres_left:
        yield
    if situation.motion:
        situation.motion.end(OUT_OF_STEPS)


def face(situation: Situation, holder: str, yaw: float) -> Job[Halt]:
    """The last turn. The robot has arrived even where it has no room for it."""
    with Walker(situation, holder, 0.0, math.pi) as walker:
        halt = yield from walker.turn(yaw, math.remainder(yaw - situation.pose.yaw, math.tau))
    yield from come_to_rest(situation)
    return ARRIVED if halt.outcome in (Outcome.BLOCKED, Outcome.NO_PROGRESS) else halt
