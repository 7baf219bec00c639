"""The `onnxruntime` back end. A CPU and CUDA take the same path: the caches are bound by address, wherever they lie."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from engines.backends.base import GRAPHS, Graph, Inputs, Outputs, Rows
from engines.errors import EngineError
from engines.layout import ACTIONS, Element, Layout
from engines.manifest import REBUILD, Manifest, graph_file
from engines.options import Device, Precision

VERSION: str = onnxruntime.__version__

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
ONNX_ELEMENT_TYPES: dict[Element, int] = {"float32": 1, "float16": 10, "bfloat16": 16}
FATAL_ONLY = 4  # Failures arrive as exceptions; the library's log would say each a second time.


class OnnxBackend:
    def __init__(self, folder: Path, manifest: Manifest, layout: Layout, device: Device, threads: int) -> None:
        check_support(manifest.precision, device)
        self.device = device
        self._layout = layout
        # Repacked weights multiply faster, but are a copy. Without, they stay in their file and the kernel pages them.
        memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        repack = sum(file.size_bytes for file in manifest.files.values()) < memory_bytes / 2
        with _failures(f"load {folder}", REBUILD):
            self._sessions = {
                graph: _session(str(folder / graph_file(graph, "fused")), device, threads, repack) for graph in GRAPHS
            }
            self._caches = {
                name: onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros(cache.size_bytes, np.uint8), device, 0)
                for name, cache in layout.caches.items()
            }
        self._addresses = {name: cache.data_ptr() for name, cache in self._caches.items()}

    def run(self, graph: Graph, inputs: Inputs, outputs: Outputs) -> None:
        with _failures(f"run the {graph} graph"):
            session = self._sessions[graph]
            binding = session.io_binding()
            # The binding does not own an array, so these must outlive the call.
            held = {name: np.ascontiguousarray(value) for name, value in inputs.items() if not isinstance(value, Rows)}
            for name, value in inputs.items():
                if isinstance(value, Rows):
                    binding.bind_input(name, *self._locate(value))
                else:
                    binding.bind_cpu_input(name, held[name])
            for name, rows in outputs.items():
                binding.bind_output(name, *self._locate(rows))
            binding.synchronize_inputs()
            session.run_with_iobinding(binding)
            binding.synchronize_outputs()

    def actions(self) -> NDArray[np.float32]:
        with _failures("read the head's output"):
            return np.array(self._caches[ACTIONS].numpy().view(np.float32))

    def close(self) -> None:
        self._sessions.clear()
        self._caches.clear()

    def _locate(self, rows: Rows) -> tuple[Device, int, int, tuple[int, ...], int]:
        layout = self._layout
        address = self._addresses[rows.cache] + layout.offset_bytes(rows)
        return self.device, 0, ONNX_ELEMENT_TYPES[layout.caches[rows.cache].element], layout.shape_of(rows), address


def best_device() -> Device:
    """CUDA if a session really gets it. The GPU wheel lists that provider even where there is no GPU."""
    if CUDA not in onnxruntime.get_available_providers():
        return "cpu"
    from onnxruntime.datasets import get_example

    try:
        _session(get_example("sigmoid.onnx"), "cuda", threads=1, repack=False)
    except Exception:  # The library's errors have no common base.
        return "cpu"
    return "cuda"


def check_support(precision: Precision, device: Device) -> None:
    if device == "cuda" and best_device() != "cuda":
        raise EngineError(
            "onnxruntime cannot use CUDA on this machine.",
            "Check the driver with `nvidia-smi`, and that CUDA and cuDNN are the versions onnxruntime-gpu needs. "
            "Or compile the engine with --device cpu.",
        )
    if (precision, device) == ("bf16", "cpu"):
        raise EngineError(
            "onnxruntime cannot run bf16 on a CPU.", "Compile it on a machine with CUDA, or use --precision fp32."
        )


def _session(path: str, device: Device, threads: int, repack: bool) -> onnxruntime.InferenceSession:
    onnxruntime.set_default_logger_severity(FATAL_ONLY)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    options.intra_op_num_threads = threads
    # Idle workers must sleep: the control loop shares these cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.inter_op.allow_spinning", "0")
    options.add_session_config_entry("session.disable_prepacking", "0" if repack else "1")
    # Its fusions for quantised graphs are written for integers, and break on FP8.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    # It would keep a plan for every combination of shapes, and ours seldom repeat.
    options.enable_mem_pattern = False
    # TF32 would give an fp32 engine the mantissa of fp16.
    providers = [(CUDA, {"use_tf32": "0"}), CPU] if device == "cuda" else [CPU]
    session = onnxruntime.InferenceSession(path, options, providers, enable_fallback=False)
    if device == "cuda" and CUDA not in session.get_providers():
        raise EngineError("the session fell back from CUDA to the CPU")
    return session


@contextmanager
def _failures(action: str, remedy: str = "Check free memory, then run `navd engine verify`.") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The library's errors have no common base.
        raise EngineError(f"onnxruntime could not {action}: {error}", remedy) from error
