"""What each process loads before it is ready, which is most of a start's time and of the daemon's memory."""

import os
import pickle
import subprocess
import sys

import pytest

from firmware_bridge.bodies import BODIES
from sim_shim.simulator import Simulator
from sim_shim.worlds import load_world
from tests.daemon import warm

KERNELS = """
from firmware_bridge.compiling import kernel

@kernel
def inner(x):
    return {factor} * x

@kernel
def outer(x):
    return inner(x)
"""


def python(script, **options):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True, **options).stdout


@pytest.mark.parametrize(
    ("processes", "needless"),
    [
        (("console", "cameras", "recorder", "planner"), {"numba", "scipy.linalg", "scipy.sparse", "av"}),
        (("launch", "body", "control", "lidar"), {"scipy.linalg", "scipy.sparse", "asyncio"}),
    ],
)
def test_a_process_loads_no_library_that_it_has_no_use_for(processes, needless):
    modules = ", ".join(["firmware_bridge.sim.bridge", *(f"appliance.daemon.{name}" for name in processes)])
    assert needless.isdisjoint(python(f"import sys, {modules}; print(*sys.modules)").split())


def test_once_warm_the_real_time_loops_compile_and_import_nothing(tmp_path):
    walks = []
    for body in BODIES.values():
        simulator = Simulator(load_world("flat"), body)
        sweeps = [simulator.step(0.11) or simulator.sweep() for _ in range(3)]
        walks.append((body, sweeps, simulator.condition()))
    (file := tmp_path / "walks").write_bytes(pickle.dumps(walks))
    done = subprocess.run([sys.executable, "-P", warm.__file__, file], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


def test_the_cache_of_kernels_is_never_stale_survives_a_power_cut_and_loads_no_compiler(tmp_path):
    (tmp_path / "loops.py").write_text(KERNELS.format(factor=2))
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def result_and_whether_it_compiled(first="pass"):
        script = f"import sys, loops; {first}; print(loops.outer(1), 'numba.np.arraymath' in sys.modules)"
        return python(script, cwd=tmp_path, env=environment).split()

    edit = f"open('loops.py', 'w').write({KERNELS.format(factor=30)!r})"
    assert result_and_whether_it_compiled(edit) == ["2", "True"]
    assert result_and_whether_it_compiled() == ["30", "True"]
    for pattern in ("*inner*.nbi", "*outer*.nbc"):
        (file,) = tmp_path.rglob(pattern)
        file.write_bytes(b"")
    assert result_and_whether_it_compiled() == ["30", "True"]
    assert result_and_whether_it_compiled() == ["30", "False"]
