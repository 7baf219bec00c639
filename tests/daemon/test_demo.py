"""Whole missions through `navd demo`, judged by the simulator's ground truth."""

import math

import pytest
from PIL import Image

from firmware_bridge.geometry import Pose, wrap
from tests.daemon.rig import invoke

HALL = Pose(-10.0, -4.2, math.pi)
CORRIDOR = Pose(-9.7, 5.5, 0.0)  # 2 m from a long wall, which leaves no way round.


def demo(tmp_path, *arguments, expect=0):
    return invoke("demo", "--out", tmp_path / "out put", *arguments, expect=expect)


def in_the_office(shared, start):
    return "--world", shared / "datasets/coda/coda.yaml", "--start", start.x, start.y, math.degrees(start.yaw)


@pytest.mark.parametrize("robot", ["go2", "g1"])
def test_three_legs_in_a_real_office(shared, tmp_path, robot):
    instruction = "walk forward 2 m, turn left 90 degrees, then walk 1.5 meters"
    result = demo(tmp_path, *in_the_office(shared, HALL), "--robot", robot, "--instruction", instruction)
    goal, end = HALL.compose(Pose(2.0, 1.5, math.pi / 2)), result["true_pose"]
    assert math.dist(goal.xy, (end["x"], end["y"])) < 0.15
    assert abs(wrap(math.radians(end["yaw_deg"]) - goal.yaw)) < math.radians(5)
    assert (result["outcome"], result["contacts"], result["policy"]) == ("completed", 0, None)
    assert "offline" in result["planner"]
    assert result["walked_m"] == pytest.approx(3.5, abs=0.3)
    assert all(min(Image.open(result[picture]).size) > 200 for picture in ("map", "final_views"))


def test_told_to_walk_through_a_wall_it_stops_short_and_says_why(shared, tmp_path):
    result = demo(tmp_path, *in_the_office(shared, CORRIDOR), "--instruction", "walk forward 5 m", expect=1)
    assert (result["outcome"], result["contacts"]) == ("failed", 0)
    assert "obstacle" in result["reason"] + result["report"]
    assert 0.8 < result["true_pose"]["x"] - CORRIDOR.x < 1.7


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--world", "nowhere.yaml"), "no world"),
        (("--start", 500, 500, 0), "start"),
        (("--engine", "nowhere"), "nowhere"),
        (("--instruction", " "), "instruction"),
    ],
)
def test_bad_input_is_named(tmp_path, arguments, words):
    assert words in demo(tmp_path, *arguments, expect=2)["error"]
