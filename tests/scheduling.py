"""How the suite shares the machine. A file's tests share a daemon, so they stay on one worker."""

import gc
import os
from fnmatch import fnmatch

import pytest
from xdist.scheduler import LoadFileScheduling

# These spend most of their time waiting for a robot that walks in real time.
WITH_A_DAEMON = (
    *("daemon/*", "drills/simulated/*", "web/*", "*_daemon.py", "*/test_missions.py"),
    *("api/test_doors.py", "api/test_scripting.py", "bridges/test_first_day.py", "cameras/test_command.py"),
    *("drills/test_attended.py", "field/test_calibrate.py", "habitat/test_loop.py", "mcp/test_mcp.py"),
    *("product/test_wheel.py", "programs/test_by_hand.py", "programs/test_robot_api.py", "questions/test_ask.py"),
    *("service/test_robot_service.py", "service/test_upgrades.py", "sites/test_site_command.py"),
    *("terrain/test_vouch_command.py", "workspace/test_robot.py"),
)

# The cores are shared out among the workers, so spare threads of NumPy or PyTorch would only spin.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")


class DaemonsFirst(LoadFileScheduling):
    """One worker takes the files that only compute, and so uses the time that the others spend waiting."""

    def _assign_work_unit(self, node):
        wants_a_daemon = node is not self.nodes[0]
        if file := next((file for file in self.workqueue if _has_a_daemon(file) == wants_a_daemon), None):
            self.workqueue.move_to_end(file, last=False)
        super()._assign_work_unit(node)


def _has_a_daemon(file):
    return any(fnmatch(file, f"tests/{pattern}") for pattern in WITH_A_DAEMON)


def pytest_xdist_make_scheduler(config, log):
    return DaemonsFirst(config, log)


@pytest.hookimpl(tryfirst=True)
def pytest_xdist_auto_num_workers():
    """A walking robot takes about half a core, and more of them would starve each other."""
    return min(len(os.sched_getaffinity(0)) + 1, 8)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    gc.disable()  # Imports leave next to no garbage.
    try:
        return (yield)
    finally:
        gc.enable()


@pytest.fixture(scope="module", autouse=True)
def _libraries_frozen():
    """A worker ends up with every library loaded, and each collection would walk them all for half a second."""
    gc.collect()
    gc.freeze()
