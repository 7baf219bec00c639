"""Places are named in a flat. Then, for each trial, the robot boots somewhere else, among moved furniture, and is told
to go to one. The error is the simulator's truth. Odometry drifts throughout.
"""

import math
import random
import shutil
from pathlib import Path
from typing import NamedTuple

from appliance.evaluation.bench import site_worlds
from appliance.evaluation.bench.outing import Blindfolded, Outing, drifting
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.courses import FloorPlan
from appliance.evaluation.siting import Siting
from appliance.field.drills.evidence import percentile
from appliance.sites.marks import Place
from firmware_bridge.bodies import GO2, Body
from firmware_bridge.geometry import Pose, wrap
from sim_shim.scenery.flats import CORRIDOR, START, Flat, draw_flat

TRIALS = 100
TRIALS_PER_FLAT = 10
REACHED_M = 0.3
NEAREST_START_M = 3.0


class Taught(NamedTuple):
    flat: Flat
    body: Body
    state_dir: Path
    places: dict[str, Pose]  # The truth.


class Trial(NamedTuple):
    is_completed: bool
    error_m: float
    walked_m: float
    contacts: int
    reason: str

    @property
    def is_reached(self) -> bool:
        return self.is_completed and self.error_m <= REACHED_M


def teach(seed: int, state_dir: Path, body: Body = GO2, rooms: slice = slice(None)) -> Taught:
    """The robot is led into each room, turned round there, and stood at a spot that is named after the room."""
    flat, draw = draw_flat(seed), random.Random(seed)
    world, siting = site_worlds.world_of(flat), Siting(state_dir, body)
    simulator, plan = drifting(world, body, START, seed), FloorPlan(world, body)
    leader, places = site_worlds.Guide(simulator, siting.locator), {}
    leader.stand(1.5)
    for room in [flat.rooms[0], *sorted(flat.rooms[2:], key=lambda room: room.x)][rooms]:
        while True:
            spot = plan.somewhere(draw)
            if room.holds(spot.xy) and (line := plan.route(simulator.true_pose.xy, spot.xy)):
                break
        leader.walk(line.points[1:])
        leader.turn(math.tau + wrap(spot.yaw - simulator.true_pose.yaw) % math.tau)
        leader.stand(1.0)
        chart = siting.locator.chart()
        assert chart
        anchor = chart.anchor(simulator.state().pose)
        siting.secure().put(Place(name=room.style.name, anchor=anchor))
        places[room.style.name] = simulator.true_pose
    return Taught(flat, body, state_dir, places)


def go(taught: Taught, seed: int, state_dir: Path) -> Trial:
    """Furniture is moved at random, but never so that the place is covered or shut in."""
    draw, body = random.Random(seed), taught.body
    name, truth = draw.choice(list(taught.places.items()))
    rooms = [room for room in taught.flat.rooms if room.style == CORRIDOR or room.style.name in taught.places]
    while True:
        world = site_worlds.world_of(site_worlds.rearranged(taught.flat, draw.getrandbits(32)))
        start = (plan := FloorPlan(world, body)).somewhere(draw)
        is_mapped = any(room.holds(start.xy) for room in rooms)
        if is_mapped and start.distance_to(truth) >= NEAREST_START_M and plan.route(start.xy, truth.xy):
            break
    shutil.copytree(taught.state_dir, state_dir)  # No trial learns from another.
    simulator, siting = drifting(world, body, start, seed), Siting(state_dir, body)
    outing = Outing(Blindfolded(simulator, siting.locator), f"go to the {name}", siting)
    ending = outing.see_through()
    error_m = simulator.true_pose.distance_to(truth)
    reason = f"{name}: {ending.report or ending.reason}"
    return Trial(ending.outcome == "completed", error_m, outing.mission.walked_m, simulator.contacts, reason)


def run(options: Options) -> list[Benchmark]:
    trials: list[Trial] = []
    for number in range(options.trials or TRIALS):
        seed = options.seed + number
        if number % TRIALS_PER_FLAT == 0:
            taught = teach(seed, options.folder / f"taught-{seed}")
        trials.append(trial := go(taught, seed, options.folder / f"going-{seed}"))
        options.progress(f"go {seed}: {trial.error_m:.2f} m off after {trial.walked_m:.1f} m. {trial.reason}")
    errors_m = [trial.error_m for trial in trials if trial.is_completed]
    method = f"{len(trials)} trials after a restart, from another start, with a third of the furniture moved"
    rows = (
        ("reached", "%", 100 * sum(trial.is_reached for trial in trials) / len(trials)),
        ("error_p50", "m", percentile(errors_m, 50) if errors_m else None),
        ("error_max", "m", max(errors_m, default=None)),
        ("contacts", "count", sum(trial.contacts for trial in trials)),
    )
    return [Benchmark(f"sites_go_{name}", unit, figure, method=method) for name, unit, figure in rows]
