import math

import pytest

from appliance.control.gait import Gait
from firmware_bridge.bodies import G1
from firmware_bridge.geometry import STILL, Pose, Twist
from firmware_bridge.interfaces import BodyState


def state(seconds, pose, twist=STILL):
    return BodyState(round(seconds * 1e9), pose, twist, G1.base_height_m, 0.0, 0.0, 1.0)


def swaying(seconds):
    phase, rate = math.tau * seconds / G1.stride_s, math.tau / G1.stride_s
    return state(seconds, Pose(0.3 * seconds, 0.04 * math.sin(phase)), Twist(0.3, 0.04 * rate * math.cos(phase)))


def test_sway_is_taken_out_at_an_uneven_rate_and_progress_does_not_lag():
    gait = Gait()
    for index in range(400):
        seconds = index / 100 + 0.004 * math.sin(index)
        gait.update(swaying(seconds), G1)
        if seconds > 1.1:
            assert gait.pose == pytest.approx((0.3 * seconds, 0, 0), abs=0.003)
            assert gait.twist == pytest.approx((0.3, 0, 0), abs=0.01) and not gait.at_rest


def test_a_real_sidestep_is_followed_within_the_sway():
    gait = Gait()
    for index in range(300):
        gait.update(state(index / 100, Pose(0, index / 500), Twist(0, 0.2)), G1)
        assert abs(gait.pose.y - index / 500) <= 0.05 + 1e-9


@pytest.mark.parametrize(("creep", "at_rest"), [(STILL, True), (Twist(0.05), False), (Twist(yaw_rate=0.05), False)])
def test_rest_is_judged_by_the_pose_whatever_speed_is_reported(creep, at_rest):
    gait = Gait()
    for index in range(100):
        gait.update(state(index / 100, Pose().advanced(creep, index / 100)), G1)
    assert gait.at_rest is at_rest


@pytest.mark.parametrize("bad", [state(0.5, Pose(9)), state(2, Pose(math.nan)), state(2, Pose(), Twist(math.inf))])
def test_an_old_or_senseless_state_is_left_out(bad):
    gait = Gait()
    gait.update(state(1, Pose(1)), G1)
    gait.update(bad, G1)
    assert (gait.pose, gait.raw.stamp_ns) == (Pose(1), 1_000_000_000)
