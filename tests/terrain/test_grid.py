import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.terrain.grid import Cell, Grid
from tests.terrain.drawn import drawn, wall_at


def test_bytes_round_trip_without_a_copy():
    grid = drawn(wall_at(1))
    grid.heights_m[3, 4:6] = 0.25, np.nan
    data = grid.to_bytes()
    copy = Grid.from_bytes(data)
    assert (copy.stamp_ns, copy.origin, copy.resolution_m) == (grid.stamp_ns, grid.origin, grid.resolution_m)
    np.testing.assert_array_equal(copy.cells, grid.cells)
    np.testing.assert_array_equal(copy.heights_m, grid.heights_m)
    assert np.shares_memory(copy.cells, np.frombuffer(data, np.uint8))


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: data + b"x", lambda data: data[:8] + b"\x02" + data[9:]],
    ids=["empty", "cut", "extended", "another version"],
)
def test_damaged_bytes_are_refused(damage):
    with pytest.raises(ValueError, match="terrain grid"):
        Grid.from_bytes(damage(drawn().to_bytes()))


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 47), st.binary(min_size=1, max_size=8))
def test_whatever_a_header_holds_the_grid_is_refused_or_whole(at, noise):
    data = drawn().to_bytes()
    try:
        grid = Grid.from_bytes(data := data[:at] + noise + data[at + len(noise) :])
    except ValueError as error:
        assert "terrain grid" in str(error)
    else:
        assert grid.to_bytes() == data and grid.resolution_m > 0


def test_look_ups():
    grid = drawn(wall_at(1))
    assert [grid.at((x, 0)) for x in (0.99, 1.01, 6.01, -6.01)] == [Cell.GROUND, Cell.OBSTACLE, *[Cell.UNKNOWN] * 2]
    assert grid.centres(np.array(grid.index((1.01, -0.01)))) == pytest.approx((1.025, -0.025))
