"""V4L2 devices and the robot's own camera. No machine that tests has either, so the layer beneath ours is faked."""

import contextlib
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest

from firmware_bridge.cameras.feed import Feed
from firmware_bridge.cameras.live import LiveCameras
from firmware_bridge.cameras.sources.device import device_shots
from firmware_bridge.cameras.sources.onboard import onboard_shots
from firmware_bridge.geometry import Pose
from tests.cameras.servers import jpeg_of
from tests.cameras.support import COLOURS, GREEN, RED, camera_table, colour_of, noisy, rig, trouble_with, whole_views

FOURCC, WIDTH, HEIGHT = cv2.CAP_PROP_FOURCC, cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT


class FakeCapture:
    """A camera with one size. Its node is a file that names the colour of the wall, and vanishes when unplugged."""

    def __init__(self, path, backend):
        assert backend == cv2.CAP_V4L2
        self._node = Path(path).resolve()
        self._properties = {cv2.CAP_PROP_CONVERT_RGB: 1}

    def isOpened(self):
        return self._node.exists()

    def set(self, key, value):
        self._properties[key] = value
        return True

    def get(self, key):
        return (self._properties | {WIDTH: 160, HEIGHT: 160, cv2.CAP_PROP_POS_MSEC: time.monotonic() * 1000})[key]

    def grab(self):
        time.sleep(0.03)
        with contextlib.suppress(FileNotFoundError):
            self._picture = noisy(COLOURS[int(self._node.read_text())])
            return True
        return False

    def retrieve(self):
        if self._properties[cv2.CAP_PROP_CONVERT_RGB]:
            return True, self._picture[..., ::-1].copy()
        return True, np.frombuffer(jpeg_of(self._picture), np.uint8)[None]

    def release(self):
        pass


@pytest.fixture(autouse=True)
def fake_driver(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", FakeCapture)


def opened(toml, source):
    front = rig(toml)
    return contextlib.closing(LiveCameras(front, [Feed(front.cameras[0], source)], lambda _: Pose()))


def device(pattern, size=(160, 160), pixel_format="MJPG"):
    toml = "height_m = 1\n" + camera_table("front", "/dev/front")
    return opened(toml, partial(device_shots, str(pattern), size, pixel_format))


def plug(folder, link, node, colour):
    (folder / node).write_text(str(COLOURS.index(colour)))
    (folder / link).symlink_to(node)


@pytest.mark.parametrize("pixel_format", ["MJPG", "YUYV"])
def test_a_replugged_camera_is_found_under_its_new_number(tmp_path, pixel_format):
    with device(tmp_path / "usb-*-video-index0", pixel_format=pixel_format) as cameras:
        assert trouble_with(cameras, "front", "is not plugged in") is None
        plug(tmp_path, "usb-Cam_17-video-index0", "video0", RED)
        assert colour_of(whole_views(cameras).images[0]) == RED
        for name in ("usb-Cam_17-video-index0", "video0"):
            (tmp_path / name).unlink()
        assert trouble_with(cameras, "front", "is not plugged in") is None
        plug(tmp_path, "usb-Cam_17-video-index0", "video2", GREEN)
        assert colour_of(whole_views(cameras).images[0]) == GREEN


def test_neither_the_camera_nor_its_mode_is_guessed(tmp_path):
    plug(tmp_path, "usb-a", "video0", RED)
    plug(tmp_path, "usb-b", "video2", GREEN)
    with device(tmp_path / "usb-*") as cameras:
        assert trouble_with(cameras, "front", "could be any of") is None
    with device(tmp_path / "usb-a", size=(320, 320)) as cameras:
        assert trouble_with(cameras, "front", "has no 320x320 mode in MJPG, and offers 160x160") is None


class FakeVideoService:
    def __init__(self):
        self.answer = lambda: jpeg_of(noisy(RED, 640, 360))

    def fetch(self, timeout_s):
        return self.answer()

    def close(self):
        pass


@pytest.mark.parametrize(
    ("answer", "words"),
    [(None, "does not answer"), (jpeg_of(noisy(RED, 640, 360)), "repeats one picture")],
    ids=["silent", "frozen"],
)
def test_the_go2s_camera_gives_the_front_view_alone_and_recovers(answer, words):
    service = FakeVideoService()
    with opened("", partial(onboard_shots, lambda: service)) as cameras:
        views = whole_views(cameras)
        assert [colour_of(image) for image in views.fitted] == [RED] and list(views.absent) == ["right", "back", "left"]
        assert (views.camera_height_m, views.camera_ahead_m) == pytest.approx((0.363, 0.327))
        service.answer = lambda: answer
        assert trouble_with(cameras, "front", words) is None
        service.answer = lambda: jpeg_of(noisy(GREEN, 640, 360))
        assert colour_of(whole_views(cameras).images[0]) == GREEN


def test_a_corrupt_picture_is_no_view():
    service = FakeVideoService()
    service.answer = lambda: np.random.default_rng().bytes(999)
    with opened("", partial(onboard_shots, lambda: service)) as cameras:
        assert trouble_with(cameras, "front", "cannot be decoded") is None
