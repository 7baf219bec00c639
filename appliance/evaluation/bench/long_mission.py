"""What a mission's tools, ticks and saves cost after 200 m and after 2 km, in a stored site that grows with it.

The mission is the real one, on a `Glider`. It tours a campus in moves of up to 10 m, each with its four pictures, and
names nodes and notes sightings as it goes. Times are CPU time, and leave out the glider's own.
"""

import gc
import itertools
import json
import math
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from appliance.control.polyline import Polyline
from appliance.daemon.hosting import keeping
from appliance.daemon.hosting.results import store_result
from appliance.errors import NavdError
from appliance.evaluation.bench.campus_plan import LARGE, SMALL, Campus
from appliance.evaluation.bench.gliding import Glider
from appliance.evaluation.bench.processes import apart, status_mb
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.link.messages import Picture, ToolCall, ToolResult
from appliance.mission import pictures
from appliance.mission.compass import turn_towards
from appliance.mission.detours import stretch
from appliance.mission.mission import Mission
from appliance.mission.settings import MissionSettings
from appliance.mission.threads import Job
from appliance.mission.wayfinding.guide import Guide
from appliance.sites import occupancy
from appliance.sites.marking import WAYPOINT_EVERY_M, zone_within
from appliance.sites.marks import Place, Route
from appliance.sites.store import OCCUPANCY, MapContent, Site, Store
from appliance.sites.tracking.fix import Anchor
from appliance.terrain.grid import Cell, Grid
from firmware_bridge.geometry import Point, Pose

LENGTHS_M = {"200m": 195.0, "2km": 1950.0}  # Just short of where the trail begins to be forgotten.
MOVE_M = 10.0
REPEATS = 3
SAMPLED_M = 25.0  # How much of a long walk is timed.
HALL_M = 40.0
SETTINGS = MissionSettings(bundle="search", step_budget=100_000, turn_budget=10_000, time_budget_s=86_400)
BOX = [0.4, 0.5, 0.6, 0.7]
LOOKS: dict[str, dict[str, Any]] = {
    "observe_forward": {},
    "observe_panorama": {},
    "observe_map": {},
    "observe_unseen": {},
    "observe_places": {},
    "annotate_node": {"name": "the last door"},
    "recall_sightings": {"words": "red extinguisher"},
}


class Figure(NamedTuple):
    name: str
    unit: str
    value: float
    method: str


class Excursion:
    """A mission in a site that has a place for every 10 m of a tour, a zone for every 100 m, and it as a route."""

    def __init__(self, folder: Path, plan: Grid, corners: tuple[Point, ...]) -> None:
        tour = Polyline.through(corners)
        assert tour
        self.folder, self.tour = folder, tour
        self.ticks_s: list[float] = []  # Of the latest call.
        self._store, self._numbers = Store(folder), itertools.count()
        keyframes = {metres + 1: Pose(*tour.at(metres)) for metres in range(math.ceil(tour.length_m))}
        self._site = self._store.create("campus", MapContent(keyframes, {OCCUPANCY: occupancy.pack(plan)}))
        self.robot = Glider(plan, Pose(*tour.points[0]), self._site.id, keyframes)
        self.mission = self.opened(None)

    def opened(self, saved: dict[str, Any] | None, settings: MissionSettings = SETTINGS) -> Mission:
        def secure() -> Job[Site]:
            yield
            return self._site

        guides = [Guide(self._store, secure)]
        return Mission(
            "20270101-000000-0000", "Look round.", settings, self.robot, None, lambda *_: None, saved, extensions=guides
        )

    def mark_the_site(self) -> None:
        robot, jpeg = self.robot, pictures.small(self.robot.views().images[0]).jpeg
        for keyframe in list(robot.keyframes)[::10]:
            self._site.put(Place(name=f"place {keyframe}", anchor=Anchor(keyframe, Pose())), jpeg)
        for x, y in (pose.xy for pose in list(robot.keyframes.values())[50::100]):
            corners = [(x + 3, y + 3), (x + 3.5, y + 3), (x + 3.5, y + 3.5), (x + 3, y + 3.5)]
            self._site.put(zone_within(robot.chart(), f"zone {x:.1f} {y:.1f}", corners), replace=True)
        along_m = np.arange(0, self.tour.length_m, WAYPOINT_EVERY_M).tolist()
        pairs = ((int(metres) + 1, Pose(*self.tour.at(metres))) for metres in along_m)
        waypoints = tuple(Anchor(key, robot.keyframes[key].relative(pose)) for key, pose in pairs)
        self._site.put(Route(name="tour", waypoints=waypoints))

    def walk_the_tour(self) -> None:
        for number, goal in enumerate(_stops(self.tour)):
            pose = self.robot.pose
            turn_deg, metres = math.degrees(turn_towards(pose, goal)), math.dist(pose.xy, goal)
            view = self.call("navigate_relative", turn_deg=turn_deg, distance_m=metres).status["view"]
            if number % 3 == 0:
                self.call("annotate_node", name=f"door {number}", caption="A grey door with a sign, on the left.")
            if number % 2 == 0:
                self.call("remember_sighting", what=f"red extinguisher {number}", picture=f"{view} left", box=BOX)

    def call(self, tool: str, most_m: float = math.inf, **arguments: object) -> ToolResult:
        """A move is withdrawn after `most_m`."""
        mission, number, until_m = self.mission, next(self._numbers), self.mission.walked_m + most_m
        mission.call(ToolCall(call_id=str(number), turn=number, name=tool, arguments=arguments))
        self.ticks_s = []
        while True:
            began_s, replies = time.process_time(), mission.tick()
            self.ticks_s.append(time.process_time() - began_s)
            self.robot.advance()
            if mission.walked_m > until_m:
                mission.withdraw(str(number))
            if result := next((reply for reply in replies if isinstance(reply, ToolResult)), None):
                if not result.ok or (result.status.get("why") and mission.walked_m <= until_m):
                    raise NavdError(f"The benchmark's {tool} failed: {result.status}")
                return result

    def call_ms(self, tool: str, **arguments: object) -> float:
        times_s = []
        for _ in range(REPEATS):
            self.call(tool, math.inf, **arguments)
            times_s.append(sum(self.ticks_s))
        return 1e3 * statistics.median(times_s)


def run(options: Options) -> list[Benchmark]:
    figures = {}
    for size, length_m in LENGTHS_M.items():
        options.progress(f"long_mission: {size}")
        figures[size] = apart(measure, options.folder / size, length_m, options.out)
    rows = [
        Benchmark(f"mission_{figure.name}_{size}", figure.unit, figure.value, method=figure.method)
        for side_by_side in zip(*figures.values(), strict=True)
        for size, figure in zip(figures, side_by_side, strict=True)
    ]
    hall = in_a_hall(options.folder / "hall", HALL_M)
    return rows + [Benchmark(f"mission_{name}", unit, value, method=method) for name, unit, value, method in hall]


def measure(folder: Path, length_m: float, out: Path | None) -> list[Figure]:
    """With `out`, the maps are kept there."""
    excursion = on_campus(folder, length_m)
    excursion.mark_the_site()
    gc.freeze()  # As the daemon does with its libraries.
    before_mb = status_mb("VmRSS")
    excursion.walk_the_tour()
    memory, grown_mb = excursion.mission.memory, status_mb("VmRSS") - before_mb
    gathered = f"{excursion.mission.turns} calls, {len(memory.graph.nodes)} nodes; growth of the resident set"
    figures = [Figure("memory", "MB", grown_mb, gathered), *_looks(excursion), *_keeping(excursion, out or folder)]
    if out:
        (picture,) = (part for part in excursion.call("observe_map").evidence if isinstance(part, Picture))
        (out / f"{length_m:.0f}m-observe_map.jpg").write_bytes(picture.jpeg)
    return [*figures, *_long_walks(excursion), _stored_views(excursion)]


def in_a_hall(folder: Path, side_m: float) -> list[Figure]:
    """Open floor is the worst case for a search."""
    cells = np.pad(np.full((round(side_m * 20),) * 2, Cell.GROUND, np.uint8), 2, constant_values=Cell.OBSTACLE)
    lanes = [
        (x, y) for number, y in enumerate(np.arange(4, side_m, 8).tolist()) for x in (4, side_m - 4)[:: (-1) ** number]
    ]
    tour = (*lanes, (side_m / 2, side_m / 2))
    excursion = Excursion(folder, occupancy.grid_of(cells, (0.0, 0.0)), tour)
    method = f"a hall of {side_m:g} m by {side_m:g} m"
    excursion.walk_the_tour()
    figures = [Figure("hall_observe_unseen", "ms", excursion.call_ms("observe_unseen"), method)]
    excursion.call("search_onward", target=[0.75 * side_m - 4] * 2)
    figures.append(Figure("hall_search_worst_tick", "ms", 1e3 * max(excursion.ticks_s), method))
    excursion.call("go_to_place", place="", point=[4.0, 4.0])
    return [*figures, Figure("hall_go_worst_tick", "ms", 1e3 * max(excursion.ticks_s), method)]


def _looks(excursion: Excursion) -> Iterator[Figure]:
    picture = {"picture": f"{excursion.call('observe_forward').status['view']} front", "box": BOX}
    for tool, arguments in (LOOKS | {"inspect_view": picture}).items():
        yield Figure(tool, "ms", excursion.call_ms(tool, **arguments), "the whole call")


def _keeping(excursion: Excursion, pictures_folder: Path) -> Iterator[Figure]:
    mission, file = excursion.mission, excursion.folder / "mission.json"
    yield Figure(
        "save",
        "ms",
        _ms(lambda: keeping.keep(file, {"mission": mission.save()}, durable=False)),
        "once a second, and before each result",
    )
    yield Figure("save_size", "MB", file.stat().st_size / 1e6, "")
    restore_ms = _ms(lambda: excursion.opened(json.loads(file.read_bytes())["mission"]).briefing())
    yield Figure("restore", "ms", restore_ms, "from the file to the planner's briefing")
    (folder := pictures_folder / f"{mission.walked_m:.0f}m").mkdir(parents=True, exist_ok=True)
    yield Figure("result", "ms", _ms(lambda: store_result(folder, mission, {}, {})), "with its map and its last views")


def _long_walks(excursion: Excursion) -> Iterator[Figure]:
    robot = excursion.robot
    robot.keyframes = {key: pose._replace(x=pose.x + key * 1e-5) for key, pose in robot.keyframes.items()}
    robot.revision += 1  # A loop is closed.
    excursion.call("navigate_to_node", SAMPLED_M, target=0)
    ticks_s = excursion.ticks_s
    far = max(list(robot.keyframes)[::10], key=lambda key: robot.keyframes[key].distance_to(robot.pose))
    place, method = f"place {far}", f"to a place {robot.keyframes[far].distance_to(robot.pose):.0f} m away"

    excursion.call("go_to_place", 0.0, place=place)
    yield Figure("go_plan", "ms", 1e3 * sum(excursion.ticks_s), f"{method}, up to the first step")
    yield Figure("go_worst_tick", "ms", 1e3 * max(excursion.ticks_s), "of that planning, during which it stands")
    tracemalloc.start()
    excursion.call("go_to_place", 0.0, place=place)
    yield Figure("go_memory", "MB", tracemalloc.get_traced_memory()[1] / 1e6, "the peak of that planning")
    tracemalloc.stop()
    excursion.call("go_to_place", place=place)
    ticks_s += excursion.ticks_s
    excursion.call("go_to_place", place="place 1")
    excursion.call("follow_route", SAMPLED_M, route="tour")
    ticks_s += excursion.ticks_s
    method = "over a closed loop, the way back to the start, that `go`, and the tour as a route"
    yield Figure("worst_tick", "ms", 1e3 * max(ticks_s), method)
    yield Figure("median_tick", "ms", 1e3 * statistics.median(ticks_s), "of the same")


def _stored_views(excursion: Excursion) -> Figure:
    """Only NavGPT-3's bundles without a VLA have this tool, so the mission is taken up again with one of them."""
    settings = SETTINGS.model_copy(update={"bundle": "no_vla_places"})
    mission = excursion.mission = excursion.opened(excursion.mission.save().model_dump(mode="json"), settings)
    node = mission.memory.graph.newest.id
    with suppress(NavdError):  # The first move after a restart is always refused.
        excursion.call("navigate_to_node", target=node)
    excursion.call("navigate_to_node", target=node)
    return Figure("observe_node", "ms", excursion.call_ms("observe_node", place=node), "the whole call")


def _stops(tour: Polyline) -> Iterator[Point]:
    for start, end in itertools.pairwise(tour.points):
        yield from map(tuple, np.linspace(start, end, math.ceil(math.dist(start, end) / MOVE_M) + 1)[1:].tolist())


def _ms(work: Callable[[], object]) -> float:
    times_s = []
    for _ in range(REPEATS):
        began_s = time.process_time()
        work()
        times_s.append(time.process_time() - began_s)
    return 1e3 * statistics.median(times_s)


def on_campus(folder: Path, length_m: float) -> Excursion:
    campus = Campus(SMALL if length_m < Campus(SMALL).length_m else LARGE)
    walk = Polyline.through(tuple(campus.walk))
    assert walk
    return Excursion(folder, campus.occupancy, stretch(walk, 0.0, length_m))
