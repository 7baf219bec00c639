"""Walking a taught route again. The robot steps round what is small, and takes no other way: this one was chosen."""

import math

from appliance.mission.course import Course
from appliance.mission.detours import Leeway
from appliance.mission.outcomes import Halt, Outcome
from appliance.mission.situation import Situation
from appliance.mission.threads import Job
from appliance.mission.walking import Walker, come_to_rest
from appliance.mission.wayfinding.journey import REACHED_WITHIN_M, Geofence, Journey, face, within_budget
from appliance.mission.wayfinding.orienting import FIX_LOST, orient, stay_sure, watched
from appliance.sites.marks import Route
from appliance.sites.store import Site
from appliance.sites.tracking.fix import Chart
from firmware_bridge.geometry import Point, Pose, length_m

ON_IT_M = 0.4
SEARCHED_WAYPOINTS = 10  # Progress is looked for only a little ahead, since a route may cross itself.


class Rehearsal:
    def __init__(self, situation: Situation, holder: str, site: Site, geofence: Geofence, route: Route) -> None:
        self.route = route
        self.passed = 0  # Waypoints.
        self._situation = situation
        self._holder = holder
        self._site = site
        self._geofence = geofence

    def take_up_nearby(self, chart: Chart) -> None:
        """After a restart, which has lost the count: at the first waypoint that the robot stands on, if any."""
        away_m = (math.dist(self._situation.pose.xy, pose.xy) for pose in self._poses(chart, 0))
        self.passed = next((number for number, metres in enumerate(away_m) if metres < ON_IT_M), 0)

    def left_m(self, chart: Chart) -> float:
        return length_m([pose.xy for pose in self._poses(chart, self.passed)])

    def go(self, chart: Chart) -> Job[Halt]:
        situation = self._situation
        if situation.pose.distance_to(self._poses(chart, self.passed)[0]) > ON_IT_M:
            start = self.route.waypoints[self.passed]
            journey = Journey(situation, self._holder, self._site, self._geofence, chart, start, False)
            if not (halt := (yield from journey.go())).arrived:
                return halt.adding("That was on the way to the route.")
        halt = yield from self._walk(chart)
        while halt == FIX_LOST:
            if isinstance(found := (yield from orient(situation, self._holder)), Halt):
                return found
            halt = yield from self._walk(found)
        end = self._poses(self._newest(chart), -1)[0]
        is_there = self.left_m(chart) < 2 * ON_IT_M and situation.pose.distance_to(end) <= REACHED_WITHIN_M
        if halt.arrived or (halt.outcome is Outcome.BLOCKED and is_there):
            return (yield from face(situation, self._holder, end.yaw))
        return halt

    def _walk(self, chart: Chart) -> Job[Halt]:
        situation, start = self._situation, self._situation.pose.xy
        first = min(self.passed + 1, len(self.route.waypoints) - 1)

        def lie() -> list[Point]:
            nonlocal chart
            chart = self._newest(chart)
            return [start, *(pose.xy for pose in self._poses(chart, first))]

        course = Course(lie)
        metres = length_m(course.points)
        leeway = Leeway(0.35 * metres + 2.0, aside_m=1.5, shift_m=1.0, may_back_out=True)
        with Walker(situation, self._holder, metres, math.tau, leeway) as walker:
            watchers = stay_sure(situation, self._site.id), within_budget(situation), self._count(chart)
            halt = yield from watched(walker.keep_to(course, None), *watchers)
        yield from come_to_rest(situation)
        return halt

    def _count(self, chart: Chart) -> Job[None]:
        while True:
            chart = self._newest(chart)
            ahead = self._poses(chart, self.passed, self.passed + SEARCHED_WAYPOINTS)
            away_m = [*map(self._situation.pose.distance_to, ahead), math.inf]
            self.passed += next(number for number in range(len(ahead)) if away_m[number] < away_m[number + 1])
            yield

    def _newest(self, chart: Chart) -> Chart:
        newest = self._situation.robot.chart()
        return newest if newest and newest.fix.sure and newest.fix.site == self._site.id else chart

    def _poses(self, chart: Chart, first: int, end: int | None = None) -> list[Pose]:
        """In odometry."""
        return [pose for anchor in self.route.waypoints[first:end] if (pose := chart.in_odometry(anchor))]
