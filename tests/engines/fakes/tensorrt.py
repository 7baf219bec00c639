"""A strict stand-in for TensorRT, which really runs the graphs. It has only the names that navd uses.

It holds its caller to the documented rules on operators, types, profiles, alignment and the order of calls, fails as
TensorRT does (False or None, and a line to the logger), and has the Thor's silent miscompile.
FAKE_TENSORRT is the version that it plays.
"""

import enum
import itertools
import math
import os
import pickle
import weakref

import numpy as np
import onnx
from onnx import TensorProto, helper
from pycuda import driver

from tests.engines.emulation import emulate, run_on_bytes

__version__ = os.environ.get("FAKE_TENSORRT", "10.13.3.9")
_RELEASE = tuple(map(int, __version__.split(".")[:2]))
# From the operator table of TensorRT's ONNX parser: those that a transformer might need.
_OPERATORS = {
    *("Add", "Sub", "Mul", "Div", "Neg", "Pow", "Sqrt", "Floor", "Min", "Clip", "Sin", "Cos", "Equal", "Greater"),
    *("Where", "Cast", "Constant", "Range", "Shape", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split"),
    *("Concat", "Gather", "Expand", "Gemm", "MatMul", "Softmax", "Sigmoid", "Gelu", "LayerNormalization"),
    *("ReduceMean", "ReduceSum", "QuantizeLinear", "DequantizeLinear", *["Attention"] * (_RELEASE >= (10, 14))),
}
_NEWEST_OPSET = 24 if _RELEASE >= (10, 14) else 22
builds = []  # For each: the operators, and whether the timing cache knew the graph.
faults = set()  # "build" and "miscompile"

NetworkDefinitionCreationFlag = enum.Enum(
    "NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": int(_RELEASE < (11,))}, type=int
)


class BuilderFlag(enum.Enum):
    TF32 = enum.auto()


class DataType(enum.Enum):
    FLOAT = TensorProto.FLOAT
    HALF = TensorProto.FLOAT16
    BF16 = TensorProto.BFLOAT16
    INT64 = TensorProto.INT64
    UINT8 = TensorProto.UINT8


class ILogger:
    class Severity(enum.Enum):
        INTERNAL_ERROR = 0
        ERROR = 1

    def __init__(self):
        self._constructed = True

    def log(self, severity, msg):
        raise NotImplementedError


class IProgressMonitor:
    def __init__(self):
        self._constructed = True

    def phase_start(self, phase_name, parent_phase, num_steps):
        raise NotImplementedError

    def step_complete(self, phase_name, step):
        raise NotImplementedError

    def phase_finish(self, phase_name):
        raise NotImplementedError


class INetworkDefinition:
    __slots__ = ("_model", "_parser")


class OnnxParser:
    def __init__(self, network, logger):
        assert logger._constructed
        self._network, self._errors = network, []

    @property
    def num_errors(self):
        return len(self._errors)

    def get_error(self, index):
        return self._errors[index]

    def parse_from_file(self, model):
        assert type(model) is str
        graph = onnx.load(model)
        self._errors = list(_objections(graph))
        if not self._errors:
            onnx.checker.check_model(graph, full_check=True)  # Strong typing: no operator may mix its operands' types.
            self._network._model, self._network._parser = graph, weakref.ref(self)
        return not self._errors


def _objections(model):
    if [(opset.domain, opset.version <= _NEWEST_OPSET) for opset in model.opset_import] != [("", True)]:
        yield "unsupported opset"
    values = {value.name: value.type.tensor_type for value in (*model.graph.input, *model.graph.value_info)}
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        known = [values[name] for name in node.input if name in values]
        if node.op_type not in _OPERATORS:
            yield f"no importer for {node.op_type}"
        if node.op_type != "Cast" and any(value.elem_type == TensorProto.UINT8 for value in known):
            yield "UINT8 must be cast before any other layer reads it"
        if node.op_type.startswith("Reduce") and node.input[1] not in constants:
            yield "axes must be an initializer"
        if node.op_type.endswith("uantizeLinear") and onnx.numpy_helper.to_array(constants[node.input[2]]) != 0:
            yield "the zero point must be zero"
        if node.op_type == "Attention":
            if len(node.output) > 1 or len(node.input) > 4 or any(len(value.shape.dim) != 4 for value in known):
                yield "Attention takes Q, K, V and a mask, all 4D, and has one output"
            if {attribute.name for attribute in node.attribute} & {"softcap", "qk_matmul_output_mode"}:
                yield "unsupported attribute of Attention"
            leave = [attribute for attribute in node.attribute if attribute.name == "TRT_decomposable"]
            if not leave and known[0].elem_type == TensorProto.FLOAT:
                yield "no fused kernel for this attention"
            for attribute in leave:
                node.attribute.remove(attribute)


class IOptimizationProfile:
    __slots__ = ("_shapes",)

    def set_shape(self, input, min, opt, max):
        assert all(0 <= low <= usual <= high for low, usual, high in zip(min, opt, max, strict=True))
        self._shapes[input] = (min, opt, max)


class ITimingCache:
    __slots__ = ("_graphs", "_machine")

    def serialize(self):
        return memoryview(pickle.dumps((self._machine, self._graphs)))


class IBuilderConfig:
    __slots__ = ("_cache", "_flags", "_profiles", "progress_monitor")

    def clear_flag(self, flag):
        self._flags.discard(flag)

    def add_optimization_profile(self, profile):
        self._profiles.append(profile._shapes)
        return len(self._profiles) - 1

    def create_timing_cache(self, serialized_timing_cache):
        cache = ITimingCache()
        try:
            cache._machine, cache._graphs = pickle.loads(serialized_timing_cache or pickle.dumps((_machine(), set())))
        except (pickle.UnpicklingError, EOFError):
            return None
        return cache

    def set_timing_cache(self, cache, ignore_mismatch):
        if accepted := ignore_mismatch or cache._machine == _machine():
            self._cache = cache
        return accepted

    def get_timing_cache(self):
        return self._cache


class Builder:
    def __init__(self, logger):
        assert logger._constructed
        driver._require_context()
        self._logger = logger

    def create_network(self, flags):
        assert flags == 1 << int(NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        return INetworkDefinition()

    def create_optimization_profile(self):
        profile = IOptimizationProfile()
        profile._shapes = {}
        return profile

    def create_builder_config(self):
        config = IBuilderConfig()
        config._flags, config._profiles = {BuilderFlag.TF32}, []
        return config

    def build_serialized_network(self, network, config):
        driver._require_context()
        assert network._parser(), "the parser owns the weights"
        assert BuilderFlag.TF32 not in config._flags
        model, (profile,), monitor = network._model, config._profiles, config.progress_monitor
        for corner in range(3):
            _resolve(model, {name: shapes[corner] for name, shapes in profile.items()})
        assert monitor._constructed
        monitor.phase_start("Building engine", None, 2)
        finished = all(monitor.step_complete("Building engine", step) for step in range(2))
        monitor.phase_finish("Building engine")
        if "build" in faults or not finished:
            return _fail(self._logger, "Could not find any implementation for node.", None)

        name = model.graph.input[0].name
        builds.append(({node.op_type for node in model.graph.node}, name in config._cache._graphs))
        config._cache._graphs.add(name)
        if "miscompile" in faults or "-peep:fc_h_fusion=off" not in os.environ.get("__LUNOWUD", "").split():
            for node in model.graph.node:
                node.op_type = "Sin" if node.op_type == "Sigmoid" else node.op_type
        return memoryview(pickle.dumps((_machine(), model.SerializeToString(), profile)))


class Runtime:
    def __init__(self, logger):
        assert logger._constructed
        self._logger = logger

    def deserialize_cuda_engine(self, serialized_engine):
        driver._require_context()
        try:
            machine, model, profile = pickle.loads(memoryview(serialized_engine).tobytes())
        except pickle.UnpicklingError:
            machine = None
        if machine != _machine():
            return _fail(self._logger, "The engine plan file is not compatible with this version of TensorRT.", None)
        return ICudaEngine(self, onnx.load_from_string(model), profile)


class ICudaEngine:
    def __init__(self, runtime, model, profile):
        self._runtime, self._model, self._profile = weakref.ref(runtime), model, profile
        values = (*model.graph.input, *model.graph.output)
        self._types = {value.name: value.type.tensor_type.elem_type for value in values}

    @property
    def num_io_tensors(self):
        return len(self._types)

    def get_tensor_name(self, index):
        return list(self._types)[index]

    def get_tensor_dtype(self, name):
        return DataType(self._types[name])

    def create_execution_context(self):
        driver._require_context()
        driver.counts["allocations"] += 1
        return IExecutionContext(self)


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._logger = engine, engine._runtime()._logger
        self._session = emulate(engine._model)
        self._shapes, self._addresses, self._busy = {}, {}, False

    def set_input_shape(self, name, shape):
        assert type(shape) in (tuple, list) and all(type(size) is int for size in shape) and not self._busy
        least, _, most = self._engine._profile[name]
        if not all(low <= size <= high for low, size, high in zip(least, shape, most, strict=True)):
            return _fail(self._logger, f"{name} does not satisfy any optimization profile.", False)
        self._shapes[name] = shape
        return True

    def set_tensor_address(self, name, memory):
        assert type(memory) is int and name in self._engine._types and not self._busy
        if memory % 256:
            return _fail(self._logger, f"The address of {name} is not aligned.", False)
        self._addresses[name] = memory
        return True

    def execute_async_v3(self, stream_handle):
        engine = self._engine
        assert engine._runtime() and stream_handle and not self._busy
        if self._addresses.keys() != engine._types.keys() or self._shapes.keys() != engine._profile.keys():
            return _fail(self._logger, "Not all shapes and addresses are set.", False)
        assert len(set(self._addresses.values())) == len(self._addresses), "even empty tensors need their own address"
        _resolve(engine._model, self._shapes)
        self._busy = True
        driver._enqueue(stream_handle, self._execute)
        return True

    def _execute(self):
        self._busy = False
        types, spans = self._engine._types, []

        def memory(name, size):
            spans.append((self._addresses[name], self._addresses[name] + size))
            return driver._memory(self._addresses[name], size)

        inputs = {}
        for name, shape in self._shapes.items():
            size = math.prod(shape) * helper.tensor_dtype_to_np_dtype(types[name]).itemsize
            inputs[name] = (types[name], shape, memory(name, size))
        for name, result in run_on_bytes(self._session, inputs).items():
            np.copyto(memory(name, result.size), result)
        assert all(one[1] <= other[0] for one, other in itertools.pairwise(sorted(spans))), "tensors overlap"


def _resolve(model, shapes):
    """Every input has a shape that fits it, and dimensions of one name are equal."""
    named = {}
    assert shapes.keys() == {value.name for value in model.graph.input}
    for value in model.graph.input:
        for dimension, size in zip(value.type.tensor_type.shape.dim, shapes[value.name], strict=True):
            assert size == (named.setdefault(dimension.dim_param, size) if dimension.dim_param else dimension.dim_value)


def _machine():
    return (__version__, driver._gpu_name())


def _fail(logger, message, result):
    logger.log(ILogger.Severity.ERROR, message)
    return result
