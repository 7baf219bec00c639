"""The tools that search: they list where to look next, and walk there. The planner does the recognising."""

import math
from string import ascii_uppercase
from typing import Any

import numpy as np
from PIL import ImageDraw

from appliance.control.polyline import Polyline
from appliance.mission import evidence, pictures
from appliance.mission.backtrack import retrace
from appliance.mission.compass import bearing_deg, direction, map_xy
from appliance.mission.inquiry.album import Glance
from appliance.mission.inquiry.looking import findings_of
from appliance.mission.inquiry.lookouts import WINDOW_M, Lookout, Surroundings
from appliance.mission.map_picture import draw_map
from appliance.mission.memory import STEP_M
from appliance.mission.outcomes import Outcome
from appliance.mission.situation import Situation
from appliance.mission.threads import WORKING, Job, Reply
from appliance.mission.tools import Refusal, SearchOnward
from appliance.mission.walking import Walker
from firmware_bridge.geometry import Point, Pose

REACHED_M = 0.5
LOOKOUT_GREEN = (120, 255, 140)
ALL_SEEN = f"Pictures have shown all but small corners of what the robot can reach within {WINDOW_M:g} m."


def observe_unseen(situation: Situation) -> Job[Reply]:
    yield from evidence.present_views(situation)
    listed = yield from list_lookouts(situation)
    if not situation.observed.tiles:
        return listed
    yield WORKING
    image, view, *_ = draw_map(situation.observed, situation.memory, situation.settings.display == "heading_up")
    draw = ImageDraw.Draw(image)
    for letter, pose in findings_of(situation).lookouts.items():
        x, y = view.pixel(pose.xy)
        draw.rectangle((x - 12, y - 12, x + 12, y + 12), LOOKOUT_GREEN, pictures.PAPER, 2)
        draw.text((x, y), letter, pictures.PAPER, pictures.font(18), anchor="mm")
    return listed.then(Reply({}, (pictures.encoded(image),)))


def list_lookouts(situation: Situation) -> Job[Reply]:
    if not situation.observed.tiles:
        return Reply({"lookouts": [], "why_none": "The LiDAR has shown no ground yet."})
    found = dict(zip(ascii_uppercase, (yield from _lookouts(situation)), strict=False))
    findings_of(situation).lookouts = {letter: lookout.pose for letter, lookout in found.items()}
    rows = [_row(situation, letter, lookout) for letter, lookout in found.items()]
    status: dict[str, Any] = {"lookouts": rows}
    if unreached := findings_of(situation).unreached:
        status["lookouts_not_reached_xy"] = [map_xy(point, situation.memory.origin) for point in unreached[-10:]]
    return Reply(status | ({} if rows else {"why_none": _why_none(situation)}))


def search_onward(situation: Situation, call: SearchOnward, walker_type: type[Walker]) -> Job[Reply]:
    """The way is planned over ground that the LiDAR has seen, and the gate judges every step of it."""
    findings, is_lookout = findings_of(situation), isinstance(call.target, str)
    if not situation.observed.tiles:
        raise Refusal("The LiDAR has shown no ground yet, so there is no way to plan.")
    goal = yield from _goal(situation, call.target)
    yield WORKING
    way = _surroundings(situation).way_to(goal.xy)
    if way is None:
        findings.unreached += [goal.xy] * is_lookout
        raise Refusal("No way there that is wide enough has been seen. Choose another lookout.")
    yield WORKING
    line = Polyline.through(way)
    points = (
        [line.at(along_m) for along_m in sorted({*line.along_m, *np.arange(0, line.length_m, STEP_M)})] if line else []
    )

    def lie() -> list[Point]:
        return [situation.to_odometry(Pose(*point)).xy for point in points]

    yaw = situation.to_odometry(goal).yaw
    halt = yield from retrace(situation, call.tool_name, lie, yaw, situation.metres_left, walker_type)
    if situation.memory.pose.distance_to(goal) <= REACHED_M:
        findings.unreached = [point for point in findings.unreached if math.dist(point, goal.xy) > REACHED_M]
    elif halt.outcome in (Outcome.BLOCKED, Outcome.NO_PROGRESS):
        findings.unreached += [goal.xy] * is_lookout
    walked_m = situation.tally.walked_m
    return Reply(halt.status() | {"walked_m": round(walked_m, 2), "steps_charged": situation.charge_walk(walked_m)})


def _goal(situation: Situation, target: str | list[float]) -> Job[Pose]:
    if isinstance(target, list):
        return _stand_by(situation, (situation.memory.origin[0] + target[0], situation.memory.origin[1] + target[1]))
    if not (letter := target.strip().upper()):
        if not (found := (yield from _lookouts(situation))):
            raise Refusal(f"There is no lookout left. {_why_none(situation)}")
        return found[0].pose
    if letter not in (listed := findings_of(situation).lookouts):
        valid = f"The latest list has {', '.join(listed)}." if listed else "None is listed."
        raise Refusal(f"There is no lookout {target!r:.20}. {valid} Or give [x, y], or nothing for the best.")
    return listed[letter]


def _stand_by(situation: Situation, point: Point) -> Pose:
    if math.dist(point, situation.memory.pose.xy) > WINDOW_M:
        raise Refusal(f"That is over {WINDOW_M:g} m away. Go to a node or a point nearer to it first.")
    if (stand := _surroundings(situation).nearest_stand(point)) is None:
        raise Refusal("No seen floor that can be reached has room to stand and turn.")
    is_on_it = math.dist(stand, point) < 0.1
    return Pose(*stand, direction(situation.memory.pose.xy if is_on_it else stand, point))


def _lookouts(situation: Situation) -> Job[list[Lookout]]:
    views = situation.views()
    if views is None:
        return []
    field_of_view = views.field_of_view if views.absent else math.tau
    findings = findings_of(situation)
    spent = *findings.album.glances, *(Glance(Pose(*point), field_of_view=math.tau) for point in findings.unreached)
    yield WORKING
    return (yield from _surroundings(situation).lookouts(spent, field_of_view))


def _why_none(situation: Situation) -> str:
    if situation.views() is None:
        return "No camera gives a picture now, so a look would show nothing."
    unreached = " What the lookouts that were not reached would show is still unseen: their [x, y] tries again."
    return ALL_SEEN + unreached * bool(findings_of(situation).unreached)


def _surroundings(situation: Situation) -> Surroundings:
    memory = situation.memory
    return Surroundings(situation.observed, situation.robot.body, [*memory.trail, memory.pose.xy])


def _row(situation: Situation, letter: str, lookout: Lookout) -> dict[str, Any]:
    return {
        "name": letter,
        "xy": map_xy(lookout.pose.xy, situation.memory.origin),
        "bearing_deg": bearing_deg(direction(situation.memory.pose.xy, lookout.pose.xy)),
        "walk_m": round(lookout.walk_m, 1),
        "unseen_m2": round(lookout.unseen_m2, 1),
    }
