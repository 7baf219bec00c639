"""What the planner is shown, with four cameras, one, or none."""

import dataclasses
import io
import math

import numpy as np
import pytest
from PIL import Image

from appliance.link.messages import Text
from appliance.mission import map_picture, pictures
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import NOT_FITTED, VIEW_NAMES
from sim_shim.scenery.boxes import Finish, floor
from sim_shim.simulator import Simulator
from tests.mission.rig import BlankCameras, BriskRig, ScriptedPolicy, pictures_in, room, towards

FRONT_ONLY = dict.fromkeys(VIEW_NAMES[1:], NOT_FITTED)


def pixels(jpeg):
    return np.array(Image.open(io.BytesIO(jpeg))).astype(int)


def texts(result):
    return [part.text for part in result.evidence if isinstance(part, Text)]


def test_views_come_in_order_with_labels_only_in_the_margins():
    views = [pixels(jpeg) for jpeg in pictures_in(BriskRig().call("observe_panorama"))]
    assert [view.shape for view in views] == [(128 + 512 + 64, 512, 3)] * 4
    for index, view in enumerate(views):
        assert np.abs(view[136:632] - (50 + 60 * index)).max() < 8
        assert view[:128].std() > 20


def test_ticks_stand_under_the_columns_that_look_that_way():
    sheet = np.array(pictures.labelled_view(Image.new("RGB", (512, 512)), math.radians(120), ["x"], "abc"))
    columns = np.flatnonzero((sheet[128 + 512 + 8] == pictures.AMBER).all(axis=1))[1::3]
    offset = 512 * math.tan(math.radians(40)) / (2 * math.tan(math.radians(60)))
    assert columns == pytest.approx([256 - offset, 256, 256 + offset], abs=1.5)


def test_rows_that_a_lens_does_not_cover_are_left_out():
    view = np.zeros((400, 400, 3), np.uint8)
    assert pictures.scaled(view).size == (512, 512)
    view[100:300, 50:350] = 90
    assert pictures.scaled(view).size == (512, 256)


def test_labels_as_text_leave_the_views_bare():
    result = BriskRig(room((-3, 2)), display="text").call("observe_panorama")
    assert [text.split(";")[0] for text in texts(result)] == [
        "FRONT, turn +0°", "RIGHT, turn -90°", "BACK, turn +180°", "LEFT, turn +90°"
    ]  # fmt: skip
    assert f"can walk {result.status['can_walk_m']['front']} m to obstacle" in texts(result)[0]
    assert pixels(pictures_in(result)[0]).shape == (512, 512, 3)


def test_the_map_is_unrotated_in_camera_colours_and_shows_nothing_unseen():
    rug = floor((1, 2), (1, 2), 0.004, Finish((0, 160, 0)))
    rig = BriskRig(room((-2, 4), (-2, 3), rug), simulator=Simulator)
    rig.move(0, 1)
    rig.move(-90, 0)
    status, picture = rig.status("observe_map"), rig.mission.map_picture().astype(int)
    scale, (start_x, start_y) = status["metres_per_pixel"], status["started_at_px"]

    def at(x, y):
        return picture[round(start_y - y / scale), round(start_x + x / scale)]

    assert status["you_are_at_px"] == pytest.approx([start_x + 1 / scale, start_y], abs=6)
    assert tuple(at(1, -0.03)) == map_picture.NOW_RED
    assert tuple(at(0, 0.11)) == pictures.AMBER
    assert at(1.5, 1.5)[1] - at(1.5, 1.5)[0] > 30
    assert at(1.5, -1.5)[0] > at(1.5, -1.5)[1]
    assert at(4, 0)[2] - at(4, 0)[0] > 50
    assert at(4.8, 0).max() in map_picture.CHECKER_GREYS
    assert status["seen_area_m2"] == pytest.approx(31, abs=2)
    assert max(status["map_extent_m"]) / scale == pytest.approx(760, abs=6)


def test_a_robot_with_a_front_camera_alone_shows_that_view_and_its_vla_drives():
    rig = BriskRig(policy=ScriptedPolicy(towards(1, 0)))
    rig.simulator.absent = FRONT_ONLY
    rig.wait(0.3)
    result = rig.call("observe_panorama")
    assert (len(pictures_in(result)), result.status["views_missing"]) == (1, FRONT_ONLY)
    assert result.status["can_walk_m"]["left"] > 2
    assert rig.status("navigate_by_instruction")["outcome"] == "arrived"
    assert rig.mission.final_views_picture().shape == (704, 512, 3)


def test_a_robot_without_cameras_still_makes_measured_moves():
    class NoCameras(BlankCameras):
        def views(self):
            return None

    rig = BriskRig(policy=ScriptedPolicy(towards(3, 0)), simulator=NoCameras)
    result = rig.call("navigate_relative", turn_deg=0, distance_m=1)
    assert (result.status["outcome"], result.evidence) == ("arrived", ())
    assert set(result.status["views_missing"]) == set(result.status["can_walk_m"]) == set(VIEW_NAMES)
    assert "no camera" in rig.status("observe_forward")["views_missing"]["front"]
    status = rig.status("navigate_by_instruction")
    assert (status["outcome"], status["distance_travelled_m"]) == ("no_views", 0)
    assert "no camera" in status["why"]
    assert len(pictures_in(rig.call("observe_map"))) == 1
    assert rig.status("navigate_to_node", target=0)["arrived"]
    assert rig.mission.final_views_picture() is None


@pytest.mark.parametrize(("taken_from", "waits"), [(Pose(), False), (Pose(0.1), True), (Pose(yaw=0.1), True)])
def test_a_look_at_rest_waits_for_new_views_only_if_the_last_are_from_elsewhere(taken_from, waits):
    rig = BriskRig()
    rig.wait(1)
    last = rig.robot.views()
    rig.until(lambda: rig.robot.views() is not last)
    newest = rig.robot._views = dataclasses.replace(rig.robot.views(), pose=rig.robot.views().pose.compose(taken_from))
    rig.tick()
    rig.status("observe_forward")
    assert (rig.robot.views() is not newest) == waits


def test_when_the_cameras_stall_the_vla_gets_no_old_frame_and_the_robot_brakes():
    rig = BriskRig(policy=ScriptedPolicy(towards(6, 0)))
    call = rig.send("navigate_by_instruction")
    rig.until(lambda: rig.pose.x > 0.5)
    rig.simulator.covered = True
    status = rig.result(call).status
    assert status["outcome"] == "no_views"
    assert "s old" in status["why"]
    assert "s old" in status["views_missing"]["left"]
    assert len(set(rig.policy.given)) == len(rig.policy.given)
    assert rig.pose.x < 1.7


def test_with_one_camera_lost_the_planner_sees_the_rest_and_the_vla_nothing():
    rig = BriskRig(policy=ScriptedPolicy(towards(3, 0)))
    rig.simulator.absent = {"back": "it was unplugged"}
    rig.wait(0.3)
    assert len(pictures_in(rig.call("navigate_relative", turn_deg=0, distance_m=0.6))) == 3
    assert "back view: it was unplugged" in rig.status("navigate_by_instruction")["why"]
    assert rig.policy.given == []


def test_the_standard_display_writes_over_the_scene_and_leaves_its_middle_clear():
    view = pixels(pictures_in(BriskRig(display="standard").call("observe_panorama"))[1])
    assert view.shape == (512, 512, 3)
    assert np.abs(view[104:456] - 110).max() < 8
    assert min(view[:88].std(), view[470:].std()) > 20


def test_a_heading_up_map_turns_ground_and_route_alike():
    rig = BriskRig(room((-1.5, 4), (-1.5, 1.5)), display="heading_up")
    rig.move(0, 1.0)
    result = rig.call("observe_map")
    (x, y), (start_x, start_y) = result.status["you_are_at_px"], result.status["started_at_px"]
    metre_px = round(1 / result.status["metres_per_pixel"])
    assert (start_x - x, start_y - y) == pytest.approx((0, metre_px), abs=8)
    picture = pixels(pictures_in(result)[0])
    is_floor = [picture[y - ahead * metre_px, x + right * metre_px].min() > 120 for ahead, right in ((2, 0), (0, 2))]
    assert is_floor == [True, False]


def test_the_sets_without_a_vla_show_no_more_than_they_name():
    rig = BriskRig(bundle="forward_only")
    assert rig.call("navigate_primitive", actions=[1]).evidence == ()
    assert np.abs(pixels(pictures_in(rig.call("observe_forward"))[0]) - 50).max() < 8
    assert not rig.call("terminate_episode", achieved=True).ok
    assert rig.status("terminate_episode", achieved=False)["episode_over"]  # As when the model cannot be reached.
    result = BriskRig(bundle="no_vla").call("observe_map")
    assert "nodes" not in result.status
    assert not (np.abs(pixels(pictures_in(result)[0]) - pictures.AMBER).max(axis=2) < 20).any()
