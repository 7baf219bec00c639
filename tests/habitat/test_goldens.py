"""Frames and depth against recorded habitat-sim, and all else that needs no Habitat to run."""

import ast
import math
import sys

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from firmware_bridge.geometry import Pose, wrap
from sim_shim.errors import SimulatorError, WorldError
from sim_shim.habitat import pipe
from sim_shim.habitat.depth import DepthSphere
from sim_shim.habitat.frames import from_habitat, rotation_of, to_habitat, yaw_of
from sim_shim.habitat.ground import Ground
from sim_shim.scenery.boxes import Box, Eye
from sim_shim.worlds import load_world
from tests.habitat.golden import LEVEL_VIEWS, Golden, off_surface_m, share_alike


@pytest.fixture(scope="module")
def golden(shared):
    return Golden(shared)


def test_each_sensor_is_where_habitat_reported_it(golden):
    mount = golden.read("poses.json")["sensors"]["tilted"]
    ahead_m, left_m, _ = from_habitat(mount["position"])
    for frame in golden.frames:
        agent = Pose(*from_habitat(frame["position"])[:2], yaw_of(frame["rotation_xyzw"]))
        assert agent.yaw == pytest.approx(frame["yaw"], abs=1e-5)
        for quarter, view in enumerate(LEVEL_VIEWS):
            reported = frame["sensor_poses"][view]["rotation_xyzw"]
            assert abs(np.dot(rotation_of(agent.yaw - quarter * math.pi / 2), reported)) == pytest.approx(1, abs=1e-5)
        offset = to_habitat((*agent.compose(Pose(ahead_m, left_m)).xy, 0.5))
        assert offset == pytest.approx(frame["sensor_poses"]["tilted"]["position"], abs=1e-5)

        # Its roll, about the agent's own axis, is more than an eye has. Without that, the rest must agree.
        pitch_up, yaw, roll = mount["orientation"]
        turned = Rotation.from_quat(frame["rotation_xyzw"])
        reported = Rotation.from_quat(frame["sensor_poses"]["tilted"]["rotation_xyzw"])
        unrolled = Rotation.from_euler("z", -roll) * turned.inv() * reported
        assert (unrolled.inv() * Rotation.from_quat(rotation_of(yaw, -pitch_up))).magnitude() < 1e-5
        assert wrap(yaw_of(3 * unrolled.as_quat()) - yaw) == pytest.approx(0, abs=1e-5)
        axes = Eye(Pose(yaw=yaw), 0, -pitch_up).axes
        expected = [from_habitat(axis) for axis in unrolled.apply([(1, 0, 0), (0, -1, 0), (0, 0, -1)])]
        assert axes == pytest.approx(np.array(expected), abs=1e-5)


def test_depth_becomes_points_on_the_true_surfaces(golden):
    for frame in golden.frames:
        exact = golden.exact_world(golden.obstacles(frame))
        for picture in golden.depths(frame):
            rays = picture.points() - picture.origin
            ranges = np.linalg.norm(rays, axis=1)
            true = exact.ranges(np.tile(picture.origin, (len(rays), 1)), rays / ranges[:, None])
            assert len(rays) == np.count_nonzero(picture.metres) > 10_000
            assert share_alike(ranges, true, 0.002) >= 0.999


def test_rays_from_a_moving_lidar_are_read_from_depth(golden):
    """Only a ray within a pixel of an edge may differ, and then it still ends on a surface."""
    random = np.random.default_rng(0)
    azimuths, elevations = random.uniform(0, math.tau, 5000), random.uniform(-0.45, 0.45, 5000)
    level = np.cos(elevations)
    directions = np.column_stack([np.cos(azimuths) * level, np.sin(azimuths) * level, np.sin(elevations)])
    for frame in golden.frames:
        pictures = golden.depths(frame)
        origins = pictures[0].origin + random.uniform(-0.04, 0.04, (5000, 3))
        ranges = DepthSphere(pictures).ranges(origins, directions)
        exact = golden.exact_world(golden.obstacles(frame))
        true, ends = exact.ranges(origins, directions), (origins + directions * ranges[:, None])[np.isfinite(ranges)]
        assert share_alike(ranges, true, 0.005) > 0.96
        assert (off_surface_m(ends, exact) < 0.01).mean() > 0.985
        assert off_surface_m(ends, exact).max() < 0.05
        assert np.isinf(ranges).any() == np.isinf(true).any()  # The window shows empty space.


def square(x, y, side_m, z):
    corners = [(x, y, z), (x + side_m, y, z), (x + side_m, y + side_m, z), (x, y + side_m, z)]
    return [corners[:3], [corners[0], *corners[2:]]]


def test_a_navmesh_is_floor_with_a_kerb_round_it():
    roof, cellar_step = square(-1, -1, 5, 2.7), square(9, 9, 0.5, -3)
    ground = Ground(np.array([*square(0, 0, 2, 0.2), *square(2, 0, 2, 0.2), *roof, *cellar_step], float))
    assert (ground.lowest_storey_m(), ground.roomiest(0.2).y, ground.roomiest(1.5)) == (pytest.approx(0.2), 1, None)
    heights = [ground.floor_height(*place) for place in [(2, 1, 1), (1, 1, 3), (1, 1, 0), (4.1, 1, 1)]]
    assert heights == pytest.approx([0.2, 2.7, -math.inf, -math.inf])
    depths = [ground.intrusion(Box(Pose(x, 1), 0.7, 0.34, 0.3, 0.75), 0.25) for x in (1, 2, 3.6, 3.7)]
    assert depths == pytest.approx([0, 0, 0, 0.05], abs=0.001)


def test_the_host_is_python_3_8_and_stands_alone():
    tree = ast.parse(pipe.HOST.read_text(), feature_version=(3, 8))
    imported = {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert imported - sys.stdlib_module_names == {"habitat_sim", "magnum", "numpy"}
    assert not {file.stem for file in pipe.HOST.parent.glob("*.py")} & sys.stdlib_module_names  # They lead its path.


def test_without_habitat_the_error_says_how_to_name_it(tmp_path, monkeypatch):
    monkeypatch.delenv(pipe.PYTHON_VARIABLE, raising=False)
    scene = tmp_path / "a scene.glb"
    with pytest.raises(WorldError, match="no scene file"):
        load_world(str(scene))
    scene.touch()
    for python, cause in [(None, "needs habitat-sim"), ("/no/python", "Cannot run"), (sys.executable, "cannot import")]:
        with pytest.raises(SimulatorError, match=f"{cause}.*--habitat-python"):
            load_world(str(scene), habitat_python=python)


@pytest.mark.parametrize(("name", "cause"), [("ROOM.GLB", "which way is up"), ("room.stage_config.json", "no BOM")])
def test_a_file_that_habitat_would_misread_is_refused(tmp_path, name, cause):
    (tmp_path / name).write_text("{}", "utf-8-sig")
    with pytest.raises(WorldError, match=cause):
        load_world(str(tmp_path / name))


@pytest.mark.parametrize(("name", "cause"), [("room.glb", "no BOM"), ("room.v2.glb", "in place of")])
def test_a_description_that_habitat_would_load_for_the_mesh_is_checked(tmp_path, name, cause):
    (tmp_path / name).touch()
    (tmp_path / "room.stage_config.json").write_text("{}", "utf-8-sig")
    with pytest.raises(WorldError, match=cause):
        load_world(str(tmp_path / name))
