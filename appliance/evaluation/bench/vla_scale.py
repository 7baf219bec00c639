"""The VLA at full size and over a long episode. With random weights of the 4B's shapes, it needs 27 GB of disk."""

import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.bench.vla_walk import Walk
from appliance.evaluation.explaining import explained
from engines.layout import Layout
from engines.loading import open_engine
from engines.manifest import read_manifest
from engines.options import NATIVE_PRECISION
from engines.settings import PolicySettings
from engines.sizes import INSTRUCTION, SIZES

LONG_STEPS = 2000
SETTLED_STEPS = 200

T = TypeVar("T")


def run(options: Options) -> list[Benchmark]:
    with explained():
        return [*_long_episode(options), *_full_size(options)]


def _long_episode(options: Options) -> list[Benchmark]:
    """On a toy model, since what could grow is the same at any size: history, books and the runtime's buffers."""
    from engines.building.random_weights import write_random_engine

    engine = write_random_engine(options.folder / "toy", SIZES["toy"], options.progress)
    walk = Walk(options.seed, 150, options.camera)
    steps = max(options.trials or LONG_STEPS, SETTLED_STEPS + 1)
    options.progress(f"Walking {steps} steps with a toy model.")
    with closing(open_engine(engine, PolicySettings())) as policy:
        for step in range(steps):
            if step == SETTLED_STEPS:
                settled_mb = _memory_mb("VmRSS")
            frames = walk.frames(step % walk.steps)
            for frame in frames:
                frame[0, 0, :2] = divmod(step % 65536, 256)  # No frame comes twice.
            policy.act(frames, INSTRUCTION)
        growth_mb = _memory_mb("VmRSS") - settled_mb
    return [Benchmark("vla_memory_growth", "MB", growth_mb, None, f"from step {SETTLED_STEPS} to step {steps}")]


def _full_size(options: Options) -> list[Benchmark]:
    from engines.building.random_weights import write_random_bundle

    options.progress("Exporting a model of full size.")
    bundle = options.bundle or write_random_bundle(options.folder / "random weights", SIZES["4B"])
    engine = options.folder / "engine"
    export_mb = _apart(_export, bundle, engine)
    options.progress("Compiling it, and running a step.")
    step_s, step_mb = _apart(_first_step, engine, Walk(options.seed, 1, options.camera))
    manifest = read_manifest(engine)
    assert manifest.compiled is not None
    model = f"{manifest.parameters / 1e9:.1f} billion parameters in {manifest.precision}"
    cache_mb = Layout(manifest.architecture.model, "bf16").cache_bytes / 1e6
    largest_mb = max(file.size_bytes for file in manifest.files.values()) / 1e6
    return [
        Benchmark("vla_export_memory", "MB", export_mb, None, f"peak resident, {model}"),
        Benchmark("vla_largest_file", "MB", largest_mb, None, "ONNX itself holds at most 2,147"),
        Benchmark("vla_step_memory", "MB", step_mb, None, "resident after a step, apart from weights mapped from disk"),
        Benchmark("vla_first_step", "s", step_s, None, str(manifest.compiled)),
        Benchmark("vla_error", "cm", manifest.compiled.deviation.cm, None, "from the FP32 model in PyTorch"),
        Benchmark("vla_caches", "MB", cache_mb, None, "as allocated in 16 bits, once and for all"),
    ]


def _apart(job: Callable[..., T], *arguments: Any) -> T:
    """In a fresh process, so that its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def _export(bundle: Path, engine: Path) -> float:
    from engines.building.export import export_into
    from engines.building.folder import staged
    from engines.bundle import Bundle
    from engines.targets import find_target

    with staged(engine) as folder:
        export_into(folder, Bundle(bundle), NATIVE_PRECISION[find_target().device])
    return _memory_mb("VmHWM")


def _first_step(engine: Path, walk: Walk) -> tuple[float, float]:
    from engines.building.compile import compile_engine
    from engines.targets import find_target

    threads = len(os.sched_getaffinity(0))
    compile_engine(engine, find_target(), threads)
    with closing(open_engine(engine, PolicySettings(threads=threads))) as policy:
        began = time.perf_counter()
        policy.act(walk.frames(0), INSTRUCTION)
        return time.perf_counter() - began, _memory_mb("RssAnon")


def _memory_mb(key: str) -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[key].split()[0]) * 1024 / 1e6
