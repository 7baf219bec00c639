"""Walks that really happened, as files and as examples. Where the robot went next is the label of each step."""

import io
import random
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Final, NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from appliance.evaluation.pocket.floor import SPACING_M, TURN_PER_WAYPOINT
from appliance.learning.excerpts import Jpegs, pixels_of
from appliance.learning.mixing import interleaved
from engines.architecture import WAYPOINTS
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
    if not (files := sorted(folder.glob(f"[!.]*{SUFFIX}"))):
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
    frames = cache(partial(_frames, stored.file, min(walk.cameras, head_of(config).cameras)))
    for step in draw.sample(range(len(walk.poses)), len(walk.poses)):
        steps = [Step(number, frames(number)) for number in (*draw_past(step, config.navd.retained_steps, draw), step)]
        yield Example(steps, [Answer(walk.instruction, walk.waypoints(step))])


def _describe(file: Path) -> Walk:
    try:
        walk = Walk.model_validate_json(_member(file, DESCRIPTION).decode("utf-8-sig"))
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"{file}: {DESCRIPTION}: {'.'.join(map(str, first['loc']))}: {first['msg']}.", REMEDY) from None
    except UnicodeDecodeError:
        raise BadInput(f"{file}: {DESCRIPTION} is not UTF-8 text.", REMEDY) from None
    if walk.cameras not in (1, len(CAMERAS)) or not np.isfinite(walk.poses).all():
        raise BadInput(f"{file} needs one camera or four, and finite poses.", REMEDY)
    check_instruction(walk.instruction)
    return walk


def _frames(file: Path, cameras: int, step: int) -> tuple[Frame, ...]:
    try:
        return tuple(Frame.copy_of(pixels_of(_member(file, f"{step}-{name}.jpg"))) for name in CAMERAS[:cameras])
    except (OSError, Image.DecompressionBombError) as error:
        raise BadInput(f"{file} has an unreadable picture at step {step}.", REMEDY) from error


def _member(file: Path, name: str) -> bytes:
    try:
        with ZipFile(file) as archive:
            if archive.getinfo(name).file_size > MOST_BYTES:
                raise BadInput(f"{name} in {file} is over {MOST_BYTES >> 20} MB.", REMEDY)
            return archive.read(name)
    except (OSError, BadZipFile, KeyError) as error:
        raise BadInput(f"Cannot read {name} in {file}: {error}.", REMEDY) from error
