"""Which calls run, and the budgets of a whole mission."""

import math
import re
from pathlib import Path

import pytest

from appliance.mission.outcomes import Outcome
from appliance.mission.settings import MissionSettings
from appliance.mission.tools import BUNDLES, JudgeRoute, offered_tools
from firmware_bridge.geometry import Pose
from tests.mission.rig import BriskRig, ScriptedPolicy, towards

MANUAL = Path(__file__).parents[2] / "docs/missions.md"
MOVE = "navigate_relative"
BAD_CALLS = [
    ("fly", {}, "no tool 'fly'. Its tools are: navigate_by_instruction"),
    ("navigate_primitive", {"actions": [1]}, "no tool"),
    (MOVE, {}, "'turn_deg' is missing"),
    (MOVE, {"turn_deg": 0, "distance_m": -1}, "distance_m (number from 0 to 50)"),
    (MOVE, {"turn_deg": 0, "distance_m": 1e308}, "'distance_m' cannot be"),
    (MOVE, {"turn_deg": 10**400, "distance_m": 1}, "'turn_deg' cannot be"),
    (MOVE, {"turn_deg": math.nan, "distance_m": 1}, "'turn_deg' cannot be nan"),
    (MOVE, {"turn_deg": 0, "distance_m": True}, "cannot be True"),
    (MOVE, {"turn_deg": "90", "distance_m": 1}, "cannot be '90'"),
    (MOVE, {"turn_deg": 0, "distance_m": 1, "speed": 9}, "'speed' is not an argument"),
    ("navigate_by_instruction", {"instruction": "x" * 100_000}, "the limit is 4,000"),
    ("navigate_by_instruction", {"instruction": "go\x00"}, "control character"),
    ("navigate_by_instruction", {"instruction": "go\udcff"}, "instruction"),
    ("navigate_to_node", {"target": 7}, "The only id is 0"),
    ("navigate_to_node", {"target": "kitchen"}, "no node has a name"),
    ("navigate_to_node", {"target": "wp 1"}, "There are none"),
    ("navigate_to_node", {"target": [9, 9]}, "within 2.5 m"),
    ("navigate_to_node", {"target": [1e308, -1e308]}, "within 2.5 m"),
    ("navigate_to_node", {"target": [1, 2, 3]}, "list of 2 items"),
    ("navigate_to_node", {"target": b"\xff"}, "cannot be"),
    ("annotate_node", {"name": "  "}, "needs words"),
    ("annotate_node", {"name": "wp 3"}, "needs words"),
    ("annotate_node", {"name": "door", "place": -1}, "no node -1"),
    ("terminate_episode", {}, "'achieved' is missing"),
    ("terminate_episode", {"achieved": True, "where": "moon"}, "no node 'moon'"),
    ("observe_map", {"zoom": 2}, "takes no arguments"),
]


def test_a_bad_call_is_refused_in_plain_words_and_changes_nothing():
    rig = BriskRig(policy=ScriptedPolicy(towards(3, 0)))
    before = rig.save()
    for tool, arguments, complaint in BAD_CALLS:
        result = rig.call(tool, **arguments)
        assert not result.ok
        assert complaint in result.status["error"]
        assert len(result.status["error"]) < 600
    after = rig.save()
    assert (rig.pose, rig.robot.report().version, rig.mission.ending) == (Pose(), 0, None)
    assert (after["memory"], after["spent"]["steps"]) == (before["memory"], 0)


def test_of_three_moves_in_one_reply_only_the_first_runs():
    rig = BriskRig()
    note = rig.send("annotate_node", turn=1, name="start")
    moves = [rig.send(MOVE, turn=1, turn_deg=0, distance_m=0.5) for _ in range(3)]
    meanwhile = rig.send(MOVE, turn=2, turn_deg=0, distance_m=0.5)
    assert [rig.result(call).ok for call in (note, *moves, meanwhile)] == [True, True, False, False, False]
    assert rig.pose.x == pytest.approx(0.5, abs=0.06)


def test_after_the_end_nothing_moves():
    rig = BriskRig()
    status = rig.status("terminate_episode", achieved=True)
    assert (status["stopped_at"], status["steps_taken_total"]) == ([0, 0], 1)
    assert "The mission is over" in rig.call(MOVE, turn_deg=0, distance_m=1).status["error"]
    rig.wait(1)
    assert rig.pose == Pose()


def test_cancelling_lets_go_of_the_robot_at_once():
    rig = BriskRig(policy=ScriptedPolicy(towards(6, 0)))
    call = rig.send("navigate_by_instruction")
    rig.until(lambda: rig.pose.x > 0.5)
    rig.mission.end("cancelled", "Enough.")
    rig.robot.advance(0.005)
    assert (rig.robot.report().grant, rig.robot.report().sent.speed) == (None, 0)
    assert rig.result(call).status["episode_over"]


def test_the_step_budget_cuts_a_move_short_and_is_no_obstacle():
    rig = BriskRig(step_budget=4)
    status = rig.move(0, 3)
    assert (status["blocked"], status["end_reason"]) == (False, "step_budget_exhausted")
    assert rig.pose.x == pytest.approx(1, abs=0.06)
    assert rig.mission.ending.outcome == "failed"


def test_parallel_calls_are_one_turn():
    rig = BriskRig(turn_budget=2)
    assert [rig.call("observe_forward", turn=turn).ok for turn in (1, 1, 1, 2, 3)] == [True] * 4 + [False]
    assert "2 planner turns" in rig.mission.ending.reason


def test_the_time_budget_halts_a_move_and_does_not_count_a_pause():
    rig = BriskRig(time_budget_s=2)
    rig.robot.hold()
    rig.wait(3)
    rig.robot.run()
    rig.status("observe_panorama")
    assert rig.move(0, 5)["end_reason"] == "time_budget_exhausted"
    rig.wait(1)
    assert 0.3 < rig.pose.x < 1.3
    assert rig.simulator.speed == 0


def test_the_core_bundle_knows_no_nodes():
    rig = BriskRig(policy=ScriptedPolicy(towards(0, 0)), bundle="core", review_every=0)
    assert {tool.name for tool in rig.mission.briefing().tools} == {
        "navigate_by_instruction", "observe_forward", "observe_panorama", "terminate_episode"
    }  # fmt: skip
    assert "nodes" not in rig.status("navigate_by_instruction")
    assert '"here"' in rig.call("terminate_episode", where=0, achieved=True).status["error"]


def test_the_benchmark_has_the_papers_tools_and_budgets():
    paper = MissionSettings(profile="benchmark")
    assert (paper.step_budget, paper.delegation_steps, paper.turn_budget, paper.time_budget_s) == (500, 200, 200, 2400)
    assert len(offered_tools(paper, has_policy=True)) == 8
    assert "navigate_by_instruction" not in offered_tools(paper, has_policy=False)
    assert "judge_route" in offered_tools(MissionSettings(), has_policy=True)


def table(heading):
    section = MANUAL.read_text().split(f"# {heading}\n")[1].split("\n#")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]
    return {row[0].strip(" `"): [re.findall("`([^`]+)`", cell) for cell in row[1:]] for row in rows}


def test_the_manual_agrees_with_the_code():
    tools = {tool.tool_name: tool for bundle in BUNDLES.values() for tool in (*bundle, JudgeRoute)}
    assert {name: row[0] for name, row in table("Tools").items()} == {
        name: list(tool.model_fields) for name, tool in tools.items()
    }
    assert {name: set(row[0]) for name, row in table("Bundles").items()} == {
        name: {tool.tool_name for tool in bundle} - {"observe_forward", "observe_panorama", "terminate_episode"}
        for name, bundle in BUNDLES.items()
    }
    assert set(table("Outcomes")) == set(Outcome)
    profiles = [MissionSettings(profile=profile).model_dump() for profile in ("field", "benchmark")]
    assert {name: row[:2] for name, row in table("Settings").items()} == {
        name: [[] if each[name] is None else [str(each[name]).removesuffix(".0")] for each in profiles]
        for name in MissionSettings.model_fields
    }
