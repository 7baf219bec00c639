import pytest

from tests.drills.simulated.series import SHARES, assert_sound, drill
from tests.engines.conftest import tiny_bundle, tiny_engine  # noqa: F401

NAMES = SHARES["with_a_vla"]


@pytest.fixture(scope="module")
def series(tmp_path_factory, tiny_engine):  # noqa: F811
    return drill(tmp_path_factory.mktemp("some evidence"), *NAMES, f"--engine={tiny_engine}")


@pytest.mark.parametrize("name", NAMES)
def test_the_robot_stops_stays_stopped_and_recovers(series, name):
    assert_sound(series, name)
