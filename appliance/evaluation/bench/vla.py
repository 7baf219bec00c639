"""A step of the VLA beside the authors' method, on the same weights, frames, threads and precision."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from appliance.errors import NavdError
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.bench.vla_timing import Clock, Stopwatch, Timing, spread, time_walk
from appliance.evaluation.bench.vla_walk import Walk
from appliance.evaluation.explaining import explained
from appliance.field.drills.evidence import percentile
from engines.architecture import RETAINED_STEPS
from engines.loading import open_bundle, open_engine
from engines.local import LocalPolicy
from engines.manifest import read_manifest
from engines.options import NATIVE_PRECISION, Device, Precision
from engines.probe import BOUNDS, deviation
from engines.settings import PolicySettings
from engines.sizes import INSTRUCTION, SIZES

STEPS = 150
CPU_SAMPLE = 24  # Of the late steps. A GPU runs them all.
FEW = 4  # For what hardly varies from step to step, or is of less interest.


@dataclass(frozen=True)
class Stretch:
    """The timings of the early steps, or of the late."""

    exact: list[Timing]
    fast: list[Timing]
    ahead: list[Timing]
    unprepared: list[Timing]
    baseline: list[Timing]


def run(options: Options) -> list[Benchmark]:
    with explained():
        return _measure(options)


def _measure(options: Options) -> list[Benchmark]:
    threads, say = len(os.sched_getaffinity(0)), options.progress
    bundle, engine = _model(options, threads)
    say(f"Rendering {STEPS} steps through flat-{options.seed}.")
    walk = Walk(options.seed, STEPS, options.camera)
    early, late = range(RETAINED_STEPS), range(RETAINED_STEPS, STEPS)

    with closing(_open(bundle, engine, PolicySettings(threads=threads))) as loaded:
        device = loaded.runner.backend.device
        on_gpu, precision = device == "cuda", read_manifest(engine).precision if engine else NATIVE_PRECISION[device]
        # On one core, CPU time is what a quiet machine's clock would show, whatever else is running.
        clock: Clock = time.process_time if threads == 1 and not on_gpu else time.perf_counter
        stopwatch = loaded.runner.backend = Stopwatch(loaded.runner.backend, loaded.architecture.model, clock)
        rehearsal = time_walk(loaded, stopwatch, walk, INSTRUCTION, (), ())
        work = [step.after.operations for step in rehearsal]
        count = options.trials or (STEPS if on_gpu else CPU_SAMPLE)
        samples = [spread(early, work, count if on_gpu else min(count, FEW)), spread(late, work, count)]
        few = [spread(steps, work, min(count, FEW)) for steps in (early, late)]
        witness = rehearsal[few[1][0]].prediction.inputs["steps"]

        theirs = {}
        if not (absence := _why_no_baseline(bundle, engine, device)):
            assert bundle
            say("Timing the authors' method.")
            retained = {step: rehearsal[step].prediction.inputs["steps"] for step in (*few[0], *few[1])}
            theirs = _baseline(bundle, precision, device, threads, clock, walk, retained)
        say("Timing a step without caches.")
        _uncached(loaded, stopwatch, walk, witness)  # Its first run grows the runtime's buffers.
        uncached, waypoints = _uncached(loaded, stopwatch, walk, witness)
        say("Timing exact mode.")
        exact = time_walk(loaded, stopwatch, walk, INSTRUCTION, (), {*samples[0], *samples[1]})
        say("Timing fast mode.")
        eager = loaded.sibling(PolicySettings(mode="fast"))
        ahead_work = [step.ahead.operations for step in time_walk(eager, stopwatch, walk, INSTRUCTION, (), ())]
        prepared = [spread(steps, ahead_work, count if on_gpu else min(count, FEW)) for steps in (early, late)]
        fast = time_walk(eager, stopwatch, walk, INSTRUCTION, {*prepared[0], *prepared[1]}, range(STEPS))
        setting = f"{loaded.info.name}, {loaded.info.backend}, {threads} thread{'s' * (threads > 1)}"

    stretches = [
        Stretch(
            [exact[step].after for step in sample],
            [fast[step].after for step in steps],
            [fast[step].ahead for step in ahead],
            [Timing(fast[step].ahead.total_s + fast[step].after.total_s) for step in ahead],
            [theirs[step][0] for step in compared if theirs],
        )
        for steps, sample, ahead, compared in zip((early, late), samples, prepared, few, strict=True)
    ]
    width, height = options.camera
    say(f"Measured {setting}, four {width}x{height} cameras. {absence}".rstrip())
    benchmarks = [*_rows(stretches[1], "", f"steps 17-{STEPS}"), *_rows(stretches[0], "_early", "steps 1-16")]
    base = theirs[few[1][0]] if theirs else None
    apart = deviation(waypoints, base[1]) if base else None
    if apart and apart.cm > 2 * BOUNDS[precision].cm:  # Either side may be off by the bound.
        raise NavdError(f"Our waypoints are {apart} from the baseline's, so the two times cannot be compared.")
    if theirs and precision == "fp8":
        say("Stock transformers has no FP8, so the baseline ran in fp16.")
    third = len(late) // 3
    first, last = (fmean(rehearsal[step].after.host_s for step in part) for part in (late[:third], late[-third:]))
    benchmarks += [
        Benchmark(
            "vla_host_growth",
            "x",
            last / first,
            None,
            "host CPU, graphs skipped: last third of the late steps over the first",
        ),
        Benchmark(
            "vla_uncached", "ms", 1e3 * uncached.total_s, base and 1e3 * base[0].total_s, "one late step in full"
        ),
        Benchmark(
            "vla_agreement",
            "cm",
            apart.cm if apart else None,
            None,
            absence or "between our waypoints and the baseline's, at that step",
        ),
    ]
    if on_gpu and engine and bundle and theirs:
        benchmarks.append(_on_torch(bundle, walk, threads, stretches[1].baseline))
    return benchmarks


def _rows(stretch: Stretch, suffix: str, steps: str) -> list[Benchmark]:
    def mean(name: str, ours: Sequence[Timing], part: Callable[[Timing], float], what: str) -> Benchmark:
        baseline = 1e3 * fmean(map(part, stretch.baseline)) if stretch.baseline else None
        method = f"{what}, mean of {len(ours)} (baseline: {len(stretch.baseline)}) of {steps}"
        return Benchmark(f"vla_{name}{suffix}", "ms", 1e3 * fmean(map(part, ours)), baseline, method)

    def stages(mode: str, ours: Sequence[Timing]) -> list[Benchmark]:
        return [
            mean(f"{mode}_vision", ours, lambda timing: timing.graph_s["vision"], "vision tower"),
            mean(f"{mode}_language", ours, lambda timing: timing.graph_s["language"], "language model"),
        ]

    exact = mean("exact", stretch.exact, lambda timing: timing.total_s, "a whole step")
    work = mean("exact_work", stretch.exact, lambda timing: timing.operations / 1e12, "counted from shapes")
    latest_ms = 1e3 * percentile([timing.total_s for timing in stretch.fast], 95)
    return [
        mean("host", stretch.exact, lambda timing: timing.host_s, "host CPU in exact mode"),
        exact,
        *stages("exact", stretch.exact),
        replace(work, unit="GFLOP"),
        Benchmark(f"vla_fast{suffix}", "ms", latest_ms, exact.baseline, f"frames to waypoints, p95 of {steps}"),
        mean("fast_host", stretch.fast, lambda timing: timing.host_s, "host CPU after the frames"),
        *stages("fast", stretch.fast),
        replace(mean("fast_ahead", stretch.ahead, lambda timing: timing.total_s, "before the frames"), baseline=None),
        mean("fast_unprepared", stretch.unprepared, lambda timing: timing.total_s, "with no idle time to work ahead"),
    ]


def _model(options: Options, threads: int) -> tuple[Path | None, Path | None]:
    """The bundle and its engine. One of them may be missing."""
    if options.engine:
        return options.bundle, options.engine
    from engines.building.compile import compile_engine
    from engines.building.export import export_into
    from engines.building.folder import staged
    from engines.building.random_weights import write_random_bundle
    from engines.bundle import Bundle
    from engines.targets import find_target

    bundle = options.bundle or write_random_bundle(options.folder / "random weights", SIZES[options.size])
    if options.on_torch:
        return bundle, None
    engine, target = options.folder / "engine", find_target()
    with staged(engine) as folder:
        export_into(folder, Bundle(bundle), NATIVE_PRECISION[target.device], options.progress)
        compile_engine(folder, target, threads, options.progress)
    return bundle, engine


def _open(bundle: Path | None, engine: Path | None, settings: PolicySettings) -> LocalPolicy:
    if engine:
        return open_engine(engine, settings)
    assert bundle
    return open_bundle(bundle, settings)


def _uncached(
    policy: LocalPolicy, stopwatch: Stopwatch, walk: Walk, retained: Sequence[int]
) -> tuple[Timing, NDArray[np.float64]]:
    policy.reset(seed=0)
    for step in range(retained[-1]):
        policy.observe(walk.frames(step))
    frames = walk.frames(retained[-1])
    with stopwatch.timing(skip=False) as timing:
        prediction = policy.act(frames, INSTRUCTION)
    return timing, prediction.waypoints


def _why_no_baseline(bundle: Path | None, engine: Path | None, device: Device) -> str:
    if bundle is None:
        return "For a baseline, give the engine's bundle as --bundle."
    if not (find_spec("transformers") and find_spec("torch")):
        return "For a baseline, install transformers and navd's `export` extra."
    from engines.backends.pytorch import best_device
    from engines.bundle import Bundle

    if engine and Bundle(bundle).weights_sha256() != read_manifest(engine).weights_sha256:
        return f"There is no baseline, since {engine} was not built from {bundle}."
    return "" if device in ("cpu", best_device()) else "For a baseline, install a PyTorch that can use this GPU."


def _baseline(
    bundle: Path,
    precision: Precision,
    device: Device,
    threads: int,
    clock: Clock,
    walk: Walk,
    retained: Mapping[int, Sequence[int]],
) -> dict[int, tuple[Timing, NDArray[np.float64]]]:
    """Its timing and waypoints at some steps, each with the history that we retained."""
    from appliance.evaluation.bench.vla_baseline import AuthorsMethod
    from engines.bundle import Bundle

    method = AuthorsMethod(Bundle(bundle), precision, device, threads, clock)
    histories = {step: {number: walk.frames(number) for number in seen} for step, seen in retained.items()}
    # A first call is slow, and on a GPU so is the first with each shape.
    for history in histories.values() if device == "cuda" else [{0: walk.frames(0)}]:
        method.step(history, INSTRUCTION)
    return {step: method.step(history, INSTRUCTION) for step, history in histories.items()}


def _on_torch(bundle: Path, walk: Walk, threads: int, baseline: Sequence[Timing]) -> Benchmark:
    """With the baseline's own runtime, what is left is the gain of the method."""
    with closing(open_bundle(bundle, PolicySettings(threads=threads))) as policy:
        stopwatch = policy.runner.backend = Stopwatch(
            policy.runner.backend, policy.architecture.model, time.perf_counter
        )
        late = time_walk(policy, stopwatch, walk, INSTRUCTION, (), range(STEPS))[RETAINED_STEPS:]
    ours, theirs = (1e3 * fmean(timing.total_s for timing in side) for side in ([s.after for s in late], baseline))
    return Benchmark("vla_exact_torch", "ms", ours, theirs, f"the torch back end in bf16, steps 17-{STEPS}")
