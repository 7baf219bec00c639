"""Running the plans. All memory is allocated here once, and only pixels, token ids and 24 numbers ever cross over."""

import math
import mmap
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engines.backends.base import Graph, Inputs, Outputs, Rows
from engines.backends.tensorrt.gpu import LOG, cuda, find_gpu, require, trt
from engines.errors import EngineError
from engines.layout import ACTIONS, TOKENS_PER_CALL, Element, Layout
from engines.options import Device

ALIGNMENT_BYTES = 256
ELEMENT_TYPES: dict[Element, Any] = {
    "uint8": trt.DataType.UINT8,
    "int64": trt.DataType.INT64,
    "float32": trt.DataType.FLOAT,
    "float16": trt.DataType.HALF,
    "bfloat16": trt.DataType.BF16,
}


class _Upload(NamedTuple):
    """The way in for one input."""

    pinned: NDArray[np.integer]
    on_device: Any


class TensorRtBackend:
    device: Device = "cuda"

    def __init__(self, plans: Mapping[Graph, Path], layout: Layout) -> None:
        self._layout = layout
        self._gpu = find_gpu()
        with self._gpu.current():
            self._stream = cuda.Stream()
            # Waiting on this sleeps. Waiting on the stream would spin, on a core that the control loop may want.
            self._finished = cuda.Event(cuda.event_flags.BLOCKING_SYNC | cuda.event_flags.DISABLE_TIMING)
            self._runtime = trt.Runtime(LOG)
            self._engines = {graph: self._load(graph, plan) for graph, plan in plans.items()}
            self._contexts = {
                graph: require(engine.create_execution_context(), f"make room for the {graph} graph")
                for graph, engine in self._engines.items()
            }
            self._allocate()

    def run(self, graph: Graph, inputs: Inputs, outputs: Outputs) -> None:
        context, layout = self._contexts[graph], self._layout
        with self._gpu.current():
            self._wait()  # The call before still reads the pinned buffers. The host has resized pictures meanwhile.
            for name, value in inputs.items():
                if isinstance(value, Rows):
                    shape, address = layout.shape_of(value), self._address(value)
                else:
                    shape, address = value.shape, self._upload(name, value)
                require(context.set_input_shape(name, shape), f"take {name} in the shape {shape}")
                require(context.set_tensor_address(name, address), f"bind {name}")
            for name, rows in outputs.items():
                address = int(self._detours[rows.cache]) if rows.cache in self._detours else self._address(rows)
                require(context.set_tensor_address(name, address), f"bind {name}")
            require(context.execute_async_v3(self._stream.handle), f"run the {graph} graph")
            for rows in outputs.values():
                if rows.cache in self._detours:
                    size_bytes = (rows.stop - rows.start) * layout.caches[rows.cache].row_bytes
                    cuda.memcpy_dtod_async(self._address(rows), self._detours[rows.cache], size_bytes, self._stream)

    def actions(self) -> NDArray[np.float32]:
        with self._gpu.current():
            cuda.memcpy_dtoh_async(self._actions, self._caches[ACTIONS], self._stream)
            self._wait()
        return np.array(self._actions)

    def close(self) -> None:
        with self._gpu.current():
            try:
                self._wait()
            finally:
                # In this order: a context must go before its engine.
                for held in (
                    self._contexts,
                    self._engines,
                    self._uploads,
                    self._detours,
                    self._vacancies,
                    self._caches,
                ):
                    held.clear()

    def _load(self, graph: Graph, plan: Path) -> Any:
        with plan.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as serialised:
            engine = require(self._runtime.deserialize_cuda_engine(serialised), f"load {plan}")
        layout = self._layout
        expected = {name: port.element for name, port in layout.inputs[graph].items()}
        expected |= {name: layout.caches[cache].element for name, cache in layout.outputs[graph].items()}
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        found = {name: engine.get_tensor_dtype(name) for name in names}
        if found != {name: ELEMENT_TYPES[element] for name, element in expected.items()}:
            raise EngineError(f"{plan} does not have the inputs and outputs of this engine's {graph} graph.")
        return engine

    def _allocate(self) -> None:
        caches = self._layout.caches
        self._caches = {name: cuda.mem_alloc(cache.size_bytes) for name, cache in caches.items()}
        for name, memory in self._caches.items():
            cuda.memset_d8_async(memory, 0, caches[name].size_bytes, self._stream)
        # TensorRT writes only to aligned addresses. In the published models every row is one; a toy's rows need a copy.
        self._detours = {
            name: cuda.mem_alloc(TOKENS_PER_CALL[self.device] * cache.row_bytes)
            for name, cache in caches.items()
            if cache.rows > 1 and cache.row_bytes % ALIGNMENT_BYTES
        }
        # Even an empty tensor needs an address of its own. At a prompt's start, an empty past would share its output's.
        self._vacancies = {name: cuda.mem_alloc(ALIGNMENT_BYTES) for name in self._layout.memory}
        self._uploads = {}
        for ports in self._layout.inputs.values():
            for name in ports.keys() - caches.keys():
                pinned = cuda.pagelocked_empty(math.prod(ports[name].shape("most")), np.dtype(ports[name].element))
                self._uploads[name] = _Upload(pinned, cuda.mem_alloc(pinned.nbytes))
        self._actions = cuda.pagelocked_empty(caches[ACTIONS].row_shape, np.dtype(np.float32))

    def _upload(self, name: str, array: NDArray[np.integer]) -> int:
        pinned, on_device = self._uploads[name]
        pinned[: array.size] = array.ravel()
        cuda.memcpy_htod_async(on_device, pinned[: array.size], self._stream)
        return int(on_device)

    def _address(self, rows: Rows) -> int:
        if rows.start == rows.stop:
            return int(self._vacancies[rows.cache])
        return int(self._caches[rows.cache]) + self._layout.offset_bytes(rows)

    def _wait(self) -> None:
        self._finished.record(self._stream)
        self._finished.synchronize()
