"""What the planner is shown. Jobs yield between batches of pictures, so that drawing never starves a heartbeat."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from PIL import Image

from appliance.link.messages import Picture, Text
from appliance.mission import pictures, places
from appliance.mission.compass import bearing_deg, map_xy
from appliance.mission.map_picture import draw_map
from appliance.mission.memory import Spot
from appliance.mission.situation import Situation
from appliance.mission.threads import WORKING, Job, Reply
from appliance.terrain.grid import Cell
from firmware_bridge.geometry import Pose, wrap
from firmware_bridge.interfaces import VIEW_NAMES, VIEW_PERIOD_S, Views

VIEW_TURNS = (0.0, -math.pi / 2, math.pi, math.pi / 2)
CAMERA_WAIT_S = 2.0
SAME_SPOT_M, SAME_HEADING = 0.02, math.radians(1)
FORWARD_PX = 1024
KEYFRAMES = 8
SMALL = 5 / 7  # The heights of the two fonts that NavGPT-3 compares.
PART_OF_THE_MAP = "Only the part round the robot, so the start may lie outside it. The inset has the whole route."
_ENDED_BY = {
    Cell.GROUND: "limit",
    Cell.OBSTACLE: "obstacle",
    Cell.DROP: "drop",
    Cell.STAIRS: "stairs",
    Cell.UNKNOWN: "unseen ground",
}


class Frame(NamedTuple):
    """The front view at one step of a delegation."""

    picture: Picture
    spot: Spot
    step: int
    into_route_m: float


class Clearance(NamedTuple):
    metres: float
    ended_by: str


def fresh_views(situation: Situation) -> Job[Views | None]:
    """Views exposed from now on or, after a pause or a retreat, from its end."""
    while True:
        since_ns = situation.robot.now_ns()
        while not (situation.paused or situation.retreating):
            views, waited_s = situation.views(since_ns), (situation.robot.now_ns() - since_ns) / 1e9
            if views or waited_s > CAMERA_WAIT_S or situation.robot.views() is None:
                situation.grow_map(views)
                return views
            yield
        yield


def present_views(situation: Situation) -> Job[Views | None]:
    """A robot at rest need not wait for the next exposure, if the last was made from where it stands."""
    since_ns = situation.robot.now_ns() - round(min(VIEW_PERIOD_S, situation.spent.seconds) * 1e9)
    while situation.robot.report().at_rest and not (situation.paused or situation.retreating):
        if views := situation.views(since_ns):
            moved = views.pose.relative(situation.pose)
            if math.hypot(*moved.xy) > SAME_SPOT_M or abs(moved.yaw) > SAME_HEADING:
                break
            situation.grow_map(views)
            return views
        if situation.robot.views() is None or situation.robot.now_ns() - since_ns > 2 * VIEW_PERIOD_S * 1e9:
            break
        yield
    return (yield from fresh_views(situation))


def missing_views(situation: Situation, views: Views | None) -> dict[str, str]:
    """By name, why a view has no picture. An old picture is never shown as a new one."""
    if views:
        return dict(views.absent)
    old = situation.robot.views()
    if old is None:
        return dict.fromkeys(VIEW_NAMES, "no camera has given a picture")
    age_s = (situation.robot.now_ns() - old.stamp_ns) / 1e9
    return dict.fromkeys(VIEW_NAMES, f"the newest picture is {age_s:.0f} s old") | dict(old.absent)


def forward(situation: Situation, views: Views | None) -> Job[Reply]:
    if views is None or not views.has(0):
        return Reply({"views_missing": {"front": missing_views(situation, views)["front"]}})
    width_px = min(max(views.images[0].shape[1], pictures.VIEW_PX), FORWARD_PX)
    if situation.settings.bundle == "forward_only":  # The baseline of a bare camera.
        return Reply({}, (pictures.encoded(pictures.scaled(views.images[0], width_px)),))
    situation.spent.panoramas += 1
    lines = _label(situation, views, 0, _clearances(situation, views.pose)[0])
    yield WORKING
    return Reply({"view": situation.spent.panoramas}, _shown(situation, views, 0, lines, width_px))


def panorama(situation: Situation, views: Views | None) -> Job[Reply]:
    """Clearances come from the LiDAR, so they are given with or without pictures."""
    situation.spent.panoramas += 1
    clearances = dict(zip(VIEW_NAMES, _clearances(situation, views.pose if views else situation.pose), strict=True))
    status: dict[str, Any] = {
        "can_walk_m": {name: clearance.metres for name, clearance in clearances.items()},
        "can_walk_until": {name: clearance.ended_by for name, clearance in clearances.items()},
        "view": situation.spent.panoramas,
        "revisiting_earlier_position": situation.memory.revisiting(),
    }
    if missing := missing_views(situation, views):
        status["views_missing"] = missing
    shown: list[Text | Picture] = []
    for index, clearance in enumerate(clearances.values()):
        if views and views.has(index):
            if index == len(VIEW_NAMES) // 2:
                yield WORKING
            shown += _shown(situation, views, index, _label(situation, views, index, clearance), pictures.VIEW_PX)
    return Reply(status, tuple(shown))


def all_views(situation: Situation, views: Views) -> list[Image.Image]:
    """Labelled for a person, whatever display the planner gets."""
    return [
        _labelled(situation, views, index, _label(situation, views, index, clearance), pictures.VIEW_PX)
        for index, clearance in enumerate(_clearances(situation, views.pose))
        if views.has(index)
    ]


def overview(situation: Situation, brief: bool = False) -> Reply:
    """The map and the node table, in a bundle that has them. `brief` leaves out the map's measurements."""
    if not situation.settings.has_map:
        return Reply({})
    status, shown = _observed_map(situation)
    return Reply({} if brief and shown else status, shown).then(node_table(situation))


def node_table(situation: Situation) -> Reply:
    settings = situation.settings
    return Reply({"nodes": places.node_table(situation.memory, settings.display)} if settings.has_nodes else {})


def keyframes_of(frames: Sequence[Frame]) -> list[Frame]:
    count = min(KEYFRAMES, len(frames))
    return [frames[round(index * (len(frames) - 1) / max(count - 1, 1))] for index in range(count)]


def keyframes(situation: Situation, chosen: Sequence[Frame], route_m: float) -> Job[Reply]:
    shown: list[Text | Picture] = []
    for number, frame in enumerate(chosen, start=1):
        before_end_m = max(route_m - frame.into_route_m, 0.0)
        lines = f"wp {number}", f"step {frame.step}, {frame.into_route_m:.1f} m in, {before_end_m:.1f} m before the end"
        if situation.settings.display == "text":
            shown += Text(text=": ".join(lines)), frame.picture
        else:
            yield WORKING
            shown.append(pictures.encoded(pictures.captioned(pictures.decoded(frame.picture), lines, top_px=64)))
    return Reply({}, tuple(shown))


def _observed_map(situation: Situation) -> Reply:
    memory = situation.memory
    if not situation.observed.tiles:
        return Reply({"map_missing": "The map could not be drawn: the LiDAR has shown no ground yet."})
    heading_up = situation.settings.display == "heading_up"
    image, view, unseen_share, is_whole = draw_map(situation.observed, memory, heading_up, situation.settings.has_nodes)
    turned = "; this picture is turned so that the robot faces its top" if heading_up else ""
    status = {
        "facing": f"bearing {bearing_deg(memory.pose.yaw)}, clockwise from map-up{turned}",
        "you_are_at_px": list(view.pixel(memory.pose.xy)),
        "started_at_px": list(view.pixel(memory.origin)),
        "straight_line_from_start_m": round(math.dist(memory.origin, memory.pose.xy), 2),
        "walked_m": round(memory.walked_m, 2),
        "seen_area_m2": round(situation.observed.seen_area_m2, 1),
        "unobserved_fraction_of_frame": round(unseen_share, 2),
        "map_extent_m": [round(side_m, 1) for side_m in view.extent_m],
        "metres_per_pixel": round(view.metres_per_pixel, 4),
        "revisiting_earlier_position": memory.revisiting(),
    }
    part = {} if is_whole else {"map_shows": PART_OF_THE_MAP}
    return Reply(status | part, (pictures.encoded(image),))


def _clearances(situation: Situation, pose: Pose) -> list[Clearance]:
    walks = (situation.walkable_m(pose, turn) for turn in VIEW_TURNS)
    return [Clearance(round(metres, 1), _ENDED_BY[cell]) for metres, cell in walks]


def _label(situation: Situation, views: Views, index: int, clearance: Clearance) -> tuple[str, ...]:
    pose = situation.to_map(views.pose)
    x, y = (round(metres, 1) + 0.0 for metres in map_xy(pose.xy, situation.memory.origin))
    word = "bearing" if situation.settings.display == "bearings" else "turn"
    then = "or more" if clearance.ended_by == _ENDED_BY[Cell.GROUND] else f"to {clearance.ended_by}"
    return (
        f"{VIEW_NAMES[index].upper()}, {word} {_direction(situation, views, VIEW_TURNS[index])}",
        f"can walk {clearance.metres:.1f} m {then}",
        f"view {situation.spent.panoramas}, x {x:.1f}, y {y:.1f}, heading {bearing_deg(pose.yaw)}°",
    )


def _direction(situation: Situation, views: Views, turn: float) -> str:
    if situation.settings.display == "bearings":
        return f"{bearing_deg(situation.to_map(views.pose).yaw + turn)}°"
    return f"{round(math.degrees(wrap(turn))):+d}°"


def _labelled(situation: Situation, views: Views, index: int, lines: Sequence[str], width_px: int) -> Image.Image:
    ticks = [_direction(situation, views, VIEW_TURNS[index] + math.radians(left)) for left in pictures.TICKS_DEG]
    scene, display = pictures.scaled(views.images[index], width_px), situation.settings.display
    if display == "standard":
        return pictures.overlaid_view(scene, views.field_of_view, lines, ticks)
    return pictures.labelled_view(scene, views.field_of_view, lines, ticks, SMALL if display == "small_labels" else 1.0)


def _shown(
    situation: Situation, views: Views, index: int, lines: Sequence[str], width_px: int
) -> tuple[Text | Picture, ...]:
    if situation.findings:
        number, on_map = situation.spent.panoramas, situation.to_map(views.pose)
        situation.findings.album.keep(number, views, index, VIEW_TURNS[index], on_map, situation.terrain())
    if situation.settings.display == "text":
        return Text(text="; ".join(lines)), pictures.encoded(pictures.scaled(views.images[index], width_px))
    return (pictures.encoded(_labelled(situation, views, index, lines, width_px)),)
