"""Whole missions on the real cores: `navd planner serve`, the keyed link, and each provider's real SDK."""

import json
import re
import threading
from contextlib import closing

import pytest

from appliance.link.messages import Note, Review, ToolCall, ToolResult
from appliance.mission.mission import Mission
from appliance.planner.direct import DirectLink
from appliance.planner.offline import OfflinePlanner
from tests.link.network import Network
from tests.mission.rig import INSTRUCTION, TICK_S, QuickRig, ScriptedPolicy, towards
from tests.planner.host import Host, link_clock_ns, wait_for
from tests.planner.mocks.service import API_KEY, Say, use

CORRECTION = "Bear left, and stop by the wall."


class Joined:
    """Carries messages between a mission and a link, as the daemon does."""

    def __init__(self, rig, link, instruction=INSTRUCTION):
        self.rig, self.link = rig, link
        self.notes, self.calls, self.results, self.reviews = [], [], {}, []
        self.mission = Mission("m", instruction, rig.settings, rig.robot, rig.policy, lambda topic, event: None)
        wait_for(lambda: self.hear() or link.is_up(link_clock_ns()))
        link.open_mission(self.mission.briefing())

    def hear(self):
        for message in self.link.poll(link_clock_ns()):
            if isinstance(message, Note):
                self.notes.append(message)
            else:
                self.calls.append(message)
                self.mission.call(message)

    def walk_until(self, condition):
        """The robot's time stands still while the planner has the turn."""
        while not condition():
            assert self.mission.ending is None, self.mission.ending
            wait_for(lambda: self.hear() or any(call.call_id not in self.results for call in self.calls))
            for message in self.mission.tick():
                if isinstance(message, Review):
                    self.reviews.append(message)
                else:
                    self.results[message.call_id] = message
                self.link.send(message)
            self.rig.robot.advance(TICK_S)

    def statuses(self, name):
        return [self.results[call.call_id].status for call in self.calls if call.name == name]


def test_a_delegation_a_review_a_backtrack_and_a_stop(service, tmp_path):
    def steer(views, instruction):
        return (towards(2.2, 0.6) if instruction == CORRECTION else towards(5, 0))(views, instruction)

    def review_slowly(seen):
        walked_on.wait(120)
        review_id = int(re.search(r'"review_id":(\d+)', seen.text)[1])
        return use("judge_route", review_id=review_id, verdict="revise", instruction=CORRECTION, reason="No sofa.")

    walked_on = threading.Event()
    service.reviews = [review_slowly, *[use("judge_route", verdict="continue")] * 9]
    service.task = [
        use("navigate_by_instruction"),
        Say([("navigate_to_node", {"target": 0})], "That was past the door."),
        use("navigate_to_node", target=0),
        use("terminate_episode", achieved=True, report="At the door."),
    ]
    host = Host(tmp_path)
    host.pair("rover")
    rig = QuickRig(policy=ScriptedPolicy(steer), review_every=4)
    options = ("--provider", service.provider, "--model", "mock-model", "--base-url", service.url)
    with host.serving(*options) as server, closing(host.dial("rover")) as link:
        run = Joined(rig, link)
        run.walk_until(lambda: run.reviews)
        reviewed_at = rig.pose
        run.walk_until(lambda: rig.pose.distance_to(reviewed_at) > 0.3)
        walked_on.set()
        wait_for(lambda: run.hear() or run.calls[-1].name == "judge_route")
        run.walk_until(lambda: run.calls[-1].name == "navigate_to_node")
        assert rig.pose.xy == pytest.approx((2.2, 0.6), abs=0.3)

        run.walk_until(lambda: rig.pose.x < 1.5)
        rig.robot.stop()
        stopped_at = rig.robot.now_ns()
        run.walk_until(lambda: rig.robot.now_ns() > stopped_at + 3e9)
        assert rig.pose.x > 1 and len(service.task) == 2  # The model is asked nothing until the operator resumes.
        rig.resume()
        run.walk_until(lambda: run.mission.ending)
        link.close_mission("completed")
        wait_for(lambda: run.hear() or "mission ended" in host.log.read_text())
    assert server.returncode == 0

    assert (run.mission.ending.outcome, run.mission.ending.report) == ("completed", "At the door.")
    assert rig.pose.xy == pytest.approx((0, 0), abs=0.3) and rig.simulator.contacts == 0
    assert list(dict.fromkeys(rig.policy.instructions)) == [INSTRUCTION, CORRECTION]
    assert run.statuses("judge_route")[0]["walked_since_the_snapshot_m"] > 0.2
    assert run.statuses("navigate_by_instruction")[0]["revised_to"] == CORRECTION
    assert [status["outcome"] for status in run.statuses("navigate_to_node")] == ["interrupted", "arrived"]

    last = [seen for seen in service.seen if "terminate_episode" in seen.tools][-1]
    answered = [run.results[call.call_id] for call in run.calls if call.thread == "task"]
    assert len(last.pictures) == sum(part.kind == "picture" for result in answered for part in result.evidence) > 12
    assert sum(note.usage.cached_tokens for note in run.notes) > 0
    prompts = [note for note in run.notes if note.prompt]
    assert [note.thread for note in prompts] == ["task", "review"] and last.system in prompts[0].prompt
    assert API_KEY not in host.log.read_text() + json.dumps([note.model_dump() for note in run.notes])


def test_the_offline_planner_walks_three_legs_and_returns():
    rig = QuickRig()
    with closing(DirectLink(OfflinePlanner())) as link:
        run = Joined(rig, link, "go one metre, turn right, walk 3 feet, then return to the start")
        run.walk_until(lambda: run.calls and run.calls[-1].name == "navigate_to_node")
        assert rig.pose.xy == pytest.approx((1, -0.914), abs=0.15)
        run.walk_until(lambda: run.mission.ending)
    assert run.mission.ending.outcome == "completed"
    assert rig.pose.xy == pytest.approx((0, 0), abs=0.3)


def test_when_the_wifi_drops_the_robot_walks_a_bounded_way_holds_and_then_finishes():
    rig, net = QuickRig(), Network()

    def run(seconds):
        for _ in range(round(seconds / TICK_S)):
            for call in net.tick()[0]:
                rig.mission.call(call)
            rig.mission.note_link(net.robot.unheard_s(net.now_ns))
            for message in rig.mission.tick():
                net.robot.send(message)
            rig.robot.advance(TICK_S)
            yield

    net.robot.open_mission(rig.mission.briefing())
    net.run(1)
    arguments = {"turn_deg": 0, "distance_m": 4}
    net.planner.send(ToolCall(call_id="walk", turn=1, name="navigate_relative", arguments=arguments))
    list(run(1))
    net.down.is_stalled = net.up.is_stalled = True
    net.planner.send(ToolCall(call_id="in the backlog", turn=2, name="navigate_relative", arguments=arguments))
    lost_at = rig.pose
    list(run(8))
    held_at = rig.pose
    list(run(2))
    assert lost_at.distance_to(held_at) <= 1.0 and rig.pose.distance_to(held_at) < 0.02

    net.down.is_stalled = net.up.is_stalled = False
    next(True for _ in run(30) if len(net.at_planner) == 3)
    results = {message.call_id: message for message in net.at_planner if isinstance(message, ToolResult)}
    assert results["in the backlog"].late and results["walk"].status["outcome"] == "arrived"
    assert rig.pose.x == pytest.approx(4, abs=0.15)
