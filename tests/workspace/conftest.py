import itertools

import pytest

from appliance.evaluation.scenes.boxes import BoxScene
from appliance.evaluation.suites.catalogue import Suite
from appliance.evaluation.ways.drivers import blank_pictures
from appliance.programs.workspace.curator import Curator
from appliance.programs.workspace.store import Workspace
from tests.planner.conftest import only_mock_keys  # noqa: F401
from tests.workspace.scripted import Model

_DRAWN = {}


@pytest.fixture(autouse=True)
def planner_host(tmp_path, monkeypatch):
    """Its state folder. Rounds go under the working folder."""
    monkeypatch.setenv("NAVD_PLANNER_STATE", str(tmp_path / "host"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "host"


@pytest.fixture(autouse=True)
def cheap_episodes(monkeypatch):
    """The scripted model looks at no picture, and most rounds draw the same flats. Subprocesses do both in full."""
    draw = Suite.draw

    def draw_once(suite, seed):
        key = suite.drawer, seed
        _DRAWN[key], episodes = itertools.tee(_DRAWN.get(key) or draw(suite, seed))
        return episodes

    monkeypatch.setattr(Suite, "draw", draw_once)
    monkeypatch.setattr(BoxScene, "pictures", lambda scene, eyes, field, size_px: blank_pictures(size_px)[: len(eyes)])


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path / "my workspace")
    workspace.create()
    return workspace


@pytest.fixture
def curator(workspace):
    return Curator(workspace)


@pytest.fixture
def model():
    model = Model()
    yield model
    model.close()
    assert model.violations == []
