"""The VLA at full size. With random weights of the 4B's shapes, it needs 27 GB of disk."""

import os
import time
from contextlib import closing
from pathlib import Path

from appliance.evaluation.bench.processes import apart, status_mb
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.bench.vla_walk import Walk
from appliance.evaluation.explaining import explained
from engines.layout import Layout
from engines.loading import open_engine
from engines.manifest import read_manifest
from engines.options import NATIVE_PRECISION
from engines.settings import PolicySettings
from engines.sizes import INSTRUCTION, SIZES


def run(options: Options) -> list[Benchmark]:
    with explained():
        return _full_size(options)


def _full_size(options: Options) -> list[Benchmark]:
    from engines.building.random_weights import write_random_bundle

    options.progress("Exporting a model of full size.")
    bundle = options.bundle or write_random_bundle(options.folder / "random weights", SIZES["4B"])
    engine = options.folder / "engine"
    export_mb = apart(_export, bundle, engine)
    options.progress("Compiling it, and running a step.")
    step_s, step_mb = apart(_first_step, engine, Walk(options.seed, 1, options.camera))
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


def _export(bundle: Path, engine: Path) -> float:
    from engines.building.export import export_into
    from engines.building.folder import staged
    from engines.bundle import Bundle
    from engines.targets import find_target

    with staged(engine) as folder:
        export_into(folder, Bundle(bundle), NATIVE_PRECISION[find_target().device])
    return status_mb("VmHWM")


def _first_step(engine: Path, walk: Walk) -> tuple[float, float]:
    from engines.building.compile import compile_engine
    from engines.targets import find_target

    threads = len(os.sched_getaffinity(0))
    compile_engine(engine, find_target(), threads)
    with closing(open_engine(engine, PolicySettings(threads=threads))) as policy:
        began = time.perf_counter()
        policy.act(walk.frames(0), INSTRUCTION)
        return time.perf_counter() - began, status_mb("RssAnon")
