"""What this machine can run an engine on. Only the chosen back end's libraries are imported."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from engines.backends.base import Backend
from engines.errors import BadInput, EngineError
from engines.layout import Layout
from engines.manifest import Manifest, Target
from engines.options import Device, Precision, Runtime

COMPILE = "navd engine compile"


def runtime_for(backend: Runtime | None, device: Device | None) -> Runtime:
    """By default the fastest that is installed."""
    if (backend, device) == ("tensorrt", "cpu"):
        raise BadInput("TensorRT does not run on a CPU.", "Leave out --backend or --device.")
    return backend or ("tensorrt" if device != "cpu" and find_spec("tensorrt") else "onnxruntime")


def find_target(backend: Runtime | None = None, device: Device | None = None) -> Target:
    if runtime_for(backend, device) == "tensorrt":
        from engines.backends.tensorrt import gpu

        return Target(backend="tensorrt", backend_version=gpu.VERSION, device="cuda", gpu=gpu.find_gpu().name)
    from engines.backends import onnx_runtime

    device = device or onnx_runtime.best_device()
    return Target(backend="onnxruntime", backend_version=onnx_runtime.VERSION, device=device)


def check_support(target: Target, precision: Precision) -> None:
    if target.backend == "onnxruntime":
        from engines.backends import onnx_runtime

        onnx_runtime.check_support(precision, target.device)


def open_backend(folder: Path, manifest: Manifest, target: Target, layout: Layout, threads: int) -> Backend:
    if target.backend == "onnxruntime":
        from engines.backends.onnx_runtime import OnnxBackend

        return OnnxBackend(folder, manifest, layout, target.device, threads)
    here = find_target("tensorrt")
    if (here.backend_version, here.gpu) != (target.backend_version, target.gpu):
        remedy = f"Run {typed(COMPILE, folder)} on this machine."
        raise EngineError(f"{folder} was compiled for {target}, but this machine has {here}.", remedy)
    from engines.backends.tensorrt.runtime import TensorRtBackend

    return TensorRtBackend({graph: folder / target.plan_file(graph) for graph in target.plans}, layout)


def typed(command: str, *arguments: object) -> str:
    """A command for a message, quoted so that it can be pasted."""
    return f"`{command} {shlex.join(map(str, arguments))}`"


@contextmanager
def offering_onnxruntime(backend: Runtime, command: str, *arguments: object) -> Iterator[None]:
    """Whatever goes wrong with TensorRT, the export has a second way to run."""
    try:
        yield
    except EngineError as error:
        if backend == "tensorrt" and not isinstance(error, BadInput):
            offer = f"{typed(command, *arguments, '--backend', 'onnxruntime')} runs the same export without TensorRT."
            error.remedy = f"{error.remedy} {offer}".lstrip()
        raise
