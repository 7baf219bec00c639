"""The configs that the published bundles should have: those of stock Qwen3-VL, with the action head's defaults."""


def _config(width, inner_width, vision):
    return {
        "model_type": "navgpt3",
        "architectures": ["NavGPT3ForConditionalGeneration"],
        "image_token_id": 151655,
        "vision_config": vision
        | {"num_heads": 16, "out_hidden_size": width, "num_position_embeddings": 2304, "patch_size": 16},
        "text_config": {
            "num_hidden_layers": 36,
            "hidden_size": width,
            "intermediate_size": inner_width,
            "num_attention_heads": 32,
            "num_key_value_heads": 8,
            "head_dim": 128,
            "vocab_size": 151936,
            "rope_theta": 5_000_000,
            "rope_scaling": {"mrope_interleaved": True, "mrope_section": [24, 20, 20], "rope_type": "default"},
        },
    }


def _vision(depth, width, inner_width, taps):
    return {"depth": depth, "hidden_size": width, "intermediate_size": inner_width, "deepstack_visual_indexes": taps}


PUBLISHED = {
    "4B": _config(2560, 9728, _vision(24, 1024, 4096, [5, 11, 17])),
    "8B": _config(4096, 12288, _vision(27, 1152, 4304, [8, 16, 24])),
}
