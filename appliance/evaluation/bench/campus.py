"""A stored site of 200 m of corridor beside one of 2 km: the locator's work on it, exchanging it, and `navd site`.

The cores run in fresh processes, on clouds that were cast beforehand, so that their peak memory is their own.
"""

import math
import pickle
import subprocess
import sys
import time
from pathlib import Path
from typing import BinaryIO, NamedTuple

from appliance.evaluation.bench.campus_cores import PARCEL, TAPE, Figures, boot, exchange
from appliance.evaluation.bench.campus_plan import LARGE, SMALL, Campus
from appliance.evaluation.bench.outing import drifting
from appliance.evaluation.bench.processes import apart
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.bench.site_worlds import Guide
from appliance.evaluation.testbed import Scene, Testbed
from appliance.sites.store import Store
from firmware_bridge.bodies import GO2
from firmware_bridge.geometry import Pose

WALK_M = 14.0
METHODS = {
    "finding": ("s", "CPU from a boot in a hall until it is on the site, with the loading"),
    "scan": ("ms", f"CPU, median over a walk of {WALK_M:g} m on the site"),
    "pause": ("ms", "CPU, the longest with no fix on that walk, which has the first save in it"),
    "locator_memory": ("MB", "peak RSS of the process until then"),
    "load": ("ms", "CPU"),
    "first_save": ("ms", "CPU, with all the ground drawn again, as after a boot or a loop closure"),
    "save": ("ms", "CPU"),
    "keyframe": ("ms", "CPU to look for a loop and to pack the checkpoint, as at each new keyframe"),
    "loop_closure": ("ms", "CPU to confirm the last loop and relax the graph"),
    "export": ("ms", "CPU"),
    "import": ("ms", "CPU"),
    "exchange_memory": ("MB", "peak RSS of a process that does both"),
    "file": ("MB", "as exported"),
    **dict.fromkeys(("cli_list", "cli_export", "cli_png", "cli_ros", "cli_import"), ("s", "wall, through a daemon")),
}


class Tape(NamedTuple):
    """Keeps what a locator would be given."""

    stream: BinaryIO

    def step(self, *sensed: object) -> None:
        pickle.dump(sensed, self.stream)


def run(options: Options) -> list[Benchmark]:
    sizes: dict[int, Figures] = {}
    for campus in Campus(SMALL), Campus(LARGE):
        options.progress(f"Building a site of {campus.length_m:,} m, and booting in it.")
        sizes[campus.length_m] = measure(campus, options.folder / str(campus.length_m))
    options.progress("Timing `navd site`.")
    with Testbed(options.folder, Scene()) as testbed:
        for length_m, figures in sizes.items():
            figures |= _commands(testbed, options.folder / str(length_m) / PARCEL)
    return [
        Benchmark(f"campus_{name}_{length_m}m", unit, figures[name], method=method)
        for name, (unit, method) in METHODS.items()
        for length_m, figures in sizes.items()
    ]


def measure(campus: Campus, folder: Path) -> Figures:
    campus.stored_in(Store(folder), GO2)
    x, y = campus.walk[2]
    with (folder / TAPE).open("wb") as stream:
        guide = Guide(drifting(campus.world, GO2, Pose(x, y), 0), Tape(stream))
        guide.stand(2.5)
        guide.turn(math.pi)
        guide.stand(8.0)
        guide.walk([(x - WALK_M, y)])
    figures = apart(exchange, folder)
    figures |= apart(boot, folder, guide.simulator.true_pose)
    return figures


def _commands(testbed: Testbed, parcel: Path) -> Figures:
    def wall_s(*words: object) -> float:
        began_s, navd = time.monotonic(), (sys.executable, "-P", "-m", "appliance")
        command = [*navd, "site", *map(str, words), f"--config={testbed.config_file}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.monotonic() - began_s

    figures = Figures(cli_import=wall_s("import", parcel, "--name=campus"), cli_list=wall_s("list"))
    for name, suffix in {"cli_export": ".copy", "cli_png": ".png", "cli_ros": ".yaml"}.items():
        figures[name] = wall_s("export", parcel.with_suffix(suffix), "--site=campus")
    wall_s("remove", "campus", "--force")
    return figures
