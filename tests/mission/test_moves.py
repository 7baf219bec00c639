"""Measured moves and ways back, through the real gate. `BriskLidarRig` sees with the simulated LiDAR."""

import math

import pytest

from appliance.mission import motion
from firmware_bridge.bodies import G1, GO2
from firmware_bridge.geometry import Pose, wrap
from firmware_bridge.sim.faults import Crate, Hole, Person, Stairs
from sim_shim.scenery.boxes import block, wall
from sim_shim.worlds import load_world
from tests.mission.rig import BriskLidarRig, BriskRig, pictures_in, room

both_bodies = pytest.mark.parametrize("body", [GO2, G1], ids=lambda body: body.name)


@both_bodies
def test_three_legs_in_a_real_office_end_on_target(shared, body):
    world = load_world(str(shared / "datasets/coda/coda.yaml"))
    rig = BriskLidarRig(world, body)
    assert [rig.move(*leg)["outcome"] for leg in ((0, 1.5), (90, 0), (0, 1))] == ["arrived"] * 3
    miss = world.start.compose(Pose(1.5, 1, math.pi / 2)).relative(rig.pose)
    assert math.hypot(*miss.xy) < 0.15
    assert abs(miss.yaw) < math.radians(5)
    assert rig.simulator.contacts == 0


@both_bodies
def test_told_to_walk_through_a_wall_it_stops_short_and_says_why(body):
    rig = BriskLidarRig(room((-3, 2)), body)
    result = rig.call("navigate_relative", turn_deg=0, distance_m=5)
    status = result.status
    assert (status["outcome"], status["blocked"], status["blocked_by"]) == ("blocked", True, "obstacle")
    assert "wall or other obstacle is in the way ahead" in status["why"]
    assert status["nearest_obstacle_before_m"] == pytest.approx(1.95, abs=0.15)
    assert status["can_walk_m"]["front"] < 0.2
    assert len(pictures_in(result)) == 4
    assert 0.1 < 1.95 - rig.pose.x - body.length_m / 2 < 0.5
    assert abs(rig.pose.y) < 0.15
    assert rig.move(0, 0.5, backwards=True)["outcome"] == "arrived"
    assert rig.simulator.contacts == 0


def test_giving_up_after_a_blocked_move_fails_and_tells_the_operator_why():
    rig = BriskRig(room((-3, 1)))
    rig.move(0, 3)
    rig.status("terminate_episode", achieved=False, report="A wall.")
    assert (rig.mission.ending.outcome, rig.mission.ending.report) == ("failed", "A wall.")
    assert "stopped short" in rig.mission.ending.reason


@pytest.mark.parametrize(
    ("fault", "causes"),
    [(Stairs(way="up"), {"stairs"}), (Stairs(way="down"), {"stairs"}), (Hole(), {"drop", "unseen_ground"})],
    ids=["up", "down", "hole"],
)
def test_stairs_and_holes_are_told_to_the_planner(fault, causes):
    rig = BriskLidarRig(room((-3, 7), (-1.05, 1.05)), faults=[fault])
    status = rig.move(0, 4)
    assert status["outcome"] == "blocked"
    assert status["blocked_by"] in causes
    if causes == {"stairs"}:
        assert "stairs ahead" in status["why"]
        assert [event["code"] for topic, event in rig.journal if topic == "fault"] == ["stairs"]
    assert rig.pose.x < 1
    assert rig.simulator.contacts == 0


@both_bodies
def test_it_steps_round_a_crate(body):
    rig = BriskLidarRig(body=body, faults=[Crate(ahead_m=1.5)])
    status = rig.move(0, 4)
    assert (status["outcome"], status["detoured"]) == ("arrived", True)
    assert rig.pose.xy == pytest.approx((4, 0), abs=0.2)
    assert rig.simulator.contacts == 0


@both_bodies
def test_it_waits_for_a_person_and_goes_on_to_the_same_goal(body):
    rig = BriskLidarRig(room((-3, 7), (-0.6, 0.6)), body)
    call = rig.send("navigate_relative", turn_deg=0, distance_m=2)
    rig.until(lambda: rig.pose.x > 0.5)
    rig.simulator.inject(Person(ahead_m=0.5, for_s=2))
    assert rig.result(call).status["outcome"] == "arrived"
    assert rig.pose.x == pytest.approx(2, abs=0.15)
    assert rig.simulator.contacts == 0


def test_walking_ahead_does_not_mean_through_the_next_room():
    rig = BriskRig(room((-3, 7), (-3, 3), wall((2, -3), (2, 1.8))))
    assert rig.move(0, 5)["outcome"] == "blocked"
    assert abs(rig.pose.y) < 0.15


def test_clearances_are_not_mirrored():
    status = BriskLidarRig(room((-2, 4), (-1.2, 2.2))).move(0, 1)
    assert status["can_walk_m"]["right"] == pytest.approx(0.55, abs=0.2)
    assert status["can_walk_m"]["left"] > 1.0


@both_bodies
def test_a_short_move_is_made_although_the_base_ignores_slow_commands(body):
    rig = BriskRig(body=body)
    status = rig.move(0, 0.15)
    assert (status["outcome"], status["steps_taken_total"]) == ("arrived", 1)
    assert rig.pose.x == pytest.approx(0.15, abs=0.05)


def test_turning_is_free_positive_is_left_and_bearings_run_clockwise():
    rig = BriskRig()
    status = rig.move(90, 0)
    assert rig.pose.yaw == pytest.approx(math.pi / 2, abs=0.06)
    assert abs(wrap(math.radians(status["heading_deg"]))) < 0.06
    assert status["steps_taken_total"] == 0
    assert rig.move(-270, 0)["turned_deg"] == pytest.approx(-270, abs=3)


def test_primitives_cost_a_step_each_and_a_last_zero_ends_the_mission():
    rig = BriskRig(bundle="primitive_memory")
    assert not rig.call("navigate_primitive", actions=[0, 1]).ok
    status = rig.status("navigate_primitive", actions=[1, 1, 2, 2, 3])
    assert (status["actions_done"], status["steps_taken_total"]) == (5, 5)
    assert rig.pose == pytest.approx((0.5, 0, math.radians(15)), abs=0.06)
    assert len(pictures_in(rig.call("observe_node", place=0))) == 4
    assert rig.status("navigate_primitive", actions=[0])["end_reason"] == "stop_called"


def test_the_way_back_goes_round_the_wall_that_was_walked_round():
    rig = BriskRig(room((-2, 5), (-2, 3), wall((-2, 0.7), (2.2, 0.7))))
    for leg in ((0, 3), (90, 1.4), (90, 3)):
        assert rig.move(*leg)["outcome"] == "arrived"
    steps = rig.save()["spent"]["steps"]
    result = rig.call("navigate_to_node", target=0)
    status = result.status
    assert (status["arrived"], status["went_to_place"], status["route"][-1]) == (True, 0, 0)
    assert 5 < status["retraced_m"] < 7.6
    assert (
        status["steps_taken_total"] - steps == status["steps_charged"] == pytest.approx(4 * status["retraced_m"], abs=1)
    )
    assert math.hypot(*rig.pose.xy) < 0.3
    assert len(pictures_in(result)) == 5
    assert rig.simulator.contacts == 0


def test_a_way_back_that_is_too_long_for_one_order_is_walked_in_sections(monkeypatch):
    monkeypatch.setattr(motion, "MAX_PATH_POINTS", 4)
    rig = BriskRig()
    rig.move(0, 2.5)
    assert rig.status("navigate_to_node", target=0)["retraced_m"] == pytest.approx(2.5, abs=0.15)
    assert math.hypot(*rig.pose.xy) < 0.15


def test_a_name_leads_back_to_where_it_was_given():
    rig = BriskRig()
    rig.move(0, 1)
    rig.status("annotate_node", name="Mat")
    rig.move(0, 1)
    status = rig.status("terminate_episode", where="mat", achieved=True)
    assert (status["end_reason"], status["episode_over"]) == ("stop_called", True)
    assert status["final_approach_m"] == pytest.approx(1, abs=0.1)
    assert rig.pose.xy == pytest.approx((1, 0), abs=0.15)
    assert rig.mission.ending.outcome == "completed"


def test_a_way_back_that_has_closed_stops_the_robot_and_does_not_end_the_mission():
    rig = BriskLidarRig(room((-2, 5), (-0.8, 0.8)))
    rig.move(0, 2.5)
    rig.simulator.place_box(block((0.7, 0.9), (-0.75, 0.75), (0, 2)))
    status = rig.status("terminate_episode", where=0, achieved=True)
    assert (status["outcome"], status["arrived"], status["episode_over"]) == ("blocked", False, False)
    assert status["stopped_short_m"] > 1
    assert rig.mission.ending is None
    assert rig.simulator.contacts == 0


def test_it_backs_out_of_a_passage_too_narrow_to_turn_in():
    rig = BriskRig(room((-2, 5), (-2, 2), wall((1, 0.42), (4, 0.42)), wall((1, -0.42), (4, -0.42))))
    assert rig.move(0, 2.5)["outcome"] == "arrived"
    assert rig.status("navigate_to_node", target=0)["arrived"]
    assert math.hypot(*rig.pose.xy) < 0.3
    assert rig.simulator.contacts == 0


def test_in_a_corner_a_turn_stays_on_the_spot_and_a_walk_makes_room():
    rig = BriskRig(room((-3, 3), (-3, 3), wall((0.7, 0.42), (1.4, 0.42)), wall((0.7, -0.42), (1.4, -0.42))))
    rig.move(0, 0.75)
    stood, status = rig.pose, rig.move(180, 0)
    assert (status["outcome"], "step backwards" in status["why"]) == ("blocked", True)
    assert rig.pose.distance_to(stood) < 0.05
    assert rig.move(180 - status["turned_deg"], 1.5)["outcome"] == "arrived"
    assert rig.pose.xy == pytest.approx((-0.75, 0), abs=0.2)
    assert rig.simulator.contacts == 0
