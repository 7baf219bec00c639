"""Stops, the latch and what the robot hears."""

import pytest

from appliance.control.ticks import Request
from appliance.safety.authority import Stamp
from appliance.safety.faults import Code
from appliance.safety.latch import Mode, Verb
from firmware_bridge.geometry import STILL, Twist
from firmware_bridge.interfaces import Stance
from tests.control.stand import AHEAD, Stand, moves


@pytest.mark.parametrize("verbs", [(), (Verb.RUN,), (Verb.ARM,), (Verb.ARM, Verb.RUN, Verb.HOLD)])
def test_nothing_is_sent_unless_it_is_running(verbs):
    stand = Stand()
    for verb in verbs:
        stand.ask(verb)
    stand.path = AHEAD
    assert set(stand.run_for(1)) == {None}
    assert stand.report.grant is None


def test_arming_waits_for_a_mark_written_after_it_began():
    stand = Stand()
    before = stand.report.stamp
    stand.tick(Request(Verb.ARM, before), marked=None)
    for mark in (None, before, Stamp(2, stand.now_ns + 1)):
        assert stand.tick(marked=mark).report.mode is Mode.ARMING
    assert stand.tick().report.mode is Mode.ARMED


def test_a_stop_zeroes_its_own_tick_and_nothing_of_the_move_follows():
    stand = Stand().walk()
    assert stand.tick(stops=(Code.ESTOP,)).twist == STILL
    heard = stand.run_for(3)
    assert not moves(heard)
    assert heard[:50] == [STILL] * 50
    assert heard[-1] is None
    assert (stand.report.mode, stand.report.faults, stand.report.grant) == (Mode.LATCHED, (Code.ESTOP,), None)


def test_a_stop_while_disarmed_latches_and_sends_zeros():
    stand = Stand()
    assert stand.tick(stops=(Code.ESTOP,)).twist == STILL
    assert stand.report.mode is Mode.LATCHED


def test_recovery_takes_three_acts_in_order():
    stand = Stand().walk()
    stand.tick(stops=(Code.ESTOP,))
    assert stand.ask(Verb.RUN)
    assert stand.ask(Verb.ARM)
    for verb in (Verb.CLEAR, Verb.ARM):
        assert not stand.ask(verb)
        assert not moves(stand.run_for(1.5))
    assert not stand.ask(Verb.RUN)
    assert moves(stand.run_for(0.5))


def test_disarming_does_not_clear_a_latch():
    stand = Stand()
    stand.tick(stops=(Code.ESTOP,))
    stand.ask(Verb.DISARM)
    assert stand.report.mode is Mode.LATCHED


def test_requests_made_before_a_newer_stop_are_void():
    stand = Stand().walk()
    stand.tick(stops=(Code.ESTOP,))
    old = stand.tick().report.stamp
    stand.tick(stops=(Code.ESTOP,))
    assert "A stop came after" in stand.ask(Verb.CLEAR, old)
    for fresh, late in ((Verb.CLEAR, Verb.ARM), (Verb.ARM, Verb.RUN)):
        assert not stand.ask(fresh)
        assert "A stop came after" in stand.ask(late, old)


def test_a_request_is_void_when_old_or_from_another_start_or_the_future():
    stand = Stand()
    old = stand.report.stamp
    stand.run_for(5.1)
    for stamp in (old, Stamp(2, stand.now_ns), Stamp(1, stand.now_ns + 10**9)):
        assert "too late" in stand.ask(Verb.ARM, stamp)


def test_clear_is_refused_while_the_cause_lasts():
    stand = Stand().walk()
    stand.tick(stops=(Code.WIRED_ESTOP,))
    stand.tick(stops=(Code.WIRED_ESTOP,))
    (refusal,) = stand.tick(Request(Verb.CLEAR, stand.report.stamp), stops=(Code.WIRED_ESTOP,)).refusals
    assert "wired e-stop" in refusal
    assert not stand.ask(Verb.CLEAR)


def test_a_takeover_gets_one_zero_and_letting_go_resumes_nothing():
    stand = Stand().walk()
    stand.happen("stick_ns")
    stand.obeys, stand.twist = False, Twist(1.0)
    assert stand.run_for(3) == [STILL] + [None] * 599
    assert stand.report.faults == (Code.TAKEOVER,)


def test_a_robot_that_keeps_moving_gets_zeros_until_a_stick_moves():
    stand = Stand().walk()
    stand.obeys = False
    stand.ask(Verb.HOLD)
    assert set(stand.run_for(3)) == {STILL}
    assert stand.report.faults == (Code.NOT_AT_REST,)
    assert stand.ask(Verb.CLEAR)
    stand.happen("stick_ns")
    assert set(stand.run_for(1)[1:]) == {None}


def test_zeros_go_on_while_the_robot_cannot_be_seen():
    stand = Stand().walk()
    stand.ask(Verb.HOLD)
    stand.run_for(0.3)
    stand.has_odometry = False
    assert set(stand.run_for(3)) == {STILL}


@pytest.mark.parametrize("latched", [False, True])
def test_once_a_stop_has_ended_the_robot_is_its_operators(latched):
    stand = Stand().walk()
    stand.tick(stops=(Code.ESTOP,)) if latched else stand.ask(Verb.DISARM)
    stand.run_for(2)
    stand.twist, stand.roll = Twist(2.5, 0.5, 2.0), 1.0
    stand.condition = stand.condition._replace(stance=Stance.DAMPED)
    for event in ("stick_ns", "rival_ns"):
        stand.happen(event)
    assert set(stand.run_for(1.5)) == {None}
    assert stand.report.faults == ((Code.ESTOP,) if latched else ())
    assert stand.report.frame == 0


def test_postures_are_for_a_disarmed_robot_and_a_fresh_request():
    stand = Stand()
    assert not stand.ask(Verb.SIT)
    assert not stand.ask(Verb.STAND)
    assert stand.ask(Verb.STAND, Stamp(2, 0))
    stand.arm()
    assert stand.ask(Verb.SIT)
    stand.tick(stops=(Code.ESTOP,))
    assert stand.ask(Verb.STAND)
    assert stand.postures == ["sit", "stand"]
