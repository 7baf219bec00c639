"""The calls that move nothing. A reading that is old is refused, never passed off as new."""

import math
from typing import TypeVar

import numpy as np

from appliance.mission import evidence
from appliance.mission.inquiry.searching import list_lookouts
from appliance.mission.threads import Job
from appliance.mission.tools import InspectView, Refusal, Tool
from appliance.programs.equipment import Senses
from appliance.programs.gestures import playing, speech
from appliance.programs.gestures.gesture import Gesture
from appliance.programs.gestures.tools import CheckGesture, Say
from appliance.programs.serving import calls, ways, zones
from appliance.programs.serving.view import View
from appliance.terrain.grid import Cell
from appliance.terrain.paths import route
from firmware_bridge.geometry import Point, length_m, wrap
from firmware_bridge.interfaces import VIEW_NAMES, BodyState, Cloud, Condition

FRESH_NS = 1_000_000_000

Stamped = TypeVar("Stamped", BodyState, Cloud, Condition)


def read(view: View, call: Tool) -> Job[object]:
    situation, body, senses = view.situation, view.situation.robot.body, view.equipment.senses
    match call:
        case calls.Body():
            sizes = {"length_m": body.length_m, "width_m": body.width_m, "height_m": body.height_m}
            return sizes | {"name": body.name, "passes_m": round(ways.passes_m(body), 2)}
        case calls.Odometry():
            return view.told_pose(view.pose)
        case calls.Imu():
            state = _fresh(view, senses.state(), "IMU")
            angles = {"roll_deg": state.roll, "pitch_deg": state.pitch, "yaw_deg": wrap(view.pose.yaw)}
            return {
                name: math.degrees(angle) for name, angle in (angles | {"yaw_rate_dps": state.twist.yaw_rate}).items()
            }
        case calls.Joints():
            if not (angles_rad := _fresh(view, senses.condition(), "robot").joints):
                raise Refusal("This robot reports no joints.")
            return dict(zip(body.build.joints, angles_rad, strict=False))
        case calls.Lidar():
            return (yield from _scan(view, senses, call.seconds))
        case calls.Panorama():
            return (yield from _panorama(view))
        case calls.Occupancy():
            grid = view.grid()
            return grid.cells, view.told(grid.origin), grid.resolution_m
        case calls.Locate():
            around, _ = yield from view.task.look_around()
            found, _ = yield from view.task.run(InspectView(picture=f"{around['view']} {call.view}", box=call.box))
            return found["at_xy"] and view.from_planners(found["at_xy"])
        case calls.Lookouts():
            yield from evidence.fresh_views(situation)
            listed, _ = yield from list_lookouts(situation)
            return [view.from_planners(lookout["xy"]) for lookout in listed["lookouts"]]
        case Say():
            return not view.is_trial and (yield from speech.say(situation, view.equipment, call.text)).status["spoken"]
        case CheckGesture():
            return violations(view, call.gesture())
        case calls.Wait():
            until_ns = situation.robot.now_ns() + call.seconds * 1e9
            while situation.robot.now_ns() < until_ns:
                yield
            return None
        case calls.Clearance():
            return _clearance(view, (view.pose.xy, *map(view.taken, call.path)))
        case calls.Plan():
            grid = zones.walled(view.grid(), body, view.zones())
            way = route(grid, body, view.pose.xy, view.taken(call.goal), through_unknown=call.through_unknown)
            return way and list(map(view.told, way[1:]))
    raise AssertionError(f"Nothing serves {call.tool_name}.")


def violations(view: View, gesture: Gesture) -> list[str]:
    return [each.message for each in playing.examine(view.situation, view.equipment, gesture).violations]


def name_of(cell: Cell) -> str:
    """As a move's `blocked_by` has it."""
    return "unseen_ground" if cell is Cell.UNKNOWN else cell.name.lower()


def _clearance(view: View, points: tuple[Point, ...]) -> dict[str, object]:
    grid, body, ends = view.grid(), view.situation.robot.body, []
    if barrier := ways.first_barrier(grid, body, points):
        ends.append((barrier.along_m, name_of(barrier.cell)))
    if (along_m := zones.barred_after_m(grid, body, view.zones(), points)) is not None:
        ends.append((along_m, "keep_out"))
    free_m, ended_by = min(ends, default=(length_m(points), ""))
    return {"clear": not ends, "free_m": free_m, "ended_by": ended_by}


def _fresh(view: View, reading: Stamped | None, sensor: str) -> Stamped:
    situation = view.situation
    if reading is None or reading.stamp_ns < max(situation.robot.now_ns() - FRESH_NS, situation.frame_began_ns):
        raise Refusal(f"The {sensor} has sent nothing in the last second.")
    return reading


def _scan(view: View, senses: Senses, seconds: float) -> Job[object]:
    robot, sweeps = view.situation.robot, {}
    until_ns = robot.now_ns() + seconds * 1e9
    while True:
        cloud = _fresh(view, senses.cloud(), "LiDAR")
        if cloud.stamp_ns not in sweeps:
            floor_m = cloud.state.height_m - robot.body.base_height_m
            sweeps[cloud.stamp_ns] = cloud.points + np.array([*view.shift, -floor_m], np.float32)
        if robot.now_ns() >= until_ns:
            return {"points": np.concatenate(list(sweeps.values())), "pose": view.told_pose(cloud.state.pose)}
        yield


def _panorama(view: View) -> Job[object]:
    views = yield from evidence.fresh_views(view.situation)
    if views is None:
        raise Refusal(f"There is no panorama: {evidence.missing_views(view.situation, views)['front']}.")
    return {
        "views": {name: views.images[index] for index, name in enumerate(VIEW_NAMES) if views.has(index)},
        "pose": view.told_pose(views.pose),
        "field_of_view_deg": math.degrees(views.field_of_view),
        "camera_height_m": views.camera_height_m,
    }
