"""Runs 16-bit graphs on onnxruntime's CPU provider, which has no BF16 arithmetic.

Each operator computes in FP32 and rounds its result, as a GPU's kernels do.
"""

import ctypes

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper

NARROW = (TensorProto.BFLOAT16, TensorProto.FLOAT16)
MOVES_ONLY = {"Cast", "Constant", "Shape", "Gather", "Concat", "Reshape"}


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
                if types.get(name) in NARROW:
                    node.input[place] = f"wide input {index} {place}"
                    before.append(helper.make_node("Cast", [name], [node.input[place]], to=TensorProto.FLOAT))
            for place, name in enumerate(node.output):
                if types.get(name) in NARROW:
                    node.output[place] = f"wide output {index} {place}"
                    after.append(helper.make_node("Cast", [node.output[place]], [name], to=types[name]))
        nodes += [*before, node, *after]
    model.graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # It would drop the rounding.
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def run_on_bytes(session, inputs):
    """From each input's ONNX type, shape and bytes to each output's bytes. NumPy has no BF16 to pass."""
    binding = session.io_binding()
    for name, (element, shape, data) in inputs.items():
        binding.bind_input(name, "cpu", 0, element, shape, data.ctypes.data)
    names = [output.name for output in session.get_outputs()]
    for name in names:
        binding.bind_output(name)
    session.run_with_iobinding(binding)
    results = (ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes()) for value in binding.get_outputs())
    return {name: np.frombuffer(result, np.uint8) for name, result in zip(names, results, strict=True)}
