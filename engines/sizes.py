"""Model sizes by name, for benchmarks that have no bundle. A real bundle's sizes always come from its own config."""

from typing import Any, Literal

from engines.architecture import Architecture

SizeName = Literal["toy", "quarter", "4B", "8B"]

QWEN_VOCABULARY = 151_936
QWEN_IMAGE_TOKEN_ID = 151_655
INSTRUCTION = (
    "Walk past the sofa and turn left into the hallway. Go straight until you reach the second door on your right, "
    "enter the kitchen and stop by the sink."
)
"""One of ordinary length, whose words the tokenizer of a random bundle knows."""


def _vision(depth: int, width: int, inner_width: int, heads: int, taps: tuple[int, ...]) -> dict[str, Any]:
    return {
        "depth": depth,
        "hidden_size": width,
        "intermediate_size": inner_width,
        "num_heads": heads,
        "deepstack_visual_indexes": taps,
        "num_position_embeddings": 48 * 48,
    }


def _text(depth: int, width: int, inner_width: int, heads: int, vocabulary: int = QWEN_VOCABULARY) -> dict[str, Any]:
    return {
        "num_hidden_layers": depth,
        "hidden_size": width,
        "intermediate_size": inner_width,
        "num_attention_heads": heads,
        "num_key_value_heads": max(heads // 4, 1),
        "head_dim": 128,
        "vocab_size": vocabulary,
        "rope_parameters": {"rope_theta": 5e6, "mrope_section": (24, 20, 20)},
    }


def _architecture(vision: dict[str, Any], text: dict[str, Any]) -> Architecture:
    model = {
        "model_type": "navgpt3",
        "architectures": ["NavGPT3ForConditionalGeneration"],
        "image_token_id": QWEN_IMAGE_TOKEN_ID - QWEN_VOCABULARY + text["vocab_size"],
        "vision_config": vision | {"out_hidden_size": text["hidden_size"]},
        "text_config": text,
    }
    pixels = {"size": {"shortest_edge": 256 * 256}, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    return Architecture.model_validate({"model": model, "pixels": pixels})


SIZES: dict[SizeName, Architecture] = {
    "toy": _architecture(_vision(1, 16, 16, 1, (0,)), _text(2, 64, 64, 1, vocabulary=1024)),
    # A quarter of the 4B's width and depth. Its vocabulary is small, since a look-up takes no time at any size.
    "quarter": _architecture(_vision(6, 256, 1024, 4, (1, 2, 4)), _text(9, 640, 2432, 8, vocabulary=1024)),
    # Those of stock Qwen3-VL, which reproduce the sizes of the two published downloads.
    "4B": _architecture(_vision(24, 1024, 4096, 16, (5, 11, 17)), _text(36, 2560, 9728, 32)),
    "8B": _architecture(_vision(27, 1152, 4304, 16, (8, 16, 24)), _text(36, 4096, 12288, 32)),
}
