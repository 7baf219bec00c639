"""Rules that another rule hides in a whole tick or a whole daemon, each tested alone so that its mutant dies."""

import pytest

from appliance.daemon.mark import Mark, causes_at_boot
from appliance.daemon.processes import PROCESSES
from appliance.daemon.supervision import Custody, Vigil
from appliance.safety.authority import LEASE_NS, Action, Authority, Stamp
from appliance.safety.faults import Code
from appliance.topics.messages import Pulse
from tests.control.stand import Stand


def granted():
    authority = Authority()
    assert authority.claim("first", (Action.WALK,), Stamp(1, 10), Stamp(1, 10))
    return authority


def test_a_held_grant_cannot_be_claimed():
    authority = granted()
    assert not authority.claim("second", (Action.WALK,), Stamp(1, 20), Stamp(1, 20))
    assert authority.grant.holder == "first"


def test_a_lapsed_grant_is_not_renewed():
    authority, late = granted(), Stamp(1, 10 + LEASE_NS)
    authority.renew(authority.grant, late, late)
    assert authority.has_lapsed(late.ns)


def test_a_latch_outlives_control():
    custody = Custody()
    custody.hear(Stand().tick(stops=(Code.ESTOP,)).report)
    custody.lose_control()
    assert custody.mark == Mark((Code.ESTOP,))


def test_the_mark_is_wanted_while_armed_or_latched():
    assert Custody(report=Stand().report).mark is None
    assert Custody(report=Stand().arm().report).mark == Mark()


@pytest.mark.parametrize(("driving", "hung"), [(True, True), (False, False)])
def test_a_silent_body_is_given_less_time_while_the_robot_moves(driving, hung):
    vigil = Vigil(next(process for process in PROCESSES if process.name == "body"))
    vigil.has_hung(Pulse(1, realtime=True), 0.02, driving)
    assert any(vigil.has_hung(None, 0.02, driving) for _ in range(6)) is hung


@pytest.mark.parametrize("content", [b"", b"\xff", b'{"causes": []}'])
def test_any_mark_found_at_boot_is_a_latch(tmp_path, content):
    (tmp_path / "mark").write_bytes(content)
    assert causes_at_boot(tmp_path / "mark") == (Code.UNCLEAN_EXIT,)
