"""The `torch` back end: the model's own definition, run as it stands."""

import numpy as np
import torch
from numpy.typing import NDArray

from engines.backends.base import Device, LanguageInputs, VisionInputs
from engines.model.vla import NavigationModel


class TorchBackend:
    def __init__(self, model: NavigationModel, device: Device) -> None:
        self.device = device
        self._model = model
        shape = model.architecture.model.text_config.memory_shape(tokens=0)
        self._no_memory = torch.zeros(shape, dtype=model.dtype, device=device)

    def vision(self, inputs: VisionInputs) -> NDArray[np.float32]:
        with torch.inference_mode():
            return np.asarray(self._model.vision(*self._upload(inputs)).cpu().numpy())

    def language(self, inputs: LanguageInputs, memory: object | None) -> tuple[NDArray[np.float32], object]:
        with torch.inference_mode():
            actions, memory = self._model.language(*self._upload(inputs), self._no_memory if memory is None else memory)
        return actions.cpu().numpy(), memory

    def _upload(self, inputs: VisionInputs | LanguageInputs) -> list[torch.Tensor]:
        return [torch.as_tensor(array, device=self.device) for array in inputs]
