"""Bundles of random weights in the published format. They cost what a trained model costs, and cannot navigate."""

import json
import math
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from safetensors.torch import save_file
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

from engines.architecture import Architecture
from engines.building.compile import compile_engine
from engines.building.export import export_into
from engines.building.folder import staged
from engines.bundle import WEIGHT_INDEX, Bundle
from engines.frames import CAMERAS
from engines.manifest import TOKENIZER
from engines.model.vla import outline
from engines.options import NATIVE_PRECISION
from engines.prompt import OPENING, TASK, Control
from engines.sizes import INSTRUCTION
from engines.targets import find_target

SHARD_BYTES = 1 << 30
HEAD_GAIN = 0.5  # Waypoints then have the size of a walk's, which is what the bounds on precision are set for.
# Words, single digits and punctuation, cut as Qwen cuts them. Each becomes a token, so prompts have their true length.
WORDS = r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"

Shapes = dict[str, tuple[int, ...]]


def write_random_engine(
    folder: Path, architecture: Architecture, progress: Callable[[str], None] = lambda _: None
) -> Path:
    """An engine for this machine, ready to run."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, staged(folder) as new:
        bundle = Bundle(write_random_bundle(Path(scratch) / "random weights", architecture))
        target = find_target()
        export_into(new, bundle, NATIVE_PRECISION[target.device], progress)
        compile_engine(new, target, 1, progress)
    return folder


def write_random_bundle(folder: Path, architecture: Architecture, seed: int = 0) -> Path:
    """Write a new folder, one shard at a time, so that any size fits in memory."""
    folder.mkdir(parents=True)
    generator = torch.Generator().manual_seed(seed)
    model = outline(architecture, "bf16")
    shards = list(_shards(model.published_shapes()))
    weight_map: dict[str, str] = {}
    for number, shapes in enumerate(shards, start=1):
        file = f"model-{number:05d}-of-{len(shards):05d}.safetensors"
        save_file({name: _random(name, shape, generator) for name, shape in shapes.items()}, folder / file)
        weight_map |= dict.fromkeys(shapes, file)
    documents = {
        "config.json": architecture.model.model_dump(),
        "preprocessor_config.json": architecture.pixels.model_dump(),
        WEIGHT_INDEX: {"metadata": {"total_size": 2 * model.parameter_count}, "weight_map": weight_map},
    }
    for name, document in documents.items():
        (folder / name).write_text(json.dumps(document, indent=1), encoding="utf-8")
    _tokenizer(architecture.model.image_token_id).save(str(folder / TOKENIZER))
    return folder


def _shards(shapes: Shapes) -> Iterator[Shapes]:
    shard: Shapes = {}
    for name, shape in shapes.items():
        if shard and torch.bfloat16.itemsize * sum(map(math.prod, [*shard.values(), shape])) > SHARD_BYTES:
            yield shard
            shard = {}
        shard[name] = shape
    yield shard


def _random(name: str, shape: tuple[int, ...], generator: torch.Generator) -> torch.Tensor:
    """Scaled so that activations keep their size from layer to layer. A norm's gain is near one."""
    noise = torch.randn(shape, generator=generator)
    if len(shape) > 1:
        gain = HEAD_GAIN if name.startswith("action_head.") else 1.0
        return noise.mul_(gain / math.sqrt(math.prod(shape[1:]))).bfloat16()
    return (0.1 * noise + name.endswith("weight")).bfloat16()


def _tokenizer(image_token_id: int) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(WORDS), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    labels = [f"{space}{camera.title()} View" for camera in CAMERAS for space in ("", " ")]
    corpus = [OPENING, TASK.format(INSTRUCTION), "Time step", " Time step", "assistant", *labels]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(corpus, trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False))

    # Ids are given out in order, and the image token has to land on the config's.
    controls = [control.value for control in Control]
    unused = image_token_id - tokenizer.get_vocab_size() - controls.index(Control.IMAGE.value)
    tokenizer.add_special_tokens([*(f"<|unused_{index}|>" for index in range(unused)), *controls])
    return tokenizer
