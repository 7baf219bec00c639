"""A thing to find in another room of a seeded flat, and no route to it. It takes a planner that sees."""

import itertools
import random
from collections import Counter
from collections.abc import Iterator

from appliance.evaluation.courses import FloorPlan
from appliance.evaluation.episode import Episode, Errand
from appliance.evaluation.scenes.boxes import BoxScene
from appliance.evaluation.suites.legs import FIRST_FLAT
from appliance.evaluation.suites.paths import densely
from firmware_bridge.bodies import G1
from firmware_bridge.geometry import Pose
from sim_shim.scenery.flats import build_flat, draw_flat

BEFORE_M = 0.6
SUCCESS_M = 1.5  # From that point before its middle, which takes in a stop within 1 m of anything as wide as a desk.


def draw(seed: int) -> Iterator[Episode]:
    chance = random.Random(f"search {seed}")
    numbers = itertools.count()
    while True:
        number = FIRST_FLAT + chance.randrange(10**9)
        flat, world = draw_flat(number), build_flat(number, f"flat-{number}")
        start = FloorPlan(world, G1).somewhere(chance)
        counts = Counter(piece.name for pieces in flat.furnishings for piece in pieces)
        elsewhere = [
            piece
            for room, pieces in zip(flat.rooms, flat.furnishings, strict=True)
            if not room.holds(start.xy)
            for piece in pieces
            if counts[piece.name] == 1
        ]
        piece = chance.choice(elsewhere)
        goal = (*piece.front.compose(Pose(BEFORE_M)).xy, 0.0)
        way = BoxScene(world).navmesh(G1).path((*start.xy, 0.0), goal)
        if way and way[-1] == goal:
            instruction = f"Find the {piece.name}, and stop in front of it."
            errand = Errand(f"search-{seed}-{next(numbers)}", instruction, world.name, start)
            yield Episode(errand, goal, densely(way), SUCCESS_M)
