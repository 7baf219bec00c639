"""What the daemon's own test leaves out: the sim bridge's arms and voice, and the Go2's gestures over DDS."""

from contextlib import ExitStack, closing

import pytest

from firmware_bridge.interfaces import Stance
from firmware_bridge.limbs import G1_STANDING, GO2_BUILT_IN, GO2_STANDING, UPPER
from firmware_bridge.unitree.expression import UnitreeExpression
from firmware_bridge.unitree.session import Session
from tests.bridges.rig import Subject, private_network, wait_for


def test_the_sim_bridge_moves_arms_reports_them_and_speaks():
    with ExitStack() as stack:
        robot, angles = Subject(stack, "g1", "sim"), tuple(index / 40 for index in range(17))
        robot.until_ready()
        robot.drive.expression.hold_arms(angles, 1.0)
        robot.until(lambda: robot.condition.joints[UPPER] == pytest.approx(angles, abs=0.01), "the arms")
        robot.drive.expression.say(5, "Grüß Gott")
        assert robot.until(robot.drive.expression.answers, "the answer") == [(5, "")]
        assert robot.truth().expressed == ["Grüß Gott"]


def test_another_program_on_the_arms_is_heard_and_navd_itself_is_not():
    with private_network() as interface, closing(Session(interface)) as one, closing(Session(interface)) as other:
        ours, theirs = UnitreeExpression(one, "g1"), UnitreeExpression(other, "g1")
        wait_for(lambda: theirs.hold_arms(G1_STANDING[UPPER], 0.5) or ours.rival_ns(7) == 7, "the other program")
        assert theirs.rival_ns(7) == 0


def test_a_go2_answers_a_built_in_gesture_and_is_busy_with_it():
    with ExitStack() as stack:
        robot = Subject(stack, "go2", "unitree")
        robot.until_ready()
        assert robot.condition.joints == pytest.approx(GO2_STANDING)

        def ask():  # A request is lost while its writer has yet to be found.
            robot.drive.expression.perform(5, GO2_BUILT_IN["hello"])
            robot.during(0.3)
            return robot.drive.expression.answers()

        assert robot.until(ask, "the answer") == [(5, "")]
        robot.until(lambda: robot.condition.stance is Stance.BUSY, "the gesture")
        assert set(robot.truth().expressed) == {1016}
