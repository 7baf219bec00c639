"""The `onnxruntime` back end, on a CPU or on CUDA."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from engines.backends.base import Device, LanguageInputs, Precision, VisionInputs
from engines.errors import EngineError
from engines.manifest import LANGUAGE_GRAPH, REBUILD, VISION_GRAPH, Manifest

VERSION: str = onnxruntime.__version__

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
ONNX_ELEMENT_TYPES: dict[Precision, int] = {"fp32": 1, "fp16": 10, "bf16": 16}
FATAL_ONLY = 4  # Failures arrive as exceptions; the library's log would say each a second time.


class OnnxBackend:
    def __init__(self, folder: Path, manifest: Manifest, device: Device, threads: int) -> None:
        check_support(manifest.precision, device)
        self.device = device
        with _failures(f"load {folder}", REBUILD):
            self._vision = _session(str(folder / VISION_GRAPH), device, threads)
            self._language = _session(str(folder / LANGUAGE_GRAPH), device, threads)
            # One token long, and never read: `remembered` is empty whenever this stands in.
            shape = manifest.architecture.model.text_config.memory_shape(tokens=1)
            self._no_memory = onnxruntime.OrtValue.ortvalue_from_shape_and_type(
                list(shape), ONNX_ELEMENT_TYPES[manifest.precision], device
            )

    def vision(self, inputs: VisionInputs) -> NDArray[np.float32]:
        with _failures("run the vision tower"):
            return np.asarray(self._vision.run(None, inputs._asdict())[0])

    def language(self, inputs: LanguageInputs, memory: object | None) -> tuple[NDArray[np.float32], object]:
        with _failures("run the language model"):
            binding = self._language.io_binding()
            arrays = {name: np.ascontiguousarray(array) for name, array in inputs._asdict().items()}
            for name, array in arrays.items():
                binding.bind_cpu_input(name, array)
            binding.bind_ortvalue_input("memory", self._no_memory if memory is None else memory)
            binding.bind_output("actions", "cpu")
            binding.bind_output("next_memory", self.device)
            self._language.run_with_iobinding(binding)
            actions, memory = binding.get_outputs()
            return actions.numpy().copy(), memory


def best_device() -> Device:
    """CUDA if a session really gets it. The GPU wheel lists that provider even where there is no GPU."""
    if CUDA not in onnxruntime.get_available_providers():
        return "cpu"
    from onnxruntime.datasets import get_example

    try:
        _session(get_example("sigmoid.onnx"), "cuda", threads=1)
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


def _session(path: str, device: Device, threads: int) -> onnxruntime.InferenceSession:
    onnxruntime.set_default_logger_severity(FATAL_ONLY)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    options.intra_op_num_threads = threads
    # Idle workers must sleep: the control loop shares these cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.inter_op.allow_spinning", "0")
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
