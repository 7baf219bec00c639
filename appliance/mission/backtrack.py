"""Going back to a node or a keyframe, along the trail and through the gate."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from appliance.control.polyline import Polyline
from appliance.mission import places
from appliance.mission.course import Course, Lie
from appliance.mission.detours import Leeway, stretch
from appliance.mission.memory import Spot
from appliance.mission.nodes import REVISIT_M, Node
from appliance.mission.outcomes import ARRIVED, OUT_OF_STEPS, Halt, Outcome
from appliance.mission.situation import Situation
from appliance.mission.threads import Job, Reply
from appliance.mission.tools import NavigateToNode, Refusal
from appliance.mission.walking import ARRIVED_WITHIN_M, Walker, come_to_rest
from appliance.sites.tracking.keyframes import inverse, placed
from firmware_bridge.geometry import Point, Pose, length_m

ANCHOR_BEYOND_M = 0.4
THERE_ALREADY_M = 0.06
_KEYFRAME = re.compile(r"wp\s*(\d{1,6})", re.IGNORECASE)


class Destination(NamedTuple):
    spot: Spot
    node: Node | None  # None for a keyframe, whose heading is taken up again.


def find_destination(situation: Situation, target: int | str | list[float], keyframes: Sequence[Spot]) -> Destination:
    memory = situation.memory
    if isinstance(target, str) and (match := _KEYFRAME.fullmatch(target.strip())):
        if not 1 <= int(match[1]) <= len(keyframes):
            valid = f'They run from "wp 1" to "wp {len(keyframes)}".' if keyframes else "There are none; name a node."
            raise Refusal(f"There is no keyframe {match[1]}. {valid}")
        if (spot := keyframes[int(match[1]) - 1]).path_index not in memory.indices:
            raise Refusal(f"Keyframe {match[1]} is void. {places.FORGOTTEN}")
        return Destination(spot, None)
    node = places.find_node(memory, target)
    anchor = memory.labels[node.id].anchor if node.id in memory.labels else None
    # Node 0 by its id is always the start, whatever was named near it.
    if anchor and str(target).strip() != "0" and math.dist(memory.where(anchor).xy, node.xy) > ANCHOR_BEYOND_M:
        return Destination(anchor, node)
    return Destination(Spot(Pose(*node.xy), node.path_index, node.xy), node)


def go_back(situation: Situation, destination: Destination, walker_type: type[Walker]) -> Job[Reply]:
    spot, node = destination
    way = way_back(situation, spot)
    passed, final_yaw = _nodes_passed(situation, way() or ()), None if node else situation.to_odometry(spot.pose).yaw
    most_m = situation.metres_left
    halt = yield from retrace(situation, NavigateToNode.tool_name, way, final_yaw, most_m, walker_type)

    memory = situation.memory
    known = spot.path_index in memory.indices  # Odometry may have been reset on the way.
    goal = memory.where(spot)
    short_m, retraced_m = memory.pose.distance_to(goal), situation.tally.walked_m
    if halt.outcome is Outcome.BLOCKED and short_m <= ARRIVED_WITHIN_M:
        halt = ARRIVED
    status = halt.status() | {"arrived": halt.arrived, "retraced_m": round(retraced_m, 2)}
    status["steps_charged"] = situation.charge_walk(retraced_m)
    if known and short_m > 2 * THERE_ALREADY_M:
        status["stopped_short_m"] = round(short_m, 2)
    if known and node:
        status |= {"went_to_place": node.id, "route": list(dict.fromkeys([*passed, node.id]))}
        if (approach_m := math.dist(node.xy, goal.xy)) > THERE_ALREADY_M:
            status["final_approach_m"] = round(approach_m, 2)
    return Reply(status)


def way_back(situation: Situation, spot: Spot) -> Lie:
    memory = situation.memory
    memory.mark_corner()
    ways, goal = memory.ways_back(), memory.where(spot).xy
    spots = [memory.spot_at(memory.pose)]
    if math.dist(memory.pose.xy, goal) > THERE_ALREADY_M or ways.metres_to(spot.path_index) >= REVISIT_M:
        spots += [*map(memory.spot_on_trail, ways.indices_to(spot.path_index)[1:]), spot]
    # A spot lies beside its trail point. The robot need not walk past it to touch that point first.
    if len(spots) > 2 and math.dist(before := spots[-3].pose.xy, goal) <= math.dist(before, spots[-2].pose.xy):
        del spots[-2]

    def lie() -> list[Point]:
        xs, ys = placed(memory.places_of(spots), inverse(situation.frame.odometry)).T.tolist()
        return list(zip(xs, ys, strict=True))

    return lie


def retrace(
    situation: Situation,
    holder: str,
    way: Lie,
    final_yaw: float | None,
    most_m: float,
    walker_type: type[Walker] = Walker,
) -> Job[Halt]:
    """Walk a way, or its first `most_m`, round anything that has turned up on it, and come to rest."""
    course = Course(way)
    line = Polyline.through(course.points)
    points = stretch(line, 0.0, most_m) if line else ()
    cut_short = line is not None and line.length_m > most_m
    leeway = Leeway(0.35 * length_m(points) + 2.0, shift_m=1.0, may_back_out=True)
    with walker_type(situation, holder, length_m(points), math.tau, leeway) as walker:
        halt = yield from walker.keep_to(course, final_yaw, most_m)
    yield from come_to_rest(situation)
    return OUT_OF_STEPS if halt.arrived and cut_short else halt


def _nodes_passed(situation: Situation, way: Sequence[Point]) -> list[int]:
    memory, on_map = situation.memory, placed(np.reshape(way, (-1, 2)), situation.frame.odometry)
    nodes = [node for node in memory.graph.nodes.values() if math.isfinite(node.remoteness(node.xy, memory.level_m))]
    away_m, nearest = KDTree(np.reshape([node.xy for node in nodes], (-1, 2))).query(on_map)
    return list(dict.fromkeys(nodes[index].id for index in nearest[away_m <= ARRIVED_WITHIN_M]))
