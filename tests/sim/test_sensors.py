import math

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from firmware_bridge.bodies import G1, GO2
from firmware_bridge.geometry import Pose, Twist
from firmware_bridge.registration import displaced, mount_rotation
from firmware_bridge.sim.protocol import CameraPlace
from sim_shim.rig import Rig
from sim_shim.scenery.box_world import BoxWorld
from sim_shim.scenery.boxes import Finish, block, ceiling
from sim_shim.simulator import Simulator
from tests.sim.rig import ROOM, clouds, in_room, points, within

both = pytest.mark.parametrize("body", [GO2, G1], ids=lambda body: body.name)
CLOSED = BoxWorld([*ROOM.boxes, ceiling((-8, 8), (-8, 8))])


def next_directions(simulator):
    simulator.step(0.1)
    returns = simulator.sweep().returns[:, :3]
    return returns / np.linalg.norm(returns, axis=1, keepdims=True)


@pytest.mark.parametrize(("body", "count", "elevations"), [(GO2, 4100, (0, 90)), (G1, 20_000, (-7, 52))])
def test_each_lidar_has_its_rate_count_and_field(body, count, elevations):
    simulator = Simulator(CLOSED, body)
    assert len(clouds(simulator, 2)) == int(2 * body.lidar_rate_hz)
    directions = next_directions(simulator)
    assert 0.85 * count < len(directions) <= count
    found = np.degrees(np.arcsin(directions[:, 2].clip(-1, 1)))
    assert (found.min(), found.max()) == pytest.approx(elevations, abs=1)
    assert np.histogram(np.arctan2(directions[:, 1], directions[:, 0]), 8)[0].min() > count / 30


@both
def test_the_pattern_does_not_repeat(body):
    simulator = Simulator(CLOSED, body)
    first = KDTree(next_directions(simulator))
    for _ in range(12):
        assert np.mean(first.query(next_directions(simulator))[0] < 1e-3) < 0.1


@both
def test_ranges_scatter_two_centimetres_and_a_few_are_stray(body):
    found = clouds(in_room(body), 2)
    rays = within(np.concatenate([cloud.points for cloud in found]), (0.8, 5), (-3, 3)) - found[0].origin
    rays = rays[rays[:, 2] / np.linalg.norm(rays, axis=1) < -0.2]
    errors = np.linalg.norm(rays, axis=1) * (1 + found[0].origin[2] / rays[:, 2])
    assert errors[abs(errors) < 0.1].std() == pytest.approx(0.02, abs=0.003)
    assert 0 < np.mean(abs(errors) > 0.15) < 0.005


@both
def test_the_lidar_sees_its_own_body(body):
    own = within(points(in_room(body)), (-body.length_m / 2, body.length_m / 2), (-0.25, 0.25))
    assert np.sum(own[:, 2] > 0.1) > 200


def test_the_floor_stays_flat_while_the_g1_sways():
    floor = within(points(in_room(G1), 2, Twist(0.3, 0, 0.4)), (-5, 5), (2.5, 5))
    assert np.percentile(abs(floor[:, 2]), 99) < 0.03


@both
def test_a_mast_shows_outside_the_footprint(body):
    def beside(rig):
        cloud = within(points(in_room(body, rig=rig)), (-0.6, 0.6), (-0.6, 0.6))
        return np.sum((abs(cloud[:, 0]) > body.length_m / 2 + 0.03) & (cloud[:, 2] > 0.2))

    assert beside(Rig(mast=True)) > 50 + 5 * beside(Rig())


@both
def test_a_mount_error_tilts_the_floor_until_the_true_mount_is_used(body):
    rig = Rig(mount_seed=3)
    simulator = in_room(body, rig=rig)
    assert within(points(simulator), (1, 3), (-3, 3))[:, 2].std() > 0.03
    simulator.mount = rig.lidar_mount(body)
    assert np.percentile(abs(within(points(simulator), (1, 3), (-3, 3))[:, 2]), 90) < 0.025


@both
def test_a_displaced_mount_turns_about_the_axes_of_the_body(body):
    turn = (0.1, -0.07, 0.2)
    expected = Rotation.from_euler("xyz", turn).as_matrix() @ mount_rotation(body.lidar)
    assert mount_rotation(displaced(body.lidar, turn)) == pytest.approx(expected, abs=1e-5)
    assert math.cos(displaced(body.lidar, turn).roll - body.lidar.roll) > 0.9


def red_post(views):
    """The view, row and column in which the red post stands."""
    red = [(image[..., 0] > 100) & (image[..., 1] < 30) for image in views.images]
    index = int(np.argmax([mask.sum() for mask in red]))
    rows, columns = np.nonzero(red[index])
    return index, rows.mean(), columns.mean()


def views_of_a_post(x, y, rig=None, camera=None):
    simulator = in_room(start=Pose(0, 0, math.pi / 2), rig=rig or Rig())
    simulator.place_box(block((x - 0.05, x + 0.05), (y - 0.05, y + 0.05), (0.3, 0.7), Finish((255, 0, 0))))
    return simulator.views(camera)


@pytest.mark.parametrize(("index", "place"), list(enumerate([(-1, 2), (2, 1), (1, -2), (-2, -1)])))
def test_each_view_shows_its_side_where_a_pinhole_would(index, place):
    focal = 200 / math.tan(math.radians(60))
    assert red_post(views_of_a_post(*place)) == pytest.approx((index, 199.5, 199.5 - focal / 2), abs=0.9)


def test_cameras_can_be_misfitted_or_moved():
    _, row, column = red_post(views_of_a_post(-1, 2))
    assert red_post(views_of_a_post(-1, 2, Rig(mirrored=("front",)))) == pytest.approx((0, row, 399 - column))
    assert red_post(views_of_a_post(-1, 2, Rig(swapped=("front", "back")))) == (2, row, column)
    assert red_post(views_of_a_post(-1, 2, Rig(pitched_down={"front": 0.6})))[1] < row - 60
    _, lower, inner = red_post(views_of_a_post(-1, 2, camera=CameraPlace(1.0, -0.5)))
    assert lower > row + 20
    assert inner > column + 10
