"""The body process's last line of defence."""

from appliance.control.relay import Relay
from firmware_bridge.geometry import STILL, Twist

MS = 1_000_000
WALK = Twist(0.3)


def heard(relay, twist, expires_ms, times_ms):
    return [relay.step(twist, expires_ms * MS, now_ms * MS) for now_ms in times_ms]


def test_an_expired_command_becomes_zeros_and_then_silence():
    assert heard(Relay(), WALK, 100, (50, 100, 1000, 2099, 2200)) == [WALK, STILL, STILL, STILL, None]


def test_a_zero_does_not_wait_its_turn_but_a_move_does():
    relay = Relay()
    assert heard(relay, WALK, 100, (10, 11)) == [WALK, None]
    assert heard(relay, STILL, 100, (12,)) == [STILL]


def test_after_a_thaw_nothing_old_runs_and_a_zero_goes_out():
    assert heard(Relay(), WALK, 100, (50, 60_000, 60_100)) == [WALK, STILL, None]


def test_silence_after_a_move_is_preceded_by_a_zero():
    relay = Relay()
    relay.step(WALK, 100 * MS, 0)
    assert heard(relay, None, 100, (5, 50)) == [STILL, None]


def test_the_hand_remote_ends_unattended_zeros():
    relay = Relay()
    assert heard(relay, WALK, 100, (50, 110)) == [WALK, STILL]
    relay.stick_ns = 200 * MS
    assert heard(relay, WALK, 100, (210, 300)) == [None, None]
