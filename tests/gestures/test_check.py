"""The check, and `navd gesture check`."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from appliance.cli.commands import navd
from appliance.control.track import SAMPLE_S
from appliance.errors import InputError
from appliance.programs.gestures.check import check
from appliance.programs.gestures.figure import figure
from appliance.programs.gestures.gesture import Gesture, read_gesture
from firmware_bridge import skeleton
from firmware_bridge.limbs import ARM_JOINTS, G1_JOINTS, G1_STANDING, LINKS, SHORT_WRISTS_LACK, UPPER
from tests.gestures.support import INTO_THE_TORSO, WAVE, gesture, poses

ACROSS = {"left_shoulder_roll": 0.2, "left_shoulder_yaw": -1.1, "left_elbow": 0.2}
ASIDE = {"right_shoulder_roll": -0.3, "right_elbow": 1.2}


def found(checked):
    return {violation.kind: violation.message for violation in reversed(checked.violations)}


def pose(**angles):
    return np.array([angles.get(name.removesuffix("_joint"), 0.0) for name in G1_JOINTS])


@pytest.mark.parametrize("rest", [pose(), G1_STANDING])
def test_what_is_played_starts_and_ends_at_rest_and_passes_through_every_pose(rest):
    checked = check(Gesture(**WAVE), rest)
    course, track = checked.course, checked.track(1)
    assert checked.ok and track.is_sound()
    assert np.allclose(course.poses[[0, -1]], rest, atol=1e-6)
    columns = [G1_JOINTS.index(name) for name in WAVE["joint_names"]]
    samples = np.rint((np.array(WAVE["times_s"]) - course.times_s[0]) / SAMPLE_S).astype(int)
    assert np.allclose(course.poses[samples][:, columns], WAVE["positions_rad"], atol=1e-6)
    assert np.array_equal(track.rows[track.rows[:, -1] == 1, :-1], course.poses[:, UPPER])
    assert np.ptp(course.poses[:, :22], axis=0).max() < 1e-6  # Legs, waist and the other arm.


@pytest.mark.parametrize(
    "angles",
    [
        {name.removesuffix("_joint"): 0 for name in ARM_JOINTS},
        {"right_shoulder_pitch": 0.2, "right_shoulder_roll": -0.2, "right_elbow": 1.28},
        {"right_elbow": [0, 1.57, 0]},
        {"left_shoulder_yaw": [0, 0.3, -0.3]},
        {"left_shoulder_pitch": [0, -1.5, 0], "right_shoulder_pitch": [0, -1.5, 0]},
    ],
)
def test_a_plain_gesture_passes_whichever_joints_it_names(angles):
    assert check(gesture([1, 3, 5], **angles)).violations == ()


def test_a_motion_that_was_sampled_in_flight_needs_no_ease_of_its_own():
    times_s = np.linspace(0, 3, 151)
    assert check(gesture(times_s, left_shoulder_roll=0.4, left_elbow=0.4 * np.sin(2 * np.pi * times_s))).ok


@pytest.mark.parametrize(
    ("kind", "words", "times_s", "angles"),
    [
        ("joint_limit", "left_elbow_joint is at -1.2 rad at 2 s, 0.153 rad outside", [0, 2], {"left_elbow": [0, -1.2]}),
        ("joint_limit", "not degrees", [0, 2], {"left_elbow": [0, 45]}),
        ("continuity", "by 0.8 rad between 1 and 1.02 s", [0, 1, 1.02, 2], {"left_wrist_roll": [0, 0, 0.8, 0.8]}),
        ("continuity", "between 1 and 1.002 s", [0, 1, 1.002, 1.004, 2], {"left_wrist_roll": [0, 0, 0.2, 0, 0]}),
        ("speed", "left_wrist_roll_joint reaches 4.5 rad/s at 0.25 s", [0, 0.5], {"left_wrist_roll": [0, 1.5]}),
        ("acceleration", "left_wrist_roll_joint", [0, 1, 1.1, 1.2, 2], {"left_wrist_roll": [0, 0, 0.15, 0, 0]}),
        ("joint", "carries the LiDAR", [0, 1], {"waist_yaw": [0, 0.3]}),
        ("joint", "balance", [0, 1], {"left_knee": [0, 0.3]}),
        ("self_collision", "cm into the torso", [0, 1], {"left_shoulder_roll": [0.2, -0.3]}),
    ],
)
def test_a_violation_says_what_when_and_by_how_much(kind, words, times_s, angles):
    assert words in found(check(gesture(times_s, **angles)))[kind]


def test_the_stretch_that_a_violation_asks_for_repairs_it():
    message = found(check(gesture([0, 0.4], left_wrist_roll=[0, 1.5])))["speed"]
    stretch = float(message.split("Take ")[1].split()[0])
    assert check(gesture([0, 0.4 * stretch], left_wrist_roll=[0, 1.5])).ok


def test_hands_alone_collide():
    raised = {f"{side}_shoulder_pitch": -0.9 for side in ("left", "right")}
    checked = check(gesture([0, 1], **raised, left_shoulder_yaw=[0, -0.6], right_shoulder_yaw=[0, 0.6]))
    assert ("left hand", "right hand") in [encounter.parts for encounter in checked.encounters]


def test_a_pass_through_the_body_between_two_clear_samples_is_caught():
    ends = [pose(**ACROSS, **ASIDE, left_shoulder_pitch=pitch) for pitch in (-1.5, 1.5)]
    assert all(figure().encounters(np.array([end, end])) == ([], True) for end in ends)
    encounters, _ = figure().encounters(np.array(ends))
    assert any("torso" in each.parts and 0 < each.worst < 1 and each.gap_m < -0.02 for each in encounters)


def test_the_way_from_rest_and_the_way_back_are_checked():
    behind, ahead = ACROSS | {"left_shoulder_pitch": 1.5}, pose(**ACROSS, **ASIDE, left_shoulder_pitch=-1.5)
    assert "on the way from rest" in found(check(gesture([0], **behind), ahead))["self_collision"]
    round_the_side = {"left_shoulder_pitch": [-1.5, -1.5, 1.5, 1.5], "left_shoulder_yaw": [-1.1, 0.5, 0.5, -1.1]}
    checked = check(gesture([0, 2, 5, 7], **behind | round_the_side), ahead)
    assert checked.violations and all("on the way back" in violation.message for violation in checked.violations)


def test_no_contact_that_dense_sampling_finds_is_missed():
    random, model, touched = np.random.default_rng(0), figure(), 0
    columns, start = [G1_JOINTS.index(name) for name in ARM_JOINTS], np.array(G1_STANDING)
    for _ in range(12):
        end = start.copy()
        end[columns] = np.clip(
            start[columns] + random.normal(0, 0.5, 14), *np.transpose([LINKS[name].limits for name in ARM_JOINTS])
        )
        if any(model.gaps_m(between).min() < 0 for between in np.linspace(start, end, 40)):
            touched += 1
            assert model.encounters(np.array([start, end]))[0]
    assert touched >= 3


def test_the_stick_figure_holds_every_part_of_the_arms():
    random = np.random.default_rng(0)
    for _ in range(20):
        angles = pose(**{name.removesuffix("_joint"): random.uniform(*LINKS[name].limits) for name in ARM_JOINTS})
        placed = zip(figure().solids, figure().corners_m(angles), strict=True)
        corners = np.concatenate([corners for solid, corners in placed if solid.is_of_an_arm])
        distances_m = np.linalg.norm(corners[:, None] - skeleton.beads(angles[UPPER]), axis=2).min(axis=1)
        assert distances_m.max() < skeleton.THICKNESS_M


def test_a_g1_with_23_joints_takes_only_zeros_for_those_that_it_lacks():
    assert check(gesture([0, 1], left_elbow=0.5, left_wrist_yaw=0, waist_roll=0), lacking=SHORT_WRISTS_LACK).ok
    assert "lacks" in found(check(gesture([0, 1], left_wrist_yaw=0.3), lacking=SHORT_WRISTS_LACK))["joint"]


def test_the_command_gives_its_verdict_and_a_picture(tmp_path):
    for arguments, status, kinds in ((WAVE, 0, set()), (INTO_THE_TORSO, 1, {"self_collision"})):
        (file := tmp_path / "my gesture.json").write_text(json.dumps(arguments), "utf-8-sig")
        done = CliRunner().invoke(navd, ["gesture", "check", str(file), "--json", f"--picture={tmp_path}/poses.png"])
        document = json.loads(done.stdout)
        assert (done.exit_code, document["ok"]) == (status, not status)
        assert {violation["kind"] for violation in document["violations"]} == kinds
        assert (np.array(Image.open(tmp_path / "poses.png")) == (240, 80, 70)).all(axis=2).any() == bool(status)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (json.dumps(poses([0], left_elbw=0)), "nearest name is left_elbow_joint"),
        (json.dumps(poses([0, 1, 1], left_elbow=0)), "must rise"),
        (json.dumps(poses([0, 31], left_elbow=0)), "30"),
        (json.dumps(poses([0], left_elbow=np.nan)), "finite"),
        (json.dumps(WAVE | {"times_s": [0, 1]}), "2 times_s, but 3 rows"),
        (json.dumps(WAVE | {"positions_rad": [[0], [0], [0]]}), "1 angles, for 3"),
        (json.dumps(WAVE | {"version": 2}), "version"),
        ('{"times_s": [0], "times_s": [1]}', "twice"),
        ("[]", "one JSON object"),
        ("[" * 100_000, "in JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_for_what_it_is(tmp_path, text, words):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=words):
        read_gesture(tmp_path / "bad.json")
