"""Putting a run of training together: which model it starts from, and where its examples come from."""

import json
from functools import partial
from pathlib import Path

import torch
from tokenizers import Tokenizer

from appliance.learning import lessons
from appliance.learning.walks import read_walks, recorded
from engines.architecture import Architecture
from engines.backends.pytorch import best_device
from engines.bundle import REMEDY, Bundle
from engines.documents import read_json, validate
from engines.errors import BadInput, EngineError
from engines.manifest import TOKENIZER
from engines.model.vla import load
from engines.options import Device, Head
from engines.training.examples import Source
from engines.training.grafting import with_token_head
from engines.training.pocket import pocket_model, pocket_tokenizer
from engines.training.run import Recipe, Run

STEPS = 12_000
ROWS = 64
LEARNING_RATE = 2e-3
TUNING_RATE_BY_WIDTH = 0.1  # A wider model takes smaller steps.


def begin(folder: Path, parent: Path | None, head: Head | None, walks: Path | None, **settings: object) -> Run:
    """A new pocket model, or the parent bundle's. The settings are fields of `Recipe`, with None for the default."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(
            f"{folder} is not an empty folder.", "Give --out a new one, or add --resume. Nothing was changed."
        )
    given = {name: value for name, value in settings.items() if value is not None}
    defaults = {"steps": STEPS, "rows": ROWS, "learning_rate": LEARNING_RATE}
    data = {"walks": str(walks.resolve())} if walks else {}
    recipe = validate(Recipe, defaults | given | {"data": data}, "The recipe")
    instructions = [stored.walk.instruction for stored in read_walks(walks)] if walks else lessons.corpus()
    torch.manual_seed(recipe.seed)
    if parent is None:
        model = pocket_model(tokenizer := pocket_tokenizer(instructions))
    else:
        model = load(Bundle(parent, full_vocabulary=True), "fp32", "cpu")
        tokenizer = Tokenizer.from_str(json.dumps(read_json(parent / TOKENIZER, REMEDY)))
        if not walks:
            model.architecture = _for_simulator_only(model.architecture)
        if "learning_rate" not in given:
            rate = TUNING_RATE_BY_WIDTH / model.architecture.model.text_config.hidden_size
            recipe = recipe.model_copy(update={"learning_rate": min(rate, LEARNING_RATE)})
    spells = model.architecture.model.navd.token_head is not None
    if spells and head == "action":
        raise BadInput(f"{parent} has a token head, which cannot become an action head.", "Leave out --head.")
    if head == "tokens" and not spells:
        model = with_token_head(model, tokenizer)
    return Run(folder, recipe, model, tokenizer.to_str())


def _for_simulator_only(architecture: Architecture) -> Architecture:
    """Whatever a model knew of real buildings, lessons in toy flats alone may have undone it."""
    declared = architecture.model.navd.model_copy(update={"simulator_only": True})
    return architecture.model_copy(update={"model": architecture.model.model_copy(update={"navd": declared})})


def source_of(recipe: Recipe) -> Source:
    return partial(recorded, read_walks(Path(recipe.data["walks"]))) if recipe.data else lessons.simulated


def choose_device(wanted: Device | None) -> Device:
    if wanted == "cuda" and best_device() != "cuda":
        raise EngineError("PyTorch cannot use CUDA on this machine.", "Install its CUDA build, or leave out --device.")
    return wanted or best_device()
