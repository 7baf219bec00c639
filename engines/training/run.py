"""A run of training in its folder, which can be cut off at any moment and resumed.

bundle/          the model as of the last save, in the published format
checkpoint.pt    the recipe, the weights in full precision, the optimiser and the curves
"""

import json
import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Final, NamedTuple

import torch
from pydantic import BaseModel, ConfigDict, Field
from safetensors.torch import save
from torch import Tensor

from engines.architecture import Architecture
from engines.building.folder import sync
from engines.bundle import WEIGHTS
from engines.errors import BadInput, EngineError
from engines.manifest import TOKENIZER
from engines.model.vla import NavigationModel, published_name
from engines.options import Device
from engines.prompt import PromptWriter
from engines.training.batches import Batch, Packer
from engines.training.examples import Classroom, Source
from engines.training.feeding import Feeder, Workshop
from engines.training.objective import LOSSES, Objective
from engines.training.optimiser import Optimiser
from engines.training.stepping import GraphStepper, Stepper

VERSION: Final = 1
BUNDLE = "bundle"
CHECKPOINT = "checkpoint.pt"

SMALL_PARAMETERS = 20_000_000  # Up to here a worker can run the learner on its core, and a GPU is launch-bound.
WARM_UP_STEPS = 200
DECAY_FROM = 0.4
LEARNER_DRIVES_FROM = 0.25
SAVE_PERIOD_S = 30.0
STEPS_AHEAD = 8  # Of the GPU.


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    steps: int = Field(ge=1)
    minutes: float | None = Field(default=None, gt=0)
    """The schedule is squeezed to end within these, if the steps would take longer."""
    rows: int = Field(ge=1)
    learning_rate: float = Field(gt=0, le=1)
    seed: int = 0
    data: dict[str, Any] = {}
    """Whatever the caller needs to make the same source again."""


class Point(NamedTuple):
    """Of the curves. Means and counts are since the point before."""

    step: int
    seconds: float
    progress: float
    new_batches: int
    losses: dict[str, float]
    held_out: float | None
    """The waypoints' loss on examples that are never trained on."""
    walks: int
    arrivals: int
    """Of the walks that the learner drove itself, how many ended well."""


class Run:
    def __init__(self, folder: Path, recipe: Recipe, model: NavigationModel, tokenizer: str) -> None:
        """A token head must score the full vocabulary here, so that it learns that all other tokens are wrong."""
        self.folder, self.recipe = folder, recipe
        self.curves: list[Point] = []
        self.objective = Objective(model.requires_grad_(True))
        self.tokenizer = tokenizer
        self._optimiser_state: dict[str, Any] | None = None

    @classmethod
    def resume(cls, folder: Path) -> "Run":
        path, remedy = folder / CHECKPOINT, "Give --out the folder of an earlier `navd train`."
        try:
            stored = torch.load(path, "cpu", weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise BadInput(f"{path} is missing or damaged.", remedy) from error
        if not isinstance(stored, dict) or stored.get("version") != VERSION:
            raise BadInput(f"{path} is not in format {VERSION}, which this navd reads.", remedy)
        model = NavigationModel(Architecture.model_validate_json(stored["architecture"]))
        run = cls(folder, Recipe.model_validate_json(stored["recipe"]), model, stored["tokenizer"])
        run.objective.load_state_dict(stored["weights"])
        run.curves, run._optimiser_state = [Point(**point) for point in stored["curves"]], stored["optimiser"]
        return run

    @property
    def is_done(self) -> bool:
        return bool(self.curves) and self.curves[-1].progress >= 1

    def train(self, source: Source, device: Device, workers: int, on_point: Callable[[Point], None]) -> None:
        recipe, model = self.recipe, self.objective.model
        step, seconds = self.curves[-1][:2] if self.curves else (0, 0.0)
        self._save()
        writer = PromptWriter(self.folder / BUNDLE / TOKENIZER, model.architecture.model)
        # Before the workers are forked, so that they inherit whatever this compiles.
        held_out = source(Classroom(model.architecture, "held out", held_out=True))
        validation = next(Packer(model.architecture, writer).batches(held_out, recipe.rows), None)
        workshop = Workshop(model, writer, source, f"{recipe.seed} {step}", recipe.rows)
        if is_small := model.parameter_count <= SMALL_PARAMETERS:
            workshop.enrol(model)
        is_quick = is_small and device == "cuda"
        with closing(Feeder(workshop, workers, device, repeats=is_quick)) as feeder:
            optimiser = Optimiser(self.objective.to(device))
            if self._optimiser_state:
                optimiser.load_state_dict(self._optimiser_state)
            stepper = (GraphStepper if is_quick else Stepper)(self.objective, optimiser)
            began = time.monotonic() - seconds
            while not self.is_done:
                losses, due = list[Tensor](), time.monotonic() + SAVE_PERIOD_S
                progress = self._progress(step, time.monotonic() - began)
                while not losses or (progress < 1 and time.monotonic() < due):
                    optimiser.rate.fill_(self._rate(step, progress))
                    losses.append(stepper.step(feeder.take()))
                    step += 1
                    progress = self._progress(step, time.monotonic() - began)
                    if step % STEPS_AHEAD == 0:
                        _check_finite(losses[-1])
                _check_finite(torch.stack([parameter.sum() for parameter in model.parameters()]))
                if progress >= LEARNER_DRIVES_FROM:
                    workshop.publish(model)
                means = dict(zip(LOSSES, torch.stack(losses).mean(0).tolist(), strict=True))
                judged = float(stepper.judge(_on(device, validation))[0]) if validation else None
                counts = len(feeder.arrivals), sum(feeder.arrivals)
                point = Point(step, time.monotonic() - began, progress, feeder.new_batches, means, judged, *counts)
                feeder.new_batches, feeder.arrivals = 0, []
                self.curves.append(point)
                self._optimiser_state = optimiser.state_dict()
                self._save()
                on_point(point)

    def _progress(self, step: int, seconds: float) -> float:
        recipe = self.recipe
        return min(1.0, max(step / recipe.steps, seconds / 60 / recipe.minutes if recipe.minutes else 0.0))

    def _rate(self, step: int, progress: float) -> float:
        warmth = (step + 1) / min(WARM_UP_STEPS, self.recipe.steps / 10)
        return self.recipe.learning_rate * min(1.0, warmth, (1 - progress) / (1 - DECAY_FROM))

    def _save(self) -> None:
        self._write_bundle()  # First, since a checkpoint at the end says that nothing is left to do.
        stored = {
            "version": VERSION,
            "recipe": self.recipe.model_dump_json(),
            "architecture": self.objective.model.architecture.model_dump_json(),
            "tokenizer": self.tokenizer,
            "weights": self.objective.state_dict(),
            "optimiser": self._optimiser_state,
            "curves": [point._asdict() for point in self.curves],
        }
        with replacing(self.folder / CHECKPOINT) as draft:
            torch.save(stored, draft)

    def _write_bundle(self) -> None:
        model = self.objective.model
        shapes, architecture = model.published_shapes(), model.architecture.with_vocabulary(reduced=True)
        weights = {published_name(name): value.to("cpu", torch.bfloat16) for name, value in model.state_dict().items()}
        pixels = architecture.pixels.model_dump()
        documents = {
            "config.json": architecture.model.model_dump(),
            "preprocessor_config.json": pixels,
            "video_preprocessor_config.json": pixels,
            "tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast"},
        }
        files = {name: f"{json.dumps(document, indent=1)}\n".encode() for name, document in documents.items()}
        files[TOKENIZER] = self.tokenizer.encode()
        files[WEIGHTS] = save({name: value.reshape(shapes[name]) for name, value in weights.items()})
        for name, content in files.items():
            with replacing(self.folder / BUNDLE / name) as draft:
                draft.write_bytes(content)


def _on(device: Device, batch: Batch) -> Batch:
    return {key: tensor.to(device) for key, tensor in batch.items()}


def _check_finite(values: Tensor) -> None:
    if not values.isfinite().all():
        raise EngineError("Training has diverged. The last save is whole.", "Start again with a lower --learning-rate.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    draft = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        sync(draft)
        draft.replace(path)
    except (OSError, RuntimeError) as error:
        raise EngineError(f"Cannot write {path}: {error}.", "Check its rights and free space, then resume.") from error
