"""`navd score` from the command line, on made-up files of the size of R2R's val-unseen split and of ten times that."""

import json
import random
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.scoring import r2r

TRIALS = 5
SIZES = {"": 1, "_x10": 10}  # By the suffix of their rows.
SCANS, PATHS, INSTRUCTIONS = 11, 783, 3
SIDE = 10  # Viewpoints lie on a square grid. A real scan has 20 to 215.
SPACING_M = 2.0
PATH_HOPS, PREDICTED_STEPS = 5, 18


# The command, which then tells its own peak memory.
_MEASURED = """
import atexit, sys
from appliance.cli.main import main
from appliance.evaluation.bench.processes import status_mb
atexit.register(lambda: print(status_mb("VmHWM"), file=sys.stderr))
main()
"""


def run(options: Options) -> list[Benchmark]:
    return [row for suffix, times in SIZES.items() for row in _measure(options, suffix, times)]


def _measure(options: Options, suffix: str, times: int) -> list[Benchmark]:
    command = [sys.executable, "-P", "-c", _MEASURED, "score", *write_split(options.folder, times), "--json"]
    walls_s, cpus_s = [], []
    for _ in range(options.trials or TRIALS):
        began_s, cpu_s = time.perf_counter(), _children_cpu_s()
        result = subprocess.run(command, check=True, capture_output=True)
        walls_s.append(time.perf_counter() - began_s)
        cpus_s.append(_children_cpu_s() - cpu_s)
    episodes = f"{json.loads(result.stdout)['episodes']:,} generated episodes on {SCANS * times} graphs"
    method = f"{episodes}, start-up included; median of {len(walls_s)}"
    return [
        Benchmark(f"score_wall{suffix}", "s", statistics.median(walls_s), method=method),
        Benchmark(f"score_cpu{suffix}", "s", statistics.median(cpus_s), method=method),
        Benchmark(f"score_peak_memory{suffix}", "MB", float(result.stderr.split()[-1]), method=episodes),
    ]


def write_split(folder: Path, times: int) -> list[str]:
    """The arguments that name its files."""
    scans = SCANS * times
    draw = random.Random(0)
    spots = [(x, y) for x in range(SIDE) for y in range(SIDE)]
    names = {spot: f"{draw.getrandbits(128):032x}" for spot in spots}
    beside = {(x, y): [(u, v) for u, v in spots if abs(u - x) + abs(v - y) == 1] for x, y in spots}
    graph = [
        {
            "image_id": names[x, y],
            "pose": [1, 0, 0, x * SPACING_M, 0, 1, 0, y * SPACING_M, 0, 0, 1, 1.5, 0, 0, 0, 1],
            "included": True,
            "unobstructed": [spot in beside[x, y] for spot in spots],
            "visible": [spot in beside[x, y] for spot in spots],
        }
        for x, y in spots
    ]
    for scan in range(scans):
        (folder / f"scan{scan}_connectivity.json").write_text(json.dumps(graph))

    def wander(start: tuple[int, int], hops: int) -> list[str]:
        walk = [start]
        for _ in range(hops):
            walk.append(draw.choice(beside[walk[-1]]))
        return [names[spot] for spot in walk]

    paths, predictions = [], {}
    for number in range(PATHS * times):
        start, words = draw.choice(spots), ["Walk on past the next door and wait there. " * 3] * INSTRUCTIONS
        path = wander(start, PATH_HOPS)
        paths.append(
            {"path_id": number, "scan": f"scan{number % scans}", "path": path, "heading": 0, "instructions": words}
        )
        for index in range(INSTRUCTIONS):
            predictions[f"{number}_{index}"] = [(name, draw.random(), 0.0) for name in wander(start, PREDICTED_STEPS)]
    episodes_file, predictions_file = folder / "episodes.json", folder / "predictions.json"
    episodes_file.write_text(json.dumps(paths))
    r2r.write_predictions(predictions_file, predictions)
    return [f"--episodes={episodes_file}", f"--predictions={predictions_file}", f"--graphs={folder}"]


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
