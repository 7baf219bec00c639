"""The tools that look, search, remember and answer, on the real cores."""

import math

import numpy as np
import pytest

from appliance.control.polyline import Polyline
from appliance.link.messages import Picture
from appliance.mission import pictures
from appliance.mission.inquiry import album
from appliance.mission.inquiry.lookouts import Surroundings
from appliance.mission.observed_map import ObservedMap
from appliance.mission.settings import Asking, MissionSettings
from appliance.mission.tools import offered_tools
from appliance.planner.prompt import system_prompt
from appliance.terrain.grid import Cell, Grid
from firmware_bridge.bodies import GO2
from firmware_bridge.sim.faults import OdometryJump
from sim_shim.scenery.boxes import block, ceiling, wall
from sim_shim.scenery.stock import COLOURS
from sim_shim.simulator import Simulator
from tests.mission.rig import BlankCameras, BriskLidarRig, BriskRig, pictures_in, room
from tests.questions.seeing import boxes_in, hue_of

ALL = [0, 0, 1, 1]


def asked(rig, asking=Asking()):  # noqa: B008
    rig.settings = rig.settings.for_question(asking)
    rig.restart(saved=None)
    return rig


def two_rooms(*inside):
    """The far one is behind a wall at x = 2, whose door is at its left end."""
    return room((-1.5, 6), (-2, 2), wall((2, -2), (2, 0.8)), *inside)


def scene_of(result, index):
    sheet = np.asarray(pictures.decoded(Picture(jpeg=pictures_in(result)[index])))
    return sheet[pictures.TOP_MARGIN_PX : -pictures.BOTTOM_MARGIN_PX]


def test_a_closer_look_shows_the_thing_and_where_it_is_and_a_second_sighting_is_known_for_the_same():
    box = block((1.8, 2.15), (-1.2, -0.85), (0, 0.35), COLOURS["pink"])
    rig = BriskLidarRig(room((-2, 4), (-3, 3), box, ceiling((-2, 4), (-3, 3))), simulator=Simulator, bundle="search")
    ((corners, _),) = boxes_in(scene_of(rig.call("observe_panorama"), 0), "pink")

    closer = rig.call("inspect_view", picture="View 1, FRONT", box=corners)
    shown = pictures.decoded(Picture(jpeg=pictures_in(closer)[0]))
    assert hue_of(shown) == "pink" and max(shown.size) == 768 and max(closer.status["camera_px"]) < 60
    assert math.dist(closer.status["at_xy"], (1.85, -0.98)) < 0.2
    assert (closer.status["on"], closer.status["height_m"]) == ("obstacle", pytest.approx(0.18, abs=0.1))
    assert closer.status["bearing_deg"] == pytest.approx(90 + 27, abs=3)
    floor = rig.status("inspect_view", picture="1 front", box=[0.45, 0.6, 0.55, 0.7])
    assert (floor["on"], floor["at_xy"]) == ("floor", pytest.approx([0.5 / (0.3 * math.tan(math.pi / 3)), 0], abs=0.1))

    assert "may_be_the_same_as" not in rig.status("remember_sighting", what="pink box", picture="2 detail", box=ALL)
    turned = rig.call("navigate_relative", turn_deg=60, distance_m=0.5)
    ((corners, _),) = boxes_in(scene_of(turned, 1), "pink")
    again = rig.status("remember_sighting", what="a crate", picture=f"{turned.status['view']} right", box=corners)
    assert [each["what"] for each in again["may_be_the_same_as"]] == ["pink box"]
    recalled = rig.call("recall_sightings", words="Boxes")
    assert [each["what"] for each in recalled.status["sightings"]] == ["pink box"]
    assert hue_of(pictures.decoded(Picture(jpeg=pictures_in(recalled)[0]))) == "pink"


def test_a_computation_asks_for_its_next_tick_at_once_and_a_move_does_not():
    def ticks_that_wait(tool, **arguments):
        call_id, waits = rig.send(tool, **arguments), -1  # After the last, there is nothing to do.
        while call_id not in rig.results:
            rig.tick()
            waits += not rig.mission.is_working
        return waits

    rig = asked(BriskRig(two_rooms()))
    rig.call("observe_panorama")
    assert ticks_that_wait("observe_unseen") == 0
    assert ticks_that_wait("navigate_relative", turn_deg=45, distance_m=0) > 5
    assert not rig.mission.is_working


def test_a_search_goes_through_the_door_ends_and_the_answer_comes_back():
    rig = asked(BriskRig(two_rooms()))
    rig.call("observe_panorama")
    listed = rig.call("observe_unseen")
    assert len(pictures_in(listed)) == 1 and listed.status["lookouts"][0]["xy"][0] > 2
    status = rig.status("search_onward", target="a")
    assert status["outcome"] == "arrived" and rig.pose.x > 2
    for _ in range(4):
        status = rig.status("search_onward") if status["lookouts"] else status
    assert not status["lookouts"] and "no lookout left" in rig.call("search_onward").status["error"]
    assert rig.status("search_onward", target=[5.9, -1.0])["outcome"] == "arrived"
    assert 5 < rig.pose.x < 5.7 and abs(rig.pose.yaw) < 0.7

    given = rig.call("give_answer", text="Nothing.", pictures=[f"{status['view']} back"])
    assert given.status["episode_over"] and len(pictures_in(given)) == 1
    assert (rig.mission.ending.outcome, rig.mission.ending.report) == ("completed", "Nothing.")
    assert math.hypot(*rig.pose.xy) < 0.3 and rig.simulator.contacts == 0


def test_a_nook_that_looks_too_tight_to_leave_hides_no_lookout():
    observed, cells = ObservedMap(), np.full((128, 64), Cell.GROUND, np.uint8)
    cells[20:24, :29] = cells[20:24, 35:] = Cell.OBSTACLE  # A gap of 0.3 m, which the robot has come through.
    observed.merge(Grid(0, (0.0, 0.0), 0.05, cells, np.zeros(cells.shape, np.float16)), None)
    assert Surroundings(observed, GO2, [(0.5, 1.6)]).way_to((5.0, 2.0)) is None
    way = Surroundings(observed, GO2, [(3.0, 1.6), (0.5, 1.6)]).way_to((5.0, 2.0))
    assert (way[0], way[-1]) == ((0.5, 1.6), (5.0, 2.0)) and abs(Polyline.through(way).at(0.6)[1] - 1.6) < 0.08


def test_with_one_camera_a_turn_is_a_lookout():
    class FrontOnly(BlankCameras):
        absent = dict.fromkeys(("right", "back", "left"), "no camera is fitted")

    rig = BriskRig(room((-2, 2), (-2, 2)), simulator=FrontOnly, bundle="search")
    rig.call("observe_panorama")
    assert rig.status("search_onward")["outcome"] == "arrived" and abs(rig.pose.yaw) > 1.5


def test_a_lookout_that_is_not_reached_is_not_offered_again_and_not_passed_off_as_seen():
    rig = BriskRig(two_rooms(), bundle="search")
    rig.call("observe_panorama")
    (best, *_) = rig.status("observe_unseen")["lookouts"]
    rig.simulator.world.boxes = [*rig.simulator.world.boxes, wall((2, 0.8), (2, 2))]  # Only the survey reads this.
    status = rig.status("search_onward", target="A")
    assert status["outcome"] == "blocked" and status["lookouts_not_reached_xy"] == [best["xy"]]
    assert not status["lookouts"] and "still unseen" in status["why_none"]


@pytest.mark.parametrize(
    ("tool", "arguments", "why"),
    [
        ("inspect_view", {"picture": "9 front", "box": ALL}, "The newest are 1 front, 1 right"),
        ("inspect_view", {"picture": "1 front", "box": [0.5, 0, 0.5, 1]}, "left before right"),
        ("inspect_view", {"picture": "1 front", "box": [0, 0, 512, 512]}, "number from 0 to 1"),
        ("remember_sighting", {"what": " ", "picture": "1 front"}, "is empty"),
        ("search_onward", {"target": "Q"}, "no lookout 'Q'"),
        ("search_onward", {"target": [1e300, 0.0]}, "over 16 m away"),
        ("give_answer", {"text": "Two.", "pictures": []}, "at least one"),
        ("give_answer", {"text": "Two.", "pictures": ["../x"]}, "No picture"),
        ("terminate_episode", {"achieved": True}, "only give_answer"),
    ],
)
def test_a_bad_call_is_refused_and_changes_nothing(standing, tool, arguments, why):
    result = standing.call(tool, **arguments)
    assert not result.ok and why in result.status["error"]
    assert standing.mission.answer is None and standing.mission.ending is None and standing.mission.walked_m < 0.05


@pytest.fixture(scope="module")
def standing():
    rig = asked(BriskRig())
    rig.call("observe_panorama")
    return rig


def test_no_answer_is_taken_unseen_unless_the_cameras_have_died_and_then_it_says_so():
    rig = asked(BriskRig())
    assert "look first" in rig.call("give_answer", text="Two.", pictures=[]).status["error"]
    rig.simulator.views()
    rig.simulator.covered = True
    rig.wait(2)
    assert "No camera" in rig.status("observe_unseen")["why_none"] and not rig.call("search_onward").ok
    rig.status("give_answer", text="Two.", pictures=[])
    assert "rests on none" in rig.mission.ending.reason


def test_a_benchmarks_steps_are_long_and_it_can_be_answered_when_they_have_run_out():
    rig = asked(BriskRig(room((-2, 9)), step_budget=2), Asking(comes_back=False, step_m=3.0))
    assert rig.move(0, 0.5)["steps_taken_total"] == 1
    spent = rig.move(0, 5)
    assert (spent["outcome"], spent["episode_over"], rig.pose.x) == ("over_budget", False, pytest.approx(3.5, abs=0.15))
    assert rig.status("search_onward", target=[7.0, 0.0])["outcome"] == "over_budget"
    rig.status("give_answer", text="Yes", choice="B", pictures=["2 left"])
    assert (rig.mission.ending.outcome, rig.mission.steps, rig.mission.answer.choice) == ("completed", 2, "B")
    assert rig.pose.x == pytest.approx(3.5, abs=0.15)


def test_an_answer_outlives_a_stop_and_a_restart_on_the_way_back():
    rig = asked(BriskRig())
    rig.move(0, 2.5)
    rig.status("remember_sighting", what="a wall", picture="1 front")
    rig.send("give_answer", text="Three.", pictures=["1 left"])
    rig.until(lambda: rig.pose.x < 2)
    rig.robot.stop()
    rig.wait(2)
    before = rig.mission.answer
    rig.restart(rig.save())
    assert rig.mission.answer == before
    rig.resume()
    assert rig.status("recall_sightings")["sightings"][0] | {"distance_m": 0, "bearing_deg": 0} == {
        "what": "a wall",
        "picture": None,
        "at_xy": None,
        "seen_from_xy": pytest.approx([2.5, 0], abs=0.15),
        "distance_m": 0,
        "bearing_deg": 0,
    }
    unseen = rig.status("give_answer", text="Three.", pictures=["1 left"])
    assert unseen["outcome"] == "interrupted" and rig.pose.x > 1  # It was planned with no look since the restart.
    assert rig.status("give_answer", text="Three.", pictures=["1 left"])["episode_over"] and abs(rig.pose.x) < 0.3


def test_after_an_odometry_reset_pictures_keep_no_place_and_nothing_walks_back():
    rig = asked(BriskRig())
    rig.move(0, 1)
    rig.simulator.inject(OdometryJump())
    rig.wait(2)
    rig.resume()
    assert rig.status("inspect_view", picture="1 front", box=ALL)["at_xy"] is None
    rig.status("give_answer", text="Three.", pictures=["1 front"])
    assert "no longer knows the way back" in rig.mission.ending.reason and rig.pose.x == pytest.approx(1, abs=0.15)


def test_the_album_is_bounded_and_keeps_what_a_sighting_holds(monkeypatch):
    monkeypatch.setattr(album, "MOST_BYTES", 12_000)
    rig = BriskRig(bundle="search")
    rig.call("observe_panorama")
    rig.status("remember_sighting", what="grey", picture="1 back")
    for _ in range(4):
        rig.call("observe_panorama")
    assert [rig.call("recall_sightings", pictures=[name]).ok for name in ("1 front", "1 back", "5 left")] == [0, 1, 1]


def test_sightings_are_found_in_any_script():
    rig, notes = BriskRig(bundle="search"), ["Feuerlo\u0308scher", "厨房里的红色盒子", "लाल कुर्सी"]
    rig.call("observe_forward")
    for what in notes:
        rig.status("remember_sighting", what=what, picture="1 front")
    found = [rig.status("recall_sightings", words=words)["sightings"] for words in ("FEUERLÖSCHER", "盒子", "कुर्सी")]
    assert [[each["what"] for each in rows] for rows in found] == [["Feuerlöscher"], [notes[1]], [notes[2]]]


def test_in_a_hall_a_wall_still_parts_what_is_near_from_what_can_be_reached():
    observed, cells = ObservedMap(), np.full((600, 600), Cell.GROUND, np.uint8)
    cells[320, :500] = Cell.OBSTACLE
    observed.merge(Grid(0, (0.0, 0.0), 0.05, cells, np.zeros(cells.shape, np.float16)), None)
    around = Surroundings(observed, GO2, [(15.0, 15.0)])
    assert max(y for _, y in around.way_to((17.0, 15.0))) > 25.2
    assert around.nearest_stand((16.3, 15.0))[0] < 16


def test_only_a_question_is_told_to_answer_and_the_profiles_differ(standing):
    errand = [tool.spec() for tool in offered_tools(MissionSettings(bundle="search"), False).values()]
    assert "give_answer" not in system_prompt("field", "task", errand)
    briefing = standing.mission.briefing()
    for profile in ("field", "benchmark"):
        assert not any(
            rule in system_prompt(profile, "task", briefing.tools) for rule in ("succeeds", "Do not explore")
        )
    assert "30%" in asked(BriskRig(), Asking("efficient")).mission.briefing().guidance not in briefing.guidance
