"""The real cores under seeded loss, delay, duplication and restart. A failing seed is in the test's name."""

import itertools

import pytest

from appliance.link.messages import Briefing, Picture, Text, ToolCall, ToolResult
from appliance.link.robot_end import MAX_AGE_NS
from tests.link.network import Network, briefing, call


class Story:
    """A planner that makes one call after another, and a robot that takes a while over each."""

    def __init__(self, seed):
        self.net = Network(seed)
        self.chance = self.net.chance
        self.numbers = itertools.count()
        self.planners = {}  # For each end: its mission, and the call that it is waiting for.
        self.made = {}  # For each call: when, and for which mission of which boot.
        self.ran, self.refused, self.answered = [], set(), []
        self.down_ns = 0
        self.new_mission()

    def new_mission(self):
        self.mission = f"{self.net.boot}/{next(self.numbers)}"
        self.running, self.finished = {}, []
        self.net.robot.open_mission(briefing(self.mission))

    def misbehave(self):
        for direction in (self.net.up, self.net.down):
            if self.chance.random() < 0.01:
                direction.loss = self.chance.choice([0, 0, 0.1, 0.4, 1])
                direction.duplication = self.chance.choice([0, 0.5])
                direction.jitter_s = self.chance.choice([0, 0.3, 5])
                direction.is_stalled = self.chance.random() < 0.15
        match self.chance.randrange(900):
            case 0 | 1:
                self.net.restart_planner()
            case 2:
                self.net.restart_robot()
                self.new_mission()
            case 3:
                self.net.robot.close_mission("cancelled")
                self.new_mission()

    def mend(self):
        for direction in (self.net.up, self.net.down):
            direction.loss = direction.duplication = direction.jitter_s = 0
            direction.is_stalled = False

    def tick(self):
        at_robot, at_planner = self.net.tick()
        if not self.net.is_up:
            self.down_ns = self.net.now_ns
        for message in at_robot:
            self.run(message)
        for call_id, end_ns in list(self.running.items()):
            if self.net.now_ns >= end_ns:
                del self.running[call_id]
                self.finished.append(call_id)
                evidence = (Text(text=call_id), Picture(jpeg=bytes(self.chance.choice([10, 40_000]))))
                self.net.robot.send(ToolResult(call_id=call_id, ok=True, status={}, evidence=evidence))
        for end, message in at_planner:
            self.plan(end, message)

    def run(self, message):
        assert isinstance(message, ToolCall)
        made_ns, mission = self.made[message.call_id]
        assert message.call_id not in self.ran, "ran twice"
        assert message.call_id not in self.refused, "ran after its refusal"
        assert mission == self.mission, "ran in another mission, or after the robot's restart"
        assert self.net.now_ns - made_ns <= MAX_AGE_NS, "ran late"
        assert made_ns > self.down_ns, "ran across a reconnect"
        assert not self.running, "two planners drove at once"
        assert message.arguments["after"] == len(self.finished), "its planner did not know all that had run"
        self.ran.append(message.call_id)
        self.running[message.call_id] = self.net.now_ns + self.chance.randrange(10**9)

    def plan(self, end, message):
        if isinstance(message, Briefing):
            mission, known = message.mission_id, len(message.past_calls)
        elif isinstance(message, ToolResult):
            mission, known, awaited = self.planners[end]
            assert message.call_id == awaited, "a result came twice, or out of order"
            if message.ok:
                assert message.evidence[0].text == awaited
                self.answered.append(awaited)
            else:
                assert message.late and awaited not in self.ran, "refused, though it ran"
                self.refused.add(awaited)
            known += message.ok
        else:
            return
        call_id = f"call {next(self.numbers)}"
        self.planners[end] = mission, known, call_id
        self.made[call_id] = self.net.now_ns, mission
        end.send(call(call_id, after=known))


def play(seed):
    story = Story(seed)
    for _ in range(2500):
        story.misbehave()
        story.tick()
    story.mend()
    for _ in range(300):
        story.tick()
    answered = len(story.answered)
    for _ in range(150):
        story.tick()
    assert len(story.answered) > answered, "the mission did not go on once the faults had ended"
    return story


@pytest.mark.parametrize("seed", range(25))
def test_no_call_runs_twice_or_late_and_work_resumes(seed):
    play(seed)


def test_the_faults_do_bite():
    stories = [play(seed) for seed in range(100, 103)]
    assert all(story.refused and len(story.planners) > 2 for story in stories)
