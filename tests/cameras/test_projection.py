"""Where things land in the views, against OpenCV's own lens models and real panoramas."""

import math

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from firmware_bridge.cameras.lens import Equirectangular, Lens
from firmware_bridge.cameras.presets import GO2_LENS
from firmware_bridge.cameras.projection import coverage, cut, through_lens
from firmware_bridge.cameras.rig import FIELD_OF_VIEW, Optics
from firmware_bridge.interfaces import VIEW_NAMES

FOCAL = 200 / math.tan(math.radians(60))
SPHERE = Optics(Equirectangular())
BARREL = Lens("pinhole", (1280, 720), (864.4, 863.7, 639.2, 373.3), (-0.355, 0.102, -0.016, -0.012, 0.0))
RATIONAL = Lens("pinhole", (1280, 960), (420, 425, 630, 490), (0.4, 0.02, 0.002, -0.003, 0.001, 0.7, 0.08, 0.004))
FISHEYE = Lens("fisheye", (1200, 1200), (370, 372, 590, 610), (0.03, -0.01, 0.004, -0.001))


def dotted(size, x, y, radius_px):
    columns, rows = np.meshgrid(np.arange(size[0]), np.arange(size[1]))
    spot = 255 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / radius_px**2)
    return np.repeat(spot.astype(np.uint8)[..., None], 3, axis=2)


def centroid(view):
    moments = cv2.moments(view[..., 0].copy())
    return moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]


def in_view(left_deg, up_deg):
    left, up = math.radians(left_deg), math.radians(up_deg)
    return pytest.approx((199.5 - FOCAL * math.tan(left), 199.5 - FOCAL * math.tan(up) / math.cos(left)), abs=0.3)


def by_opencv(lens, ray):
    fx, fy, cx, cy = lens.intrinsics
    project = cv2.fisheye.projectPoints if lens.model == "fisheye" else cv2.projectPoints
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]])
    return project(np.array([[ray]]), np.zeros(3), np.zeros(3), matrix, np.array(lens.distortion))[0].ravel()


@pytest.mark.parametrize("lens", [GO2_LENS, BARREL, RATIONAL, FISHEYE])
@pytest.mark.parametrize(("angles_deg", "mirrored"), [((0, 0, 0), False), ((8, 6, 4), False), ((-5, -3, 180), True)])
@pytest.mark.parametrize(("left_deg", "up_deg"), [(28, -12), (-30, 9)])
def test_a_point_lands_where_a_level_pinhole_would_see_it(lens, angles_deg, mirrored, left_deg, up_deg):
    direction = Rotation.from_euler("ZY", [left_deg, -up_deg], degrees=True).apply([1, 0, 0])
    forward, left, up = Rotation.from_euler("ZYX", angles_deg, degrees=True).inv().apply(direction)
    picture = dotted(lens.size, *by_opencv(lens, [-left, -up, forward]), 6)
    yaw, pitch, roll = np.radians(angles_deg)
    optics = Optics(lens, yaw - math.pi / 2, pitch, roll, mirrored)
    assert centroid(cut(picture[:, ::-1].copy() if mirrored else picture, optics, "right")) == in_view(left_deg, up_deg)


def test_a_calibration_holds_at_another_resolution():
    picture = dotted(GO2_LENS.size, *by_opencv(GO2_LENS, [math.tan(math.radians(35)), 0, 1]), 6)
    assert centroid(cut(cv2.resize(picture, (1920, 1080)), Optics(GO2_LENS), "front")) == in_view(-35, 0)


@pytest.mark.parametrize("yaw_deg", [0, 180, -37])
@pytest.mark.parametrize(("view", "heading_deg"), [("front", 0), ("right", -90), ("back", 180), ("left", 90)])
def test_a_panorama_is_cut_clockwise_from_its_yaw(view, heading_deg, yaw_deg):
    x = (0.5 - (heading_deg + 20 - yaw_deg) / 360) % 1 * 1440 - 0.5
    picture = dotted((1440, 720), x, (90 - 15) * 4 - 0.5, 3)
    assert centroid(cut(picture, Optics(Equirectangular(), math.radians(yaw_deg)), view)) == in_view(20, 15)


def test_the_seam_and_the_poles_of_a_panorama_do_not_show():
    picture = np.full((256, 512, 3), 200, np.uint8)
    picture[128:] = 100
    assert set(np.unique(cut(picture, SPHERE, "back")[:195])) == {200}
    assert set(np.unique(cut(picture, Optics(Equirectangular(), pitch=math.pi / 2), "front")[190:210, 190:210])) == {
        200
    }


def test_fine_stripes_turn_grey_and_do_not_shimmer():
    stripes = np.zeros((1440, 2880, 3), np.uint8)
    stripes[:, ::2] = 255
    assert cut(stripes, SPHERE, "front")[190:210, 180:220].std() < 25


def test_what_the_lens_does_not_see_is_black_and_no_ghost():
    folding = Lens("pinhole", (640, 480), (500, 500, 320, 240), (-0.3, 0, 0, 0))  # Turns back at 46.5 degrees.
    view = cut(np.full((480, 640, 3), 255, np.uint8), Optics(folding), "front")
    off_axis = np.degrees(np.arctan(np.hypot(*np.meshgrid(*[np.arange(400) - 199.5] * 2)) / FOCAL))
    assert not view[off_axis > 47.5].any() and view[off_axis < 24].all()
    assert np.mean((view[..., 0] > 127) != coverage(Optics(folding), "front")) < 0.005


def test_a_simulated_lens_gives_back_the_view():
    picture = through_lens(dotted((400, 400), 260, 170, 3), FIELD_OF_VIEW, GO2_LENS)
    assert centroid(cut(picture, Optics(GO2_LENS), "front")) == pytest.approx((260, 170), abs=0.3)


def test_the_landmarks_of_a_real_room_are_on_their_sides(shared):
    """The window is right of centre, the fireplace on the right, and the nearer bed behind on the left."""
    room = np.asarray(Image.open(shared / "datasets/panoramas/lythwood_room.jpg"))
    views = {name: cut(room, SPHERE, name).astype(int) for name in VIEW_NAMES}

    def column_of(view, rows, suits):
        red, green, blue = np.moveaxis(views[view][rows], -1, 0)
        columns = np.nonzero(suits(red, green, blue))[1]
        return np.median(columns) if len(columns) > 150 else None

    def garden(red, green, blue):
        return (green > red + 3) & (green > blue + 10) & (green > 170)

    def hearth(red, green, blue):
        return (np.maximum(red, blue) < 75) & (abs(red - blue) < 14)

    def bedspread(red, green, blue):
        return (red > 140) & (blue > green - 3) & (red < blue + 25)

    assert column_of("front", slice(120, 260), garden) > 240
    assert column_of("left", slice(120, 260), garden) is None
    assert 150 < column_of("right", slice(215, 280), hearth) < 330
    assert column_of("left", slice(260, 340), bedspread) < 130
    assert column_of("back", slice(260, 340), bedspread) > 230
