"""The estimators, on the stepped simulator."""

import dataclasses
import json
import math
import random

import numpy as np
import pytest

from appliance.errors import NavdError
from appliance.field.calibration import cameras, heading
from appliance.field.calibration.braking import measure_stop, worst_of
from appliance.field.calibration.floor import levelled
from appliance.field.calibration.stored import (
    Calibration,
    CameraFitting,
    Stopping,
    load_calibration,
    rig_digest,
    store_calibration,
)
from appliance.field.doctor import mount as doctor
from appliance.field.doctor.check import Blocks
from firmware_bridge.bodies import G1, GO2
from firmware_bridge.cameras.correction import Correction
from firmware_bridge.cameras.settings import RigSettings
from firmware_bridge.geometry import STILL, Pose, Twist
from firmware_bridge.interfaces import NOT_FITTED
from firmware_bridge.settings import RobotSettings
from firmware_bridge.sim import faults
from sim_shim.rig import Rig
from sim_shim.scenery.box_world import BoxWorld
from sim_shim.scenery.boxes import floor, ramp, wall
from sim_shim.simulator import Simulator
from sim_shim.worlds import load_world
from tests.field.calibration_rig import believed, errors, move, stand, tour

both = pytest.mark.parametrize("body", [GO2, G1], ids=lambda body: body.name)
FLAT = load_world("flat")
ROBOT = RobotSettings(model="go2", bridge="sim")


def sloping_room(slope):
    corners = [(-3, -3), (4, -3), (4, 3), (-3, 3)]
    walls = [wall(corners[index - 1], corners[index], (-1, 3)) for index in range(4)]
    return BoxWorld([ramp((-3, 4), (-3, 3), (-3 * slope, 4 * slope)), *walls])


@pytest.mark.parametrize(("body", "seed"), [(GO2, 0), (GO2, 1), (GO2, 2), (G1, 3), (G1, 4)], ids=range(5))
def test_a_seeded_mount_error_is_recovered(body, seed):
    rig = Rig(mount_seed=seed, mast=seed % 2 == 0)
    simulator = Simulator(load_world(f"flat-{seed}"), body, Pose(2, 2, random.Random(seed).random()), seed, rig)
    truth = rig.lidar_mount(body)
    simulator.mount = levelled(stand(simulator), body)
    assert simulator.mount.offset_m[2] == pytest.approx(truth.offset_m[2], abs=0.01)
    assert errors(simulator.mount, truth) > (1.9, 0.03)
    turn_deg, shift_m = errors(heading.aligned(tour(simulator), believed(simulator)).mount, truth)
    assert turn_deg < 1
    assert shift_m < 0.02


def test_the_walk_tells_a_slight_slope_from_the_mount():
    simulator = Simulator(sloping_room(0.025), GO2)
    simulator.mount = levelled(stand(simulator), GO2)
    assert errors(simulator.mount, GO2.lidar)[0] > 1
    assert errors(heading.aligned(tour(simulator), believed(simulator)).mount, GO2.lidar)[0] < 0.5


@both
def test_a_ramp_is_neither_calibrated_on_nor_taken_for_a_bump(body):
    clouds = stand(Simulator(sloping_room(0.09), body), 0.6)
    with pytest.raises(NavdError, match="does not seem level"):
        levelled(clouds, body)
    assert doctor.mount(clouds, body, True, Blocks.ARM).ok


@both
@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        (faults.Person(ahead_m=0.3), None),
        (faults.Ramp(ahead_m=0.1, slope=0.15), None),
        (faults.Stairs(ahead_m=0.3), None),
        (faults.Stairs(ahead_m=0.3, way="down"), None),
        (faults.Hole(ahead_m=0.3, length_m=3, width_m=6, depth_m=0.15), None),
        (faults.Crate(ahead_m=0.3, length_m=3, width_m=6, height_m=0.15), None),
        (faults.LidarNoise(), None),
        (faults.LidarBumped(pitch_deg=2), Blocks.NOTHING),
        (faults.LidarBumped(pitch_deg=-4), Blocks.ARM),
        (faults.LidarBumped(pitch_deg=0, roll_deg=4), Blocks.ARM),
        (faults.LidarBumped(pitch_deg=15, roll_deg=-10), Blocks.ARM),
    ],
    ids=range(11),
)
def test_a_bump_is_noticed_and_scenery_is_not_taken_for_one(body, fault, verdict):
    simulator = Simulator(FLAT, body)
    simulator.inject(fault)
    check = doctor.mount(stand(simulator, 0.7)[-6:], body, True, Blocks.ARM)
    assert (None if check.ok else check.blocks) == verdict, check.message


def test_a_lidar_that_was_never_calibrated_is_not_said_to_have_been_bumped():
    simulator = Simulator(FLAT, GO2)
    simulator.inject(faults.LidarBumped(pitch_deg=5))
    check = doctor.mount(stand(simulator, 0.7)[-6:], GO2, True, Blocks.ARM, is_calibrated=False)
    assert "not calibrated yet" in check.message and "navd calibrate" in check.remedy and check.blocks is Blocks.ARM


@pytest.mark.parametrize("yaw_deg", [25, -120, 180])
def test_one_step_shows_a_lidar_that_is_far_out(yaw_deg):
    simulator = Simulator(FLAT, G1)
    simulator.inject(faults.LidarBumped(pitch_deg=0, yaw_deg=yaw_deg))
    before = stand(simulator, 0.5)
    move(simulator, Twist(0.3), 1.35)
    found = heading.rough_yaw(before, stand(simulator, 0.5), G1)
    assert math.remainder(math.degrees(found) - yaw_deg, 360) == pytest.approx(0, abs=3)


@pytest.fixture(scope="module")
def stands():
    return tour(Simulator(FLAT, GO2))


def misreported(stands, change):
    """The same views of the room, with the robot's odometry changed."""

    def moved(cloud):
        old, new = cloud.state.pose, change(cloud.state.pose)
        plan = ((cloud.points[:, :2] - old.xy) @ (1, 1j)) * np.exp(1j * (new.yaw - old.yaw)) + complex(*new.xy)
        origin = (*new.compose(old.relative(Pose(*cloud.origin[:2]))).xy, cloud.origin[2])
        points = np.column_stack([plan.real, plan.imag, cloud.points[:, 2]])
        return dataclasses.replace(cloud, points=points, origin=origin, state=cloud.state._replace(pose=new))

    return [[moved(cloud) for cloud in each] for each in stands]


def test_odometry_of_the_wrong_hand_or_scale_is_a_contradiction(stands):
    with pytest.raises(heading.Contradiction, match="which way"):
        heading.aligned(misreported(stands, lambda pose: Pose(pose.x, -pose.y, -pose.yaw)), GO2)
    with pytest.raises(heading.Contradiction, match=r"counts 1\.[45]"):
        heading.rough_yaw(*misreported(stands[:2], lambda pose: pose._replace(x=1.5 * pose.x)), GO2)


@pytest.mark.parametrize("twist", [Twist(0.3), Twist(0, 0, 0.6)], ids=["walk", "turn"])
def test_odometry_that_goes_against_the_command_is_a_contradiction(twist):
    ticks = move(Simulator(FLAT, GO2), twist, 2)
    heading.check_signs(ticks)
    with pytest.raises(heading.Contradiction, match="Told to"):
        heading.check_signs([tick._replace(sent=tick.sent.scaled(-1)) for tick in ticks])


@pytest.mark.parametrize("walls", [0, 1, 2])
def test_a_room_that_cannot_tell_is_refused(walls):
    sides = [wall((-40, y), (40, y)) for y in (1.5, -1.5)][:walls]
    bare = tour(Simulator(BoxWorld([floor((-40, 40), (-40, 40)), *sides]), GO2))
    for estimate in (lambda: heading.aligned(bare, GO2), lambda: heading.rough_yaw(*bare[:2], GO2)):
        with pytest.raises(NavdError, match="too little of the room"):
            estimate()


@both
def test_a_robot_that_stops_worse_than_assumed_widens_the_stop_zone(body):
    sluggish = dataclasses.replace(body, reaction_s=0.5, braking=0.4, yaw_braking=1.0)
    stops = [measure_stop(move(Simulator(FLAT, sluggish), twist, 2.5)) for twist in (Twist(0.3), Twist(0, 0, -0.6))]
    known = worst_of(Stopping(), stops)
    calibrated = known.on(body)
    for speed in (0.15, 0.6):  # Also at speeds that were not measured.
        ticks = move(simulator := Simulator(FLAT, sluggish), Twist(speed), 2.5)
        simulator.step(1)
        stopping_m = simulator.state().pose.x - next(tick.pose.x for tick in ticks if tick.sent == STILL)
        assert 1 < (speed * calibrated.reaction_s + speed**2 / (2 * calibrated.braking)) / stopping_m < 1.25
    assert calibrated.yaw_braking == pytest.approx(1.0, abs=0.1)
    assert worst_of(known, [measure_stop(move(Simulator(FLAT, body), Twist(0.3), 2))]) == known


def test_a_robot_that_stops_better_than_assumed_changes_nothing():
    brisk = dataclasses.replace(GO2, reaction_s=0.03, braking=5.0)
    assert worst_of(Stopping(), [measure_stop(move(Simulator(FLAT, brisk), Twist(0.4), 2))]).on(GO2) == GO2


def test_only_a_whole_sudden_stop_is_measured():
    ticks = move(Simulator(FLAT, GO2), Twist(0.4), 2)
    gentle = [tick._replace(sent=tick.sent.scaled(min(1, (230 - at) / 100))) for at, tick in enumerate(ticks)]
    assert [measure_stop(each) for each in ([], ticks[:200], ticks[:230], ticks[190:], gentle)] == [None] * 5


@pytest.fixture(scope="module")
def sound_views():
    return tour(Simulator(FLAT, GO2), Simulator.views)


def test_sound_cameras_are_left_alone(sound_views):
    assert cameras.examine(sound_views) == (Correction(), [], [], [])


def test_mirrored_swapped_and_pitched_cameras_are_named_and_the_first_two_undone(sound_views):
    rig = Rig(mirrored=("left",), swapped=("left", "back"), pitched_down={"right": math.radians(35)})
    views = tour(Simulator(FLAT, GO2, rig=rig), Simulator.views)
    found = cameras.examine(views)
    assert found.mended == [
        "The camera connected as back is mirrored.",
        "The camera connected as back is swapped: it looks left.",
        "The camera connected as left is swapped: it looks back.",
    ]
    assert found.defects == ["The camera connected as right is pitched about 35° down."]
    corrected = found.correction.apply(views[0])
    assert all(np.array_equal(corrected.images[index], sound_views[0].images[index]) for index in (0, 2, 3))


def test_a_lone_camera_is_checked_too(sound_views):
    absent = dict.fromkeys(("right", "back", "left"), NOT_FITTED)
    lone = [dataclasses.replace(each, images=(each.images[2][:, ::-1],) * 4, absent=absent) for each in sound_views]
    found = cameras.examine(lone)
    assert found.correction == Correction(mirrored=(True, False, False, False))
    assert "front looks back" in found.defects[0]


def test_blank_pictures_are_not_guessed_from(sound_views):
    blank = [dataclasses.replace(each, images=tuple(map(np.zeros_like, each.images))) for each in sound_views]
    found = cameras.examine(blank)
    assert (found.correction, len(found.doubts)) == (Correction(), 4)


def test_a_correction_lapses_when_the_cameras_are_configured_anew():
    fitting = CameraFitting(rig=rig_digest(RigSettings()), correction=Correction(order=(1, 0, 2, 3)))
    assert fitting.of(RigSettings()) == fitting
    assert fitting.of(RigSettings(simulated=True)).correction == Correction()


def test_the_file_comes_back_as_stored_also_from_an_editor(tmp_path):
    assert load_calibration(tmp_path, ROBOT).on(GO2) == GO2
    calibration = Calibration.factory(ROBOT).changed(stopping=Stopping(braking=0.5))
    store_calibration(tmp_path, calibration)
    file = tmp_path / "calibration.json"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert load_calibration(tmp_path, ROBOT) == calibration


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"version": 2}, "version"),
        ({"robot": "g1"}, "it is for a simulated g1"),
        ({"simulated": False}, "this is a simulated go2"),
        ({"lidar": {"offset_m": [28, 0, 0]}}, "within 0.5 m"),
        ({"lidar": {"offset_m": [0.28, 0, 0], "pitch": 165}}, "radians"),
        ({"lidar": {"offset_m": [0.28, 0, 0.2], "pich": 2.9}}, "pich"),
        ({"lidar": {"offset_m": [0.28, 0, 0.2]}}, "pitch"),
        ({"stopping": {"braking": math.nan}}, "braking"),
        ({"contradiction": "x" * 40_000}, "bytes"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named(tmp_path, change, problem):
    sound = Calibration.factory(ROBOT).model_dump(mode="json") | {"lidar": dataclasses.asdict(GO2.lidar)}
    if "lidar" in change and problem != "pitch":
        change = {"lidar": sound["lidar"] | change["lidar"]}
    if "robot" in change:
        sound["lidar"] = dataclasses.asdict(G1.lidar)
    (tmp_path / "calibration.json").write_text(json.dumps(sound | change))
    with pytest.raises(NavdError, match=problem):
        load_calibration(tmp_path, ROBOT)
