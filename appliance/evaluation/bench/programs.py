"""How long a program takes to start, and how long a stop takes while one hogs the machine."""

import contextlib
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from statistics import median

from appliance.errors import NavdError
from appliance.evaluation.bench import gestures, halt
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.testbed import Scene, Testbed
from appliance.field.drills.evidence import percentile
from appliance.programs.program import Program
from appliance.programs.sandbox import process

STARTS = 40
HOG_S = 2.0
# It spins for a moment, and then fills every page that it is allowed.
HOG = f"""
import time
while time.process_time() < {HOG_S / 4}: pass
kept = []
while True: kept.append(b"x" * (1 << 20))
"""


def run(options: Options) -> list[Benchmark]:
    return [
        *starts(options),
        *gestures.run(options),
        *halt.figures(halt.measure(options, "hog", Scene(), _hogging), "_beside_hog"),
    ]


def starts(options: Options) -> list[Benchmark]:
    count = options.trials or STARTS
    options.progress(f"Starting programs {count} times each.")
    (file := options.folder / "empty.py").touch()
    command = [sys.executable, "-P", "-m", "appliance", "program", "run", str(file)]
    ways: dict[str, tuple[str, Callable[[], object]]] = {
        "program_start": ("an empty program, from its start to its end", lambda: _finish("")),
        "program_start_libraries": ("the same, importing NumPy and OpenCV", lambda: _finish("import cv2, numpy")),
        "program_start_command": ("`navd program run` on an empty file", lambda: subprocess.run(command, check=True)),
    }
    figures = []
    for name, (what, start) in ways.items():
        times_ms = []
        for _ in range(count):
            began = time.perf_counter()
            start()
            times_ms.append(1000 * (time.perf_counter() - began))
        method = f"p95 of {count}, with a median of {median(times_ms):.0f}: {what}"
        figures.append(Benchmark(name, "ms", percentile(times_ms, 95), method=method))
    return figures


def _finish(source: str) -> None:
    if not (finish := process.run(Program(source), process.Limits())).ok:
        raise NavdError(f"{finish.message} {finish.output}")


@contextlib.contextmanager
def _hogging(_: Testbed) -> Iterator[None]:
    """One hog after another. They run beside the daemon, since a stop ends a program of its own at once."""
    is_over, endings = threading.Event(), set()

    def hog() -> None:
        while not is_over.is_set():
            endings.add(process.run(Program(HOG), process.Limits(HOG_S)).ending)

    (thread := threading.Thread(target=hog)).start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
    if not endings or not endings <= {"out_of_memory", "out_of_time"}:
        raise NavdError(f"The hogs were not ended by their limits, but as {sorted(endings)}.")
