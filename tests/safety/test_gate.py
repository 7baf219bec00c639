import math

import numpy as np
import pytest

from appliance.safety.authority import LEASE_NS, Action, Grant
from appliance.safety.commands import Command, Reason
from appliance.safety.gate import LIMIT_HOLD_NS, Gate, Surroundings
from appliance.terrain.grid import Cell
from firmware_bridge.bodies import BODIES, GO2
from firmware_bridge.geometry import STILL, Pose, Twist
from tests.terrain.drawn import drawn, wall_at

GRANT = Grant(1, 5, "test", (Action.WALK, Action.TURN))
FORWARD = Twist(0.6)
OPEN = Surroundings(drawn(), Pose(), 0.1)


def before_wall(gap_m, cell=Cell.OBSTACLE):
    return Surroundings(drawn(wall_at(1, cell)), Pose(1 - GO2.length_m / 2 - gap_m), 0.1)


def judge(twist, around, gate=None, now_ns=0, body=GO2):
    return (gate or Gate()).judge(Command(GRANT, twist, now_ns + 1), GRANT, around, body, now_ns)


def test_a_sound_command_on_open_ground_passes_unchanged():
    assert judge(Twist(0.4, 0.1, -0.3), OPEN) == (Twist(0.4, 0.1, -0.3), Reason.ALLOWED)


@pytest.mark.parametrize(
    ("command", "grant", "around", "reason"),
    [
        (Command(GRANT, FORWARD, 1), GRANT, None, Reason.STOPPED),
        (None, GRANT, OPEN, Reason.IDLE),
        (Command(GRANT, FORWARD, 1), None, OPEN, Reason.SUPERSEDED),
        (Command(GRANT, FORWARD, 1), GRANT._replace(version=6), OPEN, Reason.SUPERSEDED),
        (Command(GRANT, FORWARD, 1), GRANT._replace(epoch=2), OPEN, Reason.SUPERSEDED),
        (Command(GRANT, FORWARD, 0), GRANT, OPEN, Reason.EXPIRED),
        (Command(GRANT, FORWARD, LEASE_NS + 1), GRANT, OPEN, Reason.TOO_FAR_AHEAD),
        (Command(GRANT, Twist(math.nan), 1), GRANT, OPEN, Reason.NOT_FINITE),
        (Command(GRANT, Twist(0.3, 0, math.inf), 1), GRANT, OPEN, Reason.NOT_FINITE),
    ],
)
def test_each_refusal_is_a_zero_with_its_reason(command, grant, around, reason):
    assert Gate().judge(command, grant, around, GO2, 0) == (STILL, reason)


@pytest.mark.parametrize(("allowed", "twist"), [(Action.TURN, FORWARD), (Action.WALK, Twist(0.3, 0, 0.1))])
def test_an_action_needs_its_permission(allowed, twist):
    grant = GRANT._replace(permissions=(allowed,))
    assert Gate().judge(Command(grant, twist, 1), grant, OPEN, GO2, 0) == (STILL, Reason.NOT_PERMITTED)


def test_a_wild_speed_is_scaled_into_the_limits_along_its_curve():
    assert judge(Twist(50, 0, 25), OPEN).twist == pytest.approx((0.6, 0, 0.3))


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        (Cell.OBSTACLE, Reason.OBSTACLE),
        (Cell.DROP, Reason.DROP),
        (Cell.STAIRS, Reason.STAIRS),
        (Cell.UNKNOWN, Reason.UNSEEN_GROUND),
    ],
)
def test_terrain_slows_then_stops_and_says_what_it_is(cell, reason):
    slowed = judge(FORWARD, before_wall(0.3, cell))
    assert GO2.dead_band_mps < slowed.twist.vx < FORWARD.vx and slowed.reason is reason
    assert judge(FORWARD, before_wall(0.2, cell)) == (STILL, reason)


def test_what_is_left_under_the_dead_band_becomes_zero():
    assert judge(FORWARD, before_wall(0.3)._replace(age_s=3.0)) == (STILL, Reason.OBSTACLE)


def test_a_limit_lifts_a_second_after_it_was_last_needed():
    gate = Gate()
    judge(FORWARD, before_wall(0.2), gate)
    judge(FORWARD, before_wall(0.2), gate, now_ns=7)
    assert judge(FORWARD, OPEN, gate, now_ns=LIMIT_HOLD_NS + 6) == (STILL, Reason.OBSTACLE)
    assert judge(FORWARD, OPEN, gate, now_ns=LIMIT_HOLD_NS + 7) == (FORWARD, Reason.ALLOWED)


def test_a_milder_limit_does_not_keep_a_harder_one_alive():
    gate = Gate()
    judge(FORWARD, before_wall(0.2), gate)
    assert judge(FORWARD, before_wall(0.3), gate, now_ns=LIMIT_HOLD_NS - 1).twist == STILL
    assert judge(FORWARD, before_wall(0.3), gate, now_ns=LIMIT_HOLD_NS) == judge(FORWARD, before_wall(0.3))


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_it_only_ever_reduces_motion(body):
    rng, gate, shares = np.random.default_rng(0), Gate(), []
    grid = drawn(*((x, x + 0.1, y, y + 0.1, Cell.OBSTACLE) for x, y in rng.uniform(-3, 3, (25, 2))))
    for tick in range(500):
        twist, around = Twist(*rng.uniform(-0.5, 0.5, 3)), Surroundings(grid, Pose(*rng.uniform(-3, 3, 3)), 0.1)
        sent = judge(twist, around, gate, tick * 400_000_000, body).twist
        shares.append(sent.vx / twist.vx)
        assert sent == pytest.approx(twist.scaled(shares[-1])) and body.pace(sent) <= 1 + 1e-9
    assert min(shares) == 0 and max(shares) <= 1 and sum(0 < share < 1 for share in shares) > 50
