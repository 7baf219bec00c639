"""The inputs and outputs of the two graphs, and the caches that they read and write in place.

Export, TensorRT's profiles and every back end's allocations all follow from this one description.

    patches, places --vision--> features --language--> actions
                                            ^   |
                                            |   v
                                     keys_N, values_N

Each cache has a row for each token, so a stretch of tokens is a plain address and no call copies a cache.
"""

import math
from typing import Literal, NamedTuple

from engines.architecture import MERGE, PATCH_VALUES, ModelConfig
from engines.backends.base import Graph, Rows
from engines.options import Device, Precision

Element = Literal["uint8", "int64", "float32", "float16", "bfloat16"]

ELEMENT_BYTES: dict[Element, int] = {"uint8": 1, "int64": 8, "float32": 4, "float16": 2, "bfloat16": 2}
# An fp8 engine narrows only the operands of the language model's linear layers.
ACTIVATIONS: dict[Precision, Element] = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16", "fp8": "float16"}

# These two keep the 4B's caches under 1 GB in 16 bits. A full prompt has 3,542 tokens, plus the instruction.
MAX_PROMPT_TOKENS = 5120
FEATURE_ROWS = 11_264
MAX_IMAGE_TOKENS = 256
MAX_IMAGES_PER_CALL = 8
# Attention computes even the pairs that causality masks, and short calls skip most of those.
# But every call reads all the weights, which on a Thor takes as long as 300 tokens do.
TOKENS_PER_CALL: dict[Device, int] = {"cpu": 256, "cuda": 1024}

FEATURES = "features"
ACTIONS = "actions"


class Axis(NamedTuple):
    """A dimension that changes from call to call."""

    name: str
    least: int
    usual: int
    most: int


class Port(NamedTuple):
    """An input of a graph."""

    element: Element
    axes: tuple[int | Axis, ...]

    def shape(self, size: Literal["least", "usual", "most"]) -> tuple[int, ...]:
        return tuple(getattr(axis, size) if isinstance(axis, Axis) else axis for axis in self.axes)


class Cache(NamedTuple):
    element: Element
    rows: int
    row_shape: tuple[int, ...]

    @property
    def row_bytes(self) -> int:
        return math.prod(self.row_shape) * ELEMENT_BYTES[self.element]

    @property
    def size_bytes(self) -> int:
        return self.rows * self.row_bytes


class Layout:
    def __init__(self, config: ModelConfig, precision: Precision) -> None:
        element, text = ACTIVATIONS[precision], config.text_config
        self.memory = [f"{kind}_{layer}" for layer in range(text.num_hidden_layers) for kind in ("keys", "values")]
        """The caches in which a prompt leaves what later tokens attend to."""
        heads = (text.num_key_value_heads, text.head_dim)
        self.caches = {
            FEATURES: Cache(element, FEATURE_ROWS, config.feature_shape),
            ACTIONS: Cache("float32", 1, (config.head_width,)),
            **dict.fromkeys(self.memory, Cache(element, MAX_PROMPT_TOKENS, heads)),
        }

        images = Axis("images", 1, 2, MAX_IMAGES_PER_CALL)
        patches = Axis("patches", MERGE**2, 144 * MERGE**2, MAX_IMAGE_TOKENS * MERGE**2)
        tokens = Axis("tokens", 1, 512, max(TOKENS_PER_CALL.values()))
        earlier = Axis("earlier_tokens", 0, 2560, MAX_PROMPT_TOKENS - 1)
        self.inputs: dict[Graph, dict[str, Port]] = {
            "vision": {"pixels": Port("uint8", (images, patches, PATCH_VALUES)), "places": Port("int64", (patches, 2))},
            "language": {
                "token_ids": Port("int64", (tokens,)),
                "positions": Port("int64", (tokens, 3)),
                "feature_rows": Port("int64", (tokens,)),
                FEATURES: Port(element, (FEATURE_ROWS, *config.feature_shape)),
                **dict.fromkeys(self.memory, Port(element, (earlier, *heads))),
            },
        }
        """In the order of the model's arguments. One that is named after a cache is read from it."""
        self.outputs: dict[Graph, dict[str, str]] = {
            "vision": {output_to(FEATURES): FEATURES},
            "language": {output_to(cache): cache for cache in (ACTIONS, *self.memory)},
        }
        """In the order of the model's results, each with the cache that it is written to."""

    @property
    def cache_bytes(self) -> int:
        return sum(cache.size_bytes for cache in self.caches.values())

    def shape_of(self, rows: Rows) -> tuple[int, ...]:
        return (rows.stop - rows.start, *self.caches[rows.cache].row_shape)

    def offset_bytes(self, rows: Rows) -> int:
        """Checked here, because a device would write past the end without a word."""
        cache = self.caches[rows.cache]
        if not 0 <= rows.start <= rows.stop <= cache.rows:
            raise IndexError(f"{rows} lies outside a cache of {cache.rows} rows")
        return rows.start * cache.row_bytes


def output_to(cache: str) -> str:
    return f"new_{cache}"
