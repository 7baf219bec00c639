"""Walks that really happened, as files and as examples. Where the robot went next is the label of each step."""

import io
import json
import random
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Final, NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from appliance.evaluation.pocket.floor import SPACING_M, TURN_PER_WAYPOINT
from appliance.learning.excerpts import Jpegs, pixels_of
from appliance.learning.mixing import interleaved
from engines.architecture import WAYPOINTS
from engines.documents import validate
from engines.errors import BadInput
from engines.frames import CAMERAS, Frame
from engines.heads import head_of
from engines.history import Step, draw_past
from engines.policy import check_instruction
from engines.training.examples import Answer, Classroom, Example
from firmware_bridge.geometry import Pose

VERSION: Final = 1
SUFFIX = ".walk"
DESCRIPTION = "walk.json"
MOST_STEPS = 2000
MOST_BYTES = 1 << 20  # Of one picture, or the description.
HELD_OUT_EVERY = 8
OPEN_WALKS = 4
DECODED_STEPS = 128  # Of each, at 2 MB a step.
REMEDY = "Make walks with `navd train convert`."


class Walk(BaseModel):
    """A ZIP file holds this as `walk.json`, and a JPEG for each step and camera, such as `0-front.jpg`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: int = Field(default=VERSION, ge=VERSION, le=VERSION)
    instruction: str
    cameras: int = Field(ge=1, le=len(CAMERAS))
    poses: list[Pose] = Field(min_length=2, max_length=MOST_STEPS)
    """Of each step. The last is where the robot stopped."""

    def waypoints(self, step: int) -> NDArray[np.float64]:
        """Along the track, a spacing or a turn apart, whichever comes first. Past the end they stay there."""
        track = np.array([self.poses[step].relative(pose) for pose in self.poses[step : step + 2 * WAYPOINTS]])
        track[:, 2] = np.unwrap(track[:, 2])
        moves = np.diff(track, axis=0, prepend=track[:1])
        progress = np.maximum(np.hypot(*moves.T[:2]) / SPACING_M, np.abs(moves[:, 2]) / TURN_PER_WAYPOINT).cumsum()
        return np.column_stack([np.interp(np.arange(WAYPOINTS) + 1, progress, axis) for axis in track.T])


class Stored(NamedTuple):
    file: Path
    walk: Walk


def pack(walk: Walk, pictures: Sequence[Jpegs]) -> bytes:
    """The members carry no date, so the same walk gives the same bytes."""
    content = io.BytesIO()
    with ZipFile(content, "w") as archive:
        archive.writestr(ZipInfo(DESCRIPTION), walk.model_dump_json())
        for step, jpegs in enumerate(pictures):
            for camera, jpeg in zip(CAMERAS, jpegs, strict=False):
                archive.writestr(ZipInfo(f"{step}-{camera}.jpg"), jpeg)
    return content.getvalue()


def read_walks(folder: Path) -> list[Stored]:
    if not (files := sorted(file for file in folder.glob("[!.]*") if file.suffix.lower() == SUFFIX)):
        raise BadInput(f"{folder} is no folder with {SUFFIX} files.", REMEDY)
    return [Stored(file, _describe(file)) for file in files]


def recorded(walks: Sequence[Stored], classroom: Classroom) -> Iterator[Example]:
    """Every eighth walk is held out, so with fewer than eight none is."""
    draw = random.Random(classroom.seed)
    chosen = [walk for number, walk in enumerate(walks, 1) if (number % HELD_OUT_EVERY == 0) == classroom.held_out]

    def examples() -> Iterator[Iterator[Example]]:
        while True:
            yield from (_examples(stored, classroom, draw) for stored in draw.sample(chosen, len(chosen)))

    return interleaved(examples(), OPEN_WALKS) if chosen else iter(())


def _examples(stored: Stored, classroom: Classroom, draw: random.Random) -> Iterator[Example]:
    config, walk = classroom.architecture.model, stored.walk
    with _opened(stored.file) as archive:
        frames = lru_cache(DECODED_STEPS)(partial(_frames, archive, min(walk.cameras, head_of(config).cameras)))
        for step in draw.sample(range(len(walk.poses)), len(walk.poses)):
            numbers = *draw_past(step, config.navd.retained_steps, draw), step
            steps = [Step(number, frames(number)) for number in numbers]
            yield Example(steps, [Answer(walk.instruction, walk.waypoints(step))])


def _describe(file: Path) -> Walk:
    with _opened(file) as archive, _reading(f"{DESCRIPTION} in {file}"):
        document = json.loads(_member(archive, DESCRIPTION))
    walk = validate(Walk, document, f"{file}: {DESCRIPTION}", REMEDY)
    if walk.cameras not in (1, len(CAMERAS)) or not np.isfinite(walk.poses).all():
        raise BadInput(f"{file} needs one camera or four, and finite poses.", REMEDY)
    try:
        check_instruction(walk.instruction)
    except BadInput as error:
        raise BadInput(f"{file}: {error.message}", REMEDY) from None
    return walk


def _frames(archive: ZipFile, cameras: int, step: int) -> tuple[Frame, ...]:
    try:
        return tuple(Frame.copy_of(pixels_of(_member(archive, f"{step}-{name}.jpg"))) for name in CAMERAS[:cameras])
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise BadInput(f"{archive.filename} has an unreadable picture at step {step}.", REMEDY) from error


def _opened(file: Path) -> ZipFile:
    with _reading(str(file)):
        return ZipFile(file)


def _member(archive: ZipFile, name: str) -> bytes:
    with _reading(f"{name} in {archive.filename}"):
        if archive.getinfo(name).file_size > MOST_BYTES:
            raise BadInput(f"{name} in {archive.filename} is over {MOST_BYTES >> 20} MB.", REMEDY)
        return archive.read(name)


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, BadZipFile, KeyError, ValueError, EOFError, RuntimeError, zlib.error) as error:
        raise BadInput(f"Cannot read {what}: {error}.", REMEDY) from error  # RuntimeError: a password, or Deflate64.
