"""Really encoded video, from files and over loopback."""

import contextlib
import socket
import time

import av
import pytest

from firmware_bridge.cameras.opening import open_cameras
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import VIEW_NAMES
from tests.cameras.servers import H264Camera, MjpegCamera, RtpCamera, encode_h264
from tests.cameras.support import (
    BLUE,
    COLOURS,
    GO2,
    GREEN,
    RED,
    camera_table,
    colour_of,
    noisy,
    rig,
    trouble_with,
    until,
    whole_views,
)


def opened(*sources, pose_at=lambda _: Pose()):
    tables = "".join(camera_table(name, source) for name, source in zip(VIEW_NAMES, sources, strict=False))
    return contextlib.closing(open_cameras(rig(f"height_m = 1\n{tables}"), GO2, pose_at))


def write_video(file, colour):
    with file.open("wb") as stream, av.open(stream, "w", format="matroska") as container:
        list(encode_h264(container, (time.sleep(0.04) or noisy(colour) for _ in range(5)), (160, 160)))
    return file


def test_four_kinds_of_source_make_one_set_of_views(tmp_path):
    with (
        MjpegCamera(COLOURS[0]) as front,
        H264Camera(COLOURS[1]) as right,
        RtpCamera(COLOURS[2], tmp_path / "back.sdp") as back,
        opened(front.url, right.url, back.url, write_video(tmp_path / "left 100%d.mkv", COLOURS[3])) as cameras,
    ):
        views = whole_views(cameras)
        assert tuple(map(colour_of, views.images)) == COLOURS and not views.absent and not cameras.troubles
        assert {image.shape for image in views.images} == {(400, 400, 3)}


@pytest.mark.parametrize("kind", [MjpegCamera, H264Camera])
def test_what_queued_behind_a_stall_is_never_passed_off_as_new(kind):
    with kind(RED) as camera, opened(camera.url) as cameras:
        for before, after in [(RED, GREEN), (GREEN, BLUE)]:
            assert colour_of(whole_views(cameras).images[0]) == before
            camera.held = True
            time.sleep(0.6)  # Too short to drop the connection.
            camera.colour, began_ns = after, time.monotonic_ns()
            camera.held = False
        views = whole_views(cameras)
        assert colour_of(views.images[0]) == BLUE and began_ns <= views.stamp_ns < time.monotonic_ns()


def test_a_stalled_camera_is_left_out_and_the_others_go_on():
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(MjpegCamera(colour)) for colour in COLOURS]
        cameras = stack.enter_context(opened(*(server.url for server in servers)))
        whole_views(cameras)
        servers[2].held = True
        trouble_with(cameras, "back", "timed out")
        views = until(lambda: (views := cameras.read(1000)) and list(views.lost) == ["back"] and views)
        assert [colour_of(image) for image in views.images] == [*COLOURS[:2], None, COLOURS[3]]
        assert not views.images[2].any() and "the back camera" in views.absent["back"]
        servers[2].held = False
        assert colour_of(whole_views(cameras).images[2]) == COLOURS[2]


def test_a_frozen_picture_is_no_view_until_it_changes():
    with MjpegCamera(RED) as camera:
        camera.frozen = True
        with opened(camera.url) as cameras:
            until(lambda: cameras.read(0.3) is not None or "repeats" in cameras.troubles["front"])
            assert "repeats" in cameras.troubles["front"] and cameras.read(0.5) is None
            camera.colour, camera.frozen = GREEN, False
            assert colour_of(whole_views(cameras).images[0]) == GREEN


def test_a_camera_that_reboots_is_picked_up_again():
    with contextlib.ExitStack() as stack:
        with H264Camera(RED) as camera:
            cameras = stack.enter_context(opened(camera.url))
            whole_views(cameras)
        assert trouble_with(cameras, "front", "Connection refused") is None
        with H264Camera(GREEN, camera.port):
            assert colour_of(whole_views(cameras).images[0]) == GREEN


def test_a_picture_of_another_shape_is_refused_and_not_stretched():
    with MjpegCamera(RED, size=(320, 180)) as camera, opened(camera.url) as cameras:
        assert trouble_with(cameras, "front", "sends 320x180 pictures") is None


@pytest.mark.parametrize("content", [None, b"", b"not a video\n" * 99])
def test_a_file_that_is_no_video_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "front.mp4").write_bytes(content)
    with opened(tmp_path / "front.mp4") as cameras:
        assert trouble_with(cameras, "front", str(tmp_path / "front.mp4")) is None


def test_views_take_the_pose_of_their_exposure_or_are_withheld():
    has_odometry = False
    with (
        MjpegCamera(RED) as camera,
        opened(camera.url, pose_at=lambda stamp_ns: Pose(stamp_ns) if has_odometry else None) as cameras,
    ):
        assert trouble_with(cameras, "odometry", "no odometry") is None
        has_odometry = True
        views = whole_views(cameras)
        assert views.pose.x == views.stamp_ns


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_failure_gives_away_no_password(scheme, capfd):
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        with opened(f"{scheme}://admin:hunter2@127.0.0.1:{nobody.getsockname()[1]}/live?key=hunter2") as cameras:
            trouble_with(cameras, "front", f"{scheme}://127.0.0.1:")
    assert "hunter2" not in f"{cameras.troubles} {capfd.readouterr()}"
