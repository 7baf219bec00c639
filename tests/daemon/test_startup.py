"""What each process loads before it is ready, which is most of a start's time and of the daemon's memory."""

import os
import subprocess
import sys

import pytest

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


def test_a_kernel_that_was_edited_after_its_import_is_not_cached_and_a_cached_one_loads_no_compiler(tmp_path):
    source = tmp_path / "loops.py"
    source.write_text(KERNELS.format(factor=2))
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}}
    edit = f"open('loops.py', 'w').write({KERNELS.format(factor=30)!r})"
    assert python(f"import loops; {edit}; print(loops.outer(1))", **options) == "2\n"
    run = "import sys, loops; print(loops.outer(1), 'numba.np.arraymath' in sys.modules)"
    assert [python(run, **options) for _ in range(2)] == ["30 True\n", "30 False\n"]
