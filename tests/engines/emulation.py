"""Runs BF16 graphs on onnxruntime's CPU provider, which has no BF16 arithmetic.

Each operator computes in FP32 and rounds its result to BF16, as a GPU's kernels do.
"""

import onnx
import onnxruntime
from onnx import TensorProto, helper

MOVES_ONLY = {"Cast", "Constant", "Shape"}


def emulate(model):
    """A session with the model's own inputs and outputs."""
    model = onnx.shape_inference.infer_shapes(model, strict_mode=True)
    graph = model.graph
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.output, *graph.value_info)}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    nodes = []
    for index, node in enumerate(graph.node):
        before, after = [], []
        if node.op_type not in MOVES_ONLY:
            for place, name in enumerate(node.input):
                if types.get(name) == TensorProto.BFLOAT16:
                    node.input[place] = f"wide input {index} {place}"
                    before.append(helper.make_node("Cast", [name], [node.input[place]], to=TensorProto.FLOAT))
            for place, name in enumerate(node.output):
                if types.get(name) == TensorProto.BFLOAT16:
                    node.output[place] = f"wide output {index} {place}"
                    after.append(helper.make_node("Cast", [node.output[place]], [name], to=TensorProto.BFLOAT16))
        nodes += [*before, node, *after]
    model.graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # It would drop the rounding.
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
