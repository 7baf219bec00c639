"""Nodes as the planner reads them, names them and asks for them."""

import math
import reprlib
import unicodedata
from typing import Any

from appliance.mission.compass import bearing_deg, direction, map_xy, turn_towards
from appliance.mission.memory import Label, RouteMemory
from appliance.mission.nodes import REVISIT_M, SPACING_M, Node
from appliance.mission.settings import Display
from appliance.mission.tools import AnnotateNode, Refusal
from appliance.sites.marks import key_of

TABLE_ROWS = 24
LIST_ROWS = 12
NAME_CHARACTERS = 60
CAPTION_CHARACTERS = 140
FORGOTTEN = "Odometry has been reset since the robot was there, or it lies too far back to be remembered."


def node_table(memory: RouteMemory, display: Display) -> list[dict[str, Any]]:
    """Nearest first."""
    pose, ways = memory.pose, memory.ways_back()
    rows = []
    for node in _nearest_first(memory)[:TABLE_ROWS]:
        row = brief(memory, node) | {"distance_m": round(math.dist(pose.xy, node.xy), 1)}
        if row["distance_m"] > 0 and display == "bearings":
            row["bearing_deg"] = bearing_deg(direction(pose.xy, node.xy))
        elif row["distance_m"] > 0:
            row["turn_deg"] = round(math.degrees(turn_towards(pose, node.xy)))
        row["walk_back_m"] = round(ways.metres_to(node.path_index), 1)
        row |= {"visits": node.visits, "links": sorted(node.edges)}
        if label := memory.labels.get(node.id):
            row |= {"clause": label.clause, "caption": label.caption}
        rows.append(row)
    return rows


def node_list(memory: RouteMemory) -> list[dict[str, Any]]:
    """The nearest few, in the order of their ids."""
    return [brief(memory, node) for node in sorted(_nearest_first(memory)[:LIST_ROWS], key=lambda node: node.id)]


def brief(memory: RouteMemory, node: Node) -> dict[str, Any]:
    label = memory.labels.get(node.id)
    return {"id": node.id, "xy": map_xy(node.xy, memory.origin)} | ({"name": label.name} if label else {})


def find_node(memory: RouteMemory, place: int | str | list[float]) -> Node:
    """By id, by name (the nearest, if it is repeated) or by coordinates."""
    if isinstance(place, list):
        point = memory.origin[0] + place[0], memory.origin[1] + place[1]
        if math.dist((node := memory.nearest_node(point)).xy, point) <= SPACING_M:
            return node
        raise Refusal(f"No node lies within {SPACING_M} m of {place}. {_valid_choices(memory)}")
    wanted = key_of(one_line(str(place), NAME_CHARACTERS))
    for node in _nearest_first(memory):
        if wanted == str(node.id) or (node.id in memory.labels and key_of(memory.labels[node.id].name) == wanted):
            return node
    if wanted in map(str, range(min(memory.graph.nodes))):
        raise Refusal(f"Node {wanted} is void. {FORGOTTEN} {_valid_choices(memory)}")
    raise Refusal(f"There is no node {reprlib.repr(place)}. {_valid_choices(memory)}")


def annotate(memory: RouteMemory, call: AnnotateNode) -> dict[str, Any]:
    name = one_line(call.name, NAME_CHARACTERS)
    if key_of(name) in ("", "here") or key_of(name).removeprefix("wp").strip().isdecimal():
        raise Refusal('A name needs words of its own, such as "kitchen door": not a number, "wp N" or "here".')
    node = _node_here(memory) if call.place is None else find_node(memory, call.place)
    distance_m = math.dist(node.xy, memory.pose.xy)
    status: dict[str, Any] = {"recorded_place": node.id, "at_xy": map_xy(node.xy, memory.origin)}
    status["distance_from_you_m"] = round(distance_m, 2)
    earlier = memory.labels.get(node.id)
    if earlier:
        status["replaced_the_name"] = earlier.name
    # A node that is named from afar must not lead back to where the robot happened to stand.
    nearby = call.place is None or distance_m <= SPACING_M
    anchor = memory.spot_at(memory.pose) if nearby else earlier.anchor if earlier else None
    memory.labels[node.id] = Label(name, one_line(call.caption, CAPTION_CHARACTERS), call.clause, anchor)
    return status


def one_line(text: str, most_characters: int) -> str:
    """Accents are joined to their letters first, so that the cut falls alike however they were encoded."""
    return unicodedata.normalize("NFC", " ".join(text.split()))[:most_characters].strip()


def _node_here(memory: RouteMemory) -> Node:
    nodes = _nearest_first(memory)
    near = (node for node in nodes if math.dist(node.xy, memory.pose.xy) <= REVISIT_M)
    return next((node for node in near if node.id not in memory.labels), nodes[0])


def _nearest_first(memory: RouteMemory) -> list[Node]:
    return sorted(memory.graph.nodes.values(), key=lambda node: node.remoteness(memory.pose.xy, memory.level_m))


def _valid_choices(memory: RouteMemory) -> str:
    nodes = list(memory.graph.nodes.values())
    names = [repr(memory.labels[node.id].name) for node in _nearest_first(memory) if node.id in memory.labels]
    ids = f"Valid ids are {nodes[0].id} to {nodes[-1].id}" if len(nodes) > 1 else f"The only id is {nodes[0].id}"
    return f"{ids}; names are {', '.join(names[:TABLE_ROWS])}." if names else f"{ids}, and no node has a name."
