"""The mission remembers on the map, and walks in odometry."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from appliance.errors import NavdError
from appliance.mission.map_frame import MapFrame
from appliance.mission.memory import RouteMemory
from appliance.sites.marking import Lesson
from appliance.sites.tracking.fix import Anchor, Chart, Fix
from appliance.terrain.grid import Cell, Grid
from appliance.terrain.reframing import Reframing
from firmware_bridge.geometry import Pose
from firmware_bridge.sim.faults import OdometryDrift
from sim_shim.scenery.boxes import wall
from tests.mission.rig import BriskRig, room
from tests.places.rig import SiteRig


def chart_of(origin, keyframe, keyframes, **more):
    return Chart(Fix(0, (1, 0), origin, Pose(), keyframe, 0), keyframes, **more)


def walked_past_two_keyframes():
    frame, memory, keyframes = MapFrame(), RouteMemory.starting(Pose(), None), {1: Pose(), 2: Pose(4)}
    for x in np.arange(0, 6.01, 0.25).tolist():
        frame.correct(memory, chart_of(Pose(), 1 + (x > 2.1), keyframes))
        memory.track(Pose(x))
    return frame, memory


def test_a_closed_loop_moves_trail_nodes_and_spots_with_their_keyframes_and_walks_nothing():
    frame, memory = walked_past_two_keyframes()
    spot, walked_m = memory.spot_at(Pose(6, 0.1)), memory.walked_m
    frame.correct(memory, chart_of(Pose(0, 1), 2, {1: Pose(), 2: Pose(4, 1)}))
    assert [memory.trail[4], memory.trail[-1], memory.graph.newest.xy] == [(1, 0), (6, 1), (5.5, 1)]
    assert memory.where(spot).xy == pytest.approx((6, 1.1))
    assert (frame.to_odometry(memory.pose), memory.walked_m, memory.turned) == (Pose(6), walked_m, 0)


def test_finding_itself_in_a_stored_site_changes_no_coordinate():
    frame, memory = walked_past_two_keyframes()
    trail, site = list(memory.trail), Pose(30, -8, 2.0)
    frame.correct(memory, chart_of(Pose(), 7, {7: Pose(6)}))  # Lost, and on a map of its own.
    aliases = {1: Anchor(9, Pose()), 2: Anchor(9, Pose(4)), 7: Anchor(9, Pose(6))}
    frame.correct(memory, chart_of(site, 9, {9: site}, aliases=aliases))
    assert memory.trail == trail and memory.pose == pytest.approx(Pose(6))


def test_a_grid_keeps_its_things_where_they_are_in_another_frame():
    cells = np.full((40, 60), Cell.GROUND, np.uint8)
    cells[30:34, 5:9] = Cell.OBSTACLE
    grid, frame = Grid(0, (-1.0, 2.0), 0.05, cells, np.zeros(cells.shape, np.float16)), Pose(3, -1, 2.2)
    moved = Reframing.of(grid, frame).grid(grid)
    centre = moved.centres(np.argwhere(moved.cells == Cell.OBSTACLE)).mean(axis=0)
    assert centre == pytest.approx(frame.compose(Pose(0.6, 2.35)).xy, abs=0.02)
    assert np.count_nonzero(moved.cells) == pytest.approx(cells.size, rel=0.02)


def test_the_way_back_finds_a_narrow_door_on_odometry_that_would_miss_it(tmp_path):
    world = room((-1.5, 7), (-2, 2), wall((1, -2), (1, -0.4)), wall((1, 0.4), (1, 2)))
    rig = SiteRig(tmp_path, world)
    rig.move(0, 5)
    rig.simulator.inject(OdometryDrift(share=0.1, yaw_deg_per_min=60))
    rig.wait(10)
    rig.restart(rig.save())
    rig.status("observe_panorama")
    status = rig.status("navigate_to_node", target=0)
    assert status["arrived"] and rig.off_m(0, 0) < 0.15 and not rig.simulator.contacts
    assert math.hypot(*status["you_are_at_xy"]) < 0.15 < 0.6 < math.hypot(*rig.robot.report().pose.xy)


@pytest.mark.parametrize("wait_s", [0, 0.14, 0.35])
def test_a_correction_never_jerks_the_robot(tmp_path, wait_s):
    rig = SiteRig(tmp_path, room((-2, 8), (-3, 3)))
    rig.move(0, 6.5)
    rig.wait(wait_s)  # So that it comes at different points of the stride.
    call = rig.send("navigate_to_node", target=0)
    rig.until(lambda: rig.pose.x < 5.8)
    rig.oracle.error, sent = Pose(0.3, 0.8), []
    rig.until(lambda: sent.append(rig.robot.report().sent) or rig.pose.x < 1.5)
    assert min(twist.vx for twist in sent) > 0.45 and max(abs(twist.yaw_rate) for twist in sent) < 0.45
    assert rig.result(call).status["arrived"]
    assert rig.pose.compose(rig.oracle.error).distance_to(Pose()) < 0.3 < 0.6 < rig.off_m(0, 0)


def test_a_mission_that_the_first_format_saved_opens_and_walks_back():
    saved = json.loads((Path(__file__).parent / "saved-mission-1.json").read_text())
    rig = BriskRig()
    rig.move(0, 1)
    rig.move(90, 2)
    rig.restart(saved)
    rig.status("observe_panorama")
    assert saved["version"] == 1 and rig.status("navigate_to_node", target="corner")["arrived"]
    assert rig.pose.xy == pytest.approx((1, 0), abs=0.15) and rig.mission.walked_m > 4.5


def test_a_lesson_is_no_route_if_it_is_too_short_or_the_robot_lost_track():
    lesson, first, lost = Lesson("round", False), chart_of(Pose(), 1, {1: Pose()}), chart_of(Pose(), 2, {2: Pose()})
    lesson.follow(first, Pose())
    with pytest.raises(NavdError, match="no route"):
        lesson.route(first)
    for x in (0.3, 0.6, 0.9):
        lesson.follow(first if x < 0.5 else lost, Pose(x))
    with pytest.raises(NavdError, match="lost track"):
        lesson.route(first)
    found = first._replace(aliases={2: Anchor(1, Pose())})
    assert lesson.route(found).waypoints == tuple(Anchor(1, Pose(x)) for x in (0, 0.3, 0.6, 0.9))
