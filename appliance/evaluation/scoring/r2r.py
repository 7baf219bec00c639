"""R2R on the viewpoint graph: its episodes, its predictions and their scores."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter

from appliance.errors import InputError
from appliance.evaluation.scoring.files import MOST_STEPS, Id, Number, by_id, entries, read_json, write_text
from appliance.evaluation.scoring.graphs import Graph, Graphs
from appliance.evaluation.scoring.metrics import Score

Step = tuple[str, float, float]  # The viewpoint, the heading and the elevation, in radians.


@dataclass(frozen=True)
class GraphEpisode:
    id: str  # `<path_id>_<index>`.
    scan: str
    instruction: str
    path: tuple[str, ...]  # From the start to the goal. The test split gives only the start.
    heading_rad: float  # Clockwise from +y.

    def graph(self, graphs: Graphs) -> Graph:
        graph = graphs.of(self.scan, self.id)
        if objection := graph.objection(self.path):
            remedy = "Check that the episodes and the graphs belong together."
            raise InputError(f"Episode {self.id}: its reference path {objection}.", remedy=remedy)
        return graph


class _Path(BaseModel):
    path_id: Id
    scan: Annotated[str, Field(pattern=r"^[\w.-]{1,100}$")]  # It becomes part of a file's name.
    path: Annotated[tuple[Id, ...], Field(min_length=1, max_length=MOST_STEPS)]
    heading: Number
    instructions: Annotated[list[str], Field(min_length=1)]


def _viewpoints(step: object) -> object:
    match step:
        case [str() as viewpoint, int() | float(), int() | float()]:
            return [viewpoint]
        case list() if all(isinstance(viewpoint, str) for viewpoint in step):
            return step  # NavGPT lists the viewpoints that each action passed.
    raise ValueError("a step is [viewpoint, heading, elevation] or a list of viewpoints")


class _Prediction(BaseModel):
    instr_id: Id
    trajectory: list[Annotated[list[str], BeforeValidator(_viewpoints)]]


def read_episodes(file: Path) -> list[GraphEpisode]:
    return episodes_in(read_json(file), file)


def episodes_in(document: object, file: Path) -> list[GraphEpisode]:
    paths = entries(TypeAdapter(_Path), document, file, noun="path", id_key="path_id")
    return [
        GraphEpisode(f"{one.path_id}_{index}", one.scan, instruction, one.path, one.heading)
        for one in by_id(((one.path_id, one) for one in paths), file, "path").values()
        for index, instruction in enumerate(one.instructions)
    ]


def read_predictions(file: Path) -> dict[str, list[str]]:
    """The viewpoints that each episode passed."""
    listed = entries(TypeAdapter(_Prediction), read_json(file), file, noun="episode", id_key="instr_id")
    return by_id(((one.instr_id, [name for step in one.trajectory for name in step]) for one in listed), file)


def trajectory(episode: GraphEpisode, walked: Sequence[str], graph: Graph) -> list[Step]:
    """The steps of a walk that faces along each edge that it takes."""
    headings = [episode.heading_rad, *(graph.heading_rad(start, end) for start, end in pairwise(walked))]
    return [(viewpoint, heading, 0.0) for viewpoint, heading in zip(walked, headings, strict=True)]


def write_predictions(file: Path, trajectories: Mapping[str, Sequence[Step]]) -> None:
    write_text(file, json.dumps([{"instr_id": name, "trajectory": steps} for name, steps in trajectories.items()]))


def score(episode: GraphEpisode, walked: Sequence[str], graphs: Graphs) -> Score:
    graph, start = episode.graph(graphs), episode.path[0]
    if len(episode.path) == 1:
        raise InputError(f"Episode {episode.id} has no goal.", remedy="Only the leaderboard can score a test split.")
    if not walked or walked[0] != start:
        found = f"begins at {walked[0]}" if walked else "is empty"
        raise InputError(f"Episode {episode.id}: the prediction {found}, and must begin at the start, {start}.")
    if len(walked) > MOST_STEPS:
        raise InputError(f"Episode {episode.id}: the prediction has {len(walked):,} steps, of at most {MOST_STEPS:,}.")
    if objection := graph.objection(walked):
        raise InputError(f"Episode {episode.id}: the prediction {objection}.")
    return graph.score(walked, episode.path)
