"""`go_to_place` over a stored map, in a building that has changed since."""

import json
import math

import pytest

from appliance.mission.wayfinding.floor_plan import FloorPlan
from appliance.safety.fence import Fence
from appliance.sites import doubts
from appliance.sites.store import MapContent
from firmware_bridge.bodies import G1, GO2
from firmware_bridge.geometry import Pose, wrap
from firmware_bridge.sim.faults import DarkFloor, OdometryDrift
from sim_shim.scenery.boxes import block, wall
from tests.mission.rig import ScriptedPolicy, pictures_in, room, towards
from tests.places.rig import FAR_DOOR, NEAR_DOOR, SeeingRig, SiteRig, on_map, two_doors


@pytest.mark.parametrize("body", [GO2, G1], ids=["go2", "g1"])
def test_it_takes_a_narrow_door_on_bad_odometry_and_faces_as_the_place_does(tmp_path, body):
    world = room((-1.5, 4), (-1.5, 3), wall((2, -1.5), (2, 1.1)), wall((2, 1.9), (2, 3)))
    rig = SiteRig(tmp_path, world, body=body, faults=[OdometryDrift(share=0.1, yaw_deg_per_min=20)])
    rig.add_place("Pantry", 3.0, 0.0, yaw=math.pi / 2)
    status = rig.go("the PANTRY")
    assert status["outcome"] == "arrived" and rig.off_m(3, 0) < 0.15 and not rig.simulator.contacts
    assert abs(wrap(rig.pose.yaw - math.pi / 2)) < 0.1


def test_a_door_that_is_shut_on_the_way_sends_it_round_by_the_other(tmp_path):
    rig = SeeingRig(tmp_path, two_doors())
    rig.add_place("pantry", 3.5, 0)
    call = rig.send("go_to_place", place="pantry")
    rig.until(lambda: rig.pose.x > 0.2)
    rig.simulator.place_box(NEAR_DOOR)
    status = rig.result(call).status
    assert status["arrived"] and status["replans"] and rig.passed(2, 3) and not rig.simulator.contacts


def test_floor_that_returns_no_light_is_not_tried_twice(tmp_path):
    rig = SeeingRig(tmp_path, two_doors(), faults=[DarkFloor(ahead_m=2.0, length_m=0.8, width_m=1.4, returned_share=0)])
    rig.add_place("pantry", 3.8, 0.5)
    assert rig.go("pantry")["arrived"] and rig.passed(2, 3)


def test_it_walks_round_a_sofa_that_has_been_moved_into_the_way(tmp_path):
    rig = SiteRig(
        tmp_path, room((-1.5, 5), (-1.5, 3), block((1.5, 2.4), (-1.5, 1.2), (0, 0.8))), room((-1.5, 5), (-1.5, 3))
    )
    rig.add_place("pantry", 3.8, 0)
    assert rig.go("pantry")["arrived"] and rig.off_m(3.8, 0) < 0.15 and not rig.simulator.contacts


@pytest.mark.parametrize("shut", [[NEAR_DOOR], [NEAR_DOOR, FAR_DOOR]], ids=["a shortcut", "the only way"])
def test_it_takes_a_way_that_has_opened(tmp_path, shut):
    rig = SeeingRig(tmp_path, two_doors(*shut[1:]), two_doors(*shut))
    rig.add_place("pantry", 3.5, 0)
    status = rig.go("pantry")
    assert status["arrived"] and rig.passed(2, 0) and status["walked_m"] < 5.5


def test_with_every_way_shut_it_goes_up_to_the_door_and_says_so(tmp_path):
    rig = SiteRig(tmp_path, two_doors(NEAR_DOOR, FAR_DOOR), two_doors())
    rig.add_place("pantry", 3.5, 0)
    ending = rig.instruct("go to the pantry")
    assert ending.outcome == "failed" and "no other way" in ending.report and "m short of it" in ending.report
    assert 0.8 < rig.pose.x < 1.6 and not rig.simulator.contacts


def test_a_place_that_is_covered_is_not_claimed(tmp_path):
    rig = SiteRig(tmp_path, room((-2, 5), (-2, 2), block((2.2, 2.8), (-0.3, 0.3), (0, 0.8))), room((-2, 5), (-2, 2)))
    rig.add_place("pantry", 2.5, 0)
    status = rig.go("pantry")
    assert (status["outcome"], status["arrived"]) == ("blocked", False) and 0.4 < status["from_place_m"] < 1.2


def test_a_place_beside_a_wall_is_entered_along_it(tmp_path):
    rig = SiteRig(tmp_path, room((-2, 2.5), (-2.5, 2)))
    rig.add_place("charger", 2.12, 0.3, yaw=math.pi / 2)
    assert rig.go("charger")["arrived"] and rig.off_m(2.12, 0.3) < 0.15 and abs(rig.pose.yaw - math.pi / 2) < 0.4


def test_refusals_move_nothing_and_a_near_miss_is_never_guessed(tmp_path):
    rig = SiteRig(tmp_path)
    rig.add_place("pantry", 2, 0)
    rig.add_place("cellar", 1, 1, proposed=True)
    for arguments, words in (
        ({"place": "pantri"}, 'Did you mean "pantry"?'),
        ({"place": "roof"}, "There is no place"),
        ({"place": "cellar"}, "only proposed"),
        ({"place": "", "point": list(on_map(7, 0).xy)}, "an obstacle"),
        ({"place": "", "point": [900.0, 0.0]}, "no floor"),
    ):
        assert words in rig.call("go_to_place", **arguments).status["error"]
    rig.oracle.doubt = doubts.TWO_SITES
    rig.wait(0.5)
    assert doubts.TWO_SITES in rig.call("go_to_place", place="pantry").status["error"]
    rig.store.create("elsewhere", MapContent({9: Pose()}))
    rig.oracle.doubt = doubts.TOO_LITTLE
    rig.wait(0.5)
    assert doubts.TOO_LITTLE in rig.call("go_to_place", place="", point=list(on_map(2, 0).xy)).status["error"]
    assert rig.pose.distance_to(Pose()) < 0.01 and abs(rig.pose.yaw) < 0.01


def test_a_point_is_void_in_any_site_but_the_one_that_it_was_chosen_in(tmp_path):
    rig = SiteRig(tmp_path)
    point, rig.oracle.doubt = list(on_map(2, 0).xy), doubts.LOOKING
    rig.wait(0.5)
    call = rig.send("go_to_place", place="", point=point)
    rig.wait(0.5)
    rig.oracle.site, rig.oracle.doubt = rig.store.create("elsewhere", rig.site.read_map()).id, ""
    assert "another site" in rig.result(call).status["why"]
    assert "another site" in rig.call("go_to_place", place="", point=point, site=rig.site.id).status["error"]
    assert rig.off_m(0, 0) < 0.01


def test_it_plans_within_the_geofence_and_does_not_set_off_for_a_place_beyond_it(tmp_path):
    rig = SiteRig(tmp_path, two_doors())
    notched = ((-1e5, -2), (1.8, -2), (1.8, 1.5), (2.2, 1.5), (2.2, -2), (1e5, -2), (1e5, 1e5), (-1e5, 1e5))
    rig.fence = rig.robot.controller.fence = Fence(notched)
    rig.add_place("door", 2, 0)
    assert rig.go("door")["blocked_by"] == "geofence" and rig.off_m(0, 0) < 0.01
    rig.add_place("window", 3.5, 0)
    status = rig.go("window")
    assert status["arrived"] and not status["replans"] and rig.passed(2, 3)


def test_a_correction_during_a_search_does_not_make_the_way_leap(tmp_path, monkeypatch):
    rig = SiteRig(tmp_path, room((-2, 8), (-3, 3)))
    rig.add_place("pantry", 7, 0)
    search, sent = FloorPlan.way, []

    def corrected_meanwhile(plan, start, goal, as_stored, is_brief):
        way = yield from search(plan, start, goal, as_stored, is_brief)
        if is_brief and rig.oracle.error == Pose():
            rig.oracle.error, rig.oracle.fix = Pose(0, 0.8), None
            rig.oracle.keyframes = {key: pose.compose(Pose(0.3)) for key, pose in rig.oracle.keyframes.items()}
            rig.oracle.step()
        return way

    monkeypatch.setattr(FloorPlan, "way", corrected_meanwhile)
    rig.send("go_to_place", place="pantry")
    rig.until(lambda: rig.oracle.error != Pose())
    rig.until(lambda: sent.append(rig.robot.report().sent) or len(sent) > 40)
    assert min(twist.vx for twist in sent) > 0.45 and max(abs(twist.yaw_rate) for twist in sent) < 0.45


@pytest.mark.parametrize(("body", "turned"), [(GO2, math.pi), (G1, 0)], ids=["go2", "g1"])
def test_in_another_building_it_turns_no_further_than_shows_it_all_round(tmp_path, body, turned):
    rig = SiteRig(tmp_path, body=body)
    rig.add_place("pantry", 1.5, 0)
    rig.oracle.doubt = doubts.FOREIGN
    rig.wait(0.5)
    assert doubts.FOREIGN in rig.go("pantry")["why"]
    assert rig.mission.memory.turned == pytest.approx(turned, abs=0.2) and rig.off_m(0, 0) < 0.05


@pytest.mark.parametrize("finds_itself", [True, False])
def test_while_unsure_it_looks_round_and_walks_only_once_it_is_sure(tmp_path, finds_itself):
    rig = SiteRig(tmp_path)
    rig.add_place("pantry", 1.5, 0)
    rig.oracle.doubt = doubts.TOO_LITTLE
    rig.wait(0.5)
    call = rig.send("go_to_place", place="pantry")
    if finds_itself:
        rig.until(lambda: rig.pose.yaw > 2)
        assert rig.off_m(0, 0) < 0.1
        rig.oracle.doubt = ""
    status = rig.result(call).status
    assert status["outcome"] == ("arrived" if finds_itself else "unsure")
    assert rig.off_m(1.5 * finds_itself, 0) < 0.15 and (finds_itself or doubts.TOO_LITTLE in status["why"])


def test_it_halts_with_the_reason_when_it_becomes_unsure_on_the_way(tmp_path):
    rig = SiteRig(tmp_path)
    rig.add_place("pantry", 5, 0)
    ending = rig.instruct("go to the pantry", lambda: rig.pose.x > 1 and setattr(rig.oracle, "doubt", doubts.MISLED))
    assert ending.outcome == "failed" and doubts.MISLED in ending.report and rig.pose.x < 1.6


def test_it_waits_for_a_locator_that_has_fallen_silent_and_goes_on(tmp_path):
    rig = SiteRig(tmp_path, room((-2, 9), (-2, 2)))
    rig.add_place("pantry", 8, 0)
    call = rig.send("go_to_place", place="pantry")
    rig.until(lambda: rig.pose.x > 0.3)
    rig.oracle.is_silent = True
    rig.wait(12)
    assert rig.robot.report().at_rest and rig.pose.x < 3.3
    rig.oracle.is_silent = False
    assert rig.result(call).status["arrived"]


def test_the_offline_planner_goes_on_after_a_stop_and_comes_back(tmp_path):
    rig = SiteRig(tmp_path)
    rig.add_place("pantry", 2.5, 1)
    stops = []

    def stop_once():
        if rig.pose.x > 1 and not stops:
            stops.append(rig.robot.stop())
            rig.wait(2)
            rig.resume()

    ending = rig.instruct("Please go to the pantry and come back.", stop_once)
    assert ending.outcome == "completed" and stops and rig.passed(2.5, 1) and rig.off_m(0, 0) < 0.2


def test_other_text_still_goes_whole_to_the_vla_and_without_one_gets_a_suggestion(tmp_path):
    rig = SiteRig(tmp_path, policy=ScriptedPolicy(towards(0.5, 0)))
    rig.add_place("pantry", 0, 2)
    for text in ("go to the sofa", "Go to the pantry and find the tea"):
        assert rig.instruct(text).outcome == "completed" and rig.policy.instructions[-1] == text
    rig.policy, before = None, rig.pose
    ending = rig.instruct("turn left, then go to the pantri")
    assert ending.outcome == "failed" and 'Did you mean "pantry"?' in ending.report
    assert abs(rig.pose.yaw - before.yaw) < 0.01


def test_a_slip_in_a_stored_name_does_not_set_the_vla_off(tmp_path):
    rig = SiteRig(tmp_path, policy=ScriptedPolicy(towards(0.5, 0)))
    rig.add_place("pantry", 0, 2)
    ending = rig.instruct("go to the pantyr")
    assert ending.outcome == "failed" and 'Did you mean "pantry"?' in ending.report
    assert not rig.policy.instructions and rig.off_m(0, 0) < 0.01


def test_a_planner_sees_places_with_their_pictures_and_proposes_one(tmp_path):
    rig = SiteRig(tmp_path)
    rig.add_place("far", 4, 0, picture=b"far")
    rig.add_place("near", 0, 2, picture=b"near", caption="By the window")
    assert rig.status("propose_place", name="Hall", caption="Coats\nhang here")["proposed"] == "Hall"
    assert "already" in rig.call("propose_place", name="NEAR").status["error"]
    assert "slash" in rig.call("propose_place", name="a/b").status["error"]

    seen = rig.call("observe_places")
    near, far = seen.status["places"]  # A proposal is not among them.
    assert (near["name"], near["caption"], near["bearing_deg"], far["distance_m"]) == ("near", "By the window", 0, 4.0)
    assert near["xy"] == pytest.approx([0, 2], abs=0.05) and pictures_in(seen) == [b"near", b"far"]
    assert pictures_in(rig.call("observe_places", place="far")) == [b"far"]
    hall = rig.site.marks().place("hall")
    assert hall.proposed and hall.caption == "Coats hang here" and rig.site.picture("hall").startswith(b"\xff\xd8")
    assert "point" not in json.dumps([tool.parameters for tool in rig.mission.briefing().tools if "place" in tool.name])


def test_a_route_is_walked_from_its_start_the_long_way_and_goes_on_where_it_was_stopped(tmp_path):
    rig = SiteRig(tmp_path, faults=[OdometryDrift(share=0.1, yaw_deg_per_min=20)])
    rig.add_route("round", (1, 0), (3, 0), (3, 1.5), (1, 1.5), (1, 0.2))
    stops = []

    def stop_once():
        if rig.pose.y > 1 and not stops:
            stops.append(rig.robot.stop())
            rig.wait(2)
            rig.resume()

    assert rig.instruct("follow the round route", stop_once).outcome == "completed"
    assert stops and all(rig.passed(*corner) for corner in ((1, 0), (3, 0), (3, 1.5), (1, 1.5)))
    assert rig.off_m(1, 0.2) < 0.15 and rig.mission.walked_m < 9


def test_a_route_that_is_shut_is_not_swapped_for_another_way(tmp_path):
    rig = SiteRig(tmp_path, two_doors(NEAR_DOOR), two_doors())
    rig.add_route("through", (0, 0), (4, 0))
    status = rig.status("follow_route", route="through")
    assert status["outcome"] == "blocked" and status["route_left_m"] > 2 and rig.pose.x < 2
