import pytest

from tests.drills.simulated.series import SHARES, assert_sound

NAMES = SHARES["freezes"]


@pytest.mark.parametrize("name", NAMES)
def test_the_robot_stops_stays_stopped_and_recovers(series, name):
    assert_sound(series, name)
