"""An operator replaces the instruction of a mission that is under way."""

import pytest

from appliance.planner.prompt import opening
from tests.mission.rig import INSTRUCTION, BriskRig, ScriptedPolicy, towards


def test_the_robot_halts_old_calls_are_dropped_and_the_places_are_kept():
    rig = BriskRig()
    dropped = {rig.send("navigate_relative", turn=1, turn_deg=0, distance_m=5), rig.send("observe_forward", turn=1)}
    rig.until(lambda: rig.pose.x > 1)
    rig.mission.correct("return to the start")
    rig.wait(3)
    assert rig.pose.x < 1.3 and dropped.isdisjoint(rig.results)

    briefing = rig.mission.briefing()
    assert (briefing.instruction, briefing.superseded) == ("return to the start", (INSTRUCTION,))
    assert not (briefing.past_calls or briefing.so_far)
    assert "correction" in opening(briefing) and "sofa" in opening(briefing)
    assert rig.status("navigate_to_node", turn=1, target=0)["outcome"] == "arrived"  # A planner counts turns anew.
    assert rig.pose.x == pytest.approx(0, abs=0.25)


def test_the_vla_gets_the_correction_and_a_new_history():
    policy = ScriptedPolicy(towards(4, 0))
    rig = BriskRig(policy=policy)
    rig.send("navigate_by_instruction", instruction="")
    rig.until(lambda: rig.pose.x > 0.6)
    resets, asked = policy.resets, len(policy.instructions)
    rig.mission.correct("Go to the window.")
    policy.steer = towards(1.5, 0.5)
    assert rig.status("navigate_by_instruction", instruction="")["vla_suggests_arrival"]
    assert set(policy.instructions[asked:]) == {"Go to the window."} and policy.resets == resets + 1


def test_many_corrections_keep_the_first_instruction_and_the_latest():
    mission = BriskRig().mission
    for number in range(20):
        mission.correct(str(number))
    assert mission.superseded == (INSTRUCTION, *map(str, range(12, 19)))
