"""Follows the robot while a route is being taught. The lesson lies on the bus, so a restarted console carries it on."""

from typing import NamedTuple

from pydantic import TypeAdapter

from appliance.control.orders import Report
from appliance.errors import NavdError
from appliance.ipc.bus import Bus
from appliance.sites.marking import Lesson
from appliance.sites.tracking.fix import Chart
from appliance.topics import channels


class _Kept(NamedTuple):
    lesson: Lesson | None
    stamp_ns: int  # Of the last report that went into it.


_KEPT = TypeAdapter(_Kept)


class Teacher:
    def __init__(self, bus: Bus) -> None:
        self._kept = bus.writer(channels.LESSON)
        inherited = _KEPT.validate_json(kept) if (kept := bus.reader(channels.LESSON).latest()) else _Kept(None, 0)
        self.lesson = inherited.lesson
        # Control's last ticks tell where the hand remote has taken the robot in the meantime.
        ticks = bus.reader(channels.TICKS).recent(channels.TICKS.entries) if self.lesson else []
        self._missed = [tick.outputs.report for tick in ticks if tick.outputs.report.stamp.ns > inherited.stamp_ns]

    def begin(self, name: str, replaces: bool, chart: Chart, report: Report) -> None:
        if self.lesson:
            problem = f'The route "{self.lesson.name}" is being recorded.'
            raise NavdError(problem, remedy="Run `navd route finish` or `navd route discard` first.")
        self.lesson, self._missed = Lesson(name, replaces), []
        self.follow(chart, report)

    def follow(self, chart: Chart, report: Report) -> None:
        reports, self._missed = [*self._missed, report], []
        if lesson := self.lesson:
            known = len(lesson.waypoints)
            for each in reports:
                if each.pose and chart.fix.holds(each):
                    lesson.follow(chart, each.pose)
            if len(lesson.waypoints) > known:
                self._kept.send(_KEPT.dump_json(_Kept(lesson, report.stamp.ns)))

    def require_lesson(self) -> Lesson:
        if self.lesson is None:
            raise NavdError("No route is being recorded.", remedy="Start one with `navd route record NAME`.")
        return self.lesson

    def end(self, lesson: Lesson) -> None:
        """Unless another has taken its place."""
        if self.lesson is lesson:
            self.lesson = None
            self._kept.send(_KEPT.dump_json(_Kept(None, 0)))
