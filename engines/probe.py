"""Short fixed episodes, to compare an engine with the model that it was exported from.

Two are drawn here. A small one takes every path: images alone and in batches, square and wide, and a prefix cut short
and reused. The other has a full history at the full budget, since a kernel may go wrong only at that length.
Changing them changes the engine format. The rest are excerpts of recorded missions, if the export was given any.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from engines.architecture import RETAINED_STEPS
from engines.codec import Codec
from engines.errors import BadInput, EngineError
from engines.heads import head_of
from engines.local import LocalPolicy
from engines.manifest import PROBE, REBUILD, Deviation, Manifest
from engines.options import Precision
from engines.settings import PolicySettings

BOUNDS: dict[Precision, Deviation] = {
    "fp32": Deviation(cm=0.01, degrees=0.012),
    "fp16": Deviation(cm=1, degrees=1.2),
    "bf16": Deviation(cm=4, degrees=4.8),
    "fp8": Deviation(cm=8, degrees=7.5),
}
"""The first three are what rounding alone explains. The last is a third of a step of 0.25 m, and half a turn of 15."""

SMALL_CODEC = Codec(token_budget=192)
SIZES = ((400, 400), (400, 400), (360, 640), (400, 400))


class Excerpt(NamedTuple):
    """A few steps of a mission. The model predicts at the last."""

    instruction: str
    frames: NDArray[np.uint8]
    """[step, camera, row, column, channel]"""


def save_excerpts(folder: Path, excerpts: Sequence[Excerpt]) -> None:
    instructions = np.array([excerpt.instruction for excerpt in excerpts], dtype=str)
    np.savez_compressed(folder / PROBE, *(excerpt.frames for excerpt in excerpts), instructions=instructions)


def load_excerpts(folder: Path) -> list[Excerpt]:
    try:
        with np.load(folder / PROBE) as stored:
            return [Excerpt(str(text), stored[f"arr_{index}"]) for index, text in enumerate(stored["instructions"])]
    except (OSError, ValueError, KeyError, BadZipFile) as error:
        raise BadInput(f"{folder / PROBE} is damaged: {error}.", REBUILD) from error


def run_probe(model: LocalPolicy, excerpts: Sequence[Excerpt]) -> NDArray[np.float64]:
    """The waypoints of every prediction, whatever the policy's own settings and history."""
    drawn, recorded = model.sibling(PolicySettings(), SMALL_CODEC), model.sibling(PolicySettings())
    drawn.head = recorded.head = head_of(model.architecture.model, smooth=True)
    drawn.reset(seed=0)
    predictions = [
        drawn.act(_frames(0), "Walk to the door."),
        drawn.act(_frames(1), "Walk to the door.", keep=False),
        drawn.act(_frames(1), "Turn left at the table, then stop."),
    ]
    for instruction, (*past, present) in (_long_walk(), *excerpts):
        recorded.reset(seed=0)
        for frames in past:
            recorded.observe(list(frames))
        predictions.append(recorded.act(list(present), instruction))
    model.runner.forget()
    return np.stack([prediction.waypoints for prediction in predictions])


def check(model: LocalPolicy, folder: Path, manifest: Manifest) -> Deviation:
    """How far an engine is from its reference outputs. Past the bound of its precision, it is refused."""
    waypoints = run_probe(model, load_excerpts(folder))
    if len(waypoints) != len(manifest.reference):
        raise BadInput(f"The reference outputs of {folder} do not belong to its {PROBE}.", REBUILD)
    error, bound = deviation(waypoints, np.array(manifest.reference)), BOUNDS[manifest.precision]
    if error.cm > bound.cm or error.degrees > bound.degrees:
        remedy = "Do not drive with it."
        if manifest.precision != "fp32":
            remedy += f" Export it with --precision {'bf16' if manifest.precision == 'fp8' else 'fp32'}."
        raise EngineError(
            f"The engine's waypoints are up to {error} from the reference; {manifest.precision} allows {bound}.", remedy
        )
    return error


def deviation(waypoints: NDArray[np.float64], reference: NDArray[np.float64]) -> Deviation:
    difference = np.abs(waypoints - reference)
    metres, radians = np.linalg.norm(difference[..., :2], axis=-1).max(), difference[..., 2].max()
    return Deviation(cm=100 * metres, degrees=math.degrees(radians))


def _long_walk() -> Excerpt:
    square = np.array([frame[:360, :360] for frame in _frames(0)])
    return Excerpt("Walk to the door.", np.array([np.roll(square, 23 * step, 2) for step in range(RETAINED_STEPS)]))


def _frames(step: int) -> list[NDArray[np.uint8]]:
    """Shaded tiles, in integers only, so that every machine draws the same."""
    frames = []
    for camera, (height, width) in enumerate(SIZES):
        row, column, channel = np.ogrid[:height, :width, :3]
        tile = (row // 50) * 7 + ((column + 20 * step) // 40) * 13 + camera * 29
        frames.append(((tile * (37 + 22 * channel)) % 192 + row * 63 // height).astype(np.uint8))
    return frames
