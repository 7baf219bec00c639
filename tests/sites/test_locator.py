"""The locator: drift, corridors, people, loops, jumps and restarts."""

import math
from dataclasses import replace

import msgpack
import numpy as np
import pytest

from appliance.evaluation.bench import site_drift
from appliance.evaluation.bench.site_worlds import Guide
from appliance.sites.tracking import feed
from appliance.sites.tracking.keyframes import KeyframeMap, Link, placed
from appliance.sites.tracking.locator import MISFIT, RESTARTED, Locator
from appliance.sites.tracking.matching import Surface, judge
from appliance.sites.tracking.relaxation import relax
from appliance.sites.tracking.scans import Gatherer, Scan
from firmware_bridge.bodies import G1, GO2
from firmware_bridge.geometry import Pose, Twist
from firmware_bridge.sim.faults import OdometryDrift, OdometryJump
from sim_shim.simulator import Simulator
from sim_shim.worlds import load_world
from tests.mission.rig import room
from tests.sim.rig import clouds
from tests.sites import laser_log
from tests.sites.stroll import Stroll, building, solid

LAP = (10, 0), (10, 6), (0, 6), (0, 0)


def office():
    furniture = solid((4, 5), (-2, -1.2)), solid((11.2, 12), (2, 4)), solid((-2, -1), (3, 3.6))
    return building((-2, 12), (-2, 8), solid((1.5, 8.5), (1.5, 4.5)), *furniture)


def test_a_long_walk_in_a_real_office_returns_to_its_start(shared):
    walked = site_drift.walk(load_world(str(shared / "datasets/coda/coda.yaml")), GO2, 200, rest_s=30)
    assert walked.length_m > 200 and not walked.was_disputed
    assert walked.miss_m < 0.3 < walked.odometry_miss_m


def test_a_g1_is_tracked_through_its_inverted_lidar():
    simulator = Simulator(room(), G1, Pose())
    simulator.inject(OdometryDrift(share=0.2))
    watch = site_drift.Watch(simulator)
    Guide(simulator, watch, maps_terrain=False).walk([(1.5, 0.5)])
    assert watch.worst_m < 0.1 and simulator.state().pose.distance_to(simulator.true_pose) > 0.2


@pytest.mark.parametrize("every", [2, 3])
def test_a_creeping_heading_is_disputed_though_the_map_began_among_lost_sweeps(every):
    simulator, locator = Simulator(load_world("flat"), GO2), Locator(GO2)
    at_rest = clouds(simulator, 1.5)[::every]
    simulator.inject(OdometryDrift(yaw_deg_per_min=600))
    for cloud in at_rest + clouds(simulator, 15):
        locator.step(cloud, (1, 0))
    assert locator.fix.disputed_ns


def test_lost_sweeps_stretch_only_the_first_scan():
    """The witness spares two scans of each 5 s, so with fewer it would be blind."""
    gatherer, turning = Gatherer(GO2), clouds(Simulator(room(), GO2, Pose()), 6, Twist(yaw_rate=0.5))
    stamps_ns = [scan.stamp_ns for cloud in turning[::4] if (scan := gatherer.add(cloud))]
    assert stamps_ns[0] - turning[0].stamp_ns >= 1e9
    assert np.median(np.diff(stamps_ns)) < 0.6e9


def test_a_real_log_closes_its_loops(shared):
    scans = laser_log.read_scans(shared / "datasets/laser_log/mit-csail.clf.bz2")
    locator, poses = laser_log.corrected(scans)
    assert len(locator.map.links) > len(locator.map)
    assert laser_log.agreement(scans, poses) > 0.9
    assert laser_log.agreement(scans, [scan.pose for scan in scans]) < 0.2
    # As in the manual's picture. A turn that is lost in the cluttered first rooms swings all the rest about them.
    assert poses[0].relative(poses[1000]).distance_to(Pose(15.8, 16.6)) < 1.5


def test_the_heading_does_not_creep_at_rest_and_the_map_does_not_grow():
    stroll = Stroll(office(), creep_deg_per_min=10)
    stroll.stand(90)
    assert stroll.odometry.yaw > math.radians(14)
    assert abs(stroll.fix.pose.yaw) < math.radians(0.3) and max(stroll.errors_m) < 0.03
    assert len(stroll.locator.map) == 1 and not stroll.fix.disputed_ns


@pytest.mark.parametrize("companions", [[], [(1.5, 0)], [(2, -0.3), (2, 0.3)], [(1.5, -0.4), (3, 0.3)]], ids=str)
def test_a_bare_corridor_corrects_only_across_itself_whoever_walks_along(companions):
    stroll = Stroll(building((-50, 70), (-1, 1)), creep_deg_per_min=20)
    stroll.companions = companions
    stroll.walk((20, 0))
    assert abs(stroll.odometry.y) > 1 and abs(stroll.fix.pose.y) < 0.1
    assert stroll.fix.pose.x == pytest.approx(20.4, abs=1.1 if companions else 0.02)
    assert not stroll.fix.disputed_ns


@pytest.mark.parametrize(
    "group", [[(2, y) for y in (-0.8, -0.27, 0.27, 0.8)], [(2, -0.55), (2.5, 0), (1.7, 0.55)]], ids=str
)
@pytest.mark.parametrize("world", [office(), building((-50, 70), (-1.2, 1.2))], ids=["office", "corridor"])
def test_a_group_that_walks_ahead_is_not_taken_for_a_wall(world, group):
    stroll = Stroll(world)
    stroll.companions = group
    stroll.walk((8, 0))
    assert max(stroll.errors_m) < 0.5 and not stroll.fix.disputed_ns


def test_the_wall_at_the_end_of_a_corridor_undoes_its_drift():
    stroll = Stroll(building((-1, 40), (-1, 1)), scale=1.0)
    stroll.walk((38, 0), (0, 0))
    stroll.scale = 1.011
    stroll.walk((27, 0))
    assert max(stroll.errors_m) > 0.2 and stroll.errors_m[-1] < 0.05 and not stroll.fix.disputed_ns


def test_odometry_that_freezes_in_a_turn_is_no_dispute():
    stroll = Stroll(office())
    stroll.walk((3, 0))
    for _ in range(5):
        stroll.truth = stroll.truth.compose(Pose(yaw=0.3))
        stroll.sense()
    stroll.odometry = stroll.odometry.compose(Pose(yaw=1.5))
    stroll.stand(2)
    assert abs(stroll.fix.pose.yaw - stroll.truth.yaw) < 0.02 and not stroll.fix.disputed_ns


def test_a_new_mount_starts_a_map_with_nothing_of_the_old_one():
    stroll = Stroll(office())
    stroll.truth, stroll.locator = Pose(yaw=math.pi), Locator(GO2)  # As a LiDAR that is taken to face backwards sees.
    stroll.stand(1)
    stroll.truth = Pose()
    stroll.locator.remount()
    stroll.stand(1)
    (keyframe,) = stroll.locator.map.poses
    assert judge(Surface(stroll.seen()), Surface(stroll.locator.map.scan(keyframe)), Pose()).overlap > 0.9


def test_with_nothing_in_sight_odometry_is_all_there_is():
    stroll = Stroll(building((-50, 50), (-50, 50)))
    stroll.walk((5, 0), (5, 5))
    assert stroll.fix.pose.distance_to(stroll.odometry) < 1e-6 and stroll.fix.sure and not stroll.fix.disputed_ns


def test_closing_a_loop_of_long_corridors_moves_what_hangs_on_the_map():
    stroll = Stroll(building((-1, 61), (-1, 9), solid((1, 59), (1, 7))), scale=1.03)
    start = stroll.here()
    stroll.walk((60, 0), (60, 8))
    corner, drawn_at = stroll.here(), stroll.fix.pose
    stroll.scale = 0.99
    stroll.walk((0, 8))
    assert stroll.miss_m(start, Pose()) > 1
    stroll.walk((0, 0), (2, 0))
    assert stroll.closures and stroll.miss_m(start, Pose()) < 0.1 and not stroll.fix.disputed_ns
    truly = Pose(60, 8)
    assert stroll.locator.chart().on_map(corner).distance_to(truly) < drawn_at.distance_to(truly) - 0.5


def test_look_alike_aisles_are_not_taken_for_one_another():
    pitch_m, aisles = 2.0, 4
    racks = [solid((1, 19), (pitch_m * k + 0.8, pitch_m * k + 1.2)) for k in range(-8, 16)]
    posts = [solid((x, x + 0.5), (pitch_m * k + 0.5, pitch_m * k + 1.5)) for k in range(-8, 16) for x in (3, 9, 12, 17)]
    stroll = Stroll(building((-1, 21), (-17, 33), *racks, *posts))
    for aisle in range(aisles):
        stroll.walk((20 * (aisle % 2), pitch_m * aisle + 1e-9), (20 * (1 - aisle % 2), pitch_m * aisle))
    assert not stroll.closures and max(stroll.errors_m) < pitch_m / 3


def test_laps_of_the_same_building_add_nothing_to_the_map():
    stroll = Stroll(office())
    stroll.walk(*LAP, *LAP)
    size = len(stroll.locator.map), len(stroll.locator.map.links)
    stroll.walk(*LAP * 2)
    assert (len(stroll.locator.map), len(stroll.locator.map.links)) == size
    assert max(stroll.errors_m) < 0.15


def test_a_scene_that_has_changed_is_learnt_in_the_same_keyframes():
    stroll = Stroll(office())
    stroll.stand(1)
    stroll.world = building((-2, 12), (-2, 8), solid((3, 8.5), (3, 4.5)))
    stroll.now_ns += 2 * 3600 * 10**9
    stroll.stand(1)
    (keyframe,) = stroll.locator.map.poses
    assert judge(Surface(stroll.seen()), Surface(stroll.locator.map.scan(keyframe)), Pose()).overlap > 0.9


@pytest.mark.parametrize("leap", [Pose(2, 0, 0), Pose(0, 0, 1.57), Pose(0.3, 0, 0), Pose(-500, 40, 3)], ids=str)
def test_an_odometry_jump_leaves_the_map_frame_where_it_is(leap):
    stroll = Stroll(office())
    start = stroll.here()
    stroll.walk((6, 0))
    stroll.odometry, stroll.frame = stroll.odometry.compose(leap), (1, 1)
    stroll.stand(3)
    assert stroll.fix.odometry == (1, 1) and stroll.miss_m(start, Pose()) < 0.05 and not stroll.fix.disputed_ns


def test_a_map_of_one_sparse_scan_outlasts_a_jump():
    stroll = Stroll(office())
    start, atlas = stroll.here(), stroll.locator.map
    atlas.put(start.keyframe, Pose(), atlas.scan(start.keyframe)[np.arange(400) % 120 < 35])
    stroll.odometry, stroll.frame = Pose(6, 0, 1.57), (1, 1)
    stroll.step()
    assert stroll.locator.map is atlas and stroll.miss_m(start, Pose()) < 0.05


def one_side(sweeps, sign):
    return [replace(sweep, points=sweep.points[sign * sweep.points[:, 1] > 0.3]) for sweep in sweeps]


@pytest.mark.parametrize("sparse_s, is_kept", [(0.6, True), (3, False)])
def test_a_jump_costs_the_map_only_if_several_scans_miss_it(sparse_s, is_kept):
    simulator, locator = Simulator(load_world("flat"), GO2), Locator(GO2)
    for cloud in one_side(clouds(simulator, 1), +1):
        locator.step(cloud, (1, 0))
    atlas = locator.map
    simulator.inject(OdometryJump(ahead_m=60))
    for cloud in one_side(clouds(simulator, sparse_s), -1) + clouds(simulator, 1):
        locator.step(cloud, (1, 1))
    assert locator.fix.odometry == (1, 1) and (locator.map is atlas) == is_kept


def test_a_robot_that_turns_while_a_jump_is_undecided_keeps_its_heading():
    simulator, locator = Simulator(load_world("flat"), GO2), Locator(GO2)
    for cloud in one_side(clouds(simulator, 1), +1):
        locator.step(cloud, (1, 0))
    atlas = locator.map
    simulator.inject(OdometryJump(ahead_m=60))
    sparse = one_side(clouds(simulator, 0.5), -1)
    clouds(simulator, 1, Twist(yaw_rate=0.8))
    turned = clouds(simulator, 1)
    for cloud in sparse + turned:
        locator.step(cloud, (1, 1))
    heading = turned[-1].state.pose.yaw
    assert locator.map is atlas and heading > 0.5
    assert locator.fix.to_map(turned[-1].state.pose).yaw == pytest.approx(heading, abs=0.05)


def test_a_second_jump_while_the_first_is_undecided_is_not_taken_for_a_walk():
    simulator, locator = Simulator(load_world("flat"), GO2), Locator(GO2)
    for cloud in one_side(clouds(simulator, 1), +1):
        locator.step(cloud, (1, 0))
    atlas, stood = locator.map, locator.pose
    simulator.inject(OdometryJump(ahead_m=60))
    for cloud in one_side(clouds(simulator, 0.6), -1):
        locator.step(cloud, (1, 1))
    assert locator.fix.odometry == (1, 0)
    simulator.inject(OdometryJump(ahead_m=30))
    for cloud in clouds(simulator, 2):
        locator.step(cloud, (1, 2))
    assert locator.fix.odometry == (1, 2) and locator.map is atlas and locator.pose.distance_to(stood) < 0.1


def test_controls_restart_waits_for_no_second_scan():
    simulator, locator = Simulator(load_world("flat"), GO2), Locator(GO2)
    for cloud in one_side(clouds(simulator, 1), +1):
        locator.step(cloud, (1, 0))
    for cloud in one_side(clouds(simulator, 0.6), -1):
        locator.step(cloud, (2, 0))
    assert locator.fix.odometry == (2, 0)


def test_a_scan_that_fits_only_far_from_either_guess_does_not_keep_the_map():
    stroll = Stroll(building((-3, 6), (-1, 1), solid((3, 3.4), (0.2, 1))))
    atlas = stroll.locator.map
    stroll.truth, stroll.odometry, stroll.frame = Pose(1.3), Pose(60), (1, 1)
    stroll.step()
    assert stroll.locator.map is not atlas


def test_odometry_that_catches_up_in_a_jump_is_believed():
    stroll = Stroll(office())
    stroll.walk((10, 0), (10, 6))
    stroll.frame = (1, 1)
    stroll.step(stroll.truth.relative(Pose(2, 0, 0)))
    assert stroll.errors_m[-1] < 0.1


@pytest.mark.parametrize("back_m", [1.5, 5])
def test_a_leap_along_a_long_room_is_believed_though_the_side_walls_fit_either_way(back_m):
    stroll = Stroll(building((-3, 14), (-2, 2)))
    stroll.walk((8, 0))
    stroll.frame = (1, 1)
    stroll.step(Pose(-back_m))
    assert stroll.errors_m[-1] < 0.1


def test_a_short_step_with_a_lidar_that_faces_backwards_is_no_dispute_but_a_walk_is():
    stroll = Stroll(office(), scale=-1)
    for _ in range(10):
        stroll.step(Pose(0.045))
    assert not stroll.fix.disputed_ns
    stroll.walk((2, 0))
    assert stroll.fix.disputed_ns


def test_a_reset_after_a_silence_gives_up_the_site():
    stroll = Stroll(office())
    stroll.walk((3, 0))
    start, stroll.locator.site = stroll.here(), "office"
    stroll.odometry, stroll.frame, stroll.now_ns = Pose(), (1, 1), stroll.now_ns + 60 * 10**9
    stroll.step()
    assert (stroll.fix.site, stroll.fix.doubt) == ("", RESTARTED) and stroll.locator.chart().on_map(start) is None


def test_a_robot_that_is_carried_off_doubts_at_once_and_spoils_no_map():
    stroll = Stroll(office())
    stroll.walk((3, 0))
    stored, stroll.locator.site = stroll.locator.map, "office"
    before = stored.to_bytes()
    stroll.world = building((2, 7), (-0.6, 0.7))
    stroll.step()
    assert stroll.fix.doubt == MISFIT
    stroll.walk((5, 0))
    stroll.stand(4)
    assert (stroll.fix.site, stroll.fix.doubt) == ("", MISFIT) and stored.to_bytes() == before


def test_anchors_outlast_joining_a_stored_map_which_does_not_grow():
    yesterday = Stroll(office())
    yesterday.walk(*LAP, *LAP)
    stored = KeyframeMap.from_bytes(yesterday.locator.map.to_bytes())
    today = Stroll(office())
    today.locator, today.truth = Locator(GO2), Pose(4, 0)
    today.step()
    start = today.here()
    today.walk((8, 0))
    today.locator.join("office", stored, Pose(8.1, 0.05, 0.02))
    today.walk((10, 0), (10, 4))
    assert today.fix.site == "office" and today.errors_m[-1] < 0.1 and today.miss_m(start, Pose(4, 0)) < 0.25
    assert len(stored) == len(yesterday.locator.map)


def test_a_successor_carries_on_from_a_checkpoint_though_the_robot_walked_on():
    stroll = Stroll(office())
    start = stroll.here()
    stroll.walk((4, 0))
    codec = feed.CHECKPOINT.codec
    chart, atlas = codec.decode(codec.encode(feed.Checkpoint(stroll.locator.chart(), stroll.locator.map.to_bytes())))
    stroll.walk((7, 0))
    stroll.locator = Locator(GO2)
    stroll.locator.resume(KeyframeMap.from_bytes(atlas), chart)
    stroll.walk((10, 0), (10, 3))
    assert stroll.miss_m(start, Pose()) < 0.1 and not stroll.fix.disputed_ns


def test_a_successor_does_not_redraw_a_new_keyframe_from_a_smeared_scan():
    stroll, successor = Stroll(office()), Locator(GO2)
    drawn = stroll.locator.map.to_bytes()
    successor.resume(KeyframeMap.from_bytes(drawn), stroll.locator.chart())
    smeared = np.concatenate([stroll.seen(), placed(stroll.seen(), Pose(yaw=0.12))])
    successor.see(Scan(stroll.now_ns + 10**9, Pose(), smeared), stroll.frame)
    assert successor.map.to_bytes() == drawn


def test_relaxation_recovers_the_poses_that_its_links_were_measured_from():
    random = np.random.default_rng(1)
    truth = {key: Pose(*random.uniform(-3, 3, 3).tolist()) for key in range(10, 30)}
    pairs = [(key, 10 + (key + hop) % 20) for key in truth for hop in (1, 7)]
    links = [Link(a, b, truth[a].relative(truth[b]), tuple(np.eye(3).ravel())) for a, b in pairs]
    guess = {key: pose.compose(Pose(*random.normal(0, 0.2 * (key > 10), 3).tolist())) for key, pose in truth.items()}
    relaxed = relax(guess, links)
    assert relaxed.strain < 1e-4
    assert all(np.allclose(pose.relative(relaxed.poses[key]), 0, atol=1e-4) for key, pose in truth.items())


WHOLE = [1, 2, [[1, [0, 0, 0], b""], [2, [1, 0, 0], b""]], [[1, 2, [1, 0, 0], [1, 0, 0, 0, 1, 0, 0, 0, 1]]]]


@pytest.mark.parametrize(
    "content",
    [
        [2, *WHOLE[1:]],
        [*WHOLE[:2], [[1, [0, math.nan, 0], b""]], []],
        [*WHOLE[:2], [[1, [0, 0, 0], b"odd"]], []],
        [*WHOLE[:3], [[1, 3, [1, 0, 0], WHOLE[3][0][3]]]],
        [*WHOLE[:3], [[1, 2, [1, 0, 0], [0] * 9]]],
        [*WHOLE[:3], []],
        [*WHOLE[:2], [], []],
        7,
    ],
)
def test_what_is_not_a_whole_map_is_refused(content):
    assert len(KeyframeMap.from_bytes(msgpack.packb(WHOLE))) == 2
    with pytest.raises(ValueError):
        KeyframeMap.from_bytes(msgpack.packb(content))
