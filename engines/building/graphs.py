"""The model as ONNX, without ever holding its weights.

The graphs are traced from an outline that has shapes only. Each weight is then read from the bundle, converted
and written to the data file in turn, so the largest tensor sets the memory needed and no size limit applies.
"""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import onnx_ir
import onnxscript.optimizer
import torch
from torch import Tensor, nn

from engines.architecture import PATCH_VALUES
from engines.backends.base import LanguageInputs, VisionInputs
from engines.bundle import Bundle
from engines.errors import BadInput
from engines.manifest import WEIGHTS_SUFFIX
from engines.model.vla import NavigationModel, published_name, read_parameter

OPSET = 20  # From 23 on, attention exports as one operator, which JetPack 7.1's TensorRT cannot read.


def trace_vision(model: NavigationModel) -> onnx_ir.Model:
    examples = (_example(torch.uint8, 3, 24, PATCH_VALUES), _example(torch.int64, 24, 2))
    axes = ({0: "images", 1: "patches"}, {0: "patches"})
    return _trace(model.vision, examples, axes, VisionInputs._fields, ["features"])


def trace_language(model: NavigationModel) -> onnx_ir.Model:
    config = model.architecture.model
    examples = (
        _example(torch.int64, 11),
        _example(torch.int64, 11, 3),
        _example(torch.float32, 11, *config.feature_shape),
        _example(torch.int64, 13),
        _example(model.dtype, *config.text_config.memory_shape(tokens=17)),
    )
    axes = ({0: "tokens"}, {0: "tokens"}, {0: "tokens"}, {0: "earlier_tokens"}, {2: "memory_tokens"})
    return _trace(model.language, examples, axes, [*LanguageInputs._fields, "memory"], ["actions", "next_memory"])


def save(graph: onnx_ir.Model, model: NavigationModel, part: str, bundle: Bundle, path: Path) -> None:
    """Write a traced part of the model, `vision` or `language`, with the bundle's weights in a file beside it."""
    for name, like in model.get_submodule(part).named_parameters():
        value = graph.graph.initializers[name]
        assert value.dtype is not None
        read: Callable[[], onnx_ir.TensorProtocol] = partial(_weight, bundle, f"{part}.{name}", like)
        value.const_value = onnx_ir.LazyTensor(read, value.dtype, onnx_ir.Shape(like.shape), name=name)
    onnxscript.optimizer.optimize(graph)
    for node in graph.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of the exporting machine.
    onnx_ir.save(graph, path, external_data=path.name + WEIGHTS_SUFFIX)


def _weight(bundle: Bundle, name: str, like: Tensor) -> onnx_ir.TensorProtocol:
    weight = read_parameter(bundle, name, like)
    if not all(extreme.isfinite() for extreme in weight.aminmax()):
        raise BadInput(
            f"{published_name(name)} in {bundle.folder} has values that are not finite as {like.dtype}.",
            "For fp16, choose bf16 or fp32 instead. Otherwise the bundle is damaged: download it again.",
        )
    return onnx_ir.tensor(weight)


def _example(dtype: torch.dtype, *shape: int) -> Tensor:
    return torch.empty(shape, dtype=dtype, device="meta")


def _trace(
    module: nn.Module,
    examples: tuple[Tensor, ...],
    dynamic_axes: tuple[dict[int, str], ...],
    inputs: Sequence[str],
    outputs: Sequence[str],
) -> onnx_ir.Model:
    with _quiet():
        program = torch.onnx.export(
            module,
            examples,
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=dynamic_axes,
            opset_version=OPSET,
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
