"""What the LiDAR meets in the field, in closed loop: mapper, stop zone, gate and follower on the simulator."""

import dataclasses
import itertools

import numpy as np
import pytest

from appliance.safety.commands import Reason
from appliance.safety.faults import Code
from appliance.terrain.grid import Cell
from firmware_bridge.bodies import G1, GO2
from firmware_bridge.geometry import STILL, Pose
from sim_shim.scenery.box_world import BoxWorld
from sim_shim.scenery.boxes import block, floor, ramp
from tests.terrain.rig import WIDE, Rig, darkened, hall


def ahead(body, gap_m):
    return body.length_m / 2 + gap_m


def test_a_wall_just_ahead_refuses_forward_and_allows_retreat(body):
    x = ahead(body, 0.2)
    rig = Rig(hall(block((x, x + 0.1), WIDE, (0, 2.5))), body)
    assert not rig.walk(1) and rig.reason is Reason.OBSTACLE
    assert rig.truth.x < 0.01
    assert rig.walk(-0.5) and rig.turn(90)
    assert not rig.sim.contacts and not rig.faults


def test_walking_at_a_wall_stops_short_with_room_to_turn_away(body):
    rig = Rig(hall(block((1.5, 1.6), WIDE, (0, 2.5))), body, Pose(0.5, 0, 0.5))
    assert not rig.walk(3) and rig.reason is Reason.OBSTACLE
    assert 0.1 < 1.5 - ahead(body, rig.sim.true_pose.x) < 0.45
    assert rig.turn(100) and rig.walk(0.15)
    assert not rig.sim.contacts and not rig.faults


def test_it_stops_where_the_floor_ends_also_after_clear_and_arm(body):
    edge = ahead(body, 1.0)
    rig = Rig(BoxWorld([floor((-8, edge), WIDE)]), body)
    for _ in range(2):
        assert not rig.walk(2) and rig.reason in (Reason.DROP, Reason.UNSEEN_GROUND)
        assert 0.4 < rig.truth.x < 0.9
        rig.rearm()
    assert rig.walk(-0.3)
    assert not rig.sim.contacts


@pytest.mark.parametrize("rise", [0.12, -0.12])
def test_it_walks_a_gentle_ramp(body, rise):
    pieces = floor((-8, 1), WIDE), ramp((1, 2), WIDE, (0, rise)), floor((2, 8), WIDE, rise)
    rig = Rig(BoxWorld(pieces), body)
    assert rig.walk(2.1)
    assert not rig.sim.contacts and not rig.faults


@pytest.mark.parametrize("way", [1, -1], ids=["up", "down"])
def test_a_step_just_over_the_limit_stops_it(body, way):
    rig = Rig(BoxWorld([floor((-8, 1.2), WIDE), block((1.2, 8), WIDE, (-1, way * (body.max_step_m + 0.02)))]), body)
    assert not rig.walk(2) and rig.reason is (Reason.OBSTACLE if way > 0 else Reason.DROP)
    assert not rig.sim.contacts


def test_it_walks_over_a_door_sill(body):
    rig = Rig(hall(block((1.05, 1.2), WIDE, (0, 0.04))), body)
    assert rig.walk(1.4)
    assert not rig.sim.contacts and not rig.faults


def test_a_low_box_is_remembered_once_out_of_view(body):
    rig = Rig(hall(block((1.2, 1.4), (-0.1, 0.1), (0, 0.2))), body)
    assert not rig.walk(3) and rig.reason is Reason.OBSTACLE
    assert rig.turn(60) and rig.turn(-60)
    rig.rearm()
    assert not rig.walk(1) and rig.reason is Reason.OBSTACLE
    assert not rig.sim.contacts and not rig.faults


def test_a_dark_floor_is_walked_on_the_evidence_of_several_clouds(body):
    rig = Rig(hall(), body, spoil=darkened((1.4, 8), WIDE, returned=0.15))
    assert rig.walk(2)
    assert not rig.faults


def test_its_own_legs_and_stray_returns_leave_no_mark(body):
    rig, marked = Rig(hall(), body), []

    def watch():
        marked.append(np.count_nonzero(np.isin(rig.grid.cells[100:156, 100:156], (Cell.OBSTACLE, Cell.DROP))))

    assert rig.walk(1, watch) and rig.turn(60) and rig.walk(-0.2, watch)
    assert not any(marked) and not rig.faults


def test_dust_at_the_rim_of_the_blind_ring_makes_no_drop_of_the_floor_beyond():
    rig, bearings = Rig(hall(), G1), np.linspace(0, 2 * np.pi, 24, endpoint=False)
    dust = [np.float32([(0.87 * np.cos(bearing), 0.87 * np.sin(bearing), 0.11) for bearing in bearings])]

    def spoil(cloud):
        return dataclasses.replace(cloud, points=np.vstack([cloud.points, dust.pop()])) if dust else cloud

    rig.sim.spoil = spoil
    rig.robot.advance(1.0)
    assert not dust and rig.count(Cell.DROP, (-2, 2), (-2, 2)) == 0


def test_a_thin_bar_at_that_rim_is_no_dust():
    rig = Rig(hall(block((0.86, 0.9), (-2, 2), (0, 0.12))), G1)
    assert not rig.walk(1.5) and rig.sim.contacts == 0


@pytest.mark.parametrize("fault", ["silent", "empty", "repeated"])
def test_a_failed_lidar_stops_it(fault):
    rig, seen = Rig(hall(), GO2), []

    def spoil(cloud):
        if rig.truth.x < 0.3:
            seen[:] = [cloud]
            return cloud
        if fault == "repeated":
            return dataclasses.replace(seen[0], stamp_ns=cloud.stamp_ns, state=cloud.state)
        return dataclasses.replace(cloud, points=cloud.points[:0]) if fault == "empty" else None

    rig.sim.spoil = spoil
    assert not rig.walk(3)
    assert list(rig.faults) == [Code.LIDAR_STALE]
    assert rig.truth.x < 0.3 + GO2.max_forward_mps
    assert STILL not in itertools.dropwhile(STILL.__eq__, reversed(rig.sent[10:]))
