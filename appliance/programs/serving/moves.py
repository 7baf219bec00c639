"""The calls that move. Each is made into legs and checked on the map; only then do a trial and a real run differ."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Any

from appliance.mission import tools
from appliance.mission.compass import direction
from appliance.mission.detours import NO_LEEWAY, SOLID, Leeway
from appliance.mission.moves import FIELD_ASIDE_M, SHIFT_M, SHORTEST_WALK_M
from appliance.mission.outcomes import ARRIVED, OUT_OF_STEPS, Halt, Outcome
from appliance.mission.situation import Tally
from appliance.mission.task import Task
from appliance.mission.threads import Job, Reply
from appliance.mission.tools import MAX_MOVE_M, Refusal, Tool
from appliance.mission.walking import come_to_rest
from appliance.programs.gestures.tools import Gestures, PlayBuiltInGesture, PlayGesture
from appliance.programs.serving import calls, ways, zones
from appliance.programs.serving.readings import name_of, violations
from appliance.programs.serving.view import View
from appliance.programs.serving.ways import Leg
from firmware_bridge.geometry import Point, Pose, length_m, wrap

HOLDER = "run_program"
MOST_STANDPOINTS = 4
LONGEST_WAY_ROUND_M = 0.5  # To a door: round a chair, but not through another door.

Status = dict[str, Any]


class _Blocked(Exception):
    """The map shows that it cannot be done, so the robot does not set out."""

    def __init__(self, why: str, blocked_by: str = "obstacle") -> None:
        self.halt = Halt(Outcome.BLOCKED, f"{why} The robot did not set out.", blocked_by)


def perform(view: View, call: Tool) -> Job[Status]:
    """Each move has a tally of its own, as a planner's has, and adds it to the program's."""
    situation = view.situation
    whole = situation.tally
    own = situation.tally = Tally(protective_stops=whole.protective_stops)
    try:
        status = yield from _perform(view, call)
    except _Blocked as blocked:
        status = blocked.halt.status()
    finally:
        whole.walked_m, whole.turned = whole.walked_m + own.walked_m, whole.turned + own.turned
        situation.tally = whole
    return status | {"walked_m": own.walked_m}


def rehearse(view: View, call: Tool, tried: list[Leg]) -> Job[Status]:
    """The same in a trial, which adds its legs to `tried`."""
    if isinstance(call, calls.Vla | calls.Search | PlayBuiltInGesture):
        raise Refusal(f"A trial cannot try {call.tool_name}.")
    if isinstance(call, PlayGesture):
        why = " ".join(violations(view, call.gesture()))
        return {"outcome": "refused" if why else "played", "why": why, "walked_m": 0.0}
    try:
        legs = yield from _legs_of(view, call)
    except _Blocked as blocked:
        return blocked.halt.status() | {"walked_m": 0.0}
    tried += legs
    return _imagine(view, legs).status() | {"walked_m": ways.total_m(legs)}


def _perform(view: View, call: Tool) -> Job[Status]:
    task = view.task
    match call:
        case calls.Vla():
            reply = yield from task.drive_unreviewed(call.instruction)
        case calls.Search():
            reply = yield from task.run(tools.SearchOnward(target=view.to_planners(call.target) if call.target else ""))
        case PlayGesture() | PlayBuiltInGesture():
            reply = yield from Gestures(view.equipment).run(call, task)
        case _:
            legs = yield from _legs_of(view, call)
            reply = yield from task.move(_walk(task, legs))
    status: Status = {key: reply.status[key] for key in ("outcome", "why", "blocked_by") if key in reply.status}
    if broken := reply.status.get("violations"):
        status["why"] = " ".join(violation["message"] for violation in broken)
    return status


def _legs_of(view: View, call: Tool) -> Job[list[Leg]]:
    """Raises `_Blocked` or `Refusal`."""
    pose = view.pose
    match call:
        case calls.Turn():
            turn = math.radians(call.degrees)
            legs = [Leg((pose.xy,), wrap(pose.yaw + turn), turn=turn)]
        case calls.Walk():
            legs = [_clear(view, Leg((pose.xy, pose.compose(Pose(call.metres)).xy), pose.yaw, call.metres < 0))]
        case calls.Follow():
            legs = [_clear(view, Leg((pose.xy, *map(view.taken, call.path)), _radians(call.final_yaw_deg)))]
        case calls.GoTo():
            legs = [Leg(_route(view, view.taken(call.goal)), _radians(call.final_yaw_deg))]
        case calls.Approach():
            legs = yield from _approach(view, view.taken(call.target), call.standoff_m)
        case calls.PassDoor():
            legs = yield from _pass_door(view, view.taken(call.near))
        case _:
            raise AssertionError(f"{call.tool_name} has no legs.")
    if ways.total_m(legs) > MAX_MOVE_M:
        raise Refusal(f"One move may be {MAX_MOVE_M:g} m long at most.")
    if (near := view.zones()) and ways.total_m(legs):
        points = [point for leg in legs for point in leg.points]
        if (along_m := zones.barred_after_m(view.grid(), view.situation.robot.body, near, points)) is not None:
            raise _Blocked(f"A keep-out zone bars the way after {along_m:.1f} m.", "keep_out")
    return legs


def _imagine(view: View, legs: Sequence[Leg]) -> Halt:
    """A trial's move. Unseen ground does not stop it, since the robot would see more as it went."""
    grid, body, halt = view.grid(), view.situation.robot.body, ARRIVED
    for leg in legs:
        if leg.turn and not ways.has_room_to_turn(grid, body, view.pose, leg.turn):
            return Halt(Outcome.BLOCKED, "There is no room to turn here.", "obstacle")
        if (barrier := ways.first_barrier(grid, body, leg.points)) and barrier.cell not in SOLID:
            halt = Halt(Outcome.ARRIVED, "Part of the way has not been seen yet, so the real move may fall short.")
        heading = direction(*leg.points[-2:]) if length_m(leg.points[-2:]) else view.pose.yaw
        view.imagined = Pose(*leg.points[-1], heading if leg.final_yaw is None else leg.final_yaw)
    return halt


def _walk(task: Task, legs: Sequence[Leg]) -> Job[Reply]:
    """Under an ordinary grant, and charged to the mission's steps."""
    situation, metres, halt = task.situation, ways.total_m(legs), ARRIVED
    if metres > situation.metres_left:
        return Reply(OUT_OF_STEPS._replace(why="The mission has too few steps left for this move.").status())
    leeway = Leeway(0.35 * metres + 0.3, FIELD_ASIDE_M, SHIFT_M) if metres and not legs[0].backwards else NO_LEEWAY
    radians = sum(abs(leg.turn) + math.pi * (len(leg.points) - 1) for leg in legs)
    try:
        with task.walker_type(situation, HOLDER, metres, radians, leeway) as walker:
            for leg in legs:
                if length_m(leg.points) >= SHORTEST_WALK_M:
                    halt = yield from walker.walk(leg.points, leg.final_yaw, leg.backwards)
                elif leg.final_yaw is not None:
                    halt = yield from walker.turn(leg.final_yaw, leg.turn or wrap(leg.final_yaw - situation.pose.yaw))
                if not halt.arrived:
                    break
        yield from come_to_rest(situation)
    finally:
        situation.charge_walk(situation.tally.walked_m if metres else 0.0)
    return Reply(halt.status())


def _clear(view: View, leg: Leg) -> Leg:
    if barrier := ways.solid_barrier(view.grid(), view.situation.robot.body, leg.points):
        cause = name_of(barrier.cell)
        raise _Blocked(f"The map shows the way barred ({cause}) after {barrier.along_m:.1f} m.", cause)
    return leg


def _route(view: View, goal: Point) -> tuple[Point, ...]:
    if way := _way_to(view, goal):
        return way
    raise _Blocked("The map shows no way there that is wide enough, or no room for the robot at the goal.")


def _way_to(view: View, goal: Point) -> tuple[Point, ...] | None:
    """Round the keep-out zones, or else through one, so that it is named as the cause."""
    grid, body, here, near = view.grid(), view.situation.robot.body, view.pose.xy, view.zones()
    way_round = ways.best_route(zones.walled(grid, body, near), body, here, goal) if near else None
    return way_round or ways.best_route(grid, body, here, goal)


def _approach(view: View, target: Point, standoff_m: float) -> Job[list[Leg]]:
    grid, body, here = view.grid(), view.situation.robot.body, view.pose.xy
    for standpoint in islice(ways.standpoints(grid, body, here, target, standoff_m), MOST_STANDPOINTS):
        yield
        if way := _way_to(view, standpoint.xy):
            return [Leg(way, standpoint.yaw)]
    raise _Blocked("The map shows no place to stand before it that can be reached.")


def _pass_door(view: View, near: Point) -> Job[list[Leg]]:
    body = view.situation.robot.body
    if (door := ways.find_door(view.grid(), body, view.pose.xy, near)) is None:
        raise _Blocked(
            f"The map shows no opening there of {ways.passes_m(body):.2f} m or more whose floor has been seen."
        )
    yield
    before, after = ways.either_side(body, door)
    way = _route(view, before.xy)
    if length_m(way) > math.dist(view.pose.xy, before.xy) + LONGEST_WAY_ROUND_M:
        raise _Blocked("The only opening there lies behind something else, so it may not be the one that is meant.")
    return [Leg(way, before.yaw), Leg((before.xy, after.xy), after.yaw)]


def _radians(degrees: float | None) -> float | None:
    return None if degrees is None else wrap(math.radians(degrees))
