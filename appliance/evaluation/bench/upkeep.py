"""What an engineer does to a robot now and then: calibrating, vouching for a floor, upgrading and going back.

Each is the whole command, once, as its user waits for it. Releases are staged in a folder, so no service is restarted.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from appliance import locations
from appliance.evaluation.bench import logs
from appliance.evaluation.bench.doors_callers import navd, seconds
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.testbed import Scene, Testbed
from appliance.field.service.releases import under
from engines.shipped import pocket_engine
from firmware_bridge.sim.control import SimControl
from firmware_bridge.sim.faults import DarkFloor

RECORDED_MINUTES = (1, 10)


def run(options: Options) -> list[Benchmark]:
    options.progress("Calibrating a simulated robot, and vouching for a black mat.")
    (folder := options.folder / "robot").mkdir()
    with Testbed(folder, Scene()) as testbed:
        figures = list(_on_the_robot(testbed))
    options.progress("Recording a simulated walk, for an upgrade to replay.")
    mission = logs.record(options.folder / "walker")
    return [*figures, *_releases(options.folder / "root", mission, options.engine or pocket_engine())]


def _on_the_robot(testbed: Testbed) -> Iterator[Benchmark]:
    config = f"--config={testbed.config_file}"
    testbed.wait_for_status(lambda status: not status["waiting_for"], "every process")
    yield _timed("calibrate", "standing", "calibrate", config)
    testbed.rearm_when_able()
    yield _timed("calibrate_walk", "with the robot's time", "calibrate", "--walk", "--yes", config)
    yield _timed("calibrate_reset", "", "calibrate", "--reset", config)
    SimControl(testbed.endpoint).inject(DarkFloor(ahead_m=0.4, length_m=0.6, width_m=1.0, returned_share=0))
    testbed.restart_daemon()  # Or it would remember the floor under the mat.
    yield _timed("vouch", "a mat of 0.6 m by 1 m", "vouch", "--yes", config)


def _releases(root: Path, mission: Path, engine: Path) -> Iterator[Benchmark]:
    staged = f"--root={root}"
    yield _timed("install", "with no wheelhouse", "install", staged)
    yield _timed("upgrade_config", "", "upgrade", f"--config={under(root, locations.SERVICE_CONFIG)}", staged)
    (recordings := under(root, locations.SERVICE_STATE) / "recordings").mkdir(parents=True, exist_ok=True)
    for minutes in RECORDED_MINUTES:
        recorded_s = logs.repeat(mission, recordings / mission.name, 60 * minutes)
        what = f"replaying the gate over {recorded_s:.0f} s of recording"
        yield _timed(f"upgrade_engine_{minutes}min", what, "upgrade", f"--engine={engine}", staged)
    yield _timed("rollback", "", "rollback", staged)


def _timed(name: str, method: str, *words: str) -> Benchmark:
    return Benchmark(f"upkeep_{name}", "s", seconds(partial(navd, *words)), method=method)
