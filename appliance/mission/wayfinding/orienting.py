"""Making sure of where the robot is, before it sets off and all along the way. While unsure it may turn, never walk."""

import math
from typing import TypeVar

from appliance.mission.outcomes import Halt, Outcome
from appliance.mission.situation import Situation
from appliance.mission.threads import Job
from appliance.mission.walking import Walker, come_to_rest
from appliance.sites import doubts
from appliance.sites.presence import NO_FIX, doubt_of, remedy_for
from appliance.sites.tracking.fix import Chart
from firmware_bridge.geometry import wrap

PATIENCE_S = 20.0  # For a locator that is searching, or starting.
LOOK_S = 2.5
UNFIXED_M = 2.5  # How far odometry alone may carry the robot, should the locator fall behind.
RECENT_NS = 3_000_000_000
OTHER_SITE = "The robot has found itself in another site."

T = TypeVar("T")


def unsure(doubt: str) -> Halt:
    return Halt(Outcome.UNSURE, f"{doubt} {remedy_for(doubt)}")


FIX_LOST = unsure(NO_FIX)


def orient(situation: Situation, holder: str) -> Job[Chart | Halt]:
    """A chart of a stored site, on which the robot is sure of itself."""
    turns, turn, quarters = 0, math.pi / 2, situation.robot.body.build.sight.quarter_turns
    while True:
        deadline_s = situation.spent.seconds + PATIENCE_S
        while (doubt := doubt_of(chart := _recent_chart(situation))) in (NO_FIX, doubts.LOOKING):
            if situation.veto or situation.paused:
                return situation.veto or Halt(Outcome.INTERRUPTED, "The mission was paused.")
            if situation.spent.seconds > deadline_s:
                break
            yield
        if chart and not doubt:
            return chart
        # With nothing on the map like what it has seen all round, a closer look is of no use.
        if turns >= (quarters // 2 if doubt == doubts.FOREIGN else quarters) or not doubts.turning_may_help(doubt):
            return unsure(doubt)
        with Walker(situation, holder, 0.0, abs(turn)) as walker:
            walker.forgo_walking()
            halt = yield from walker.turn(wrap(situation.pose.yaw + turn), turn)
        yield from come_to_rest(situation)
        if halt.outcome is Outcome.BLOCKED and turn > 0:
            turn = -turn
        elif not halt.arrived:
            return unsure(doubt) if halt.outcome is Outcome.BLOCKED else halt
        turns, deadline_s = turns + 1, situation.spent.seconds + LOOK_S
        while situation.spent.seconds < deadline_s and doubt_of(situation.robot.chart()) and not situation.paused:
            yield


def stay_sure(situation: Situation, site: str) -> Job[None]:
    """Ends the motion as soon as the robot does not know where in this site it is."""
    while True:
        chart, halt = situation.robot.chart(), None
        if chart and (chart.fix.site != site or not chart.fix.sure):
            halt = unsure(doubt_of(chart) or OTHER_SITE)
        elif chart is None or chart.fix.to_map(situation.pose).distance_to(chart.fix.pose) > UNFIXED_M:
            halt = FIX_LOST
        if halt and situation.motion:
            situation.motion.end(halt)
        yield


def _recent_chart(situation: Situation) -> Chart | None:
    chart = situation.robot.chart()
    return chart if chart and situation.robot.now_ns() - chart.fix.stamp_ns < RECENT_NS else None


def watched(job: Job[T], *watchers: Job[None]) -> Job[T]:
    """Run a job, giving its watchers a turn before each of its own."""
    try:
        while True:
            for watcher in watchers:
                next(watcher, None)
            next(job)
            yield
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        for each in (job, *watchers):
            each.close()
