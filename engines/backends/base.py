"""The little that a back end has to do. Batching, chunking and caching are `engines.runner`'s, once for all."""

from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Device = Literal["cpu", "cuda"]
Precision = Literal["fp32", "fp16", "bf16"]

NATIVE_PRECISION: dict[Device, Precision] = {"cpu": "fp32", "cuda": "bf16"}


class VisionInputs(NamedTuple):
    """Images that share a grid. The fields are the graph's inputs, by name and in order."""

    patches: NDArray[np.uint8]
    """[image, patch, value]"""
    places: NDArray[np.int64]
    """[patch, 2]"""


class LanguageInputs(NamedTuple):
    """A run of tokens. The fields are the graph's inputs, by name and in order; `memory` follows them."""

    token_ids: NDArray[np.int64]
    """[token]"""
    positions: NDArray[np.int64]
    """[token, 3]"""
    features: NDArray[np.float32]
    """[token, level, width], zero for text"""
    remembered: NDArray[np.int64]
    """0, 1, 2, ...: the tokens of the memory that come before these"""


class Backend(Protocol):
    @property
    def device(self) -> Device: ...

    def vision(self, inputs: VisionInputs) -> NDArray[np.float32]:
        """The features of each image, as [image, token, level, width]."""

    def language(self, inputs: LanguageInputs, memory: object | None) -> tuple[NDArray[np.float32], object]:
        """The head's output at the last token, and the keys and values of all tokens so far.

        That memory is the back end's own business, so it can stay on its device and in its precision.
        """
