"""R2R-CE and RxR-CE: their episodes, ground truth, predictions and scores.

Positions are in Habitat's axes: y up, facing -z at zero rotation, with yaw positive to the left.
"""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AliasPath, BaseModel, ConfigDict, Field, StrictBool, TypeAdapter, model_validator

from appliance.errors import InputError
from appliance.evaluation.scoring.files import (
    MOST_STEPS,
    Id,
    Number,
    Position,
    by_id,
    checked,
    entries,
    parse_json,
    read_json,
    read_text,
    write_text,
)
from appliance.evaluation.scoring.metrics import Score, score_route, without_repeats
from sim_shim.habitat.frames import yaw_of

# A first step is 0.25 m, and Habitat may lift the start onto its navmesh, so height is judged apart.
START_TOLERANCE_M = 0.1
START_HEIGHT_TOLERANCE_M = 0.5


class Episode(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: Id = Field(validation_alias="episode_id")
    scene: str = Field(validation_alias="scene_id")  # Such as `mp3d/<scan>/<scan>.glb`.
    instruction: str = Field(validation_alias=AliasPath("instruction", "instruction_text"))
    start_position: Position
    start_rotation: tuple[Number, Number, Number, Number]  # x, y, z, w.
    goal: Position | None = Field(None, validation_alias=AliasPath("goals", 0, "position"))  # None in a test split.
    reference_path: tuple[Position, ...] | None = None  # Sparse, so no reference for nDTW.
    # These two are RxR's.
    instruction_id: Id | None = Field(None, validation_alias=AliasPath("instruction", "instruction_id"))
    language: str | None = Field(None, validation_alias=AliasPath("instruction", "language"))

    @model_validator(mode="before")
    @classmethod
    def _goals_in_lower_case(cls, entry: object) -> object:
        """Or the episode would pass for one of a test split."""
        if isinstance(entry, dict) and "goals" not in entry and "goals" in map(str.lower, entry):
            raise ValueError("`goals` should be in lower case")
        return entry

    @property
    def ends(self) -> tuple[Position, ...]:
        """The distance to the goal is that to the nearest of these."""
        return (self.goal,) if self.goal else ()

    @property
    def start_yaw_rad(self) -> float:
        return yaw_of(self.start_rotation)

    @property
    def scene_path(self) -> str:
        """From the folder of scenes. Like habitat-lab, it drops the default folder that some files name."""
        return self.scene.removeprefix("data/scene_datasets/")


@dataclass(frozen=True)
class Walk:
    positions: Sequence[Position]  # The start first.
    stopped: bool
    yaws_rad: Sequence[float] = ()  # One for each position. Only R2R-CE's file holds them.


class _Truth(BaseModel):
    locations: Annotated[list[Position], Field(min_length=1, max_length=MOST_STEPS)]


class _R2RStep(BaseModel):
    position: Position
    heading: Number
    stop: StrictBool


class _RxRLine(BaseModel):
    instruction_id: Id
    path: Annotated[list[Position], Field(min_length=1, max_length=MOST_STEPS)]


# The geodesic metres from each position to the episode's goal, and infinity where there is no way.
Geodesics = Callable[[Episode, Sequence[Position]], Sequence[float]]


def read_episodes(file: Path) -> list[Episode]:
    return episodes_in(read_json(file), file)


def episodes_in(document: object, file: Path) -> list[Episode]:
    listed = document.get("episodes") if isinstance(document, dict) else None
    episodes = entries(TypeAdapter(Episode), listed, file, noun="episode", id_key="episode_id")
    return list(by_id(((one.id, one) for one in episodes), file).values())


def ground_truth_beside(episodes_file: Path) -> Path:
    """Where the datasets keep it: `val_unseen_gt.json.gz` for `val_unseen.json.gz`."""
    return episodes_file.with_name(
        re.sub(r"(_bertidx)?(\.json(\.gz)?)?$", r"_gt\2", episodes_file.name, count=1, flags=re.IGNORECASE)
    )


class GroundTruth:
    """The dense reference paths."""

    def __init__(self, file: Path) -> None:
        self._file, self._shape = file, TypeAdapter(_Truth)
        self._entries = read_json(file)

    def of(self, episode: Episode) -> list[Position]:
        remedy = "Give the ground truth of the same split and version as the episodes."
        if not isinstance(self._entries, dict) or episode.id not in self._entries:
            raise InputError(f"Episode {episode.id} is not in the ground truth, {self._file}.", remedy=remedy)
        locations = checked(self._shape, self._entries[episode.id], f"{self._file}, episode {episode.id}").locations
        if objection := _misplaced(locations[0], episode):
            raise InputError(f"Episode {episode.id}: its ground truth in {self._file} {objection}.", remedy=remedy)
        return locations


def read_predictions(file: Path, episodes: Sequence[Episode]) -> dict[str, Walk]:
    """By episode id. The episodes say which format is due: RxR's have instruction ids."""
    if _is_rxr(episodes):
        return _read_rxr(file, episodes)
    document = read_json(file)
    if not isinstance(document, dict) or not document:
        raise InputError(f"{file} is not in R2R-CE's format, {{episode_id: [{{position, heading, stop}}, ...]}}.")
    shape: TypeAdapter[list[_R2RStep]] = TypeAdapter(
        Annotated[list[_R2RStep], Field(min_length=1, max_length=MOST_STEPS)]
    )
    walks = {}
    for name, listed in document.items():
        steps = checked(shape, listed, f"{file}, episode {name}")
        if any(step.stop and step.position != steps[-1].position for step in steps):
            raise InputError(f"{file}, episode {name}: the walk goes on after its stop.")
        stopped = any(step.stop for step in steps)
        walks[name] = Walk([step.position for step in steps], stopped, [step.heading for step in steps])
    return walks


def write_predictions(file: Path, episodes: Sequence[Episode], walks: Mapping[str, Walk]) -> None:
    """In the leaderboard's format for these episodes. `walks` go by episode id."""
    if not _is_rxr(episodes):
        write_text(file, json.dumps({name: _r2r_steps(walk) for name, walk in walks.items()}))
        return
    instructions = {one.id: str(one.instruction_id) for one in episodes}
    lines = []
    for name in sorted(walks, key=lambda name: (len(instructions[name]), instructions[name])):
        number = instructions[name]
        path = without_repeats(map(tuple, walks[name].positions))
        lines.append(json.dumps({"instruction_id": int(number) if number.isdecimal() else number, "path": path}))
    write_text(file, "".join(f"{line}\n" for line in lines))


def score(episode: Episode, walk: Walk, truth: GroundTruth, geodesics: Geodesics | None) -> Score:
    """Without `geodesics` there are only length and nDTW: a straight line through a wall is no stand-in."""
    if episode.goal is None:
        raise InputError(f"Episode {episode.id} has no goal.", remedy="Only the leaderboard can score a test split.")
    check_start(episode, walk)
    reference, positions = truth.of(episode), without_repeats(walk.positions)
    to_goal_m = geodesics(episode, positions) if geodesics else None
    return score_route(positions, reference, to_goal_m, stopped=walk.stopped)


def check_start(episode: Episode, walk: Walk) -> None:
    if objection := _misplaced(walk.positions[0], episode):
        remedy = "A prediction begins with the start, in Habitat's axes, and is for the same split."
        raise InputError(f"Episode {episode.id}: the prediction {objection}.", remedy=remedy)


def _is_rxr(episodes: Sequence[Episode]) -> bool:
    return all(one.instruction_id is not None for one in episodes)


def _read_rxr(file: Path, episodes: Sequence[Episode]) -> dict[str, Walk]:
    """The format has no stop, so a path's end counts as one."""
    lines = enumerate(read_text(file).splitlines(), 1)
    parsed = [parse_json(line, f"{file}, line {number},") for number, line in lines if line.strip()]
    listed = entries(TypeAdapter(_RxRLine), parsed, file, noun="instruction", id_key="instruction_id")
    paths = by_id(((one.instruction_id, one.path) for one in listed), file, "instruction")
    names = {one.instruction_id: one.id for one in episodes}
    return {names.get(name, f"with the instruction {name}"): Walk(path, stopped=True) for name, path in paths.items()}


def _r2r_steps(walk: Walk) -> list[dict[str, object]]:
    last = len(walk.positions) - 1
    return [
        {"position": list(position), "heading": yaw_rad, "stop": walk.stopped and index == last}
        for index, (position, yaw_rad) in enumerate(zip(walk.positions, walk.yaws_rad, strict=True))
    ]


def _misplaced(first: Position, episode: Episode) -> str | None:
    start = episode.start_position
    if math.dist(first[::2], start[::2]) <= START_TOLERANCE_M and abs(first[1] - start[1]) <= START_HEIGHT_TOLERANCE_M:
        return None
    return f"begins {math.dist(first, start):.2f} m from the start"
