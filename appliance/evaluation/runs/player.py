"""Plays episodes one after another, and turns each into a record. A worker has one."""

import logging
import math
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from appliance.errors import InputError, NavdError
from appliance.evaluation.episode import Attempt, Episode, Errand, Visit, Way
from appliance.evaluation.explaining import explained
from appliance.evaluation.runs.hindrances import hindrance
from appliance.evaluation.runs.record import Record
from appliance.evaluation.scenes.opening import close_scene, open_scene
from appliance.evaluation.scenes.sight import Outline, outline_along
from appliance.evaluation.scoring import eqa, objectnav
from appliance.evaluation.scoring.answers import score_answer
from appliance.evaluation.scoring.graphs import Graphs
from appliance.evaluation.scoring.metrics import Score, length_of, score_route, without_repeats
from appliance.evaluation.setup import Setup
from appliance.evaluation.suites.paths import densely
from appliance.evaluation.suites.question_files import prediction
from appliance.evaluation.ways.catalogue import WAYS, open_way
from appliance.field.provenance import release
from firmware_bridge.bodies import BODIES
from firmware_bridge.geometry import wrap
from sim_shim.errors import SimulatorError

PACKAGES = ("appliance", "engines", "firmware_bridge", "sim_shim")
OFF_THE_FLOOR_M = 1.0

log = logging.getLogger(__name__)


class Player:
    def __init__(self, setup: Setup, folder: Path) -> None:
        self._setup = setup
        self._folder = folder
        self._graphs = Graphs(setup.data.graphs or Path())
        self._way: Way | None = None

    def play(self, episode: Episode, seed: int) -> Record:
        began_s = time.monotonic()
        with explained():
            way = self._way = self._way or open_way(self._setup, self._folder)
        with explained(f"Episode {episode.id}: "):
            episode = _aimed(episode)
            if reason := self._reason_to_set_apart(episode):
                return Record(episode=_brief(episode), set_apart=reason, surroundings=self._surroundings(episode, ()))
            try:
                attempt = way.play(self._errand(episode), seed)
            except (NavdError, SimulatorError):
                raise
            except Exception as error:
                log.exception("Episode %r crashed", episode.id)
                attempt = crashed(episode, f"navd failed with {error!r}.")
            return self.record(episode, attempt).model_copy(update={"wall_s": time.monotonic() - began_s})

    def record(self, episode: Episode, attempt: Attempt) -> Record:
        """A failure is scored where the robot stood, and is never a success."""
        score = self._score(episode, attempt)
        if attempt.failure:
            score = replace(score, **{name: 0.0 for name in ("sr", "spl", "sdtw") if getattr(score, name)})
        drawn = self._surroundings(episode, attempt.route)
        kept = _brief(episode)
        return Record(episode=kept, attempt=attempt, score=score, surroundings=drawn, release=release(PACKAGES))

    def close(self) -> None:
        try:
            if self._way:
                self._way.close()
        finally:
            close_scene()

    def _errand(self, episode: Episode) -> Errand:
        if episode.question is None:
            return episode.errand
        area_m2 = open_scene(episode.errand.world).navmesh().bounded_area_m2()
        return episode.errand._replace(question_steps=eqa.step_budget(area_m2, self._setup.questions.budget_ratio))

    def _reason_to_set_apart(self, episode: Episode) -> str:
        if episode.viewpoints:
            return ""
        errand, scene = episode.errand, open_scene(episode.errand.world)
        for name, position in (("start", errand.position), ("goal", episode.goal)):
            if (nearest := scene.navmesh().snap(position)) is None or math.dist(nearest, position) > OFF_THE_FLOOR_M:
                remedy = "Check that the episodes belong to this world."
                raise InputError(f"Episode {episode.id}: its {name} is on no floor of {errand.world}.", remedy=remedy)
        if math.isinf(scene.navmesh().geodesic(errand.position, episode.goal)):
            return "no way leads from the start to the goal"
        return hindrance(episode, scene, BODIES[self._setup.robot]) if WAYS[self._setup.way].gated else ""

    def _score(self, episode: Episode, attempt: Attempt) -> Score:
        if episode.viewpoints:
            walked = [visit.viewpoint for visit in attempt.route]
            return self._graphs.of(episode.errand.world, episode.id).score(walked, episode.viewpoints)
        mesh = open_scene(episode.errand.world).navmesh()
        positions = without_repeats(visit.position for visit in attempt.route)
        if episode.question:
            return replace(
                score_answer(episode.question, prediction(episode.id, attempt)), length_m=length_of(positions)
            )
        if target := episode.target:
            ends_m = [objectnav.distance_m(mesh, at, target.view_points) for at in (positions[0], positions[-1])]
            return objectnav.score(positions, ends_m, stopped=attempt.stopped)
        to_goal_m = [mesh.geodesic(position, episode.goal) for position in positions]
        least, most = episode.success_turn or (-math.inf, math.inf)
        turned = sum(wrap(after.yaw - before.yaw) for before, after in pairwise(attempt.route))
        stopped = attempt.stopped and least <= turned <= most
        return score_route(positions, episode.reference, to_goal_m, stopped=stopped, radius_m=episode.success_m)

    def _surroundings(self, episode: Episode, route: tuple[Visit, ...]) -> Outline:
        if not episode.viewpoints:
            positions = [*episode.reference, *(visit.position for visit in route)]
            return outline_along(open_scene(episode.errand.world), positions)
        graph = self._graphs.of(episode.errand.world, episode.id)
        passed = {*episode.viewpoints, *(visit.viewpoint for visit in route)}
        edges = sorted({tuple(sorted((one, other))) for one in passed for other in graph.neighbours(one)})
        return tuple(tuple(graph.position(end)[:2] for end in edge) for edge in edges)


def _aimed(episode: Episode) -> Episode:
    """An object goal, with the shortest way to it as its reference."""
    if episode.target is None:
        return episode
    mesh, start = open_scene(episode.errand.world).navmesh(), episode.errand.position
    _, goal = objectnav.nearest(mesh, start, episode.target.view_points)
    return replace(episode, goal=goal, reference=densely(mesh.path(start, goal) or [start]))


def _brief(episode: Episode) -> Episode:
    return replace(episode, target=replace(episode.target, view_points=())) if episode.target else episode


def crashed(episode: Episode, reason: str) -> Attempt:
    errand = episode.errand
    start = Visit(*errand.position, errand.start.yaw, errand.viewpoint)
    return Attempt(route=(start,), stopped=False, reason=reason, failure="crash")
