import itertools
import math

import numpy as np
import pytest

from appliance.terrain import paths, zone
from appliance.terrain.grid import Cell
from firmware_bridge.geometry import Pose, Twist
from tests.terrain.drawn import doorway, drawn, gap_m, wall_at


def poses_along(route):
    for a, b in itertools.pairwise(route):
        yaw = math.atan2(b[1] - a[1], b[0] - a[0])
        yield from (Pose(x, y, yaw) for x, y in np.linspace(a, b, 20))


def test_walkable_ends_where_the_gate_does(body):
    grid = drawn(wall_at(2), wall_at(-3, Cell.DROP))
    metres, cell = paths.walkable_m(grid, body, Pose(), 0)
    assert cell == Cell.OBSTACLE
    assert not body.ignores(Twist(0.3 * zone.limit(grid, body, Pose(metres - 0.01), Twist(0.3), 0.2)[0]))
    assert zone.limit(grid, body, Pose(metres + 0.01), Twist(0.3), 0.2)[0] == 0
    assert paths.walkable_m(grid, body, Pose(0, 0, 1), math.pi - 1)[1] == Cell.DROP
    assert paths.walkable_m(grid, body, Pose(), math.pi / 2)[1] == Cell.UNKNOWN
    assert paths.walkable_m(grid, body, Pose(), math.pi / 2, limit_m=3) == (3, Cell.GROUND)


def test_nearest_obstacle_looks_only_into_its_sector():
    grid = drawn(wall_at(2), wall_at(-1, Cell.DROP))
    assert paths.nearest_obstacle_m(grid, Pose(), 0, 0.3) == pytest.approx(2, abs=0.05)
    assert paths.nearest_obstacle_m(grid, Pose(0, 0, 1), 0.2, 0.2) == pytest.approx(2 / math.cos(1), abs=0.1)
    assert paths.nearest_obstacle_m(grid, Pose(), math.pi, 1) is None


def test_a_clear_line_is_the_route(body):
    assert paths.route(drawn(wall_at(3)), body, (0, 0), (2, 3)) == ((0, 0), (2, 3))
    assert paths.route(drawn(), body, (0, 0), (0, 0)) == ((0, 0), (0, 0))


@pytest.mark.parametrize("start", [(0, 0), (1.5, -1), (-2, 2)])
def test_a_route_takes_the_middle_of_a_door(body, start):
    grid = drawn(*doorway(2, 1.5))
    route = paths.route(grid, body, start, (4, -1))
    assert (route[0], route[-1]) == (start, (4, -1)) and len(route) <= 8
    assert min(gap_m(grid, body, pose) for pose in poses_along(route)) >= zone.MARGIN_M
    assert min(poses_along(route), key=lambda pose: abs(pose.x - 2.05)).y == pytest.approx(1.5, abs=0.06)


def test_no_route_through_a_gap_too_narrow_or_into_a_wall(body):
    assert paths.route(drawn(*doorway(2, 0, body.width_m)), body, (0, 0), (4, 0)) is None
    assert paths.route(drawn(wall_at(2)), body, (0, 0), (1.95, 0)) is None
    assert paths.route(drawn(), body, (0, 0), (math.nan, 0)) is None


def test_a_start_against_a_wall_leads_away_from_it_and_never_through(body):
    grid, start = drawn(wall_at(2), (1.75, 1.8, 0, 0.05, Cell.OBSTACLE)), (2 - body.width_m / 2, 0)
    assert paths.route(grid, body, start, (0, 2))[-1] == (0, 2)
    assert paths.route(grid, body, start, (2.1 + body.width_m / 2, 0)) is None


def test_unknown_is_crossed_only_on_request(body):
    grid = drawn((2, 6, -6, 6, Cell.UNKNOWN), (1, 1.1, -1, 1, Cell.DROP))
    for goal in ((4, 0), (40, 0)):
        assert paths.route(grid, body, (0, 0), goal) is None
        route = paths.route(grid, body, (0, 0), goal, through_unknown=True)
        assert route[-1] == goal and max(abs(y) for _, y in route) > 1 + body.width_m / 2
