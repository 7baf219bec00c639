"""One mission: it checks the planner's calls, runs them on its threads, and holds them to the budgets.

It owns no clock, socket or OS thread. Whoever runs it calls `tick` about 30 times a second, in real or virtual time.
"""

import json
import reprlib
from collections import deque
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from appliance.errors import NavdError
from appliance.link.messages import Briefing, Evidence, Review, Text, ToolCall, ToolResult
from appliance.mission import evidence, pictures
from appliance.mission.history import History
from appliance.mission.map_picture import draw_map
from appliance.mission.memory import RouteMemory, Spot
from appliance.mission.monitor import Monitor
from appliance.mission.ports import Journal, PolicyPort, RobotPort
from appliance.mission.review import Reviewer
from appliance.mission.settings import MissionSettings
from appliance.mission.situation import Situation, Spent
from appliance.mission.task import Ending, Task
from appliance.mission.threads import Job, Reply, Threads
from appliance.mission.tools import JudgeRoute, ObserveNode, Refusal, Tool, checked, offered_tools
from appliance.safety.faults import FAULTS
from firmware_bridge.geometry import Pose

__all__ = ["Ending", "Mission"]

SAVE_VERSION = 1
MOST_CALLS_WAITING = 32


class Mission:
    def __init__(
        self,
        mission_id: str,
        instruction: str,
        settings: MissionSettings,
        robot: RobotPort,
        policy: PolicyPort | None,
        journal: Journal,
        saved: dict[str, Any] | None = None,
    ) -> None:
        self.id = mission_id
        self.instruction = instruction
        self.ending: Ending | None = None
        self._tools = offered_tools(settings, has_policy=policy is not None)
        self.threads = Threads.allowing(
            (name for name, tool in self._tools.items() if tool.thread == "task"),
            (name for name, tool in self._tools.items() if tool.thread == "review"),
        )
        start = robot.report().pose
        assert start is not None
        situation = Situation(settings, robot, journal, RouteMemory(start, settings.node_cap), Spent())
        self._situation = situation
        self._outbox: list[ToolResult | Review] = []
        self._waiting: deque[tuple[ToolCall, Tool]] = deque()
        self._running: tuple[ToolCall, Tool] | None = None
        self._turn: int | None = None
        self._turn_has_moved = False

        self._history = History(situation, policy) if policy else None
        self._monitor = Monitor(situation, self.threads.monitor, stores_views=ObserveNode.tool_name in self._tools)
        self._reviewer = Reviewer(situation, self.threads.review, self._send_review)
        self._task = Task(instruction, situation, self._history, self._monitor, self._reviewer, self.threads.vla)
        if saved is not None:
            self._restore(saved)
        elif policy:
            policy.reset()
        self.threads.monitor.start("watching", self._monitor.watch())
        self.threads.monitor.run()

    @property
    def link_up(self) -> bool:
        return self._situation.link_up

    @link_up.setter
    def link_up(self, up: bool) -> None:
        self._situation.link_up = up

    @property
    def walked_m(self) -> float:
        return self._situation.memory.walked_m

    @property
    def policy_steps(self) -> int:
        return self._situation.spent.policy_steps

    @property
    def activity(self) -> str:
        """One line of progress, for people."""
        threads = self.threads
        if self.ending:
            doing = self.ending.outcome
        elif self._situation.paused:
            doing = "paused"
        elif faults := self._situation.robot.report().faults:
            doing = f"holding: {FAULTS[faults[0]].message}"
        elif threads.vla.busy:
            doing = f"the VLA is driving, {threads.vla.status}"
        else:
            doing = threads.task.status if threads.task.busy else "waiting for the planner"
        return f"{doing} ({self.walked_m:.1f} m walked)"

    def briefing(self) -> Briefing:
        settings = self._situation.settings
        return Briefing(
            mission_id=self.id,
            instruction=self.instruction,
            profile=settings.profile,
            robot=self._situation.robot.body.name,
            tools=tuple(tool.spec() for tool in self._tools.values()),
            step_budget=settings.step_budget,
            turn_budget=settings.turn_budget,
            time_budget_s=settings.time_budget_s,
            so_far=self._so_far(),
        )

    def call(self, call: ToolCall) -> None:
        """Take a call. Every call gets one result from `tick`."""
        self._journal("tool_call", call.model_dump(exclude={"kind"}))
        try:
            tool = self._admit(call)
            if isinstance(tool, JudgeRoute):
                self._answer(call, self._reviewer.judge(tool))
            else:
                self._waiting.append((call, tool))
        except Refusal as refusal:
            self._refuse(call, refusal)

    def tick(self) -> list[ToolResult | Review]:
        situation, threads = self._situation, self.threads
        if self.ending is None:
            threads.monitor.run()
            if situation.spent.seconds >= situation.settings.time_budget_s:
                self._run_out("time", f"{situation.settings.time_budget_s:g} s")
        if self.ending is None:
            if self._waiting and not (threads.task.busy or situation.paused):
                self._running = self._waiting.popleft()
                threads.task.start(_summary(self._running[1]), self._serve(*self._running))
            for thread in (threads.task, threads.vla, threads.review):
                thread.run()
            if self._history and not threads.vla.busy:
                self._history.keep_up()
            if self._task.verdict:
                self._close(self._task.verdict, "stop_called")
            elif not (situation.steps_left or threads.task.busy):
                self._run_out("step", f"{situation.settings.step_budget} steps")
        if situation.paused and self.ending is None:
            return []
        sent, self._outbox = self._outbox, []
        return sent

    def end(self, outcome: Literal["completed", "cancelled", "failed"], reason: str) -> None:
        """End it from outside. The robot is let go of at once."""
        self._close(Ending(outcome, reason), outcome)

    def map_picture(self) -> NDArray[np.uint8] | None:
        situation = self._situation
        situation.grow_map(situation.views())
        return np.array(draw_map(situation.observed, situation.memory)[0]) if situation.observed.tiles else None

    def final_views_picture(self) -> NDArray[np.uint8] | None:
        views = self._situation.views()
        return pictures.contact_sheet(evidence.all_views(self._situation, views)) if views else None

    def save(self) -> dict[str, Any]:
        """What a restart must not lose. The map and stored pictures are left out, to keep it cheap."""
        return {
            "version": SAVE_VERSION,
            "memory": self._situation.memory.save(),
            "spent": asdict(self._situation.spent),
            "keyframes": [[list(pose), path_index] for pose, path_index in self._task.keyframes],
            "last_move": self._task.last_move,
            "histories": {thread.name: list(thread.history) for thread in self.threads},
            "under_way": _summary(self._running[1]) if self._running else None,
        }

    def _restore(self, saved: Mapping[str, Any]) -> None:
        situation = self._situation
        try:
            if saved["version"] != SAVE_VERSION:
                raise ValueError(f"it is of version {saved['version']}, and this navd reads version {SAVE_VERSION}")
            situation.memory = RouteMemory.restore(saved["memory"], situation.settings.node_cap)
            situation.spent = Spent(**saved["spent"])
            self._task.keyframes = [Spot(Pose(*pose), path_index) for pose, path_index in saved["keyframes"]]
            self._task.last_move = saved["last_move"]
            for thread in self.threads:
                thread.history.extend(saved["histories"][thread.name])
            if saved["under_way"]:
                self.threads.task.history.append(f"{saved['under_way']}: cut short by a restart")
        except (LookupError, TypeError, ValueError) as error:
            raise NavdError(
                f"The saved mission cannot be read ({error!r}).",
                robot="The robot is not moving.",
                remedy="Cancel the mission and give it again.",
            ) from error

    def _so_far(self) -> Evidence:
        situation, done = self._situation, self.threads.task.history
        if not done:
            return ()
        state = situation.whereabouts() | self._steps() | {"walked_m": round(self.walked_m, 2)}
        if situation.settings.has_map:
            state |= evidence.node_table(situation).status
        return (Text(text="\n".join(["The latest calls of this mission:", *done, f"Now: {json.dumps(state)}"])),)

    def _admit(self, call: ToolCall) -> Tool:
        if call.thread == "task" and self.ending is None:
            self._count_turn(call.turn)
        if self.ending:
            raise Refusal(f"The mission is over, and nothing moves any more. {self.ending.reason}")
        allowed = (self.threads.task if call.thread == "task" else self.threads.review).tools
        if call.name not in allowed:
            valid = ", ".join(allowed) or "none"
            raise Refusal(f"The {call.thread} thread has no tool {reprlib.repr(call.name)}. Its tools are: {valid}.")
        if self._tools[call.name].moves:
            # Even a refused move takes its turn's place: whatever follows it was planned from where it would end.
            again, self._turn_has_moved = self._turn_has_moved, True
            if again:
                raise Refusal("Only the first move of a reply is run. Read its result, then call again.")
            if any(tool.moves for _, tool in (*self._waiting, *filter(None, [self._running]))):
                raise Refusal("Another move is under way. Wait for its result, then call again.")
        if call.thread == "task" and len(self._waiting) >= MOST_CALLS_WAITING:
            raise Refusal(f"{MOST_CALLS_WAITING} calls are waiting already. Wait for their results.")
        return checked(self._tools[call.name], call.arguments)

    def _count_turn(self, turn: int) -> None:
        spent, budget = self._situation.spent, self._situation.settings.turn_budget
        if turn != self._turn:
            self._turn, self._turn_has_moved = turn, False
            if spent.turns >= budget:
                self._run_out("turn", f"{budget} planner turns")
            else:
                spent.turns += 1

    def _serve(self, call: ToolCall, tool: Tool) -> Job[None]:
        try:
            status, shown = yield from self._task.run(tool)
        except Refusal as refusal:
            self._running = None
            self._refuse(call, refusal)
            return
        self._running = None
        status = status | self._situation.whereabouts()
        if tool.moves:
            if not self._situation.steps_left:
                status.setdefault("end_reason", "step_budget_exhausted")
            status |= self._steps() | {"episode_over": "end_reason" in status}
        if notices := self._monitor.take_notices():
            status["notices"] = notices
        where = f"at {status['you_are_at_xy']}, heading {status['heading_deg']}"
        self.threads.task.history.append(f"{_summary(tool)}: {status.get('outcome', 'done')}, {where}")
        self._answer(call, Reply(status, shown))

    def _steps(self) -> dict[str, int]:
        return {"steps_taken_total": self._situation.spent.steps, "steps_remaining_approx": self._situation.steps_left}

    def _run_out(self, budget: str, size: str) -> None:
        reason = f"The mission used up its budget of {size}. {self._task.last_move}".strip()
        self._close(Ending("failed", reason), f"{budget}_budget_exhausted")

    def _close(self, ending: Ending, end_reason: str) -> None:
        if self.ending:
            return
        self.ending = ending
        for thread in self.threads:
            thread.cancel()
        if self._running:
            outcome = "over_budget" if end_reason.endswith("exhausted") else "interrupted"
            status = {"outcome": outcome, "why": ending.reason, "episode_over": True, "end_reason": end_reason}
            self._answer(self._running[0], Reply(status | self._situation.whereabouts() | self._steps()))
            self._running = None
        while self._waiting:
            self._refuse(self._waiting.popleft()[0], Refusal(f"The mission ended first. {ending.reason}"))

    def _answer(self, call: ToolCall, reply: Reply) -> None:
        self._journal("tool_result", {"call_id": call.call_id, "name": call.name, "status": reply.status})
        self._outbox.append(ToolResult(call_id=call.call_id, ok=True, status=reply.status, evidence=reply.evidence))

    def _refuse(self, call: ToolCall, refusal: Refusal) -> None:
        self._journal("refusal", {"call_id": call.call_id, "name": call.name, "error": str(refusal)})
        self._outbox.append(ToolResult.refusal(call.call_id, str(refusal)))

    def _send_review(self, review: Review) -> None:
        self._journal("review", {"review_id": review.review_id, "status": review.status})
        self._outbox.append(review)

    def _journal(self, topic: str, event: Mapping[str, object]) -> None:
        """A bad call is recorded too, so whatever JSON cannot hold is turned into text."""
        self._situation.journal(topic, json.loads(json.dumps(event, default=repr, skipkeys=True), parse_constant=str))


def _summary(tool: Tool) -> str:
    arguments = (f"{name}={value!r:.120}" for name, value in tool.model_dump(exclude_defaults=True).items())
    return f"{tool.tool_name}({', '.join(arguments)})"
