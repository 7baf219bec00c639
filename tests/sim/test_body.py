import math

import numpy as np
import pytest

from firmware_bridge.bodies import G1, GO2
from firmware_bridge.geometry import STILL, Pose, Twist
from firmware_bridge.interfaces import Stance
from sim_shim.errors import WorldError
from tests.sim.rig import WALL_X, in_room, walk

both = pytest.mark.parametrize("body", [GO2, G1], ids=lambda body: body.name)


@both
def test_it_stops_late_but_within_what_the_body_promises(body):
    simulator, speed = in_room(body), body.max_forward_mps
    walk(simulator, Twist(speed), 2)
    before = simulator.true_pose.x
    walk(simulator, STILL, 2)
    promised_m = speed * body.reaction_s + speed**2 / (2 * body.braking)
    assert 0.8 * promised_m < simulator.true_pose.x - before < promised_m


@both
def test_a_command_holds_for_a_second_and_a_small_one_is_ignored(body):
    simulator = in_room(body)
    walk(simulator, Twist(0.09, 0, 0.1), 1)
    assert simulator.true_pose == Pose()
    simulator.command(Twist(0.3))
    simulator.step(1.0)
    assert simulator.speed == pytest.approx(0.3)
    simulator.step(0.8)
    assert simulator.speed == 0


def test_the_g1_sways_four_centimetres_and_three_degrees():
    simulator = in_room(G1)
    states = walk(simulator, Twist(0.3), 4)[50:]
    assert np.ptp([state.pose.y for state in states]) / 2 == pytest.approx(0.04, abs=0.003)
    assert math.degrees(np.ptp([state.roll for state in states])) / 2 == pytest.approx(3, abs=0.2)


def test_odometry_starts_at_zero_and_drifts_one_per_cent():
    simulator = in_room(start=Pose(1, -3, math.pi / 2))
    assert simulator.state().pose == Pose()
    walk(simulator, Twist(0.6), 10)
    assert abs(simulator.state().pose.x / (simulator.true_pose.y + 3) - 1) == pytest.approx(0.01, abs=0.001)


def test_a_seed_gives_the_same_walk_again():
    first, again, other = (walk(in_room(seed=seed), Twist(0.3, 0, 0.3), 1) for seed in (1, 1, 2))
    assert first == again != other


@both
def test_each_touch_of_a_wall_counts_once(body):
    simulator = in_room(body, start=Pose(7))
    walk(simulator, Twist(0.3), 5)
    assert simulator.contacts == 1
    assert simulator.true_pose.x == pytest.approx(WALL_X - body.length_m / 2, abs=0.01)
    walk(simulator, Twist(-0.2), 2)
    walk(simulator, Twist(0.3), 4)
    assert simulator.contacts == 2


@pytest.mark.parametrize("stance", [Stance.LOCKED, Stance.SITTING, Stance.LYING, Stance.DAMPED])
def test_only_a_ready_robot_walks(stance):
    simulator = in_room()
    simulator.assume(stance)
    simulator.step(0.05)
    assert simulator.condition().stance == Stance.BUSY
    walk(simulator, Twist(0.3), 2)
    assert (simulator.condition().stance, simulator.true_pose) == (stance, Pose())
    assert (simulator.state().height_m == GO2.base_height_m) == (stance == Stance.LOCKED)
    simulator.assume(Stance.READY)
    walk(simulator, Twist(0.3), 3)
    assert simulator.true_pose.x > 0.3


def test_a_locked_stand_heats_the_motors_most():
    balancing, locked = in_room(), in_room()
    locked.assume(Stance.LOCKED)
    for simulator in (balancing, locked):
        simulator.step(5)
    assert locked.condition().hottest_motor_c > balancing.condition().hottest_motor_c > 30
    assert balancing.state().battery < 0.95


@pytest.mark.parametrize(("x", "problem"), [(7.9, "inside an obstacle"), (20, "no floor"), (math.nan, "finite")])
def test_a_bad_start_is_named(x, problem):
    with pytest.raises(WorldError, match=problem):
        in_room(start=Pose(x))
