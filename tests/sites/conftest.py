import fcntl
import io
import os
import shutil

import pytest
from PIL import Image

from appliance.evaluation.bench.site_finding import map_flat
from appliance.sites.marks import Place, Route, Zone
from appliance.sites.store import Store
from appliance.sites.tracking.fix import Anchor
from firmware_bridge.bodies import GO2
from firmware_bridge.geometry import Pose
from sim_shim.scenery.flats import draw_flat


def _map_and_mark(state_dir):
    (site,) = Store(map_flat(state_dir, draw_flat(0), GO2, seed=0)).sites()
    keyframe, pose = next(iter(site.marks().poses.items()))
    anchors = [Anchor(keyframe, pose.relative(Pose(x, y))) for x, y in ((0, 0), (2, 4), (2, 5), (3, 5))]
    Image.new("RGB", (64, 48), "teal").save(jpeg := io.BytesIO(), "JPEG")
    site.put(Place(name="Küche 厨房", anchor=anchors[0], caption="where it began"), jpeg.getvalue())
    site.put(Route(name="round", waypoints=anchors[:2]))
    site.put(Zone(name="rug", corners=anchors[1:]))
    return state_dir


@pytest.fixture(scope="session")
def _mapped_once(tmp_path_factory):
    """The workers of one run share it, since the walk takes seconds."""
    own = tmp_path_factory.getbasetemp()
    state_dir = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "mapped flat"
    with state_dir.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not state_dir.exists():
            _map_and_mark(tmp_path_factory.mktemp("mapping")).rename(state_dir)
    return state_dir


@pytest.fixture
def mapped(_mapped_once, tmp_path):
    """The state folder of a Go2 that has been shown round flat 0. Its one place is where it began."""
    return shutil.copytree(_mapped_once, tmp_path / "state dir")
