"""A large site's ground and walls, which are put together a little at a time."""

import numpy as np
import pytest

from appliance.evaluation.bench.campus_plan import SMALL, Campus
from appliance.sites import sitemap, survey
from appliance.sites.columns import Columns
from appliance.sites.sitemap import SiteMap
from appliance.sites.store import Store
from appliance.sites.survey import WIDEST_M, Survey, on_map
from appliance.sites.tracking.fix import Anchor
from appliance.terrain.grid import Cell
from firmware_bridge.bodies import GO2
from firmware_bridge.geometry import Pose


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Campus(SMALL).stored_in(Store(tmp_path_factory.mktemp("campus")), GO2)


@pytest.fixture
def whole(site):
    return SiteMap.load(site, GO2.height_m)


def assert_same(grid, other):
    assert grid.origin == pytest.approx(other.origin)
    np.testing.assert_array_equal(grid.cells, other.cells)


def test_the_ground_is_true_and_the_same_when_painted_in_parts(site, whole, monkeypatch):
    monkeypatch.setattr(sitemap, "SHEETS_AT_A_TIME", 60)
    assert [whole.prepare_changes() for _ in range(5)] == [False, False, False, True, True]
    assert_same(grid := whole.occupancy(), site.occupancy())
    truth, floor = Campus(SMALL).occupancy, grid.centres(np.argwhere(grid.cells == Cell.GROUND))[::100]
    assert len(floor) > 2000 and all(truth.at(point) is Cell.GROUND for point in floor)


def test_the_canvas_grows_every_way_as_sheets_come(site, whole):
    poses, sheets = whole.keyframes.poses, list(whole.survey.sheets.values())
    for order in (sheets[::4], sheets[100::4] + sheets[:100:4]):
        growing = Survey()
        for sheet in order:
            assert growing.add(sheet, poses) and growing.paint(poses, GO2.height_m, most=1)
        assert_same(growing.occupancy(poses, GO2.height_m), Survey(growing.sheets).occupancy(poses, GO2.height_m))


def test_walls_merged_in_batches_are_those_merged_at_once(whole):
    poses = {key: Pose(0.013, 0.027, 0.3).compose(pose) for key, pose in whole.keyframes.poses.items()}
    parts = [sheet.columns.placed(on_map(sheet.anchor, poses)) for sheet in whole.survey.sheets.values()]
    np.testing.assert_allclose(np.hstack(Columns.merged(parts)), np.hstack(Columns.joined(parts).thinned()), atol=1e-9)


def test_at_its_limits_a_survey_says_that_it_has_no_room_and_still_renews(whole, monkeypatch):
    poses, first = whole.keyframes.poses, whole.survey.sheets[1]

    def add_at(x):
        return whole.survey.add(first._replace(anchor=Anchor(0, Pose(x, 0.2)), station=Anchor(0, Pose(x, 0.2))), poses)

    assert add_at(WIDEST_M - 1) and not add_at(WIDEST_M + 1)
    monkeypatch.setattr(survey, "MOST_SHEETS", len(whole.survey.sheets))
    assert add_at(0) and not add_at(100)
