"""The import layering, read from the source: a line of the table imports only the lines below it."""

import ast
import graphlib
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ("appliance", "sim_shim", "engines", "firmware_bridge")
LAYERS = (
    ("appliance.__main__",),
    ("appliance.cli",),
    ("appliance.learning",),
    ("appliance.evaluation",),
    ("appliance.daemon",),
    ("appliance.console",),
    ("appliance.field",),
    ("appliance.planner",),
    ("appliance.programs",),
    ("appliance.mission",),
    ("appliance.sites",),
    ("appliance.link", "appliance.recording", "appliance.topics"),
    ("appliance.control",),
    ("appliance.safety",),
    ("appliance.terrain",),
    ("appliance.ipc",),
    ("appliance.config",),
    ("appliance.locations", "appliance.storage"),
    ("appliance.errors",),
    ("sim_shim",),
    ("engines", "firmware_bridge"),
)
DEPTH = {part: depth for depth, line in enumerate(LAYERS) for part in line}
# A package's settings live beside it, and the configuration gathers them. So these count as lying below it.
SETTINGS = {
    "appliance.console.settings",
    "appliance.mission.settings",
    "appliance.link.settings",
    "appliance.link.messages",
    "appliance.recording.settings",
    "appliance.safety.settings",
}
PURE = {"appliance.control", "appliance.safety", "appliance.terrain"}
IMPURE = {"socket", "time", "os", "threading", "asyncio", "subprocess", "multiprocessing", "select", "zmq", "httpx"}


def within(name, module):
    return name == module or name.startswith(f"{module}.")


def part_of(name):
    return next((part for part in DEPTH if within(name, part)), None)


def imports(source, package):
    """The full name of everything that a module imports, wherever in the module it does so."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def objection(module, imported):
    ours, theirs = part_of(module), part_of(imported)
    if ours in PURE and imported.partition(".")[0] in IMPURE:
        return "cores do no I/O and read no clock"
    if theirs is None:
        return None
    if module == "appliance":
        return "every module would import it"
    if module in SETTINGS or ours == "appliance.config":
        if any(within(imported, settings) for settings in SETTINGS):
            return None
        ours = "appliance.config"
    if theirs == "sim_shim" and ours != theirs and DEPTH[ours] > DEPTH["appliance.evaluation"]:
        return "to the daemon, a simulator is another process"
    if ours != theirs and DEPTH[theirs] <= DEPTH[ours]:
        return "it is not on a lower line"
    return None


def objections(module, source):
    found = (
        (name, objection(module.removesuffix(".__init__"), name)) for name in imports(source, module.rpartition(".")[0])
    )
    return [f"{module} imports {name}: {reason}" for name, reason in found if reason]


@pytest.fixture(scope="module")
def sources():
    paths = [path for package in PACKAGES for path in (ROOT / package).rglob("*.py")]
    return {".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text("utf-8") for path in paths}


def test_every_module_has_a_line(sources):
    assert [module for module in sources if not part_of(module)] == ["appliance.__init__"]


def test_imports_run_downwards(sources):
    found = [line for module, source in sources.items() if part_of(module) for line in objections(module, source)]
    found += objections("appliance.__init__", sources["appliance.__init__"])
    assert not found, "\n".join(found)


def test_no_modules_import_each_other_in_a_circle(sources):
    """Imports inside a function, or for the type checker alone, count too."""
    modules = {module.removesuffix(".__init__"): module for module in sources}

    def imported_by(module):
        for name in imports(sources[module], module.rpartition(".")[0]):
            yield modules.get(name) or modules.get(name.rpartition(".")[0])

    graphlib.TopologicalSorter({module: set(imported_by(module)) - {module} for module in sources}).prepare()


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("appliance.safety.gate", "from appliance.control.orders import Order"),
        ("appliance.safety.gate", "def late():\n    import appliance.mission.tools"),
        ("appliance.safety.gate", "from ..control import orders"),
        ("appliance.safety.__init__", "from .. import daemon"),
        ("appliance.link.wire", "from appliance import recording"),
        ("appliance.recording.recorder", "import appliance.link.messages"),
        ("appliance.daemon.body", "import sim_shim.simulator"),
        ("appliance.config", "from appliance.mission.tools import TOOLS"),
        ("appliance.config", "import sim_shim"),
        ("appliance.mission.settings", "from appliance.mission.tools import TOOLS"),
        ("appliance.errors", "import appliance.config"),
        ("appliance.__init__", "import appliance.errors"),
        ("appliance.terrain.grid", "from time import monotonic"),
        ("appliance.control.core", "import os.path"),
        ("sim_shim.server", "from appliance.errors import InputError"),
        ("engines.codec", "import firmware_bridge"),
        ("firmware_bridge.bodies", "import engines"),
    ],
)
def test_a_breach_is_noticed(module, source):
    assert len(objections(module, source)) == 1


def test_the_processes_that_stop_the_robot_load_no_heavy_library():
    """They restart in a hurry, and whatever the channels import, every process carries."""
    probe = "import sys, appliance.daemon.watchdog, appliance.daemon.body; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", probe], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert {"cv2", "mujoco", "numba", "scipy"}.isdisjoint(loaded.split())
