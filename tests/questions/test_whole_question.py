"""A G1 in the simulator, with its own LiDAR, cameras and gate, under a script behind Anthropic's SDK."""

import math
from contextlib import closing

from appliance.evaluation.bench.outing import tick_with
from appliance.evaluation.equipment import equip
from appliance.evaluation.virtual import VirtualRobot
from appliance.mission import pictures
from appliance.mission.mission import Mission
from appliance.mission.settings import Asking, MissionSettings
from appliance.planner.choice import choose_planner
from appliance.planner.direct import DirectLink
from appliance.programs.bundle import extensions
from firmware_bridge.bodies import G1
from firmware_bridge.geometry import Pose
from sim_shim.scenery.box_world import BoxWorld
from sim_shim.scenery.boxes import wall
from sim_shim.scenery.stock import draw_stocked
from sim_shim.simulator import Simulator
from tests.planner.mocks.service import use
from tests.questions.seeing import hue_of, room_in, scripted, survey

TICK_S = 0.04
FLAT, START = 1, Pose(12.6, 4.8)
SHUT = wall((11.7, 3.9), (11.7, 5.7))  # The corridor, so that the search is of two rooms and the test is short.


def count_and_tell(_):
    found = yield from survey("orange", is_done=lambda seen: room_in(seen) == "study")
    found = [one for one in found if one["room"] == "study"]
    words = f"There are {len(found)} orange boxes in the study."
    yield use("navigate_to_node", target=0)
    yield use("say", text=words)
    yield use("give_answer", text=words, pictures=[one["picture"] for one in found])


def test_a_mission_finds_a_room_counts_what_is_in_it_comes_back_and_says_so(claude):
    stocked = draw_stocked(FLAT)
    (study,) = (room for room in stocked.flat.rooms if room.style.name == "study")
    simulator = Simulator(BoxWorld([*stocked.world("").boxes, SHUT]), G1, START, 0)
    robot = VirtualRobot(simulator, TICK_S / 2)
    robot.arm()
    robot.run()
    settings = MissionSettings(bundle="asena").for_question(Asking())
    added = extensions(settings, equip("m", robot))
    question = "How many orange boxes are in the study? Come back and tell me."
    mission = Mission("m", question, settings, robot, None, lambda topic, event: None, extensions=added)
    scripted(claude, count_and_tell)
    was_in_the_study, spoke_at = False, None

    with closing(DirectLink(choose_planner("anthropic", "mock-model", claude.url))) as link:
        link.open_mission(mission.briefing())
        while mission.ending is None:
            tick_with(link, mission, robot.now_ns())
            robot.advance(TICK_S)
            was_in_the_study |= study.holds(simulator.true_pose.xy)
            spoke_at = spoke_at or (simulator.true_pose if simulator.expressed else None)

    truth = stocked.number("study", "orange")
    assert truth > 1 and stocked.number("bathroom", "orange")  # Which it must not count.
    assert mission.ending.outcome == "completed", mission.ending
    assert simulator.expressed == [mission.answer.text] == [f"There are {truth} orange boxes in the study."]
    assert was_in_the_study and not study.holds(START.xy) and simulator.contacts == 0
    assert math.dist(spoke_at.xy, START.xy) < 0.4 and simulator.true_pose.distance_to(START) < 0.4
    assert len(mission.answer.exhibits) == truth
    for _, shot in mission.answer.exhibits:
        assert hue_of(pictures.decoded(shot.picture)) == "orange"
