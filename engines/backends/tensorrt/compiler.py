"""From an exported graph to a plan for this GPU."""

import os
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from engines.backends.base import Graph
from engines.backends.tensorrt.gpu import LOG, RELEASE, VERSION, Gpu, find_gpu, require, trt
from engines.errors import EngineError
from engines.layout import Port
from engines.manifest import Dialect, graph_file
from engines.user_cache import cache_folder

DIALECT: Dialect = "tensorrt" if RELEASE >= (10, 14) else "primitive"
PROGRESS_PERIOD_S = 5.0

# On a Thor, TensorRT fuses the gate and up projections into a kernel that computes nonsense, and reports no error.
# NVIDIA's own builder for Jetson sets these switches of the graph compiler, the first against that fusion.
SWITCHES_VARIABLE = "__LUNOWUD"
SWITCHES = ["-peep:fc_h_fusion=off"] + (
    ["-peep:match_dual_gemm=off"]
    if RELEASE < (10, 15)
    else ["-mlir:autotune:num_threads=1", "-mlir:collective:fp4=off", "-cask_fusion:async_policy=1"]
)


def compile_graph(
    folder: Path, graph: Graph, inputs: Mapping[str, Port], plan: Path, progress: Callable[[str], None]
) -> None:
    gpu = find_gpu()
    with _compiler_switches(), gpu.current():
        builder = trt.Builder(LOG)
        # The graph's own types then decide every layer's precision. From version 11 on there is no other way.
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, LOG)  # It owns the weights, so it must live until the plan is built.
        source = folder / graph_file(graph, DIALECT)
        if not parser.parse_from_file(str(source)):
            reasons = "; ".join(str(parser.get_error(index)) for index in range(min(parser.num_errors, 3)))
            raise EngineError(f"TensorRT {VERSION} cannot read {source.name}: {reasons}.")

        config = builder.create_builder_config()
        config.clear_flag(trt.BuilderFlag.TF32)  # It would give an fp32 engine the mantissa of fp16.
        profile = builder.create_optimization_profile()
        for name, port in inputs.items():
            profile.set_shape(name, port.shape("least"), port.shape("usual"), port.shape("most"))
        require(config.add_optimization_profile(profile) == 0, "take the range of input shapes")
        config.progress_monitor = monitor = _Monitor(graph, progress)
        with _timing_cache(config, gpu), monitor.catching_signals():
            serialised = builder.build_serialized_network(network, config)
        plan.write_bytes(require(serialised, f"compile the {graph} graph"))


class _Monitor(trt.IProgressMonitor):  # type: ignore[misc]
    def __init__(self, graph: Graph, progress: Callable[[str], None]) -> None:
        super().__init__()
        self.interrupted = False
        self._graph, self._progress = graph, progress
        self._steps: dict[str, int] = {}
        self._due_s = 0.0

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """No exception passes through TensorRT. So Ctrl-C ends the build by `step_complete`, and is raised after it."""

        def note(*_: object) -> None:
            self.interrupted = True

        with ExitStack() as handlers:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    handlers.callback(signal.signal, number, signal.signal(number, note))
            yield
        if self.interrupted:
            raise KeyboardInterrupt

    def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
        self._steps[phase_name] = num_steps

    def step_complete(self, phase_name: str, step: int) -> bool:
        if time.monotonic() >= self._due_s:
            self._due_s = time.monotonic() + PROGRESS_PERIOD_S
            self._progress(f"  {self._graph}: {phase_name}, {step + 1} of {self._steps.get(phase_name, '?')}")
        return not self.interrupted

    def phase_finish(self, phase_name: str) -> None:
        self._steps.pop(phase_name, None)


@contextmanager
def _compiler_switches() -> Iterator[None]:
    before = os.environ.get(SWITCHES_VARIABLE)
    os.environ[SWITCHES_VARIABLE] = " ".join([*(before or "").split(), *SWITCHES])
    try:
        yield
    finally:
        del os.environ[SWITCHES_VARIABLE]
        if before is not None:
            os.environ[SWITCHES_VARIABLE] = before


@contextmanager
def _timing_cache(config: Any, gpu: Gpu) -> Iterator[None]:
    """Kernel timings, which the next build of any engine reuses. Losing them costs only time, so nothing here fails."""
    file = cache_folder() / re.sub(r"[^\w.]+", "-", f"tensorrt {VERSION} {gpu.name}.timing")
    cache = None
    with suppress(OSError):
        cache = config.create_timing_cache(file.read_bytes())
    if cache is None or not config.set_timing_cache(cache, False):
        cache = config.create_timing_cache(b"")
        config.set_timing_cache(cache, False)
        LOG.errors.clear()
    yield
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_suffix(f".{os.getpid()}")
        draft.write_bytes(config.get_timing_cache().serialize())
        draft.replace(file)
