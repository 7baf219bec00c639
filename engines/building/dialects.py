"""One traced graph, with attention spelt as each runtime reads it best.

- `fused`: ONNX's Attention operator, for onnxruntime.
- `tensorrt`: the same for TensorRT 10.14 and later, with leave to split it up where no fused kernel fits, as in FP32.
  onnxruntime refuses that attribute.
- `primitive`: products and a softmax, for TensorRT 10.13, which has no such operator but knows this pattern.
"""

from collections.abc import Iterator

import onnx_ir
import torch
from onnx_ir.passes.common import NameFixPass

from engines.manifest import Dialect

OPSET = 23
PRIMITIVE_OPSET = 20  # The other operators that we use mean the same in both.


def spellings(model: onnx_ir.Model) -> Iterator[Dialect]:
    """Rewrite the model in place, and name each dialect as it is reached."""
    attentions = [node for node in model.graph if node.op_type == "Attention"]
    for node in attentions:
        for unused in ("softcap", "qk_matmul_output_mode"):  # The exporter writes their defaults; TensorRT has neither.
            node.attributes.pop(unused, None)
    NameFixPass()(model)
    yield "fused"
    _cast_bytes_first(model.graph)
    for node in attentions:
        node.attributes.add(onnx_ir.AttrInt64("TRT_decomposable", 1))
    yield "tensorrt"
    for node in attentions:
        _spell_out(model.graph, node)
    model.opset_imports[""] = PRIMITIVE_OPSET
    NameFixPass()(model)
    yield "primitive"


def _cast_bytes_first(graph: onnx_ir.Graph) -> None:
    """TensorRT lets no layer but a cast read an input of bytes, and the exporter takes the batch's size from it."""
    for pixels in (value for value in graph.inputs if value.dtype == onnx_ir.DataType.UINT8):
        (cast,) = (node for node in pixels.consumers() if node.op_type == "Cast")
        for node in set(pixels.consumers()) - {cast}:
            node.replace_input_with(0, cast.outputs[0])
    graph.sort()


def _spell_out(graph: onnx_ir.Graph, attention: onnx_ir.Node) -> None:
    queries, keys, values, *mask = (value for value in attention.inputs if value is not None)
    assert queries.shape is not None and keys.shape is not None and queries.dtype is not None
    _, heads, _, head_size = queries.shape
    key_heads = keys.shape[1]
    assert isinstance(heads, int) and isinstance(key_heads, int) and isinstance(head_size, int)
    tape = onnx_ir.tape.Tape()

    def constant(tensor: torch.Tensor) -> onnx_ir.Value:
        return tape.op("Constant", [], {"value": onnx_ir.tensor(tensor)})

    if key_heads < heads:
        shared = constant(torch.arange(heads) // (heads // key_heads))
        keys, values = (tape.op("Gather", [value, shared], {"axis": 1}) for value in (keys, values))
    scale = torch.full((1, 1, 1, 1), head_size**-0.5, dtype=getattr(torch, queries.dtype.numpy().name))
    scaled = tape.op("Mul", [queries, constant(scale)])
    scores = tape.op("MatMul", [scaled, tape.op("Transpose", [keys], {"perm": [0, 1, 3, 2]})])
    if mask:
        scores = tape.op("Add", [scores, *mask])
    attended = tape.op("MatMul", [tape.op("Softmax", [scores], {"axis": -1}), values])
    onnx_ir.convenience.replace_nodes_and_values(
        graph, attention, [attention], tape.nodes, attention.outputs[:1], [attended]
    )
