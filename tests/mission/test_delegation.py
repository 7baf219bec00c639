"""A scripted VLA drives, and the test reviews its route."""

import itertools
import math
import random

import pytest

from appliance.mission.review import SNAPSHOT_LIFETIME_S
from appliance.safety.faults import Code
from firmware_bridge.bodies import G1, GO2
from firmware_bridge.geometry import Pose
from sim_shim.worlds import load_world
from tests.mission.rig import INSTRUCTION, BriskLidarRig, BriskRig, ScriptedPolicy, arc, pictures_in, room, towards

DRIVE = "navigate_by_instruction"


def driven_by(steer, thinking_s=0.3, **more):
    return BriskRig(policy=ScriptedPolicy(steer, thinking_s), **more)


def in_turn(*answers):
    cycle = itertools.cycle(answers)
    return lambda views, instruction: next(cycle)


def test_a_route_is_driven_and_comes_back_with_its_evidence():
    rig = driven_by(towards(4, 1), review_every=0)
    result = rig.call(DRIVE)
    status = result.status
    assert set(rig.policy.instructions) == {INSTRUCTION} == {status["instruction_given"]}
    assert (status["outcome"], status["vla_suggests_arrival"], status["episode_over"]) == ("arrived", True, False)
    assert rig.mission.ending is None
    assert rig.pose.xy == pytest.approx((4, 1), abs=0.3)
    assert status["distance_travelled_m"] == pytest.approx(status["net_displacement_m"], abs=0.2)
    assert 13 <= status["steps_the_vla_took"] == status["steps_taken_total"] <= 20
    assert len(pictures_in(result)) == 8 + 4 + 1
    assert len(set(rig.policy.given)) == len(rig.policy.given)

    assert 'from "wp 1" to "wp 8"' in rig.call("navigate_to_node", target="wp 9").status["error"]
    assert rig.status("navigate_to_node", target="wp 5")["arrived"]
    assert 1.5 < rig.pose.x < 3.2
    assert rig.pose.yaw == pytest.approx(math.atan2(1, 4), abs=0.15)


def test_arrival_takes_two_suggestions_in_a_row_in_every_delegation():
    rig = driven_by(in_turn(arc(0.1), arc(0.5), arc(0.1), arc(0.0, 0.6), arc(0.1), arc(0.1), arc(0.0), arc(0.0)))
    assert rig.status(DRIVE)["vla_suggests_arrival"]
    assert len(rig.policy.instructions) == 6
    assert rig.status(DRIVE, instruction="On.")["vla_suggests_arrival"]
    assert len(rig.policy.instructions) == 8
    assert rig.policy.resets == 1


def test_the_planners_own_moves_join_the_history_and_looking_does_not():
    rig = driven_by(towards(0, 0))
    rig.status("observe_panorama")
    rig.status("observe_map")
    assert rig.policy.history == []
    rig.move(90, 1.5)
    assert 8 <= len(rig.policy.history) <= 12
    assert rig.policy.instructions == []


@pytest.mark.parametrize("body", [GO2, G1], ids=lambda body: body.name)
def test_a_policy_that_turns_for_ever_gets_one_look_around(body):
    rig = driven_by(in_turn(arc(0.0, 1.2)), body=body)
    call, turned = rig.send(DRIVE), 0.0
    while call not in rig.results:
        yaw = rig.pose.yaw
        rig.tick()
        turned += math.remainder(rig.pose.yaw - yaw, math.tau)
    assert rig.results[call].status["outcome"] == "spinning"
    assert math.tau < turned < 1.5 * math.tau
    assert [event["code"] for topic, event in rig.journal if topic == "fault"] == ["spinning"]


def test_pauses_for_review_do_not_hide_spinning():
    rig = driven_by(in_turn(arc(0.0, 1.2)), review_every=10, review_mode="sequential")
    outcomes = [rig.status(DRIVE)["outcome"] for _ in range(3)]
    assert "spinning" in outcomes


@pytest.mark.parametrize(("body", "thinking_s"), [(GO2, 0.1), (GO2, 0.8), (G1, 0.8)], ids=["go2", "go2-slow", "g1"])
def test_a_policy_that_alternates_is_handed_back_within_ten_seconds(body, thinking_s):
    rig = driven_by(in_turn(arc(0.0, 0.8), arc(0.0, -0.8)), thinking_s, body=body)
    began_s = rig.seconds
    assert rig.status(DRIVE)["outcome"] == "no_progress"
    assert rig.seconds - began_s < 10


def test_slow_inference_in_a_turn_changes_neither_the_path_nor_the_smoothness():
    radius_m = 1.5

    def round_the_bend(views, instruction):
        begin = math.atan2(views.pose.x, radius_m - views.pose.y)
        angles = [min(begin + index * 0.125 / radius_m, math.pi / 2) for index in range(1, 9)]
        on_bend = [Pose(radius_m * math.sin(angle), radius_m * (1 - math.cos(angle)), angle) for angle in angles]
        return tuple(map(views.pose.relative, on_bend))

    for thinking_s in (0.05, 0.8):
        rig = driven_by(round_the_bend, thinking_s)
        call, off_m, speeds = rig.send(DRIVE), [], []
        while call not in rig.results:
            rig.tick()
            off_m.append(abs(math.dist(rig.pose.xy, (0, radius_m)) - radius_m))
            speeds += [rig.simulator.speed] * (0.3 < rig.pose.yaw < 1.1)
        assert rig.results[call].status["outcome"] == "arrived"
        assert max(off_m) < 0.08
        assert min(speeds) > 0.2


def test_a_policy_that_walks_into_a_wall_is_handed_back():
    rig = driven_by(towards(4, 0), world=room((-1.5, 1.5)))
    status = rig.status(DRIVE)
    assert (status["outcome"], status["blocked_by"]) == ("blocked", "obstacle")
    assert status["blocked_events"] >= 2
    assert not status["vla_suggests_arrival"]
    assert rig.simulator.contacts == 0


def test_a_free_step_clears_the_request_for_review_but_not_the_count_of_blocked_steps():
    def into_the_wall_then_back(views, instruction):
        turned_aside.append(views.pose.yaw > 0.4)
        return towards(0, 0)(views, instruction) if any(turned_aside) else arc(1.0, 0.2)

    turned_aside = []
    rig = driven_by(into_the_wall_then_back, world=room((-1.5, 1.5)))
    status = rig.status(DRIVE)
    assert (status["outcome"], status["review_requested"]) == ("arrived", False)
    assert status["blocked_events"] >= 1
    assert rig.simulator.contacts == 0


def test_a_random_policy_touches_nothing():
    draw = random.Random(3)
    policy = ScriptedPolicy(lambda *_: arc(draw.uniform(0.3, 1.2), draw.uniform(-1, 0.6)))
    rig = BriskLidarRig(load_world("flat"), policy=policy, delegation_time_s=25)
    assert rig.status(DRIVE)["distance_travelled_m"] > 2
    assert rig.simulator.contacts == 0


@pytest.mark.parametrize("answer", ["out of memory", (), (Pose(math.nan),) * 8, arc(50.0)], ids=repr)
def test_a_failed_or_senseless_prediction_moves_nothing_and_is_no_step(answer):
    rig = driven_by(in_turn(answer))
    status = rig.status(DRIVE)
    assert (status["outcome"], status["steps_taken_total"]) == ("policy_failed", 0)
    assert rig.pose == Pose()


def test_a_prediction_from_before_a_protective_stop_is_void():
    rig = driven_by(in_turn(arc(1.0), arc(0.0), arc(0.0)), thinking_s=2.5)
    call = rig.send(DRIVE)
    rig.until(lambda: rig.policy.instructions)
    rig.robot._tick(stops=(Code.LIDAR_STALE,))
    assert rig.result(call).status["protective_stops"] == ["lidar_stale"]
    assert rig.pose == Pose()


def test_a_delegation_has_its_own_budget_of_steps():
    status = driven_by(towards(6, 0), delegation_steps=5).status(DRIVE)
    assert (status["outcome"], status["steps_the_vla_took"], status["episode_over"]) == ("over_budget", 5, False)


def test_the_vla_walks_on_during_a_review_and_a_revision_keeps_its_history():
    goals = {INSTRUCTION: towards(6, 0), "Bear left.": towards(3, 2)}
    rig = driven_by(lambda views, instruction: goals[instruction](views, instruction), review_every=3)
    call = rig.send(DRIVE)
    rig.until(lambda: rig.reviews)
    review = rig.reviews[0]
    assert len(pictures_in(review)) == 3 + 4 + 1
    rig.wait(2)
    assert len(rig.reviews) == 1  # Several more fell due.
    judge = {"thread": "review", "review_id": review.review_id, "verdict": "revise"}
    assert "needs an instruction" in rig.call("judge_route", **judge).status["error"]
    assert rig.status("judge_route", **judge, instruction="Bear left.")["walked_since_the_snapshot_m"] > 1
    assert "stale" in rig.call("judge_route", **judge, instruction="Bear left.").status["error"]
    status = rig.result(call).status
    assert (status["outcome"], status["revised_to"], rig.policy.resets) == ("arrived", "Bear left.", 1)
    assert rig.pose.xy == pytest.approx((3, 2), abs=0.3)
    late = rig.call("judge_route", thread="review", review_id=rig.reviews[-1].review_id, verdict="end")
    assert "No review is open" in late.status["error"]


def test_a_review_can_halt_the_vla_but_not_end_the_mission():
    rig = driven_by(towards(6, 0), review_every=3)
    call = rig.send(DRIVE)
    rig.until(lambda: rig.reviews)
    assert "Its tools are: judge_route" in rig.call("terminate_episode", thread="review", achieved=True).status["error"]
    assert not rig.call("judge_route", review_id=1, verdict="end").ok
    rig.status("judge_route", thread="review", review_id=1, verdict="end", reason="Past the door.")
    status = rig.result(call).status
    assert (status["outcome"], status["episode_over"]) == ("ended_by_review", False)
    assert "Past the door." in status["why"]
    assert rig.pose.x < 2


def test_a_verdict_on_an_old_snapshot_is_not_applied():
    rig = driven_by(in_turn(arc(1.0)), world=room((-2, 30)), review_every=2)
    rig.send(DRIVE)
    rig.until(lambda: rig.reviews)
    rig.wait(SNAPSHOT_LIFETIME_S + 1)
    assert "Review 2 is open" in rig.call("judge_route", thread="review", review_id=1, verdict="end").status["error"]


def test_a_sequential_review_pauses_the_route_and_the_same_call_resumes_it():
    rig = driven_by(towards(6, 0), review_every=3, review_mode="sequential")
    first, second, third = rig.status(DRIVE), rig.status(DRIVE), rig.status(DRIVE, instruction=INSTRUCTION)
    assert [status["steps_the_vla_took"] for status in (first, second, third)] == [3, 6, 9]
    assert (third["handoff"], third["distance_travelled_m"]) == ("scheduled", pytest.approx(rig.pose.x, abs=0.1))
    rig.move(5, 0)
    assert rig.status(DRIVE)["steps_the_vla_took"] == 3
    assert rig.status(DRIVE, instruction="Other words.")["steps_the_vla_took"] == 3


def test_a_natural_end_beats_a_review():
    status = driven_by(towards(0, 0), review_every=1, review_mode="sequential").status(DRIVE)
    assert (status["outcome"], status["handoff"]) == ("arrived", "natural")


def test_two_blocked_steps_in_a_row_ask_for_a_review_and_wake_nobody():
    rig = driven_by(towards(4, 0), world=room((-1.5, 1.0)), review_every=1000)
    status = rig.status(DRIVE)
    assert (status["review_requested"], rig.reviews) == (True, [])


class WorkingAhead(ScriptedPolicy):
    """Each step of history leaves work on the past, which a prediction must wait for."""

    def __init__(self, steer, ahead_s):
        super().__init__(steer, thinking_s=0.05)
        self.ahead_ns, self.done_ns, self.waits_s = ahead_s * 1e9, 0, []

    def observe(self, views):
        super().observe(views)
        self.done_ns = self.now_ns() + self.ahead_ns

    def predict(self, views, instruction, keep):
        self.waits_s.append(max(self.done_ns - self.now_ns(), 0) / 1e9)
        self.done_ns = self.now_ns() + self.thinking_s * 1e9 + self.ahead_ns if keep else 0
        return super().predict(views, instruction, keep)

    def is_working_ahead(self):
        return self.now_ns() < self.done_ns


def test_views_are_not_taken_while_the_vla_still_works_on_the_past():
    policy = WorkingAhead(towards(3, 0), ahead_s=0.32)
    assert BriskRig(body=G1, policy=policy, review_every=0).status("navigate_by_instruction")["outcome"] == "arrived"
    assert len(policy.waits_s) > 12
    assert max(policy.waits_s) == 0


def test_work_ahead_that_outlasts_a_step_does_not_halt_the_walk():
    rigs = [BriskRig(policy=WorkingAhead(towards(3, 0), ahead_s), review_every=0) for ahead_s in (0.0, 1.2)]
    for rig in rigs:
        rig.send("navigate_by_instruction")
        rig.until(lambda rig=rig: rig.pose.x > 2.5)
    assert rigs[1].seconds < rigs[0].seconds + 2
