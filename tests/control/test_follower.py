"""The follower against the simulator's legs, which obey late and ignore slow commands."""

import itertools
import math

import numpy as np
import pytest

from appliance.control.follower import CRAWL, Follower, Phase
from appliance.control.gait import Gait
from appliance.control.orders import Path
from appliance.control.polyline import Polyline
from appliance.safety.limits import Limits
from firmware_bridge.bodies import G1, GO2
from firmware_bridge.geometry import STILL, Pose, Twist, wrap
from sim_shim.scenery.box_world import BoxWorld
from sim_shim.scenery.boxes import floor
from sim_shim.simulator import Simulator

TICK_S = 0.01


@pytest.fixture(params=[GO2, G1, Limits.of(GO2, "crawl").on(GO2)], ids=["go2", "g1", "go2 at a crawl"])
def body(request):
    return request.param


def follow(body, path, renew=None):
    """The poses and the commands, up to arrival."""
    sim, gait = Simulator(BoxWorld([floor((-9, 9), (-9, 9))]), body), Gait()
    follower, poses, sent = Follower.begin(path, Pose()), [Pose()], [STILL]
    while follower.phase is not Phase.ARRIVED:
        assert len(sent) * TICK_S < 60
        gait.update(sim.state(), body)
        if renew and (newer := renew(len(sent), poses)):
            follower = Follower.begin(newer, gait.pose)
        sent.append(follower.step(gait.pose, sent[-1], gait.at_rest, body, TICK_S))
        poses.append(gait.pose)
        sim.command(sent[-1])
        sim.step(TICK_S)
    assert_smooth(body, sent)
    return poses, sent


def assert_smooth(body, sent):
    """Within the acceleration limits, but for the step across the dead band."""
    for before, after in itertools.pairwise(sent):
        assert body.pace(after) <= 1 + 1e-9 and (after == STILL or not body.ignores(after))
        if STILL in (before, after):
            assert abs(after.vx - before.vx) <= CRAWL * body.dead_band_mps + 1e-9
            assert abs(after.yaw_rate - before.yaw_rate) <= CRAWL * body.dead_band_yaw_rate + 1e-9
        else:
            assert abs(after.vx - before.vx) <= body.acceleration * TICK_S + 1e-9
            assert abs(after.yaw_rate - before.yaw_rate) <= body.yaw_acceleration * TICK_S + 1e-9


@pytest.mark.parametrize("metres", [0.15, 2, -0.15, -0.6])
def test_a_straight_move_ends_on_its_mark(body, metres):
    poses, sent = follow(body, Path(((0, 0), (metres, 0)), 0.0, backwards=metres < 0))
    assert poses[-1] == pytest.approx((metres, 0, 0), abs=0.04)
    assert min(twist.vx * metres for twist in sent) == 0


@pytest.mark.parametrize("degrees", [5, -90, 270])
def test_a_turn_goes_the_way_round_that_was_asked(body, degrees):
    turn = math.radians(degrees)
    poses, sent = follow(body, Path(final_yaw=wrap(turn), turn=turn))
    assert np.unwrap([pose.yaw for pose in poses])[-1] == pytest.approx(turn, abs=math.radians(2))
    assert not any(twist.speed for twist in sent)


@pytest.mark.parametrize(
    "points",
    [((0, 0), (1, 0), (1, 1)), ((0, 0), (-1, 0.2)), ((0, 0), (1.5, 0), (1.5, 0.8), (0.7, 0.8), (0.7, -0.8))],
    ids=["corner", "behind", "crossing itself"],
)
def test_a_path_is_walked_whole_and_closely(body, points):
    poses, _ = follow(body, Path(points))
    line = Polyline.through(points)
    assert max(math.dist(pose.xy, line.at(line.nearest(pose.xy, 0, line.length_m))) for pose in poses[::10]) < 0.15
    assert max(min(math.dist(pose.xy, point) for pose in poses) for point in points) < 0.2
    assert math.dist(poses[-1].xy, points[-1]) < 0.06


def test_paths_that_come_late_keep_the_walk_smooth(body):
    def arc(start):
        """From where the robot was, along a circle of 2 m."""
        angle = math.atan2(start.x, 2 - start.y)
        return Path((start.xy, *(Pose().advanced(Twist(2, 0, 1), angle + index / 8).xy for index in range(1, 9))))

    _, sent = follow(body, arc(Pose()), lambda tick, poses: tick % 80 == 0 and tick < 500 and arc(poses[-80]))
    assert min(twist.vx for twist in sent[150:500]) > 0.85 * body.max_forward_mps


def test_a_turn_is_reversed_without_a_halt(body):
    _, sent = follow(
        body, Path(final_yaw=3.0, turn=3.0), lambda tick, _: tick == 100 and Path(final_yaw=-1.0, turn=-1.5)
    )
    reversed_at = next(tick for tick, twist in enumerate(sent) if twist.yaw_rate < 0)
    assert sent[1:reversed_at].count(STILL) <= 1
