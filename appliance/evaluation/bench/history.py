"""A step of the VLA after a long history and after one ten times as long, directly and through `navd engine serve`.

The model is a toy at the published token budget, since what could grow is the same at any size: the history, the
caches' books and the runtime's buffers.
"""

import base64
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import cv2
import httpx

from appliance.errors import NavdError
from appliance.evaluation.bench.processes import apart, status_mb
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.bench.vla_timing import Stopwatch
from appliance.evaluation.bench.vla_walk import Walk
from appliance.evaluation.explaining import explained
from engines.frames import CAMERAS
from engines.loading import open_engine
from engines.policy import Frames
from engines.service.client import RemotePolicy
from engines.settings import PolicySettings
from engines.sizes import INSTRUCTION, SIZES

LONG_STEPS = 5000
PICTURED_STEPS = 30  # The walk then goes round again. The direct process holds these too: 58 MB at 400x400.
TIMED_STEPS = 30
PREDICT_EVERY = 50  # The other steps are only observed, which leaves the same history in a tenth of the time.
PATIENCE_S = 600.0

Figures = dict[tuple[str, str], float]  # By name and unit.


class Subject(NamedTuple):
    observe: Callable[[Frames], object]
    act: Callable[[Frames], Figures]
    pid: int | str


def run(options: Options) -> list[Benchmark]:
    long = max(options.trials or LONG_STEPS, 10)
    lengths = long // 10, long
    with explained():
        engine, walk = options.engine or _toy(options), Walk(options.seed, min(long, PICTURED_STEPS), options.camera)
        options.progress(f"Walking {long:,} steps in a process of its own, and then through the service.")
        measured = {"": apart(_directly, engine, walk, lengths), "served_": _served(engine, walk, lengths)}
    method = (
        f"{'the given engine' if options.engine else 'a toy model'}, one thread, four {options.camera[0]}x"
        f"{options.camera[1]} cameras; times are means of {TIMED_STEPS} steps, after one prediction in {PREDICT_EVERY}"
    )
    return [
        Benchmark(f"history_{way}{name}_{length}", unit, figures[name, unit], method=method)
        for way, by_length in measured.items()
        for name, unit in by_length[0]
        for length, figures in zip(lengths, by_length, strict=True)
    ]


def _toy(options: Options) -> Path:
    from engines.building.random_weights import write_random_engine

    return write_random_engine(options.folder / "toy", SIZES["toy"], options.progress)


def _directly(engine: Path, walk: Walk, lengths: tuple[int, int]) -> list[Figures]:
    with closing(open_engine(engine, PolicySettings())) as policy:
        policy.reset(seed=0)
        runner = policy.runner
        stopwatch = runner.backend = Stopwatch(runner.backend, policy.architecture.model, time.perf_counter)

        def act(frames: Frames) -> Figures:
            with stopwatch.timing(skip=False) as timing:
                policy.act(frames, INSTRUCTION)
            return {("host", "ms"): 1e3 * timing.host_s, ("step", "ms"): 1e3 * timing.total_s}

        return list(_follow(Subject(policy.observe, act, "self"), walk, lengths))


def _served(engine: Path, walk: Walk, lengths: tuple[int, int]) -> list[Figures]:
    with (
        _service(engine) as (url, pid),
        closing(RemotePolicy(url, PATIENCE_S)) as policy,
        httpx.Client(base_url=url, timeout=PATIENCE_S, trust_env=False) as http,
    ):
        policy.reset(seed=0)

        def observe(frames: Frames) -> None:
            """As JPEG. The policy's own PNG takes several times as long, and is left to the steps that are timed."""
            files = (base64.b64encode(cv2.imencode(".jpg", frame[..., ::-1].copy())[1].data) for frame in frames)
            images = {f"rgb_{camera}": file.decode() for camera, file in zip(CAMERAS, files, strict=True)}
            http.post("observe", json=images).raise_for_status()

        def act(frames: Frames) -> Figures:
            began_s, began_cpu_s = time.perf_counter(), time.thread_time()
            policy.act(frames, INSTRUCTION)
            client_s, step_s = time.thread_time() - began_cpu_s, time.perf_counter() - began_s
            return {("client", "ms"): 1e3 * client_s, ("step", "ms"): 1e3 * step_s}

        return list(_follow(Subject(observe, act, pid), walk, lengths))


def _follow(subject: Subject, walk: Walk, lengths: tuple[int, int]) -> Iterator[Figures]:
    taken = 0
    for length in lengths:
        for step in range(taken, length):
            (subject.observe if step % PREDICT_EVERY else subject.act)(_frames(walk, step))
        taken = max(taken, length) + TIMED_STEPS
        timed = [subject.act(_frames(walk, step)) for step in range(taken - TIMED_STEPS, taken)]
        means = {key: fmean(figures[key] for figures in timed) for key in timed[0]}
        yield means | {("peak_memory", "MB"): status_mb("VmHWM", subject.pid)}


def _frames(walk: Walk, step: int) -> Frames:
    """With the step's number in a corner, large enough for JPEG to keep, so that no frame comes twice."""
    frames = walk.frames(step % walk.steps)
    for frame in frames:
        for bit in range(16):
            frame[:4, 4 * bit : 4 * bit + 4] = 255 * (step >> bit & 1)
    return frames


@contextmanager
def _service(engine: Path) -> Iterator[tuple[str, int]]:
    command = [sys.executable, "-P", "-m", "appliance", "engine", "serve", str(engine), "--port=0", "--threads=1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        try:
            if not (url := next(filter(None, (re.search(r"http://\S+$", line) for line in server.stderr)), None)):
                raise NavdError(f"`navd engine serve` did not start with {engine}.", remedy="Run it to see why.")
            yield url[0], server.pid
        finally:
            server.terminate()
