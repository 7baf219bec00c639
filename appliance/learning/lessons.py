"""Endless examples from seeded flats. The expert labels every moment, whoever drove there.

Most walks are the expert's own, with a wandering error. Once the learner can drive, it makes some, and so meets its own
mistakes. Each moment is also labelled for other instructions, so that only the words tell the answers apart.
"""

import math
import random
import time
from collections import ChainMap
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice

from appliance.evaluation.pocket.floor import Doubles
from appliance.evaluation.pocket.home import CORRIDOR, Home
from appliance.evaluation.pocket.moves import MOVES, draw_moves, move
from appliance.evaluation.pocket.routes import draw_routes, route
from appliance.evaluation.pocket.tasks import Arrival, Task, Turn
from appliance.learning.mixing import interleaved
from appliance.learning.rehearsal import Driver, Moment, rehearse, veered
from appliance.learning.studio import Studio
from appliance.safety.limits import Limits
from engines.codec import TOKEN_PIXELS, Codec
from engines.errors import EngineError
from engines.heads import head_of
from engines.history import Step, draw_past
from engines.policy import Policy
from engines.training.examples import Answer, Classroom, Example
from firmware_bridge.bodies import BODIES
from firmware_bridge.cameras.rig import VIEW_PIXELS
from firmware_bridge.geometry import Pose

WALKS_PER_FLAT = 8
TURN_REPEATS = 2  # A turn has half the steps of a walk.
OPEN_WALKS = 32  # A batch mixes the moments of this many.
LEARNER_TIME_SHARE = 0.2
LEARNER_THINK_VIEWS = 3  # A slow thinker is asked less often.
SHORT_PAST_SHARE = 0.65  # Of a route's examples. They teach nearly as much, at a third of the tokens.
DETOUR = 3.0  # How far off its way a walk may be and still stand for another instruction.
VEER = math.radians(30)


class Walk:
    """One task, as one body does it."""

    def __init__(self, home: Home, studio: Studio, task: Task, draw: random.Random, held_out: bool) -> None:
        self.home, self.task = home, task
        stock = BODIES[draw.choice(("go2", "go2", "g1"))]
        self.body = Limits.of(stock, draw.choice(("slow", "normal"))).on(stock)
        height_m, gain = stock.build.mast_m + draw.uniform(-0.03, 0.03), draw.uniform(0.95, 1.05)
        self.shot = cache(lambda pose: studio.shoot(pose, height_m, gain))
        self.moments: list[Moment] = []
        self.route_to = cache(lambda place: route(home, task.start, place, draw, held_out))

    def rehearse(self, driver: Driver, think_views: int, draw: random.Random) -> bool:
        """Returns whether it ended well."""
        self.moments, arrived = rehearse(self.home.floor, self.task.start, self.body, driver, think_views, draw)
        return arrived and self.task.is_met(self.moments[-1].pose, self.moments[-1].turned)

    def expert(self, draw: random.Random) -> Driver:
        spread, angle = draw.choice((0.0, 0.5, 1.0)) * VEER * isinstance(self.task.goal, Arrival), 0.0

        def drive(moment: Moment, asked: bool) -> Doubles | None:
            nonlocal angle
            angle = 0.9 * angle + draw.gauss(0, 0.44 * spread)
            return veered(self.task.goal.waypoints(moment.pose, moment.turned), angle) if asked else None

        return drive

    def learner(self, policy: Policy) -> Driver:
        policy.reset()

        def drive(moment: Moment, asked: bool) -> Doubles | None:
            frames = [frame.picture.columns.swapaxes(0, 1) for frame in self.shot(moment.pose).frames]
            if asked:
                return policy.act(frames, self.task.instruction, keep=moment.is_kept).waypoints
            policy.observe(frames)
            return None

        return drive


class Lessons:
    def __init__(self, classroom: Classroom) -> None:
        self._classroom, self._draw = classroom, random.Random(classroom.seed)
        self._config = classroom.architecture.model
        self._has_routes = self._config.navd.token_head is None
        codec = Codec.of(self._config)
        finest = min(math.isqrt(codec.max_image_tokens), VIEW_PIXELS // TOKEN_PIXELS)
        # A set turn is judged between the oldest frame and the newest.
        self._sides = [finest] if self._has_routes else [math.isqrt(codec.min_image_tokens), finest]
        self._learner_s = 0.0

    def __iter__(self) -> Iterator[Example]:
        return interleaved(map(self._examples, self._walks()), OPEN_WALKS)

    def _walks(self) -> Iterator[Walk]:
        draw, held_out = self._draw, self._classroom.held_out
        while True:
            home = Home.drawn(draw, held_out)
            studio = Studio(home, head_of(self._config).cameras, self._sides)
            tasks = (draw_routes if self._has_routes else draw_moves)(home, draw, held_out)
            for task in islice(tasks, WALKS_PER_FLAT if self._has_routes else 2 * len(MOVES)):
                for _ in range(TURN_REPEATS if isinstance(task.goal, Turn) else 1):
                    walk = Walk(home, studio, task, draw, held_out)
                    if not self._let_learner_drive(walk):
                        walk.rehearse(walk.expert(draw), draw.choice((1, 1, 2, 2, 3)), draw)
                    yield walk

    def _let_learner_drive(self, walk: Walk) -> bool:
        began_s, policy = time.process_time(), self._classroom.learner()
        if policy is None:
            self._learner_s = LEARNER_TIME_SHARE * began_s
        if policy is None or self._learner_s > LEARNER_TIME_SHARE * began_s:
            return False
        try:
            self._classroom.report(walk.rehearse(walk.learner(policy), LEARNER_THINK_VIEWS, self._draw))
        except EngineError:  # A token head that cannot spell yet.
            self._classroom.report(False)
        self._learner_s += time.process_time() - began_s
        return bool(walk.moments)

    def _examples(self, walk: Walk) -> Iterator[Example]:
        draw, kept = self._draw, [moment for moment in walk.moments if moment.is_kept]
        # Frames between steps would have to be drawn for one use, so few are taken where there are four cameras.
        moments = [m for m in walk.moments if m.is_kept or not self._has_routes or draw.random() < 0.1]
        moments = [*moments, walk.moments[-1]]
        for moment in draw.sample(moments, len(moments)):
            first = 0
            if self._has_routes and draw.random() < SHORT_PAST_SHARE:
                first = max(moment.step - draw.choice((0, 0, 0, 0, 1, 2)), 0)
            past = draw_past(moment.step - first, self._config.navd.retained_steps, draw)
            poses = {number: kept[first + number].pose for number in past} | {moment.step - first: moment.pose}
            steps = [Step(number, walk.shot(pose).frames) for number, pose in poses.items()]
            others = (self._other_routes if self._has_routes else self._other_moves)(walk, moment)
            answers = (_answer(walk.home, task, moment) for task in chain([walk.task], others))
            sighted = [moment.pose] if self._has_routes else poses.values()
            yield Example(steps, answers, ChainMap(*(walk.shot(pose).sights for pose in sighted)))

    def _other_routes(self, walk: Walk, moment: Moment) -> Iterator[Task]:
        """Those from the same start that come this way, and those that start here."""
        home, start, here = walk.home, walk.task.start, moment.pose
        walked, room = home.way_to(start.xy).cost(here.xy), home.room_of(here.xy)
        for place in sorted(home.places, key=lambda place: math.dist(place.point, here.xy) * self._draw.random()):
            way = home.way(place)
            comes_by = walked + way.cost(here.xy) - way.cost(start.xy) < DETOUR
            if comes_by and (place.room != room or self._draw.random() < 0.7):
                task = walk.route_to(place)
            else:
                task = route(home, here, place, self._draw, self._classroom.held_out)
            if task:
                yield task

    def _other_moves(self, walk: Walk, moment: Moment) -> Iterator[Task]:
        """Those from the same start that the walk has kept to so far."""
        task, pose = walk.task, moment.pose
        has_begun = pose != task.start
        for kind in [task.kind] * 6 if has_begun else self._draw.sample(list(MOVES), len(MOVES)):
            if other := move(kind, walk.home, task.start, self._draw, self._classroom.held_out):
                metres, radians = other.goal.left(pose, moment.turned)
                is_past = metres < -0.5 or radians * math.copysign(1, moment.turned) < -0.5 * has_begun
                if not (has_begun and is_past):
                    yield other


def simulated(classroom: Classroom) -> Iterator[Example]:
    return iter(Lessons(classroom))


def corpus() -> Iterator[str]:
    """Enough instructions to hold every word of the grammar."""
    draw = random.Random(0)
    for _ in range(10):
        home = Home.drawn(draw, held_out=False)
        yield from (task.instruction for task in islice(draw_routes(home, draw, False), 150))
        yield from (task.instruction for task in islice(draw_moves(home, draw, False), 30))


def _answer(home: Home, task: Task, moment: Moment) -> Answer:
    pose, goal = moment.pose, task.goal
    metres, radians = goal.left(pose, moment.turned)
    ahead, left, _ = pose.relative(Pose(*goal.point))
    away_m, waypoints = max(math.hypot(ahead, left), 1.0), goal.waypoints(pose, moment.turned)
    corridor = home.flat.rooms[CORRIDOR]
    of_goal = ahead / away_m, left / away_m, math.asinh(metres), radians, *waypoints[-1, :2].tolist()
    of_robot = math.cos(pose.yaw), math.sin(pose.yaw), (pose.x - corridor.x[0]) / 4, (pose.y - corridor.centre[1]) / 3
    is_in_its_room = home.room_of(goal.point) == home.room_of(pose.xy)
    of_start = (math.cos(task.start.yaw), math.sin(task.start.yaw)) if isinstance(goal, Turn) else (0.0, 0.0)
    return Answer(task.instruction, waypoints, (*of_goal, *of_robot, *of_start, is_in_its_room))
