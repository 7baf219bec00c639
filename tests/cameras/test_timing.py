"""When a picture was taken, and where the robot then was, on a hand-moved clock."""

import math

import pytest

from firmware_bridge.cameras.odometry import Trail
from firmware_bridge.cameras.sources.clock import ArrivalClock
from firmware_bridge.cameras.sources.shots import Trouble
from firmware_bridge.geometry import STILL, Pose, Twist
from firmware_bridge.interfaces import BodyState

MS = 1_000_000


def dates(deliveries, timed, opened_ms=0):
    """For each (sent, delivered) in ms, when it was sent and the clock's date, as an eager reader would find them."""
    clock, asked_ms = ArrivalClock(), opened_ms
    for sent_ms, delivered_ms in deliveries:
        read_ms = max(delivered_ms, asked_ms + 1)
        date_ns = clock.date(asked_ms * MS, read_ms * MS, (sent_ms - 86_400_000) * MS if timed else None)
        yield sent_ms, None if date_ns is None else date_ns / MS
        asked_ms = read_ms


@pytest.mark.parametrize("timed", [False, True])
def test_a_burst_after_a_stall_is_dated_before_the_stall(timed):
    found = list(dates([(sent, 1700 if 1000 <= sent < 1700 else sent) for sent in range(40, 3000, 40)], timed))
    assert all(date <= sent for sent, date in found)
    assert all(sent - date <= 40 for sent, date in found if not 1000 <= sent < 1800)


@pytest.mark.parametrize("timed", [False, True])
def test_the_backlog_found_on_opening_has_no_date(timed):
    found = dates([(sent, sent) for sent in range(0, 6000, 40)], timed, opened_ms=5000)
    assert 5000 < min(sent for sent, date in found if date is not None) < 5300


def test_a_slow_link_shows_in_the_timestamps_until_the_stream_is_dropped():
    lags = []
    with pytest.raises(Trouble, match="behind"):
        for sent, date in dates([(sent, sent + sent // 4) for sent in range(40, 60_000, 40)], timed=True):
            assert date <= sent + 20
            lags.append(sent // 4)
    assert 950 < max(lags) < 1050


def test_a_camera_that_is_slow_to_start_or_whose_clock_drifts_is_kept():
    found = list(dates([(sent, 3000 + round(sent * 1.001)) for sent in range(0, 3_600_000, 40)], timed=True))
    assert 3000 + found[-1][0] * 1.001 - found[-1][1] < 45


def trail(*states):
    news = [BodyState(ms * MS, pose, twist, 0.3, 0, 0, None) for ms, pose, twist in states]
    return Trail(lambda: [news.pop(0) for _ in range(len(news))])


def test_the_pose_is_that_of_the_exposure_even_across_half_a_turn():
    poses = trail((100, Pose(1, 2, math.pi - 0.01), STILL), (120, Pose(1.02, 2, 0.03 - math.pi), Twist(1, 0, 0)))
    assert poses.pose_at(110 * MS) == pytest.approx((1.01, 2, 0.01 - math.pi))
    assert poses.pose_at(170 * MS) == pytest.approx((0.97, 2, 0.03 - math.pi), abs=0.002)


@pytest.mark.parametrize("then", [(600, Pose()), (120, Pose(2, 0, 0)), (120, Pose(0, 0, 1.5))])
def test_no_pose_is_guessed_across_a_silence_or_a_jump(then):
    poses = trail((100, Pose(), STILL), (*then, STILL))
    assert [poses.pose_at(ms * MS) for ms in (50, 110, 800)] == [None] * 3
