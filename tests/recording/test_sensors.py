import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from appliance.recording import thinning
from appliance.recording.reader import read_messages
from appliance.recording.sensors import decode_grid
from firmware_bridge.interfaces import NOT_FITTED, VIEW_NAMES, Condition, Stance
from tests.recording.feeds import (
    MISSION,
    SECOND,
    START,
    WALL_OFFSET,
    body_at,
    cloud_at,
    contents,
    grid_at,
    new_recorder,
    stamps,
    views_at,
)


def decode_points(message):
    """A recorded sweep, in the odometry frame, as a viewer would place it."""
    origin = message.pose.position
    return np.frombuffer(message.data, np.float32).reshape(-1, 3) + np.array([origin.x, origin.y, origin.z])


@pytest.fixture
def recorder(tmp_path):
    return new_recorder(tmp_path)


@pytest.fixture
def path(recorder):
    return recorder.open_mission(MISSION, START)


def rotation(quaternion):
    return Rotation.from_quat([quaternion.x, quaternion.y, quaternion.z, quaternion.w])


def test_body_state(recorder, path):
    recorder.body(body_at(START + 5))
    recorder.close()
    (pose,), (transform,) = contents(path, "/pose"), contents(path, "/tf")
    assert pose.DESCRIPTOR.full_name == "foxglove.PoseInFrame"
    assert pose.timestamp.seconds * SECOND + pose.timestamp.nanos == START + 5 + WALL_OFFSET
    assert (transform.parent_frame_id, transform.child_frame_id) == (pose.frame_id, "base")
    for position, turn in [(pose.pose.position, pose.pose.orientation), (transform.translation, transform.rotation)]:
        assert (position.x, position.y, position.z) == (1.0, 2.0, 0.32)
        assert rotation(turn).as_euler("ZYX") == pytest.approx([0.5, -0.03, 0.02])
    assert contents(path, "/body") == [
        {"vx": 0.3, "vy": 0.0, "yaw_rate": 0.1, "roll": 0.02, "pitch": -0.03, "battery": 0.8}
    ]


def test_an_unknown_battery_and_the_condition(recorder, path):
    recorder.body(body_at(START)._replace(battery=None))
    recorder.condition(Condition(START + 7, Stance.LOCKED, "FSM 4", stick_ns=START, joints=(0.12345, -1.0)))
    recorder.close()
    assert contents(path, "/body")[0]["battery"] is None
    [condition] = contents(path, "/condition")
    assert (condition["stance"], condition["stick_ns"], condition["joints"]) == ("locked", START, [0.123, -1.0])
    assert not recorder.losses


def test_what_the_planner_saw_is_kept_exactly_until_its_share_is_spent(recorder, path):
    pictures = [np.random.default_rng(seed).bytes(1_000_000) for seed in range(9)]
    recorder.evidence(START, "call-1", ["Front", *pictures[:8], "Map"])
    recorder.evidence(START + 20 * SECOND, "review 1", pictures[8:])
    recorder.close()
    kept = {message.frame_id: message.data for message in contents(path, "/planner/picture")}
    first, second = contents(path, "/planner/evidence")
    assert (first["subject"], first["parts"][0], first["parts"][-1]) == ("call-1", {"text": "Front"}, {"text": "Map"})
    listed = [*first["parts"][1:-1], *second["parts"]]
    assert [kept.get(part["picture"]) for part in listed] == [*pictures[:6], None, None, pictures[8]]
    assert [part["kept"] for part in listed] == [part["picture"] in kept for part in listed]


def test_each_view_has_its_picture_its_calibration_and_its_direction(recorder, path):
    colours = [(200, 0, 0), (0, 200, 0), (0, 0, 200), (200, 200, 0)]
    recorder.views(views_at(START, [np.full((48, 64, 3), colour, np.uint8) for colour in colours]))
    recorder.close()
    frames = {transform.child_frame_id: transform for transform in contents(path, "/tf")}
    for name, colour, degrees in zip(VIEW_NAMES, colours, [0, -90, 180, 90], strict=True):
        (image,), (camera,) = contents(path, f"/camera/{name}/image"), contents(path, f"/camera/{name}/calibration")
        assert (image.DESCRIPTOR.full_name, image.format) == ("foxglove.CompressedImage", "jpeg")
        assert Image.open(io.BytesIO(image.data)).getpixel((63, 47)) == pytest.approx(colour, abs=3)
        assert list(camera.K) == pytest.approx([32, 0, 31.5, 0, 32, 23.5, 0, 0, 1])
        heading = 0.5 + np.radians(degrees)
        ahead, down = rotation(frames[camera.frame_id].rotation).apply([[0, 0, 1], [0, 1, 0]])
        assert [*ahead, *down] == pytest.approx([np.cos(heading), np.sin(heading), 0, 0, 0, -1])


def test_an_absent_view_is_not_recorded_and_a_lost_one_says_why(recorder, path):
    absent = {"right": NOT_FITTED, "back": "It was unplugged.", "left": NOT_FITTED}
    recorder.views(replace(views_at(START, np.zeros((4, 8, 8, 3), np.uint8)), absent=absent, camera_ahead_m=0.3))
    recorder.close()
    [lens] = contents(path, "/tf")
    assert lens.child_frame_id == "camera_front" and contents(path, "/camera/back/image") == []
    assert (lens.translation.x, lens.translation.y) == pytest.approx((1 + 0.3 * np.cos(0.5), 2 + 0.3 * np.sin(0.5)))
    assert contents(path, "/camera/lost") == [{"back": "It was unplugged."}]


def test_noise_costs_quality_but_no_frame_and_quality_returns(recorder, path):
    random = np.random.default_rng(0)
    moments = [START + step * SECOND // 4 for step in range(36)]
    for stamp in moments[:20]:
        recorder.views(views_at(stamp, random.integers(0, 256, (4, 512, 512, 3), np.uint8)))
    for stamp in moments[20:]:
        recorder.views(views_at(stamp, np.zeros((4, 512, 512, 3), np.uint8)))
    recorder.close()

    assert stamps(path, "/camera/left/image") == moments
    noisy = [image for name in VIEW_NAMES for image in contents(path, f"/camera/{name}/image")[:20]]
    assert sum(len(image.data) for image in noisy) <= 6 * thinning.IMAGE_BYTES_PER_SECOND
    widths = [Image.open(io.BytesIO(image.data)).width for image in contents(path, "/camera/left/image")]
    assert widths == [camera.width for camera in contents(path, "/camera/left/calibration")]
    assert widths[19] < widths[-1] == 512


def test_a_small_cloud_is_kept_whole_less_what_is_not_a_number(recorder, path):
    points = np.random.default_rng(0).uniform(-30, 30, (500, 3))
    recorder.cloud(cloud_at(START, [*points, (np.nan, 0, 0), (0, np.inf, 0)]))
    recorder.cloud(cloud_at(START + SECOND, np.empty((0, 3))))
    recorder.close()
    kept, empty = map(decode_points, contents(path, "/lidar"))
    assert (len(kept), len(empty)) == (500, 0)
    assert KDTree(kept).query(points, p=np.inf)[0].max() < 0.008


def test_large_clouds_are_sampled_fairly(recorder, path):
    beams = np.tile(np.arange(8), 2500)
    for sweep in range(20):
        recorder.cloud(cloud_at(START + sweep * SECOND // 10, np.stack([beams] * 3, axis=1)))
    recorder.close()
    clouds = [decode_points(message) for message in contents(path, "/lidar")]
    assert [len(cloud) for cloud in clouds[1:]] == [thinning.POINTS_PER_SECOND // 10] * 19
    assert all(np.bincount(cloud[:, 0].astype(int), minlength=8).min() > len(cloud) / 12 for cloud in clouds)


def test_a_grid_comes_back_exactly_and_lies_the_way_foxglove_reads_it(recorder, path):
    grid = grid_at(START)
    recorder.grid(grid)
    recorder.close()
    (message,) = read_messages(path, ["/terrain"])
    back = decode_grid(message.stamp_ns, message.content)
    assert (back.stamp_ns, back.origin, back.resolution_m) == (grid.stamp_ns, grid.origin, grid.resolution_m)
    np.testing.assert_array_equal(back.cells, grid.cells)
    for ix, iy in np.ndindex(grid.cells.shape):
        assert (
            message.content.data[iy * message.content.row_stride + ix * message.content.cell_stride]
            == grid.cells[ix, iy]
        )


def test_heights_are_kept_once_a_second_to_a_centimetre(recorder, path):
    for sweep in range(25):
        recorder.grid(grid_at(START + sweep * SECOND // 10))
    recorder.close()
    assert stamps(path, "/terrain/heights") == [START, START + SECOND, START + 2 * SECOND]
    message = contents(path, "/terrain/heights")[0]
    heights = np.frombuffer(message.data, "<f4").reshape(-1, message.row_stride // message.cell_stride)
    np.testing.assert_allclose(heights.T, grid_at(START).heights_m, atol=0.008)
