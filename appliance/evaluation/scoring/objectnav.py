"""Habitat's ObjectNav: its files, and its distance, which is to the nearest view point of any object of a category."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

import numpy as np
from pydantic import AliasChoices, AliasPath, BaseModel, Field, TypeAdapter

from appliance.errors import InputError
from appliance.evaluation.episode import OBJECT_SUCCESS_M, Position
from appliance.evaluation.scenes.interface import Navmesh
from appliance.evaluation.scoring import files, vlnce
from appliance.evaluation.scoring.metrics import Score, judge, length_of

MARKS = ("object_category", "category_to_task_category_id")  # Keys that no other benchmark's file has.
CONTENT = "content"


class Episode(vlnce.Episode):
    instruction: str = ""
    category: str = Field(
        min_length=1, validation_alias=AliasChoices("object_category", AliasPath("goals", 0, "object_category"))
    )
    view_points: tuple[files.Position, ...] = ()

    @property
    def ends(self) -> tuple[files.Position, ...]:
        return self.view_points


class _ViewPoint(BaseModel):
    position: files.Position = Field(validation_alias=AliasPath("agent_state", "position"))


class _Goal(BaseModel):
    view_points: list[_ViewPoint]


_GOALS: TypeAdapter[list[_Goal]] = TypeAdapter(Annotated[list[_Goal], Field(min_length=1)])


def is_in(document: object) -> bool:
    if not isinstance(document, dict):
        return False
    first = listed[0] if isinstance(listed := document.get("episodes"), list) and listed else None
    goals = first.get("goals") if isinstance(first, dict) else None
    holders = document, first, goals[0] if isinstance(goals, list) and goals else None
    return any(isinstance(each, dict) and key in each for each in holders for key in MARKS)


def episodes_in(document: dict[str, Any], file: Path, count: int | None = None) -> list[Episode]:
    """A split's own file is mostly empty, with a file for each scene in `content` beside it."""
    scenes = sorted(file.with_name(CONTENT).glob("*.json*")) if document.get("episodes") == [] else None
    if scenes == []:
        raise InputError(f"{file} holds no episodes, and no folder `{CONTENT}` beside it has any.")
    documents = ((files.read_json(scene), scene) for scene in scenes) if scenes else [(document, file)]
    listed = list(islice((episode for each in documents for episode in _episodes(*each)), count))
    return list(files.by_id(((one.id, one) for one in listed), file).values())


def nearest(mesh: Navmesh, position: Position, goals: Sequence[Position]) -> tuple[float, Position]:
    """The metres along the floor, and the goal. No way is shorter than the straight line, so few need measuring."""
    straight_m = np.hypot(*(np.array(goals)[:, :2] - position[:2]).T)
    best = math.inf, goals[straight_m.argmin()]
    for index in straight_m.argsort().tolist():
        if straight_m[index] >= best[0]:
            break
        best = min(best, (mesh.geodesic(goals[index], position), goals[index]), key=lambda pair: pair[0])
    return best


def distance_m(mesh: Navmesh, body: Position, goals: Sequence[Position]) -> float:
    """From the navmesh under the body, which can lie farther from the body's floor than success allows."""
    return nearest(mesh, (body[0], body[1], (mesh.snap(body) or body)[2]), goals)[0]


def score(positions: Sequence[Position], to_goal_m: Sequence[float] | None, *, stopped: bool) -> Score:
    """`to_goal_m` is the distance at the start and at the end. The benchmark has no reference path, and no OSR."""
    full = judge(length_of(positions), 0.0, to_goal_m, stopped=stopped, radius_m=OBJECT_SUCCESS_M)
    return Score(full.length_m, ne_m=full.ne_m, sr=full.sr, spl=full.spl)


def _episodes(document: object, file: Path) -> Iterator[Episode]:
    """Their own ids repeat within a file, so habitat-lab numbers them anew. Ours are the scene and that number."""
    listed = document.get("episodes") if isinstance(document, dict) else None
    episodes = files.entries(TypeAdapter(Episode), listed, file, noun="episode", id_key="episode_id")
    assert isinstance(document, dict) and listed
    by_category, points = document.get("goals_by_category"), {}
    for number, (episode, entry) in enumerate(zip(episodes, listed, strict=True)):
        scene = PurePosixPath(episode.scene).name
        name, key = f"{scene.partition('.')[0]}-{number}", f"{scene}_{episode.category}"
        if key not in points:
            goals = by_category.get(key) if isinstance(by_category, dict) else entry.get("goals")
            found = files.checked(_GOALS, goals, f"{file}, the goals {key}") if goals else []
            points[key] = tuple(view.position for goal in found for view in goal.view_points)
        if not points[key]:
            remedy = "A test split cannot be scored here. Use val."
            raise InputError(f"{file} has no view point for episode {name}, under {key}.", remedy=remedy)
        yield episode.model_copy(update={"id": name, "view_points": points[key]})
