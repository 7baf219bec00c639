import pytest

from appliance.evaluation.testbed import Scene
from firmware_bridge.sim.control import SimControl
from firmware_bridge.sim.faults import PutBack
from tests.daemon.rig import Rig


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("a daemon"), Scene()) as rig:
        yield rig


@pytest.fixture
def sim(running):
    return SimControl(running.endpoint)


@pytest.fixture
def rig(running, sim):
    """Armed, with no mission open. One daemon serves a whole module, so what a test leaves behind is put right."""
    sim.clear()
    if running.daemon.process.poll() is not None:
        running.restart_daemon()
    if running.status()["stance"] != "ready":
        running.wait_for_rest()
        sim.inject(PutBack())
    running.recover()
    return running
