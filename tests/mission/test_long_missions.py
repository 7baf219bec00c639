"""The map and the way-finding, on more ground than one picture or one search takes in."""

import numpy as np
import pytest

from appliance.evaluation.bench.long_mission import Excursion
from appliance.mission import map_picture, observed_map
from appliance.mission.observed_map import ObservedMap
from appliance.mission.threads import finished
from appliance.mission.wayfinding import floor_plan
from appliance.mission.wayfinding.floor_plan import FloorPlan
from appliance.sites.occupancy import cells_at, grid_of
from appliance.terrain.grid import Cell
from firmware_bridge.bodies import GO2
from firmware_bridge.geometry import length_m
from tests.mission.test_memory import walked


def hall(length_m, width_m):
    cells = np.full((length_m * 20, width_m * 20), Cell.OBSTACLE, np.uint8)
    cells[1:-1, 1:-1] = Cell.GROUND
    return grid_of(cells, (0.0, 0.0))


def is_wall(pixels):
    return (pixels[..., 2].astype(int) - pixels[..., 0] > 80) & (pixels[..., 0] > 55)


@pytest.fixture
def in_outline(monkeypatch):
    """Every search is too wide to be exact, and takes several patches."""
    monkeypatch.setattr(floor_plan, "MOST_EXACT_CELLS", 0)
    monkeypatch.setattr(floor_plan, "PATCH_CELLS", 256)


@pytest.mark.parametrize("heading_up", [False, True])
def test_the_planner_gets_the_part_round_the_robot_and_people_get_the_whole(heading_up):
    observed, memory, corridor = ObservedMap(), walked((1, 2), (150, 2)), hall(300, 4)
    corridor.cells[3101, :] = Cell.OBSTACLE  # One cell thick, 5 m ahead.
    observed.merge(corridor, None)
    image, view, _, is_whole = map_picture.draw_map(observed, memory, heading_up)
    assert not is_whole and max(view.extent_m) == pytest.approx(60) and image.width > view.size_px[0] + 200
    assert view.pixel(memory.pose.xy) == pytest.approx(np.divide(view.size_px, 2), abs=3)
    (x, y), pixels = view.pixel((155.07, 2)), np.array(image)
    assert is_wall(pixels[y - 1 : y + 2, x - 1 : x + 2]).any() and not is_wall(pixels[view.pixel((153, 2))[::-1]])

    whole = np.array(map_picture.draw_whole_map(observed, memory))
    row = whole[(len(whole) - map_picture.KEY_HEIGHT_PX) // 2]
    assert len(row) == 1600 and is_wall(row[820:835]).any() and not is_wall(row[835:1580]).any()


def test_old_ground_loses_its_colours_long_before_it_is_forgotten(monkeypatch, tmp_path):
    monkeypatch.setattr(observed_map, "MOST_COLOURED_TILES", 5)
    monkeypatch.setattr(observed_map, "MOST_TILES", 8)
    excursion = Excursion(tmp_path, hall(32, 3), ((1, 1.5), (31, 1.5)))
    excursion.walk_the_tour()
    tiles = excursion.mission._situation.observed.tiles
    assert sorted(tiles) == [(x, 0) for x in range(2, 10)]
    assert [tile.colours.any() for _, tile in sorted(tiles.items())] == [False] * 3 + [True] * 5
    assert all((tile.cells == Cell.GROUND).sum() > 3000 for tile in tiles.values())


def test_a_long_way_is_planned_again_as_the_robot_walks(in_outline, tmp_path):
    plan, trace = hall(46, 12), []
    excursion = Excursion(tmp_path, plan, ((1, 3), (2, 3)))
    plan.cells[600:603, :160] = Cell.OBSTACLE  # Built since the site was stored. Nothing holds a glider.
    advance = excursion.robot.advance
    excursion.robot.advance = lambda: trace.append(excursion.robot.pose.xy) or advance()
    status = excursion.call("go_to_place", place="", point=[44.0, 3.0]).status
    assert status["arrived"] and status["replans"] and status["from_place_m"] < 0.1
    crossing = next(point for point in trace if point[0] > 30)
    assert crossing[1] > 8.2 and (cells_at(plan, np.array(trace)) == Cell.GROUND).all()


def test_an_outline_keeps_to_doors_and_out_of_zones_that_straddle_its_patches(in_outline, monkeypatch):
    plan, zone = hall(30, 30), [(18.0, 17.0), (22.0, 17.0), (22.0, 27.0), (18.0, 27.0)]
    diagonal = np.arange(600)
    plan.cells[diagonal, 599 - diagonal] = Cell.OBSTACLE
    assert finished(FloorPlan(plan, [], [], GO2).way((2, 2), (28, 28))) is None
    plan.cells[92:108, 492:508] = Cell.GROUND

    way = finished(FloorPlan(plan, [zone], [], GO2).way((2, 2), (28, 22)))
    line = np.vstack([way.points, way.beyond])
    assert len(way.beyond) and line[-1] == pytest.approx((28, 22)) and np.hypot(*(line - (5, 25)).T).min() < 0.4
    assert not ((abs(line[:, 0] - 20) < 2.3) & (abs(line[:, 1] - 22) < 5.2)).any()
    monkeypatch.undo()
    exact = finished(FloorPlan(plan, [zone], [], GO2).way((2, 2), (28, 22)))
    assert not len(exact.beyond) and length_m(line) == pytest.approx(length_m(exact.points), rel=0.08)
