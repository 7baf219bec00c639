"""The mapper's own rules, on clouds made by hand."""

import dataclasses
import itertools
import math

import numpy as np
import pytest

from appliance.terrain.grid import Cell
from appliance.terrain.mapper import Mapper
from firmware_bridge.bodies import GO2
from firmware_bridge.compiling import kernel
from firmware_bridge.geometry import STILL, Pose
from firmware_bridge.interfaces import BodyState, Cloud

FLOOR = np.mgrid[-1:2:90j, -1:1:60j, 0:0:1j].reshape(3, -1).T
POST = np.array([(1.02, 0.02, z) for z in (0.21, 0.22, 0.23, 0.26)])
_numbers = itertools.count(1)


def cloud(*points, x=0.0):
    number = next(_numbers)
    state = BodyState(number * 65_000_000, Pose(x), STILL, GO2.base_height_m, 0.0, 0.0, 1.0)
    return Cloud(state.stamp_ns, np.vstack(points).astype(np.float32), (x + 0.28, 0.0, 0.3), state, number)


def mapped(*clouds):
    mapper = Mapper(GO2)
    for each in clouds:
        mapper.integrate(each)
    return mapper


@pytest.mark.parametrize(("returns", "cell"), [(1, Cell.GROUND), (2, Cell.GROUND), (3, Cell.OBSTACLE)])
def test_three_returns_make_an_obstacle(returns, cell):
    assert mapped(cloud(FLOOR), cloud(FLOOR, POST[:returns])).grid().at((1.02, 0.02)) is cell


def test_an_obstacle_stays_until_rays_pass_through_it():
    mapper = mapped(cloud(FLOOR, POST), *(cloud(FLOOR) for _ in range(30)))
    assert mapper.grid().at((1.02, 0.02)) is Cell.OBSTACLE
    for _ in range(3):
        mapper.integrate(cloud(FLOOR, 3 * POST - 2 * np.array([0.28, 0, 0.3])))
    assert mapper.grid().at((1.02, 0.02)) is Cell.GROUND


def test_an_odometry_jump_voids_the_grid():
    mapper = mapped(*(cloud(FLOOR, POST) for _ in range(20)))
    jumped = cloud(FLOOR + np.array([4, 0, 0]), x=2.0)
    assert mapper.ready and mapper.glance(jumped) is None
    mapper.integrate(jumped)
    assert not mapper.ready and mapper.grid().at((1.02, 0.02)) is mapper.grid().at((0, 0)) is Cell.UNKNOWN


@pytest.mark.parametrize(
    "damage",
    [
        {"points": np.full((500, 3), np.nan, np.float32)},
        {"points": np.full((500, 3), 1e30, np.float32)},
        {"points": np.full((500, 3), 0.1, np.float32)},
        {"origin": (math.inf, 0.0, 0.0)},
        {"origin": (40.0, 0.0, 0.3)},
    ],
    ids=["not numbers", "wild", "covered", "no origin", "far origin"],
)
def test_a_senseless_cloud_leaves_the_grid_to_go_stale(damage):
    mapper = mapped(cloud(FLOOR))
    before, bad = mapper.grid(), dataclasses.replace(cloud(FLOOR), **damage)
    assert mapper.glance(bad) is None
    mapper.integrate(bad)
    assert mapper.grid() is before


def test_a_kernel_runs_where_no_cache_can_be_kept():
    assert kernel(eval("lambda x: 2 * x"))(21) == 42
