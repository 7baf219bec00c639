"""The prompt, as token ids and rotary positions.

Control tokens are placed by id, and all text goes through a tokenizer that knows none of them. So whatever an
instruction says, `<|im_end|>` and ` <image>` included, it stays text.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from engines.architecture import ModelConfig
from engines.codec import Grid
from engines.documents import read_json
from engines.errors import BadInput
from engines.frames import CAMERAS, View

# The model was trained on these words, to the letter.
OPENING = (
    "user\nImagine you are a robot programmed for navigation tasks. You have been given a video of historical "
    "observations and an image of the current observation "
)
AFTER_IMAGE = "\n "
TASK = ". Your assigned task is: '{}'. Based on this sequence of images, predict your future trajectory."


class Control(Enum):
    TURN_START = "<|im_start|>"
    TURN_END = "<|im_end|>"
    IMAGE_START = "<|vision_start|>"
    IMAGE_END = "<|vision_end|>"
    IMAGE = "<|image_pad|>"


@dataclass(frozen=True)
class Prompt:
    token_ids: NDArray[np.int64]
    positions: NDArray[np.int64]
    """[token, 3]: text counts up on all three axes, and an image spreads over the last two."""
    views: dict[int, View]
    """Each image, by the index of its first token."""

    def __len__(self) -> int:
        return len(self.token_ids)

    def followed_by(self, token_id: int) -> "Prompt":
        """With one more token of text. A prompt always ends in text."""
        positions = np.concatenate([self.positions, self.positions[-1:] + 1])
        return Prompt(np.append(self.token_ids, token_id), positions, self.views)

    def shared_prefix(self, other: "Prompt") -> int:
        """How many leading tokens mean the same in both prompts."""
        length = min(len(self), len(other))
        other_text = np.flatnonzero(self.token_ids[:length] != other.token_ids[:length])
        other_images = (start for start, view in self.views.items() if other.views.get(start) != view)
        return min(int(other_text.min(initial=length)), next(other_images, length))


class PromptWriter:
    def __init__(self, tokenizer_path: Path, config: ModelConfig) -> None:
        remedy = "Use the tokenizer.json that came with the weights."
        document = read_json(tokenizer_path, remedy)
        try:
            added = {token["content"]: int(token["id"]) for token in document["added_tokens"]}
            self._control_ids = {control: added[control.value] for control in Control}
            plain: dict[str, object] = {**document, "added_tokens": [], "truncation": None, "padding": None}
            self._tokenizer = Tokenizer.from_str(json.dumps(plain))
        except Exception as error:  # The tokenizers library raises nothing narrower.
            raise BadInput(f"{tokenizer_path} is not a Qwen tokenizer: {error!r}.", remedy) from error
        largest_id = max(*self._control_ids.values(), *self._tokenizer.get_vocab().values())
        if self._control_ids[Control.IMAGE] != config.image_token_id or largest_id >= config.text_config.vocab_size:
            raise BadInput(f"{tokenizer_path} belongs to another model: its token ids do not fit the config.", remedy)
        self._encode = lru_cache(maxsize=2048)(self._tokenise)  # Nearly all of a prompt's text was in the last one.

    def write(self, steps: Mapping[int, Sequence[View]], instruction: str) -> Prompt:
        """The prompt for these views, given by step number with the oldest first."""
        token_ids: list[int] = []
        offsets: list[NDArray[np.int64]] = []
        starts = []
        views = {}
        position = 0
        for piece in _pieces(steps, instruction):
            starts.append(position)
            if isinstance(piece, View):
                views[len(token_ids)] = piece
                token_ids += [self._control_ids[Control.IMAGE]] * piece.grid.tokens
                offsets.append(_image_offsets(piece.grid))
                position += max(piece.grid)
            else:
                ids = self._encode(piece)
                token_ids += ids
                offsets.append(_text_offsets(len(ids)))
                position += len(ids)
        positions = np.concatenate(offsets) + np.repeat(starts, [len(piece) for piece in offsets])[:, None]
        return Prompt(np.array(token_ids, dtype=np.int64), positions, views)

    def ending(self, instruction: str) -> list[int]:
        """The tokens after a prompt's last image, which are all that depends on the instruction."""
        return [token_id for piece in _ending(instruction) for token_id in self._encode(piece)]

    def _tokenise(self, piece: str | Control) -> list[int]:
        if isinstance(piece, Control):
            return [self._control_ids[piece]]
        return list(self._tokenizer.encode(piece, add_special_tokens=False).ids)


@lru_cache(maxsize=256)
def _image_offsets(grid: Grid) -> NDArray[np.int64]:
    return np.indices((1, *grid), dtype=np.int64).reshape(3, -1).T.copy()


@lru_cache(maxsize=256)
def _text_offsets(tokens: int) -> NDArray[np.int64]:
    return np.arange(tokens, dtype=np.int64)[:, None].repeat(3, axis=1)


def _pieces(steps: Mapping[int, Sequence[View]], instruction: str) -> Iterator[str | Control | View]:
    """Text between two control tokens comes as one piece, since tokens merge across the joins."""
    yield Control.TURN_START
    before: tuple[Control, ...] = ()
    text = OPENING
    for number, views in steps.items():
        text += f"Time step {number} "
        for camera, view in zip(CAMERAS, views, strict=False):
            yield from before
            yield from (f"{text}{camera.title()} View", Control.IMAGE_START, view)
            before, text = (Control.IMAGE_END,), AFTER_IMAGE
    yield from _ending(instruction)


def _ending(instruction: str) -> tuple[str | Control, ...]:
    task = AFTER_IMAGE + TASK.format(instruction)
    return Control.IMAGE_END, task, Control.TURN_END, "\n", Control.TURN_START, "assistant\n"
