import math

import numpy as np
import pytest

from appliance.terrain import zone
from appliance.terrain.grid import Cell
from firmware_bridge.geometry import STILL, Pose, Twist
from tests.terrain.drawn import drawn, gap_m, wall_at

AGE_S = 0.1
FREE = (1.0, Cell.GROUND)


def facing_wall(body, gap):
    """For a wall at x = 1."""
    return Pose(1 - body.length_m / 2 - gap)


def beside_wall(body, gap):
    return Pose(1 - body.width_m / 2 - gap, 0, math.pi / 2)


def random_twist(rng, body):
    return body.within_limits(Twist(*(rng.uniform(-1, 1, 3) * (0.6, 0.3, 0.9) * (rng.random(3) < 0.7))))


@pytest.mark.parametrize("cell", [Cell.OBSTACLE, Cell.DROP, Cell.UNKNOWN])
def test_only_ground_may_be_walked_onto(body, cell):
    grid, pose = drawn(wall_at(1, cell)), facing_wall(body, 0.2)
    assert zone.limit(grid, body, pose, Twist(0.3), AGE_S) == (0.0, cell)
    for twist in (Twist(-0.2), Twist(vy=0.2), Twist(yaw_rate=0.6), STILL):
        assert zone.limit(grid, body, pose, twist, AGE_S) == FREE


def test_the_fraction_falls_with_the_distance_and_with_the_age(body):
    grid, twist = drawn(wall_at(1)), Twist(body.max_forward_mps)
    fractions = [zone.limit(grid, body, facing_wall(body, gap), twist, AGE_S)[0] for gap in (1, 0.45, 0.35, 0.25, 0.1)]
    assert fractions[0] == 1 and fractions[-1] == 0 and (np.diff(fractions) < 0).all()
    assert zone.limit(grid, body, facing_wall(body, 0.35), twist, 0.4)[0] < fractions[2]


def test_the_fraction_is_the_largest_that_passes(body):
    grid, pose, twist = drawn(wall_at(1)), facing_wall(body, 0.35), Twist(body.max_forward_mps, 0, 0.2)
    fraction, _ = zone.limit(grid, body, pose, twist, AGE_S)
    assert zone.limit(grid, body, pose, twist.scaled(fraction - 0.02), AGE_S) == FREE
    assert zone.limit(grid, body, pose, twist.scaled(fraction + 0.02), AGE_S)[0] < 1


def test_the_zone_follows_the_arc(body):
    x, y = body.length_m / 2 + 0.1, body.width_m / 2 + 0.1
    grid = drawn((x, x + 0.1, y, y + 0.1, Cell.OBSTACLE))
    assert zone.limit(grid, body, Pose(), Twist(0.35), AGE_S) == FREE
    assert zone.limit(grid, body, Pose(), Twist(0.35, 0, 0.6), AGE_S)[0] < 1


def test_too_close_to_a_wall_it_can_leave_or_slide_along_but_not_swing_into_it(body):
    grid, pose = drawn(wall_at(1)), beside_wall(body, 0.01)
    for twist in (Twist(0.3), Twist(-0.2), Twist(vy=0.2), Twist(0.2, 0.1)):
        assert zone.limit(grid, body, pose, twist, AGE_S) == FREE
    for twist in (Twist(vy=-0.2), Twist(yaw_rate=0.5), Twist(yaw_rate=-0.5), Twist(0.3, -0.01)):
        assert zone.limit(grid, body, pose, twist, AGE_S)[0] == 0


def test_a_speck_underfoot_neither_traps_the_robot_nor_opens_the_wall(body):
    pose = facing_wall(body, 0.02)
    for x in np.arange(pose.x - body.length_m / 2 + 0.05, 0.95, 0.05):
        for y in (-0.15, 0.0, 0.1):
            grid = drawn(wall_at(1), (x, x + 0.05, y, y + 0.05, Cell.OBSTACLE))
            assert zone.limit(grid, body, pose, Twist(-0.2, 0, 0.05), AGE_S) == FREE
            assert zone.limit(grid, body, pose, Twist(0.05), AGE_S)[0] == 0


def test_a_thin_wall_that_drift_has_put_underfoot_still_blocks(body):
    grid, pose = drawn((1, 1.05, -6, 6, Cell.OBSTACLE)), facing_wall(body, -0.04)
    assert zone.limit(grid, body, pose, Twist(0.05), AGE_S)[0] == 0
    assert zone.limit(grid, body, pose, Twist(-0.2), AGE_S) == FREE


@pytest.mark.parametrize("gap", [0.01, 0.15])
def test_repeated_tries_never_creep_into_a_wall(body, gap):
    grid, pose, rng = drawn(wall_at(1)), facing_wall(body, gap), np.random.default_rng(1)
    floor_m, moves = min(gap_m(grid, body, pose), zone.MARGIN_M) - 0.01, 0
    for _ in range(3000):
        twist = random_twist(rng, body)
        ahead = pose.advanced(twist.scaled(zone.limit(grid, body, pose, twist, AGE_S)[0]), 0.1)
        if ahead != pose and ahead.x > pose.x - 0.001:  # It takes whatever does not lead away.
            pose, moves = ahead, moves + 1
            assert gap_m(grid, body, pose) > floor_m
    assert moves > 50


def test_whatever_passes_can_stop_clear_of_clutter(body):
    rng, limited = np.random.default_rng(2), 0
    for _ in range(300):
        grid = drawn(*((x, x + 0.05, y, y + 0.05, Cell.OBSTACLE) for x, y in rng.uniform(-1, 1, (12, 2))))
        pose, twist = Pose(0, 0, rng.uniform(-3, 3)), random_twist(rng, body)
        if gap_m(grid, body, pose) < zone.MARGIN_M:
            continue
        fraction, _ = zone.limit(grid, body, pose, twist, AGE_S)
        sent, limited = twist.scaled(fraction), limited + (fraction < 1)
        braking_s = max(sent.speed / body.braking, abs(sent.yaw_rate) / body.yaw_braking)
        for seconds in np.linspace(0, AGE_S + body.reaction_s + braking_s / 2, 6):
            assert gap_m(grid, body, pose.advanced(sent, seconds)) > zone.MARGIN_M - 0.005
        assert zone.intrusion(grid, body, pose, sent, AGE_S) == Cell.GROUND
    assert limited > 20


def test_intrusion_is_about_the_measured_motion(body):
    grid, pose = drawn(wall_at(1)), facing_wall(body, 0.12)
    assert zone.intrusion(grid, body, pose, Twist(body.max_forward_mps), AGE_S) == Cell.OBSTACLE
    for twist in (STILL, Twist(0.05), Twist(-0.2)):
        assert zone.intrusion(grid, body, pose, twist, AGE_S) == Cell.GROUND


@pytest.mark.parametrize(
    ("pose", "twist", "age_s"),
    [
        (Pose(5.7), Twist(0.3), AGE_S),
        (Pose(1e30), Twist(0.3), AGE_S),
        (Pose(math.nan), Twist(0.3), AGE_S),
        (Pose(0, 0, math.inf), Twist(0.3), AGE_S),
        (Pose(), Twist(math.nan), AGE_S),
        (Pose(), Twist(0.3), math.nan),
        (Pose(), Twist(0.3), 1e9),
        (Pose(), Twist(1e200), AGE_S),
    ],
)
def test_beyond_the_grid_and_with_senseless_numbers_nothing_passes(body, pose, twist, age_s):
    assert zone.limit(drawn(), body, pose, twist, age_s) == (pytest.approx(0, abs=1e-6), Cell.UNKNOWN)
