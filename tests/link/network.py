"""Both ends of the link, joined in memory by a network that a test can spoil, on a hand-moved clock."""

import heapq
import itertools
import random

from appliance.link import wire
from appliance.link.messages import Briefing, ToolCall
from appliance.link.planner_end import PlannerEnd
from appliance.link.robot_end import RobotEnd

TICK_NS = 33_000_000


def briefing(mission_id="first", **fields):
    defaults = {"instruction": "go", "profile": "field", "robot": "go2", "tools": ()}
    budgets = {"step_budget": 100, "turn_budget": 50, "time_budget_s": 60}
    return Briefing(mission_id=mission_id, **(defaults | budgets | fields))


def call(call_id, **arguments):
    return ToolCall(call_id=call_id, turn=1, name="move", arguments=arguments)


class Wire:
    """One direction."""

    def __init__(self, chance):
        self.chance = chance
        self.loss = self.duplication = 0.0
        self.delay_s = self.jitter_s = 0.0
        self.bytes_per_s = float("inf")
        self.is_stalled = False  # Frames pile up, and come all at once afterwards.
        self._frames = []
        self._order = itertools.count()
        self._free_ns = 0

    def put(self, frames, now_ns):
        for frame in frames:
            self._free_ns = max(self._free_ns, now_ns) + len(frame) / self.bytes_per_s * 1e9
            for _ in range(1 + (self.chance.random() < self.duplication)):
                if self.chance.random() >= self.loss:
                    delay_s = self.delay_s + self.jitter_s * self.chance.random() ** 4
                    heapq.heappush(self._frames, (self._free_ns + delay_s * 1e9, next(self._order), frame))

    def take(self, now_ns):
        while self._frames and self._frames[0][0] <= now_ns and not self.is_stalled:
            yield heapq.heappop(self._frames)[2]


class Network:
    def __init__(self, seed=0):
        self.chance = random.Random(seed)
        self.up, self.down = Wire(self.chance), Wire(self.chance)
        self.now_ns = 5_000_000_000
        self.planner_clock_offset_ns = self.chance.randrange(10**18)
        self.at_robot, self.at_planner = [], []
        self._names = map(str, itertools.count())
        self.restart_robot()
        self.restart_planner()

    def restart_robot(self):
        self.boot = next(self._names)
        self.robot = RobotEnd(self.boot)

    def restart_planner(self):
        self.ends = {}

    @property
    def planner(self):
        return self.ends[self.boot]

    def tick(self):
        """What reached the robot, and what reached which end of the planner."""
        self.now_ns += TICK_NS
        at_robot = [
            message for data in self.down.take(self.now_ns) if (message := self.robot.receive(data, self.now_ns))
        ]
        self.up.put(self.robot.frames(self.now_ns), self.now_ns)
        at_planner = []
        planner_ns = self.now_ns + self.planner_clock_offset_ns
        for data in self.up.take(self.now_ns):
            frame = wire.decode(data, wire.ROBOT_FRAME)
            if frame.boot not in self.ends or frame.opening > self.ends[frame.boot].opening:
                self.ends[frame.boot] = PlannerEnd(frame, "a planner", next(self._names))
            if message := self.ends[frame.boot].receive(frame, planner_ns):
                at_planner.append((self.ends[frame.boot], message))
        for end in self.ends.values():
            self.down.put(end.frames(planner_ns), self.now_ns)
        self.at_robot += at_robot
        self.at_planner += [message for _, message in at_planner]
        return at_robot, at_planner

    def run(self, seconds):
        for _ in range(round(seconds * 1e9 / TICK_NS)):
            self.tick()

    @property
    def is_up(self):
        return self.robot.is_up(self.now_ns)
