"""Walking a given line to its end, round what turns up in the way. Where there is no way round, the gate stops it."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from appliance.control.orders import Budget, Path
from appliance.control.polyline import Polyline
from appliance.mission.compass import direction, turn_towards
from appliance.mission.outcomes import ARRIVED, Halt, Outcome
from appliance.mission.situation import Situation
from appliance.mission.threads import Job
from appliance.safety.commands import Reason
from appliance.terrain.grid import Cell, Grid
from appliance.terrain.paths import route, step_back_m, walkable_m
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Point, Pose

LOOK_AHEAD_M = 1.5  # Near enough for an obstacle to have been seen well, far enough to walk round it without a halt.
LOOK_EVERY_S = 0.7
CHORD_M = 0.5
REJOIN_PAST_M = (1.5, 2.5, 3.5)
BACK_OUT_M = 0.75
HELD_S = 1.0
SECOND_LOOK_AFTER_S = 2.0
SECOND_LOOKS_APART_M = 1.0
STALLED_S = 20.0
BRAKING_WAIT_S = 3.0
STRAYED_M = 1.5
ARRIVED_WITHIN_M = 0.51
OFF_COURSE = Halt(Outcome.OFF_COURSE, "The robot is off the line that it was given: it was pushed, or driven by hand.")
STALLED = Halt(Outcome.NO_PROGRESS, f"The robot got no further for {STALLED_S:g} s.")


class Leeway(NamedTuple):
    """How a walk may leave its line."""

    extra_m: float = 0.0
    aside_m: float = math.inf
    over_unseen: bool = False  # The floor behind an obstacle is rarely seen before the robot is past it.
    may_back_out: bool = False


NO_LEEWAY = Leeway()


def come_to_rest(situation: Situation) -> Job[None]:
    deadline_ns = situation.robot.now_ns() + BRAKING_WAIT_S * 1e9
    while not situation.robot.report().at_rest and situation.robot.now_ns() < deadline_ns:
        yield
    situation.memory.mark_corner()


def first_barrier(grid: Grid, body: Body, line: Polyline, from_m: float, to_m: float) -> float | None:
    """How far along a line the body could get, if an obstacle, a drop or a stair ends a stretch of it."""
    to_m = min(to_m, line.length_m)
    marks_m = np.linspace(from_m, to_m, max(math.ceil((to_m - from_m) / CHORD_M), 0) + 1).tolist()
    for start_m, end_m in pairwise(marks_m):
        start, end = line.at(start_m), line.at(end_m)
        free_m, cell = walkable_m(grid, body, Pose(*start, direction(start, end)), 0.0, math.dist(start, end))
        if cell in (Cell.OBSTACLE, Cell.DROP, Cell.STAIRS):
            return start_m + free_m
    return None


def second_look(situation: Situation) -> Path | None:
    """A step back, once in any one place, if the LiDAR is too close to tell whether the way has cleared."""
    grid, pose, last = situation.terrain(), situation.pose, situation.stepped_back_from
    if grid is None or situation.shadow or (last and pose.distance_to(last) < SECOND_LOOKS_APART_M):
        return None
    if situation.robot.report().requested.vx <= 0 or not (back_m := step_back_m(grid, situation.robot.body, pose)):
        return None
    situation.stepped_back_from = pose
    return Path((pose.xy, pose.compose(Pose(-back_m)).xy), backwards=True)


def length_m(points: Sequence[Point]) -> float:
    return sum(math.dist(*pair) for pair in pairwise(points))


def stretch(line: Polyline, from_m: float, to_m: float) -> tuple[Point, ...]:
    to_m = min(to_m, line.length_m)
    between = (point for point, at_m in zip(line.points, line.along_m, strict=True) if from_m < at_m < to_m)
    return line.at(from_m), *between, line.at(to_m)


class Walker:
    """One tool call's walking, under one budget. It holds the robot until its `with` block ends."""

    def __init__(self, situation: Situation, holder: str, metres: float, radians: float) -> None:
        body = situation.robot.body
        metres, radians = 1.25 * metres + 3, 1.25 * radians + 2 * math.tau + metres
        seconds = 2 * (metres / body.max_backward_mps + radians / body.max_yaw_rate)
        self.detour_m = 0.0
        self._situation = situation
        self._motion = situation.take_hold(holder, Budget(seconds, metres, radians))

    def __enter__(self) -> "Walker":
        self._situation.memory.mark_corner()
        return self

    def __exit__(self, *_: object) -> None:
        self._motion.release()

    def turn(self, yaw: float, roughly: float) -> Job[Halt]:
        """Face `yaw`, going the way round that `roughly` says."""
        return (yield from self._follow(Path(final_yaw=yaw, turn=roughly)))

    def walk(
        self, points: Sequence[Point], final_yaw: float | None, leeway: Leeway = NO_LEEWAY, backwards: bool = False
    ) -> Job[Halt]:
        situation, motion = self._situation, self._motion
        line = planned = Polyline.through(tuple(points))
        if line is None or planned is None:
            return ARRIVED if final_yaw is None else (yield from self.turn(final_yaw, 0.0))
        motion.follow(Path(line.points, final_yaw, backwards))
        along_m, look_at_s = 0.0, 0.0
        headway_from, headway_s = situation.pose, situation.spent.seconds
        while not (halt := motion.poll(situation.link_up)):
            now_s, here = situation.spent.seconds, situation.pose
            along_m = line.nearest(here.xy, along_m, min(along_m + 1.0, line.length_m))
            if motion.arrived:
                return ARRIVED if math.dist(here.xy, line.points[-1]) <= ARRIVED_WITHIN_M else OFF_COURSE
            if math.dist(here.xy, line.at(along_m)) > STRAYED_M:
                return OFF_COURSE
            if motion.grant is None or here.distance_to(headway_from) > 0.1:
                headway_from, headway_s = here, now_s
            elif now_s - headway_s > STALLED_S + situation.leniency_s:
                halt = motion.obstruction or STALLED  # A flickering obstacle never holds the robot for 5 s on end.
                break

            if leeway.may_back_out and self._cannot_turn_round(line, along_m):
                halt = yield from self._follow(Path(stretch(line, along_m, along_m + BACK_OUT_M), backwards=True))
                if not halt.arrived:
                    return halt
                along_m = line.nearest(situation.pose.xy, along_m, along_m + 1.0)
                rest = stretch(line, along_m, line.length_m)
                return (yield from self.walk(rest if length_m(rest) > 0.05 else (), final_yaw, leeway))
            if leeway.extra_m and motion.held_s > SECOND_LOOK_AFTER_S and (step_back := second_look(situation)):
                if (halt := (yield from self._follow(step_back))).outcome is not Outcome.ARRIVED:
                    return halt
                self.detour_m += 2 * situation.pose.distance_to(here)
                rest = situation.pose.xy, *stretch(line, along_m, line.length_m)
                line, along_m = Polyline.through(rest) or line, 0.0
                motion.follow(Path(line.points, final_yaw))
            if leeway.extra_m and motion.grant and now_s >= look_at_s:
                look_at_s = now_s + LOOK_EVERY_S
                if detour := self._detour(line, along_m, planned, leeway):
                    self.detour_m += detour.length_m - (line.length_m - along_m)
                    line, along_m = detour, 0.0
                    motion.follow(Path(line.points, final_yaw))
            yield
        return halt.adding("No short way round was found.") if halt.blocked_by and leeway.extra_m else halt

    def _follow(self, path: Path) -> Job[Halt]:
        """A turn, or a step back."""
        situation, start = self._situation, self._situation.pose
        self._motion.follow(path)
        while not (halt := self._motion.poll(situation.link_up)):
            if self._motion.arrived:
                return ARRIVED
            if situation.pose.distance_to(start) > STRAYED_M:
                return OFF_COURSE
            yield
        return halt

    def _cannot_turn_round(self, line: Polyline, along_m: float) -> bool:
        """A Go2 walks into places that are narrower than it is long."""
        behind = abs(turn_towards(self._situation.pose, line.at(along_m + CHORD_M))) > math.pi / 2
        return behind and self._motion.held_s > HELD_S

    def _detour(self, line: Polyline, along_m: float, planned: Polyline, leeway: Leeway) -> Polyline | None:
        """The rest of the line with a way round what lies just ahead, if there is a need and a way."""
        robot, here = self._situation.robot, self._situation.pose.xy
        if (grid := self._situation.terrain()) is None or line.length_m - along_m < 0.2:
            return None
        held = self._motion.held_s > HELD_S
        barrier_m = along_m if held else first_barrier(grid, robot.body, line, along_m, along_m + LOOK_AHEAD_M)
        if barrier_m is None:
            return None
        over_unseen = leeway.over_unseen and robot.report().reason is not Reason.UNSEEN_GROUND
        for rejoin_m in sorted({min(barrier_m + past_m, line.length_m) for past_m in REJOIN_PAST_M}):
            if way := route(grid, robot.body, here, line.at(rejoin_m), through_unknown=over_unseen):
                extra_m = self.detour_m + length_m(way) - (rejoin_m - along_m)
                aside_m = max(math.dist(at, planned.at(planned.nearest(at, 0.0, planned.length_m))) for at in way)
                if extra_m > leeway.extra_m or aside_m > leeway.aside_m:
                    return None
                return Polyline.through((*way, *stretch(line, rejoin_m, line.length_m)))
        return None
