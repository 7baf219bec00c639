"""The node graph and the trail, with no robot."""

import gzip
import json
import math
from itertools import pairwise

import numpy as np
import pytest

from appliance.mission import memory as memory_module
from appliance.mission import places
from appliance.mission.memory import RouteMemory
from appliance.mission.nodes import NodeGraph
from appliance.mission.settings import MissionSettings
from appliance.mission.tools import AnnotateNode, Refusal
from firmware_bridge.geometry import Pose


def walked(*corners, cap=None):
    """Corners are (x, y), or (x, y, the floor's height)."""
    corners = [(*corner, 0.0)[:3] for corner in corners]
    memory = RouteMemory.starting(Pose(*corners[0][:2]), cap)
    for start, end in pairwise(corners):
        for x, y, level_m in np.linspace(start, end, round(math.dist(start, end) / 0.05) + 1).tolist():
            memory.stand_on(level_m)
            memory.track(Pose(x, y))
        memory.mark_corner()
    return memory


def name(memory, **arguments):
    return places.annotate(memory, AnnotateNode(**arguments))


def test_the_benchmark_graph_is_the_authors(shared):
    cases = json.loads(gzip.decompress((shared / "datasets/r2r_ce/node_graph_goldens.json.gz").read_bytes()))
    assert len(cases) == 60
    for case in cases:
        start, *rest = [(x, -z) for x, _, z in case["positions"]]
        graph = NodeGraph.starting(start, MissionSettings(profile="benchmark").node_cap)
        for point in rest:
            graph.extend(point)
        nodes = graph.nodes.values()
        assert [(node.id, node.xy, node.visits, node.path_index) for node in nodes] == [
            (node["id"], (node["position"][0], -node["position"][2]), node["visits"], node["path_index"])
            for node in case["nodes"]
        ]
        assert {(node.id, other): edge for node in nodes for other, edge in node.edges.items() if node.id < other} == {
            (edge["a"], edge["b"]): (edge["arc_m"], tuple(edge["span"])) for edge in case["edges"]
        }
        assert graph.current == case["current"]


@pytest.mark.parametrize(("profile", "fewest", "most"), [("benchmark", 64, 64), ("field", 70, 81)])
def test_only_the_benchmark_caps_the_nodes(profile, fewest, most):
    memory = walked((0, 0), (200, 0), cap=MissionSettings(profile=profile).node_cap)
    assert fewest <= len(memory.graph.nodes) <= most


def test_a_way_back_never_hops_between_legs_that_a_wall_could_part():
    memory = walked((0, 0), (6, 0), (6, 1), (0, 1))
    assert memory.graph.current == 0  # The graph takes the far side of the wall for the start.
    assert memory.ways_back().metres_to(0) == pytest.approx(13, abs=0.3)


def test_a_way_back_leaves_out_a_loop():
    memory = walked((0, 0), (6, 0), (6, 3), (3, 3), (3, -2))
    ways = memory.ways_back()
    assert ways.metres_to(0) == pytest.approx(5, abs=0.3)
    assert max(math.dist(*pair) for pair in pairwise(ways.to(0))) < 0.35


def test_floors_do_not_merge():
    memory = walked((0, 0, 0), (10, 0, 1.5), (10, 4, 1.5), (0, 4, 3), (0, 0, 3))
    assert memory.graph.current != 0
    assert not memory.revisiting()
    assert memory.ways_back().metres_to(0) > 25


def test_revisiting_leaves_out_the_last_three_metres():
    assert not walked((0, 0), (5, 0), (4.5, 0)).revisiting()
    assert walked((0, 0), (5, 0), (3, 0.9)).revisiting()
    assert not walked((0, 0), (5, 0), (5, 1.2), (1, 1.2)).revisiting()


def test_the_table_is_nearest_first_and_the_list_in_order_of_id():
    memory = walked((0, 0), (100, 0))
    table, short = places.node_table(memory, "bearings"), places.node_list(memory)
    assert (len(table), len(short)) == (24, 12)
    assert [row["id"] for row in short] == sorted(row["id"] for row in table[:12])
    assert [row["distance_m"] for row in table] == sorted(row["distance_m"] for row in table)
    assert (table[1]["bearing_deg"], table[1]["links"]) == (270, [table[2]["id"], table[0]["id"]])
    assert abs(places.node_table(memory, "turns")[1]["turn_deg"]) == 180


def test_names():
    memory = walked((0, 0), (8, 0))
    count = len(memory.graph.nodes)
    assert name(memory, name="Door", place=0)["distance_from_you_m"] == 8
    assert memory.labels[0].anchor is None  # It must not lead back to where the robot stood.
    here = name(memory, name="x" * 99, caption="y" * 200, clause=2)["recorded_place"]
    assert (len(memory.labels[here].name), len(memory.labels[here].caption)) == (60, 140)
    assert name(memory, name="door")["replaced_the_name"] == "x" * 60
    assert places.find_node(memory, " DOOR ").id == here
    assert places.find_node(memory, [0.5, 2.0]).id == 0
    assert len(memory.graph.nodes) == count
    for place in ("window", 99, [0.0, 2.6]):
        with pytest.raises(Refusal, match=f"Valid ids are 0 to {count - 1}; names are 'door', 'Door'"):
            places.find_node(memory, place)


@pytest.mark.parametrize(
    ("given", "asked"),
    [("Küche", "KU\u0308CHE"), ("Straße 1", " STRASSE\u00a0\uff11 "), ("ΟΔΟΣ", "οδος"), ("e\u0301" * 70, "É" * 65)],
    ids=ascii,
)
def test_a_name_is_found_however_its_letters_are_encoded(given, asked):
    memory = walked((0, 0), (8, 0))
    name(memory, name=given, place=1)
    assert places.find_node(memory, asked).id == 1


def test_by_default_a_name_goes_to_an_unnamed_node_nearby():
    memory = walked((0, 0), (3, 0), (1.35, 0))
    assert [name(memory, name=text)["recorded_place"] for text in ("a", "b", "c")] == [0, 1, 0]


def test_a_very_long_walk_forgets_its_beginning(monkeypatch):
    monkeypatch.setattr(memory_module, "MOST_TRAIL_POINTS", 100)
    memory = walked((0, 0), (100, 0))
    assert len(memory.trail) <= 100
    assert memory.walked_m == pytest.approx(100, abs=0.01)
    assert all(row["walk_back_m"] == row["distance_m"] for row in places.node_table(memory, "bearings"))
    with pytest.raises(Refusal, match="void"):
        places.find_node(memory, 0)
