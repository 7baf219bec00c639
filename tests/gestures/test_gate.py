"""The arms' way through control and the body process's core."""

import dataclasses

import numpy as np
import pytest

from appliance.control.orders import Budget
from appliance.control.performer import LOWERING_SPEED, Performer
from appliance.control.track import SAMPLE_S, Track
from appliance.safety.authority import Action
from appliance.safety.commands import Reason
from appliance.safety.cues import Act, Activity
from appliance.safety.faults import Code
from appliance.safety.gestures import EXCUSED_NS
from appliance.safety.latch import Mode, Verb
from appliance.terrain.grid import Cell
from firmware_bridge.bodies import G1, GO2
from firmware_bridge.geometry import Pose, Twist
from firmware_bridge.interfaces import Stance
from firmware_bridge.limbs import G1_STANDING, GO2_BUILT_IN, UPPER
from tests.control.stand import AHEAD, moves
from tests.gestures.support import Theatre
from tests.terrain.drawn import drawn, wall_at

REST = G1_STANDING[UPPER]


def off_track(theatre):
    """How far any command lay from the checked track."""
    rows = np.array([theatre.track.at(sample) for sample in np.arange(0, theatre.track.last, 0.1)])
    return max(np.abs(rows - command).max(axis=1).min() for command in set(theatre.sent))


def frozen():
    theatre = Theatre().midway()
    theatre.ask(Verb.HOLD)
    theatre.act = None
    theatre.run_for(0.3)
    return theatre


def assert_lowered_slowly(theatre):
    theatre.sent.clear()
    assert not theatre.ask(Verb.LOWER)
    theatre.until(Activity.FREE)
    assert np.abs(np.diff(theatre.sent, axis=0)).max() <= LOWERING_SPEED * SAMPLE_S * 1.01
    assert theatre.sent[-1] == pytest.approx((*REST, 0), abs=1e-6) and off_track(theatre) < 0.005


def test_a_gesture_plays_its_track_once_in_its_own_time_and_lets_go():
    theatre = Theatre().offer().until(Activity.PLAYING).until(Activity.FREE)
    count = len(theatre.sent)
    assert count == pytest.approx(len(theatre.track.rows), abs=2) and off_track(theatre) < 0.005
    assert theatre.sent[0][-1] < 0.03 and theatre.sent[-1] == pytest.approx((*REST, 0))
    theatre.run_for(0.5)
    assert len(theatre.sent) == count and set(theatre.heard) == {None}


@pytest.mark.parametrize(
    ("reason", "spoil"),
    [
        (Reason.NOT_PERMITTED, lambda theatre: setattr(theatre, "permissions", (Action.WALK, Action.TURN))),
        (Reason.OBSTACLE, lambda theatre: setattr(theatre, "floor", drawn(wall_at(0.55)))),
        (Reason.DROP, lambda theatre: setattr(theatre, "floor", drawn(wall_at(0.55, Cell.DROP)))),
        (Reason.UNSEEN_GROUND, lambda theatre: setattr(theatre, "floor", drawn(wall_at(0.55, Cell.UNKNOWN)))),
        (Reason.NOT_STILL, lambda theatre: (setattr(theatre, "twist", Twist(0.3)), theatre.run_for(0.5))),
    ],
)
def test_nothing_is_sent_without_permission_room_and_stillness(reason, spoil):
    theatre = Theatre().offer()
    act, theatre.act = theatre.act, None
    spoil(theatre)
    theatre.act = act
    theatre.run_for(0.5)
    assert theatre.sent == [] and theatre.report.reason is reason


def test_the_reach_turns_with_the_robot():
    theatre = Theatre()
    theatre.floor, theatre.twist = drawn(wall_at(0.55)), Twist(0, 0, np.pi / 4)
    theatre.run_for(4)
    theatre.twist = Twist()
    theatre.run_for(1.5)
    assert theatre.pose.relative(Pose(0.55)).x < 0
    theatre.offer().until(Activity.PLAYING, 1)


def test_a_gesture_s_grant_does_not_walk():
    theatre = Theatre()
    theatre.ask_for(None)
    theatre.path = AHEAD
    assert not moves(theatre.run_for(0.5)) and theatre.report.reason is Reason.NOT_PERMITTED


STOPS = {
    "stop": (0, lambda theatre: theatre.tick(stops=(Code.ESTOP,))),
    "pause": (0, lambda theatre: theatre.ask(Verb.HOLD)),
    "disarm": (0, lambda theatre: theatre.ask(Verb.DISARM)),
    "person": (0, lambda theatre: setattr(theatre, "floor", drawn((0.4, 0.5, -0.1, 0.0, Cell.OBSTACLE)))),
    "control": (0, lambda theatre: setattr(theatre, "hears_control", False)),
    "budget": (0, lambda theatre: setattr(theatre.controller, "budget", Budget(1, 1, 1))),
    "lidar": (0.5, lambda theatre: setattr(theatre, "has_lidar", False)),
    "holder": (1.0, lambda theatre: setattr(theatre, "holder_lives", False)),
}


@pytest.mark.parametrize("name", STOPS)
def test_any_stop_freezes_the_arms_and_its_end_does_not_thaw_them(name):
    theatre, (noticed_s, stop) = Theatre().midway(1.5), STOPS[name]
    stop(theatre)
    theatre.until(Activity.FROZEN, noticed_s + 0.01)
    count = len(theatre.sent)
    theatre.floor, theatre.has_lidar, theatre.holder_lives, theatre.hears_control = drawn(), True, True, True
    theatre.run_for(2)
    assert set(theatre.sent[count:]) == {theatre.sent[count - 1]} and theatre.sent[-1][-1] == 1
    assert Code.ARMS_HELD in theatre.report.advisories


@pytest.mark.parametrize("event", ["stick_ns", "arms_rival_ns"])
@pytest.mark.parametrize("was_frozen", [False, True])
def test_nothing_more_is_sent_once_somebody_else_takes_over(event, was_frozen):
    theatre = frozen() if was_frozen else Theatre().midway()
    theatre.happen(event)
    theatre.sent = []
    theatre.run_for(1)
    assert theatre.sent == [] and Code.ARMS_HELD in theatre.report.advisories
    theatre.ask(Verb.CLEAR if event == "stick_ns" else Verb.HOLD)
    assert_lowered_slowly(theatre)


def test_no_gesture_begins_while_another_program_has_the_arms():
    theatre = Theatre().offer()
    theatre.happen("arms_rival_ns")
    theatre.run_for(1)
    assert theatre.sent == [] and "Another program" in theatre.performer.limbs.trouble


def test_arms_whose_motors_overheat_can_be_lowered():
    theatre = frozen()
    theatre.condition = theatre.condition._replace(hottest_motor_c=100.0)
    theatre.run_for(3)
    assert Code.MOTOR_HOT in theatre.report.faults
    assert_lowered_slowly(theatre)


def test_a_robot_that_sat_down_with_its_arms_out_can_be_stood_up():
    theatre = frozen()
    theatre.ask(Verb.DISARM)
    assert "frozen" in theatre.ask(Verb.SIT)
    theatre.condition = theatre.condition._replace(stance=Stance.SITTING)
    assert "walking mode" in theatre.ask(Verb.LOWER) and not theatre.ask(Verb.STAND)


def test_the_robot_does_not_walk_with_its_arms_out():
    theatre = Theatre().midway()
    theatre.act, theatre.path, theatre.permissions = None, AHEAD, (Action.WALK, Action.TURN)
    assert not moves(theatre.run_for(1.5)) and theatre.report.reason is Reason.GESTURING
    theatre.ask(Verb.HOLD)
    assert "frozen" in theatre.ask(Verb.RUN)
    assert_lowered_slowly(theatre)
    theatre.walk()


@pytest.mark.parametrize("seconds", [1.3, 2.2, 5.0])
def test_frozen_arms_return_slowly_along_their_track_and_not_while_latched(seconds):
    theatre = Theatre().midway(seconds)
    before = theatre.report.stamp
    theatre.tick(stops=(Code.ESTOP,))
    assert "latched" in theatre.ask(Verb.LOWER)
    assert not theatre.ask(Verb.CLEAR)
    assert "A stop came after" in theatre.ask(Verb.LOWER, before)
    assert_lowered_slowly(theatre)


@pytest.mark.parametrize("name", ["stop", "pause", "person"])
def test_a_stop_freezes_arms_that_are_returning(name):
    theatre = frozen()
    assert not theatre.ask(Verb.LOWER)
    theatre.until(Activity.LOWERING).run_for(0.3)
    STOPS[name][1](theatre)
    theatre.until(Activity.FROZEN, 0.01).floor = drawn()
    count = len(theatre.sent)
    theatre.run_for(1.5)
    assert len(set(theatre.sent[count:])) == 1


def test_arms_are_not_lowered_onto_somebody():
    theatre = frozen()
    STOPS["person"][1](theatre)
    assert "within the arms' reach" in theatre.ask(Verb.LOWER)


def test_a_new_body_process_sends_nothing_unasked_and_then_finds_the_way_back():
    theatre = frozen()
    held, theatre.sent = theatre.sent[-1], []
    theatre.performer = Performer({}, Track.from_bytes(theatre.track.to_bytes()))
    theatre.run_for(0.5)
    assert theatre.sent == [] and theatre.activity is Activity.FROZEN
    assert_lowered_slowly(theatre)
    assert theatre.sent[0] == pytest.approx(held, abs=0.03)


def test_arms_that_others_have_moved_are_only_let_go_of():
    theatre = frozen()
    elsewhere = (*REST[:3], -1.5, *REST[4:])
    theatre.performer, theatre.sent = Performer({}, theatre.track), []
    theatre.arms.hold(elsewhere, 1.0)
    theatre.run_for(1)
    assert not theatre.ask(Verb.LOWER)
    theatre.until(Activity.FREE)
    assert np.allclose(np.array(theatre.sent)[:, :-1], elsewhere, atol=1e-3) and theatre.sent[-1][-1] == 0


def test_arms_that_are_held_back_are_not_pushed():
    theatre = Theatre().midway(1.5)
    theatre.follows = False
    theatre.until(Activity.FROZEN, 1.5)
    assert "did not follow" in theatre.performer.limbs.trouble
    assert theatre.sent[-1][:-1] == pytest.approx(theatre.arms.joints[UPPER], abs=0.05)


@pytest.mark.parametrize("has_restarted", [False, True])
def test_a_damped_robot_gets_its_arms_back_at_once(has_restarted):
    theatre = frozen()
    theatre.performer = Performer({}, theatre.track) if has_restarted else theatre.performer
    theatre.condition = theatre.condition._replace(stance=Stance.DAMPED)
    theatre.until(Activity.FREE, 0.05)
    assert theatre.sent[-1][-1] == 0


@pytest.mark.parametrize("spoilt", [1.0, np.nan, None])
def test_a_track_that_leaps_or_starts_elsewhere_is_not_played(spoilt):
    theatre = Theatre().offer(rest=G1_STANDING if spoilt else (0.0,) * 29)
    if spoilt:
        rows = theatre.track.rows.copy()
        rows[100, 5] += spoilt
        theatre.performer.offer(dataclasses.replace(theatre.track, rows=rows))
    theatre.run_for(0.3)
    assert theatre.sent == [] and theatre.performer.limbs.trouble


def in_a_built_in_gesture(body, stance):
    theatre, (name, built_in) = Theatre(body), next(iter(body.build.built_in.items()))
    theatre.ask_for(Act(1, built_in.reach, name))
    theatre.until(Activity.BUILT_IN).condition = theatre.condition._replace(stance=stance)
    theatre.run_for(0.1)
    assert theatre.performed == [built_in.code]
    return theatre


def test_a_go2_s_built_in_gesture_excuses_only_the_latch_for_its_mode_and_not_for_long():
    theatre = in_a_built_in_gesture(GO2, Stance.BUSY)
    theatre.roll = 0.5
    theatre.run_for(EXCUSED_NS / 1e9 - 0.2)
    assert theatre.report.mode is Mode.RUNNING and set(theatre.report.faults) == {Code.WRONG_MODE, Code.TILT}
    theatre.run_for(0.2)
    assert Code.MODE_CHANGED in theatre.report.faults


@pytest.mark.parametrize(("body", "stance"), [(GO2, Stance.LYING), (G1, Stance.BUSY)])
def test_any_other_change_of_mode_in_a_built_in_gesture_latches(body, stance):
    assert Code.MODE_CHANGED in in_a_built_in_gesture(body, stance).report.faults


def test_arms_that_only_pass_their_first_pose_have_not_ended_a_built_in_gesture():
    theatre = in_a_built_in_gesture(G1, Stance.READY)
    performer, back, now_ns = theatre.performer, theatre.condition, theatre.now_ns
    away = back._replace(joints=tuple(angle + 0.5 for angle in back.joints))
    is_busy = []
    for seconds, condition in ((5.0, away), (5.1, back), (5.5, away), (6.4, back), (6.6, back)):
        performer.step(theatre, None, condition, now_ns + round(seconds * 1e9))
        is_busy.append(performer.is_busy)
    assert is_busy == [True, True, True, True, False]


def test_a_built_in_gesture_that_is_not_on_the_list_is_not_sent():
    theatre = Theatre(GO2)
    theatre.ask_for(Act(1, GO2_BUILT_IN["hello"].reach, "front-flip"))
    theatre.run_for(0.3)
    assert theatre.performed == []
