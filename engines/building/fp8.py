"""FP8 for the linear layers of the language model, which do two thirds of a step's arithmetic.

Each gets one scale for its weight and one for its input, written into the graph as QuantizeLinear and DequantizeLinear
nodes. TensorRT fuses those into an FP8 product. The vision tower, attention and the head stay in 16 bits.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import onnx_ir
import torch
from torch import Tensor, nn

from engines.errors import EngineError
from engines.model.vla import NavigationModel

FP8 = torch.float8_e4m3fn
LARGEST = torch.finfo(FP8).max
HEADROOM = 2.0  # For inputs beyond those of the calibration. In a float format it costs no precision.
LEAST_SCALE = 2.0**-14  # FP16's smallest normal number.


@contextmanager
def watching(model: NavigationModel) -> Iterator[dict[str, float]]:
    """The largest input that each layer meets during the block, by the name of its weight."""
    peaks: dict[str, float] = {}

    def note(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        peaks[name] = max(float(inputs[0].abs().max()), peaks.get(name, 0.0))

    with ExitStack() as hooks:
        for path, module in model.language.decoder.named_modules(prefix="language.decoder"):
            if isinstance(module, nn.Linear):
                hooks.enter_context(module.register_forward_pre_hook(partial(note, f"{path}.weight")))
        yield peaks


def narrow(graph: onnx_ir.Graph, weight: onnx_ir.Value, read: Callable[[], Tensor], input_peak: float) -> None:
    """Store a weight in FP8, and send both operands of its product through that format."""
    if not input_peak <= torch.finfo(torch.float16).max:
        raise EngineError(f"The input of {weight.name} reaches {input_peak:.3g}, which overflows.", "Use bf16.")
    (product,) = weight.consumers()
    weight_scale = _scale(float(read().abs().max()))
    assert weight.shape is not None
    weight.dtype = stored_as = onnx_ir.DataType.FLOAT8E4M3FN
    weight.const_value = onnx_ir.LazyTensor(
        lambda: onnx_ir.tensor((read().float() / weight_scale).to(FP8)), stored_as, weight.shape, name=weight.name
    )

    def constant(name: str, value: float, dtype: torch.dtype) -> onnx_ir.Value:
        tensor = onnx_ir.tensor(torch.tensor(value).to(dtype), name=f"{weight.name}.{name}")
        stored = onnx_ir.val(tensor.name, const_value=tensor)
        graph.register_initializer(stored)
        return stored

    zero = constant("zero", 0.0, FP8)
    input_format = [constant("input_scale", _scale(HEADROOM * input_peak), torch.float16), zero]
    narrowed = onnx_ir.node("QuantizeLinear", [product.inputs[0], *input_format])
    operands = [
        onnx_ir.node("DequantizeLinear", [narrowed.outputs[0], *input_format]),
        onnx_ir.node("DequantizeLinear", [weight, constant("scale", weight_scale, torch.float16), zero]),
    ]
    graph.insert_before(product, [narrowed, *operands])
    for place, operand in enumerate(operands):
        product.replace_input_with(place, operand.outputs[0])


def _scale(peak: float) -> float:
    """A power of two, so that scaling itself rounds nothing."""
    return 2.0 ** math.ceil(math.log2(max(peak / LARGEST, LEAST_SCALE)))
