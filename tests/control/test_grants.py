"""Who may move the robot, how far, and for how long."""

import math

import pytest

from appliance.control.orders import MAX_PATH_POINTS, Budget, Path, Progress
from appliance.control.ticks import Mandate
from appliance.safety.authority import Action
from appliance.safety.commands import Reason
from appliance.safety.faults import Code
from appliance.safety.fence import Fence
from appliance.safety.latch import Verb
from appliance.safety.limits import Limits
from appliance.safety.settings import GeofenceSettings
from firmware_bridge.bodies import BODIES, GO2
from firmware_bridge.geometry import STILL
from tests.control.stand import AHEAD, Stand, moves


def test_a_silent_holder_loses_its_grant_for_good():
    stand = Stand().walk()
    last = stand.order()
    stand.holder_lives = False
    assert stand.seconds_to_zero() <= 1.0
    assert stand.report.faults == (Code.GRANT_LAPSED,)
    stand.run_for(2)
    for _ in range(100):
        outputs = stand.tick(mandate=Mandate(last._replace(stamp=stand.report.stamp)))
        assert (outputs.twist, outputs.report.reason) == (None, Reason.SUPERSEDED)


def test_repeating_an_old_heartbeat_proves_nothing():
    stand = Stand().walk()
    old = Mandate(stand.order())
    heard = [stand.tick(mandate=old).twist for _ in range(400)]
    assert not moves(heard[200:])


def test_a_claim_made_before_a_revocation_is_void():
    stand = Stand().walk()
    claim = Mandate(stand.order()._replace(grant=None))
    stand.holder_lives = False
    stand.ask(Verb.HOLD)
    stand.ask(Verb.RUN)
    assert stand.tick(mandate=claim).report.grant is None


def test_a_new_holder_displaces_the_old_one_and_the_version_rises():
    stand = Stand().walk()
    before = stand.report.grant
    for _ in range(3):
        outputs = stand.tick(mandate=Mandate(stand.order()._replace(holder="other", grant=None)))
        assert outputs.twist == STILL
    assert (outputs.report.grant.holder, outputs.report.grant.version) == ("other", before.version + 2)


def test_letting_go_halts_at_once():
    assert Stand().walk().tick(mandate=Mandate(None)).twist == STILL


def test_an_action_needs_its_permission():
    stand = Stand().arm()
    stand.ask(Verb.RUN)
    stand.path, stand.permissions = AHEAD, (Action.TURN,)
    assert not moves(stand.run_for(0.5))
    assert stand.report.reason is Reason.NOT_PERMITTED


@pytest.mark.parametrize(
    "path",
    [
        Path(((0, 0), (math.nan, 0))),
        Path(final_yaw=math.inf),
        Path(tuple((index / 100, 0) for index in range(MAX_PATH_POINTS + 1))),
    ],
)
def test_a_senseless_path_moves_nothing(path):
    stand = Stand().arm()
    stand.ask(Verb.RUN)
    stand.path = path
    assert not moves(stand.run_for(0.5))


@pytest.mark.parametrize(
    ("budget", "path"),
    [(Budget(1.5, 99, 99), AHEAD), (Budget(99, 0.6, 99), AHEAD), (Budget(99, 99, 1.0), Path(final_yaw=3.0))],
)
def test_each_budget_holds_when_odometry_lies(budget, path):
    stand = Stand()
    stand.budget = budget
    stand.walk(path, seconds=0.1)
    stand.obeys = False  # So odometry shows a crawl, however fast the command is.
    assert stand.seconds_to_zero() < 3
    sent = moves(stand.heard)
    used = (len(sent), sum(twist.speed for twist in sent), sum(abs(twist.yaw_rate) for twist in sent))
    assert stand.report.progress is Progress.OVER_BUDGET
    assert all(amount * 0.005 <= allowed + 0.01 for amount, allowed in zip(used, budget, strict=True))


def test_without_the_link_it_walks_at_most_a_metre_and_resumes_when_it_is_back():
    stand = Stand().walk()
    lost_at, stand.link_cut_ns = stand.pose.x, stand.now_ns
    stand.run_for(4)
    assert 0.5 < stand.pose.x - lost_at <= 1.0
    assert stand.report.faults == (Code.LINK_LOST,)
    stand.link_cut_ns = None
    assert not moves(stand.run_for(0.95))
    assert moves(stand.run_for(0.5))


def test_a_slower_profile_holds_from_the_next_tick():
    stand = Stand().walk()
    assert stand.twist.vx > 0.5
    assert stand.tick(limits=Limits.of(GO2, "crawl")).twist.vx <= 0.2 + 1e-9


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
@pytest.mark.parametrize("profile", ["crawl", "slow", "normal"])
def test_a_profile_never_exceeds_the_body_and_clears_its_dead_band(body, profile):
    limits = Limits.of(body, profile)
    assert all(value <= getattr(body, name) for name, value in limits._asdict().items())
    assert limits.max_backward_mps > 1.5 * body.dead_band_mps


@pytest.mark.parametrize("shape", [{"radius_m": 2.0}, {"corners": [(-2, -2), (2, -2), (2, 2), (0, 0.8), (-2, 2)]}])
def test_the_geofence_holds_the_whole_body_in_and_lets_it_come_back(shape):
    stand = Stand(fence=Fence(GeofenceSettings(**shape).outline)).walk()
    stand.run_for(6)
    assert 1.4 < stand.pose.x < 2.0 - GO2.length_m / 2
    assert (stand.report.reason, stand.report.advisories) == (Reason.GEOFENCE, (Code.GEOFENCE,))
    stand.tick(mandate=Mandate(None))
    stand.path = Path((stand.pose.xy, (0.5, 0.0)))
    stand.run_for(10)
    assert stand.pose.x == pytest.approx(0.5, abs=0.15)
