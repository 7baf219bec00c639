"""The model as ONNX, without ever holding its weights.

The graphs are traced from an outline that has shapes only. Each weight is then read from the bundle, converted
and written to the data file in turn, so the largest tensor sets the memory needed and no size limit applies.
"""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import onnx_ir
import onnxscript.optimizer
import torch
from torch import Tensor, nn

from engines.backends.base import Graph
from engines.building import dialects, fp8
from engines.bundle import Bundle
from engines.errors import BadInput
from engines.layout import Axis, Layout, Port
from engines.manifest import graph_file, weights_file
from engines.model.vla import NavigationModel, published_name, read_parameter

INLINE_BYTES = 1024  # Runtimes read shapes and indices while they parse, so those stay in the graph.


def export(
    model: NavigationModel, layout: Layout, graph: Graph, bundle: Bundle, folder: Path, fp8_peaks: Mapping[str, float]
) -> None:
    """Write one graph in every dialect, and the bundle's weights once beside them."""
    part = model.get_submodule(graph)
    traced = _trace(part, layout.inputs[graph], list(layout.outputs[graph]))
    readers = {name: partial(_weight, bundle, f"{graph}.{name}", like) for name, like in part.named_parameters()}
    for name, read in readers.items():
        _read_later(traced.graph.initializers[name], read)
    onnxscript.optimizer.optimize(traced)
    for name, read in readers.items():
        if (peak := fp8_peaks.get(f"{graph}.{name}")) is not None:
            fp8.narrow(traced.graph, traced.graph.initializers[name], read, peak)
    for node in traced.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of the exporting machine.
    onnx_ir.external_data.unload_from_model(traced, folder, weights_file(graph), size_threshold_bytes=INLINE_BYTES)
    for dialect in dialects.spellings(traced):
        onnx_ir.save(traced, folder / graph_file(graph, dialect))


def _read_later(value: onnx_ir.Value, read: Callable[[], Tensor]) -> None:
    assert value.dtype is not None and value.shape is not None
    value.const_value = onnx_ir.LazyTensor(lambda: onnx_ir.tensor(read()), value.dtype, value.shape, name=value.name)


def _weight(bundle: Bundle, name: str, like: Tensor) -> Tensor:
    weight = read_parameter(bundle, name, like)
    if not all(extreme.isfinite() for extreme in weight.aminmax()):
        raise BadInput(
            f"{published_name(name)} in {bundle.folder} has values that are not finite as {like.dtype}.",
            "For fp16 or fp8, choose bf16 or fp32 instead. Otherwise the bundle is damaged: download it again.",
        )
    return weight


def _trace(module: nn.Module, inputs: Mapping[str, Port], outputs: list[str]) -> onnx_ir.Model:
    examples, shapes = [], torch.export.ShapesCollection()  # type: ignore[no-untyped-call]
    dimensions: dict[str, torch.export.Dim] = {}
    for port in inputs.values():
        examples.append(torch.empty(port.shape("usual"), dtype=getattr(torch, port.element), device="meta"))
        shapes[examples[-1]] = {
            index: dimensions.setdefault(axis.name, torch.export.Dim(axis.name))
            for index, axis in enumerate(port.axes)
            if isinstance(axis, Axis)
        }
    with _quiet():
        program = torch.onnx.export(
            module,
            tuple(examples),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=shapes.dynamic_shapes(module, tuple(examples)),  # type: ignore[no-untyped-call]
            opset_version=dialects.OPSET,
            optimize=False,  # That reads small weights, so it waits until they are there.
            verbose=False,
        )
    assert program is not None
    return program.model


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own deprecations and of packages that we do not use."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
