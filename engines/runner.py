"""Running the model on a prompt, and doing no work twice.

Two caches, neither of which changes a result. A view's features are kept while its frame is in the history.
The keys and values of the last prompt are kept too, and the next prompt starts where the two first differ.
Both stay on the back end's device; this module only keeps their books.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from engines.backends.base import Backend, Rows
from engines.codec import Grid, patch_places, patches
from engines.errors import BadInput
from engines.features import TEXT_ROW, FeatureIndex, Fragmented
from engines.frames import Frame, View
from engines.layout import (
    ACTIONS,
    FEATURE_ROWS,
    FEATURES,
    MAX_IMAGE_TOKENS,
    MAX_IMAGES_PER_CALL,
    MAX_PROMPT_TOKENS,
    TOKENS_PER_CALL,
    Layout,
    output_to,
)
from engines.prompt import Prompt


@dataclass(frozen=True)
class Work:
    """What the caches left to do."""

    images_encoded: int
    images_reused: int
    tokens_computed: int
    tokens_reused: int


class Runner:
    def __init__(self, backend: Backend, layout: Layout) -> None:
        self.backend = backend
        self.features = FeatureIndex(FEATURE_ROWS)
        self._layout = layout
        self._tokens_per_call = TOKENS_PER_CALL[backend.device]
        self._remembered: Prompt | None = None
        self._remembered_tokens = 0

    def run(self, prompt: Prompt) -> tuple[NDArray[np.float32], Work]:
        """The head's output, unscaled."""
        reused = min(self._known_tokens(prompt), len(prompt) - 1)  # The head reads the last token.
        actions, encoded = self._compute(prompt, reused, len(prompt))
        return actions, Work(encoded, len(prompt.views) - encoded, len(prompt) - reused, reused)

    def prefill(self, prompt: Prompt, tokens: int) -> bool:
        """Do one call's worth towards remembering the prompt's first tokens. Returns whether more is left."""
        start = self._known_tokens(prompt)
        if start >= tokens:
            return False
        stop = self._cuts(start, tokens)[1]
        self._compute(prompt, start, stop)
        return stop < tokens

    def retain(self, frames: Collection[Frame]) -> None:
        self.features.retain(frames)

    def forget(self) -> None:
        self.features.retain(())
        self._remembered = None

    def _known_tokens(self, prompt: Prompt) -> int:
        return min(prompt.shared_prefix(self._remembered), self._remembered_tokens) if self._remembered else 0

    def _cuts(self, start: int, stop: int) -> list[int]:
        """Into calls of equal length: a short last one would read all the weights for a few tokens."""
        calls = math.ceil((stop - start) / self._tokens_per_call)
        return [start + (stop - start) * call // calls for call in range(calls + 1)]

    def _compute(self, prompt: Prompt, start: int, stop: int) -> tuple[NDArray[np.float32], int]:
        _check_fits(prompt)
        views = {first: view for first, view in prompt.views.items() if start - view.grid.tokens < first < stop}
        try:
            encoded = self._encode(list(views.values()))
            feature_rows = np.full(len(prompt), TEXT_ROW, np.int64)
            for first, view in views.items():
                feature_rows[first : first + view.grid.tokens] = np.r_[self.features.rows[view]]
            for cut in pairwise(self._cuts(start, stop)):
                self._attend(prompt, feature_rows, *cut)
            actions = self.backend.actions()
        except BaseException:
            self.forget()  # The books are ahead of what the device has written.
            raise
        self._remembered, self._remembered_tokens = prompt, stop
        return actions, encoded

    def _encode(self, views: Sequence[View]) -> int:
        try:
            return self._encode_missing(views)
        except Fragmented:
            self.features.retain(())  # Packed afresh, any prompt fits.
            return self._encode_missing(views)

    def _encode_missing(self, views: Sequence[View]) -> int:
        missing = self.features.use(views)
        by_grid: defaultdict[Grid, list[View]] = defaultdict(list)
        for view in missing:
            by_grid[view.grid].append(view)
        for grid, alike in by_grid.items():
            per_call = min(self._tokens_per_call // grid.tokens, MAX_IMAGES_PER_CALL)
            for first in range(0, len(alike), per_call):
                batch = alike[first : first + per_call]
                rows = self.features.place(batch)
                pixels = np.stack([patches(view.frame.picture, grid) for view in batch])
                outputs = {output_to(FEATURES): Rows(FEATURES, rows.start, rows.stop)}
                self.backend.run("vision", {"pixels": pixels, "places": patch_places(grid)}, outputs)
        return len(missing)

    def _attend(self, prompt: Prompt, feature_rows: NDArray[np.int64], start: int, stop: int) -> None:
        memory = self._layout.memory
        self.backend.run(
            "language",
            {
                "token_ids": prompt.token_ids[start:stop],
                "positions": prompt.positions[start:stop],
                "feature_rows": feature_rows[start:stop],
                FEATURES: Rows(FEATURES, 0, FEATURE_ROWS),
                **{cache: Rows(cache, 0, start) for cache in memory},
            },
            {output_to(ACTIONS): Rows(ACTIONS, 0, 1)}
            | {output_to(cache): Rows(cache, start, stop) for cache in memory},
        )


def _check_fits(prompt: Prompt) -> None:
    if len(prompt) > MAX_PROMPT_TOKENS:
        raise BadInput(
            f"The prompt has {len(prompt)} tokens; the limit is {MAX_PROMPT_TOKENS}.",
            "Shorten the instruction. Frames under 256x256 pixels also overrun the token budget.",
        )
    if (tokens := max(view.grid.tokens for view in prompt.views.values())) > MAX_IMAGE_TOKENS:
        raise BadInput(f"A frame takes {tokens} tokens; the limit is {MAX_IMAGE_TOKENS}.", "Use squarer frames.")
