"""Running the model on a prompt, and doing no work twice.

Two caches, neither of which changes a result. A view's features are kept while its frame is in the history.
The keys and values of the last prompt are kept too, and the next prompt starts where the two first differ.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engines.architecture import ModelConfig
from engines.backends.base import Backend, Device, LanguageInputs, VisionInputs
from engines.codec import Grid, patch_places, patches
from engines.frames import Frame, View
from engines.prompt import Prompt

Features = NDArray[np.float32]

MAX_FEATURE_BYTES = 1 << 30

# Attention needs memory for every pair of tokens in a call, and computes even the pairs that causality masks.
# Short calls bound the first and skip most of the second. A GPU gains more from fewer, longer ones.
TOKENS_PER_CALL: dict[Device, int] = {"cpu": 256, "cuda": 2048}


@dataclass(frozen=True)
class Work:
    """What the caches left to do."""

    images_encoded: int
    images_reused: int
    tokens_computed: int
    tokens_reused: int


class Runner:
    def __init__(self, backend: Backend, config: ModelConfig) -> None:
        self._backend = backend
        self._feature_shape = config.feature_shape
        self._tokens_per_call = TOKENS_PER_CALL[backend.device]
        self._features: OrderedDict[View, Features] = OrderedDict()  # Least recently used first.
        self._last: tuple[Prompt, object] | None = None

    @property
    def feature_bytes(self) -> int:
        return sum(features.nbytes for features in self._features.values())

    def run(self, prompt: Prompt) -> tuple[NDArray[np.float32], Work]:
        """The head's output, unscaled."""
        reused, memory = self._take_prefix(prompt)
        needed = {start: view for start, view in prompt.views.items() if start + view.grid.tokens > reused}
        encoded = self._encode_missing(needed.values())
        for start in range(reused, len(prompt), self._tokens_per_call):
            end = min(start + self._tokens_per_call, len(prompt))
            inputs = LanguageInputs(
                prompt.token_ids[start:end],
                prompt.positions[start:end],
                self._features_between(needed, start, end),
                np.arange(start, dtype=np.int64),
            )
            actions, memory = self._backend.language(inputs, memory)
        self._last = (prompt, memory)
        return actions, Work(encoded, len(prompt.views) - encoded, len(prompt) - reused, reused)

    def retain(self, frames: Collection[Frame]) -> None:
        """Drop the features of all other frames, and then the least recently used until the rest fit."""
        self._features = OrderedDict(entry for entry in self._features.items() if entry[0].frame in frames)
        excess = self.feature_bytes - MAX_FEATURE_BYTES
        while excess > 0:
            excess -= self._features.popitem(last=False)[1].nbytes

    def forget(self) -> None:
        self._features.clear()
        self._last = None

    def _take_prefix(self, prompt: Prompt) -> tuple[int, object | None]:
        """Take the memory out of the cache, so that it is freed as soon as it has been copied."""
        if self._last is None:
            return 0, None
        (previous, memory), self._last = self._last, None
        return min(prompt.shared_prefix(previous), len(prompt) - 1), memory  # The head reads the last token.

    def _encode_missing(self, views: Iterable[View]) -> int:
        missing: defaultdict[Grid, list[View]] = defaultdict(list)
        for view in dict.fromkeys(views):
            if view in self._features:
                self._features.move_to_end(view)
            else:
                missing[view.grid].append(view)
        for grid, alike in missing.items():
            per_call = max(1, self._tokens_per_call // grid.tokens)
            for first in range(0, len(alike), per_call):
                batch = alike[first : first + per_call]
                pixels = np.stack([patches(view.frame.image, grid) for view in batch])
                encoded = self._backend.vision(VisionInputs(pixels, patch_places(grid)))
                for view, features in zip(batch, encoded, strict=True):
                    self._features[view] = features.copy()  # A slice would keep its whole batch alive.
        return sum(len(alike) for alike in missing.values())

    def _features_between(self, views: dict[int, View], start: int, end: int) -> Features:
        dense = np.zeros((end - start, *self._feature_shape), dtype=np.float32)
        for first, view in views.items():
            low, high = max(first, start), min(first + view.grid.tokens, end)
            if low < high:
                dense[low - start : high - start] = self._features[view][low - first : high - first]
        return dense
