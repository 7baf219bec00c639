"""A building's viewpoint graph, from a Matterport3D connectivity file. Its axes are the file's, with z up."""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter
from scipy.sparse.csgraph import csgraph_from_dense, dijkstra

from appliance.errors import InputError
from appliance.evaluation.scoring.files import Id, Number, by_id, entries, read_json
from appliance.evaluation.scoring.metrics import Score, judge, ndtw, without_repeats

MOST_VIEWPOINTS = 2000  # Every distance is kept. A scan of Matterport3D has a few hundred at most.


class _Viewpoint(BaseModel):
    image_id: Id
    pose: Annotated[list[Number], Field(min_length=16, max_length=16)]  # A row-major 4 x 4 matrix.
    included: bool
    unobstructed: list[bool]


class Graph:
    def __init__(self, file: Path) -> None:
        listed = entries(TypeAdapter(_Viewpoint), read_json(file), file, noun="viewpoint", id_key="image_id")
        if len(listed) > MOST_VIEWPOINTS:
            raise InputError(f"{file} has {len(listed):,} viewpoints, of at most {MOST_VIEWPOINTS:,}.")
        for one in by_id(((one.image_id, one) for one in listed), file, "viewpoint").values():
            if len(one.unobstructed) != len(listed):
                counts = f"{len(one.unobstructed)} entries for {len(listed)} viewpoints"
                raise InputError(f"{file}, viewpoint {one.image_id}: `unobstructed` has {counts}.")
        kept = [index for index, one in enumerate(listed) if one.included]
        self.viewpoints = [listed[index].image_id for index in kept]
        self._index = {viewpoint: index for index, viewpoint in enumerate(self.viewpoints)}
        self._positions = np.array([one.pose[3:12:4] for one in listed])[kept]
        joined = np.array([one.unobstructed for one in listed])[np.ix_(kept, kept)]
        self._joined = (joined | joined.T) & ~np.eye(len(kept), dtype=bool)
        straight_m = np.linalg.norm(self._positions[:, None] - self._positions, axis=2)
        edges = csgraph_from_dense(np.where(self._joined, straight_m, np.inf), null_value=np.inf)
        self._distances_m, self._before = dijkstra(edges, return_predecessors=True)

    def __contains__(self, viewpoint: str) -> bool:
        return viewpoint in self._index

    def position(self, viewpoint: str) -> tuple[float, float, float]:
        """Of the camera."""
        x, y, z = self._positions[self._index[viewpoint]].tolist()
        return x, y, z

    def neighbours(self, viewpoint: str) -> list[str]:
        return [self.viewpoints[index] for index in np.flatnonzero(self._joined[self._index[viewpoint]])]

    def heading_rad(self, start: str, end: str) -> float:
        """Clockwise from +y, as R2R has it."""
        (x0, y0, _), (x1, y1, _) = self.position(start), self.position(end)
        return math.atan2(x1 - x0, y1 - y0) % math.tau

    def distance_m(self, start: str, end: str) -> float:
        """Along the edges. Infinite where none lead there."""
        return float(self._distances_m[self._index[start], self._index[end]])

    def shortest_path(self, start: str, end: str) -> list[str]:
        """With both ends, which must be connected."""
        before, path = self._before[self._index[start]], [self._index[end]]
        while before[path[-1]] >= 0:
            path.append(before[path[-1]])
        return [self.viewpoints[index] for index in reversed(path)]

    def objection(self, path: Sequence[str]) -> str | None:
        """Why nobody could walk this path, if so."""
        for viewpoint in path:
            if viewpoint not in self:
                return f"has the viewpoint {viewpoint}, which is not in the graph"
        for start, end in pairwise(path):
            if start != end and not self._joined[self._index[start], self._index[end]]:
                return f"goes from {start} to {end}, and no edge joins them"
        return None

    def score(self, walked: Sequence[str], reference: Sequence[str]) -> Score:
        """Every distance is taken along the edges, and a walk's end counts as its stop."""
        steps = np.array([self._index[viewpoint] for viewpoint in without_repeats(walked)])
        costs = (self._distances_m[self._index[viewpoint], steps] for viewpoint in reference)
        to_goal_m = self._distances_m[self._index[reference[-1]], steps].tolist()
        length_m = float(self._distances_m[steps[:-1], steps[1:]].sum())
        return judge(length_m, ndtw(costs), to_goal_m, stopped=True)


class Graphs:
    """A folder of `<scan>_connectivity.json` files, each read when it is first needed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: dict[str, Graph] = {}

    def of(self, scan: str, episode_id: str) -> Graph:
        if scan not in self._read:
            files = (self._folder / f"{scan}_connectivity.json{suffix}" for suffix in ("", ".gz"))
            file = next(filter(Path.exists, files), None)
            if file is None:
                raise InputError(
                    f"Episode {episode_id} is set in the scan {scan}, and {self._folder} has no graph of it.",
                    remedy=f"Give --graphs the folder that holds {scan}_connectivity.json.",
                )
            self._read[scan] = Graph(file)
        return self._read[scan]
