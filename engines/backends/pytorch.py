"""The `torch` back end: the model's own definition, run as it stands."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.attention import SDPBackend, sdpa_kernel

from engines.backends.base import Graph, Inputs, Outputs, Rows
from engines.layout import ACTIONS, Layout
from engines.model.vla import NavigationModel
from engines.options import Device

# Not cuDNN's, which plans anew for each shape: nearly every step brings one.
ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def best_device() -> Device:
    return "cuda" if torch.cuda.is_available() else "cpu"


class TorchBackend:
    def __init__(self, model: NavigationModel, layout: Layout, device: Device) -> None:
        self.device = device
        self.model = model
        self.caches = {
            name: torch.zeros(cache.rows, *cache.row_shape, dtype=getattr(torch, cache.element), device=device)
            for name, cache in layout.caches.items()
        }
        self._layout = layout

    def run(self, graph: Graph, inputs: Inputs, outputs: Outputs) -> None:
        with torch.inference_mode(), sdpa_kernel(ATTENTION_KERNELS):
            results = self.model.get_submodule(graph)(
                *(self._tensor(inputs[name]) for name in self._layout.inputs[graph])
            )
            listed = results if isinstance(results, tuple) else (results,)
            for name, result in zip(self._layout.outputs[graph], listed, strict=True):
                self._tensor(outputs[name]).copy_(result)

    def actions(self) -> NDArray[np.float32]:
        return np.array(self.caches[ACTIONS][0].tolist(), np.float32)

    def close(self) -> None:
        self.caches.clear()

    def _tensor(self, value: NDArray[np.integer] | Rows) -> torch.Tensor:
        if isinstance(value, Rows):
            return self.caches[value.cache][value.start : value.stop]
        return torch.as_tensor(value, device=self.device)
