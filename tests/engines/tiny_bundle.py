"""A very small random model in the published format, made without navd's own model code.

It differs from the golden checkpoint wherever the published bundles might: one weight file, no `lm_head`, the older
spelling of the rotary keys, default head sizes, other pixel statistics, and heads that do not add up to the width.
"""

import json
import math
from pathlib import Path

import torch
from safetensors.torch import save_file
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, trainers

SPECIAL_TOKENS = ["<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
CORPUS = "Imagine you are a robot. Time step Front View Right View Back View Left View. Walk to the door and stop."
PIXELS = {"size": {"shortest_edge": 65536}, "image_mean": [0.48, 0.46, 0.41], "image_std": [0.27, 0.26, 0.28]}
VISION = {
    "depth": 2,
    "hidden_size": 24,
    "intermediate_size": 40,
    "num_heads": 1,
    "out_hidden_size": 40,
    "num_position_embeddings": 49,
    "deepstack_visual_indexes": [0],
    "patch_size": 16,
}
TEXT = {
    "num_hidden_layers": 2,
    "hidden_size": 40,
    "intermediate_size": 56,
    "num_attention_heads": 3,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "vocab_size": 352,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10000,
    "rope_scaling": {"mrope_interleaved": True, "mrope_section": [4, 3, 1], "rope_type": "default"},
}


def write_tiny_bundle(path: Path, vision=VISION, text=TEXT, seed=0) -> Path:
    path.mkdir(parents=True, exist_ok=True)
    tokenizer = _tokenizer()
    tokenizer.save(str(path / "tokenizer.json"))
    config = {
        "model_type": "navgpt3",
        "architectures": ["NavGPT3ForConditionalGeneration"],
        "vision_config": vision,
        "text_config": text,
        "image_token_id": tokenizer.token_to_id("<|image_pad|>"),
        "video_token_id": tokenizer.token_to_id("<|video_pad|>"),
        "vision_start_token_id": tokenizer.token_to_id("<|vision_start|>"),
        "vision_end_token_id": tokenizer.token_to_id("<|vision_end|>"),
    }
    documents = {"config": config, "preprocessor_config": PIXELS, "video_preprocessor_config": PIXELS}
    for name, document in (documents | {"tokenizer_config": {}}).items():
        (path / f"{name}.json").write_text(json.dumps(document, indent=2))
    generator = torch.Generator().manual_seed(seed)
    weights = {name: _random(name, shape, generator) for name, shape in tensor_shapes(vision, text).items()}
    save_file(weights, path / "model.safetensors")
    return path


def tensor_shapes(vision, text):
    shapes = {}

    def layer(name, *shape, bias=True):
        shapes[f"{name}.weight"] = shape
        if bias:
            shapes[f"{name}.bias"] = shape[:1]

    width, inner = vision["hidden_size"], vision["intermediate_size"]
    layer("model.visual.patch_embed.proj", width, 3, 2, 16, 16)
    layer("model.visual.pos_embed", vision["num_position_embeddings"], width, bias=False)
    block = {"norm1": (width,), "norm2": (width,), "attn.qkv": (3 * width, width), "attn.proj": (width, width)}
    block |= {"mlp.linear_fc1": (inner, width), "mlp.linear_fc2": (width, inner)}
    for index in range(vision["depth"]):
        for name, shape in block.items():
            layer(f"model.visual.blocks.{index}.{name}", *shape)
    for merger in ["merger", *(f"deepstack_merger_list.{k}" for k in range(len(vision["deepstack_visual_indexes"])))]:
        layer(f"model.visual.{merger}.norm", width if merger == "merger" else 4 * width)
        layer(f"model.visual.{merger}.linear_fc1", 4 * width, 4 * width)
        layer(f"model.visual.{merger}.linear_fc2", vision["out_hidden_size"], 4 * width)

    width, inner, head = text["hidden_size"], text["intermediate_size"], text["head_dim"]
    queries, keys = head * text["num_attention_heads"], head * text["num_key_value_heads"]
    layer("model.language_model.embed_tokens", text["vocab_size"], width, bias=False)
    layer("model.language_model.norm", width, bias=False)
    block = {"input_layernorm": (width,), "post_attention_layernorm": (width,)}
    block |= {"self_attn.q_proj": (queries, width), "self_attn.k_proj": (keys, width), "self_attn.q_norm": (head,)}
    block |= {"self_attn.o_proj": (width, queries), "self_attn.v_proj": (keys, width), "self_attn.k_norm": (head,)}
    block |= {"mlp.gate_proj": (inner, width), "mlp.up_proj": (inner, width), "mlp.down_proj": (width, inner)}
    for index in range(text["num_hidden_layers"]):
        for name, shape in block.items():
            layer(f"model.language_model.layers.{index}.{name}", *shape, bias=False)
    layer("action_head.0", 512, width)
    layer("action_head.2", 24, 512)
    return shapes


def _random(name, shape, generator):
    noise = torch.randn(shape, generator=generator)
    if len(shape) > 1:
        return (noise / math.sqrt(math.prod(shape[1:]))).bfloat16()
    return (0.1 * noise + name.endswith("weight")).bfloat16()


def _tokenizer():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=320, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([CORPUS], trainer)
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    tokenizer.add_tokens([AddedToken("<think>", normalized=False)])
    return tokenizer
