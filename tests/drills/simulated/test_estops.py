import pytest

from tests.drills.simulated.series import SHARES, assert_sound, tally

NAMES = SHARES["estops"]


@pytest.mark.parametrize("name", NAMES)
def test_the_robot_stops_stays_stopped_and_recovers(series, name):
    assert_sound(series, name)


def test_a_tally_has_the_keys_that_scripts_rely_on(series):
    obstacle = tally(series, "obstacle")
    assert {"name", "trials", "missed", "to_zero_ms", "to_rest_m", "passed"} <= obstacle.keys()
    assert list(obstacle["to_zero_ms"]) == ["p50", "p95", "max"]
    assert obstacle["target_ms"] == 90
