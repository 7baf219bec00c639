"""The `[cameras]` table, and what follows from it without opening a camera."""

import itertools
import math
import random

import numpy as np
import pytest
from pydantic import ValidationError

from appliance.config import load_config
from appliance.errors import InputError
from firmware_bridge.cameras import address
from firmware_bridge.cameras.correction import Correction
from firmware_bridge.cameras.rig import FIELD_OF_VIEW, rig_of
from firmware_bridge.cameras.settings import WITH_SECRETS
from firmware_bridge.cameras.simulated import seen_by
from firmware_bridge.cameras.training import differences
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import NOT_FITTED, VIEW_NAMES, Views
from firmware_bridge.settings import RobotSettings
from tests.cameras.support import camera_table, rig

SIM = RobotSettings(model="g1", bridge="sim")
X5 = 'height_m = 1.2\n[panorama]\npreset = "insta360-x5"\n'


def four(**keys):
    return "height_m = 1.25\n" + "".join(camera_table(name, f"/dev/cam-{name}", **keys) for name in VIEW_NAMES)


def configured(folder, cameras):
    file = folder / "navd.toml"
    tables = cameras.replace("\n[", "\n[cameras.")
    file.write_text(f'state_dir = "state"\n[robot]\nmodel = "go2"\nbridge = "sim"\n[cameras]\n{tables}')
    return load_config(file)


def unlike(*arguments):
    return [difference.name for difference in differences(rig(*arguments))]


def test_a_stock_go2_has_one_low_narrow_camera_on_its_nose():
    assert rig("").views == ("front",)
    assert unlike("") == ["height", "views", "position", "front_field"]
    assert "0.36 m" in differences(rig(""))[0].message


def test_a_stock_g1_has_none():
    g1 = RobotSettings(model="g1", bridge="unitree", interface="lo")
    assert rig("", g1).views == () and unlike("", g1) == ["views"]


def test_rigs_that_match_the_training_have_no_difference():
    assert unlike(X5) == unlike(four()) == unlike("", SIM) == []
    assert unlike(four(lens='"fisheye"', field_of_view_deg=190, size=[1280, 960])) == []


def test_height_field_and_pitch_are_each_named():
    assert unlike(X5.replace("1.2", "0.6")) == ["height"]
    assert unlike(four(size=[1280, 720])) == unlike(four(pitch_deg=30)) == [f"{name}_field" for name in VIEW_NAMES]


def test_a_preset_gives_way_to_what_is_written():
    (camera,) = rig(X5).cameras
    assert "Insta360_X5" in camera.source and camera.size == (2880, 1440)
    (camera,) = rig(X5 + 'source = "/dev/mast"\nlatency_s = 0\nyaw_deg = 180').cameras
    assert (camera.source, camera.latency_s, camera.optics.yaw) == ("/dev/mast", 0, math.pi)


@pytest.mark.parametrize(
    ("cameras", "words"),
    [
        ('\n[panorama]\npreset = "theta-x"', "give `height_m`"),
        ("height_m = 125", "`cameras.height_m`"),
        (X5.replace("insta360-x5", "x5"), "'insta360-x5' or 'theta-x'"),
        (X5 + "yaw = 180", "`cameras.panorama.yaw_deg`"),
        (X5 + "yaw_deg = nan", "finite"),
        (X5 + "size = [1920, 1080]", "twice as wide"),
        (X5 + 'source = "/dev/video0"', "/dev/v4l/by-id"),
        (X5 + camera_table("front", "/dev/a"), "a rig is a panorama"),
        ("height_m = 1\n[panorama]", "`source`, a `preset`"),
        ("height_m = 1\n" + camera_table("left", "/dev/a"), "a rig is a panorama"),
        (four().replace("cam-left", "cam-right"), "the same `source`"),
        (four(field_of_view_deg=190), "fisheye"),
        (four(intrinsics=[90, 90, 80, 80]), "either"),
        (four(distortion=[0.1, 0, 0, 0]), "needs the `intrinsics`"),
        (four().replace("field_of_view_deg = 120", "intrinsics = [90, 90, 640, 360]"), "outside `size`"),
        (four(distortion=[0.1]).replace("field_of_view_deg = 120", "intrinsics = [90, 90, 80, 80]"), "4 or 5 or 8"),
    ],
)
def test_a_wrong_table_is_explained(tmp_path, cameras, words):
    with pytest.raises(InputError) as refusal:
        configured(tmp_path, cameras)
    assert words in str(refusal.value)


def test_a_relative_source_starts_at_the_file(tmp_path):
    config = configured(tmp_path, 'height_m = 1\n[panorama]\nsource = "my room.jpg"')
    assert rig_of(config.cameras, config.robot).cameras[0].source == str(tmp_path / "my room.jpg")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://admin:hunter2@camera.local:554/live", "rtsp://camera.local:554"),
        ("rtsp://admin:a@hunter2@camera.local/live", "rtsp://camera.local"),
        ("rtsp://admin:12/hunter2@camera.local/live", "rtsp://..."),
        ("RTSP://admin:a#hunter2@camera.local", "RTSP://..."),
        ("rtsp://[::1]:554/user=admin&password=hunter2", "rtsp://[::1]:554"),
        ("http://camera.local?password=a@hunter2", "http://..."),
    ],
)
def test_a_password_shows_only_in_the_dump_that_asks_for_it(tmp_path, url, shown):
    config = configured(tmp_path, f'height_m = 1\n[panorama]\nsource = "{url}"')
    assert address.shown(url) == shown
    for text in (config, config.model_dump(), config.model_dump_json(), rig_of(config.cameras, config.robot)):
        assert "hunter2" not in f"{text} {text!r}"
    assert type(config).model_validate_json(config.model_dump_json(context=WITH_SECRETS)) == config


@pytest.mark.parametrize("source", ["admin:hunter2@camera.local/live", "rtsp:/admin:hunter2@camera.local"])
def test_a_mistyped_url_is_not_taken_for_a_file_and_quoted(tmp_path, source):
    with pytest.raises(InputError, match="scheme") as refusal:
        configured(tmp_path, f'height_m = 1\n[panorama]\nsource = "{source}"')
    assert "hunter2" not in str(refusal.value)


def ideal_views(pixels=400, **absent):
    images = np.random.default_rng(0).integers(1, 256, (4, pixels, pixels, 3), np.uint8)
    return Views(1, Pose(), tuple(images), FIELD_OF_VIEW, 1.25, absent=absent)


def test_the_simulator_shows_only_what_the_rig_would_see():
    simulated_go2 = RobotSettings(model="go2", bridge="sim")
    views = seen_by(rig('preset = "stock"', simulated_go2), ideal_views(512))
    assert views.absent == dict.fromkeys(VIEW_NAMES[1:], NOT_FITTED) and not views.lost
    (front,) = views.fitted
    assert front.shape == (400, 400, 3) and 0.2 < front.any(axis=2).mean() < 0.3 and not np.any(views.images[1:])
    assert np.array_equal(seen_by(rig(X5, SIM), ideal_views()).images, ideal_views().images)


def test_a_correction_moves_and_flips_views_and_their_absence():
    captured = ideal_views(4, right="unplugged")
    views = Correction(order=(0, 3, 2, 1), mirrored=(False, False, False, True)).apply(captured)
    assert np.array_equal(views.images[1], captured.images[3][:, ::-1])
    assert np.array_equal(views.images[3], captured.images[1]) and views.absent == {"left": "unplugged"}
    with pytest.raises(ValidationError):
        Correction(order=(0, 0, 1, 2))


def test_two_corrections_in_one_equal_one_after_the_other():
    draw, views = random.Random(0), ideal_views(4)
    for orders in itertools.product(itertools.permutations(range(4)), repeat=2):
        first, second = (Correction(order=order, mirrored=draw.choices([False, True], k=4)) for order in orders)
        assert np.array_equal(first.then(second).apply(views).images, second.apply(first.apply(views)).images)
