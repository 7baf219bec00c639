"""One mission: it checks the planner's calls, runs them on its threads, and holds them to the budgets.

It owns no clock, socket or OS thread. Whoever runs it calls `tick` about 30 times a second, in real or virtual time.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from appliance.link.messages import Briefing, Evidence, Review, Text, ToolCall, ToolResult
from appliance.mission import evidence, pictures, saving
from appliance.mission.admission import Admission, Admitted
from appliance.mission.extension import Extension
from appliance.mission.history import History
from appliance.mission.inquiry import answering
from appliance.mission.inquiry.findings import Answer, Findings
from appliance.mission.map_frame import MapFrame
from appliance.mission.map_picture import draw_whole_map
from appliance.mission.memory import RouteMemory
from appliance.mission.monitor import Monitor
from appliance.mission.outbox import CallRecord, Outbox
from appliance.mission.outcomes import WITHDRAWN, Halt, Outcome
from appliance.mission.ports import Journal, PolicyPort, RobotPort
from appliance.mission.retreat import watch_link
from appliance.mission.review import Reviewer
from appliance.mission.settings import Asking, MissionSettings
from appliance.mission.situation import Situation, Tally
from appliance.mission.task import Ending, Task
from appliance.mission.threads import Job, Reply, Threads
from appliance.mission.tools import (
    AnnotateNode,
    InspectView,
    JudgeRoute,
    ObserveNode,
    RecallSightings,
    Refusal,
    RememberSighting,
    Tool,
    offered_tools,
)
from appliance.mission.walking import come_to_rest
from appliance.safety.faults import FAULTS
from appliance.terrain import zone
from firmware_bridge.geometry import Pose

__all__ = ["Ending", "Mission"]

LATEST_SUPERSEDED = 7
_FROM_MEMORY = (AnnotateNode, ObserveNode, InspectView, RememberSighting, RecallSightings)  # They show nothing new.

SHADOW = "This is shadow mode: a person drives the robot by remote, and no move of the mission reaches it."


class Mission:
    def __init__(
        self,
        mission_id: str,
        instruction: str,
        settings: MissionSettings,
        robot: RobotPort,
        policy: PolicyPort | None,
        journal: Journal,
        saved: Mapping[str, Any] | None = None,
        shadow: bool = False,
        task: type[Task] = Task,
        extensions: Sequence[Extension] = (),
    ) -> None:
        """With `shadow`, a person drives, and `robot` must be a port whose orders reach no robot."""
        zone.warm_up()  # Loading it at the first use would outlast a grant.
        self.id = mission_id
        self.instruction = instruction
        self.superseded: tuple[str, ...] = ()  # The instructions that corrections replaced: the first, and the latest.
        self.ending: Ending | None = None
        self.end_reason = ""  # As the planner is told it, such as "stop_called".
        self._extensions = extensions
        self._servers = {tool: extension for extension in extensions for tool in extension.tools(settings)}
        added = {tool.tool_name: tool for tool in self._servers}
        self._calls = Admission(offered_tools(settings, has_policy=policy is not None) | added)
        self.threads = threads = Threads.allowing(self._calls.names("task"), self._calls.names("review"))
        self._outbox = Outbox(journal)
        self._owes_tally = False  # The planner has yet to hear how far a move got before a restart.

        memory = RouteMemory.starting(robot.report().pose or Pose(), settings.node_cap)
        stores_views = ObserveNode.tool_name in self._calls.tools
        self._situation = situation = Situation(settings, robot, journal, memory, shadow)
        situation.findings = Findings() if settings.searches else None
        self._history = History(situation, policy) if policy else None
        self._monitor = Monitor(situation, threads.monitor, stores_views, is_placed=saved is not None)
        self._reviewer = Reviewer(situation, threads.review, self._outbox.present)
        self._task = task(instruction, situation, self._history, self._monitor, self._reviewer, threads.vla)
        if saved is not None:
            self._restore(saved)
        if policy:
            policy.reset()
        threads.monitor.start("watching", self._monitor.watch())
        threads.monitor.run()
        if settings.retreat_after_s and not shadow:
            threads.retreat.start("watching the link", watch_link(situation, threads.retreat, settings.retreat_after_s))

    def note_link(self, unheard_s: float) -> None:
        """How long ago the planner was last known to be there."""
        self._situation.unheard_s = unheard_s

    @property
    def memory(self) -> RouteMemory:
        return self._situation.memory

    @property
    def frame(self) -> MapFrame:
        """That of its memory."""
        return self._situation.frame

    @property
    def walked_m(self) -> float:
        return self._situation.memory.walked_m

    @property
    def steps(self) -> int:
        return self._situation.spent.steps

    @property
    def asking(self) -> Asking | None:
        return self._situation.settings.asking

    @property
    def answer(self) -> Answer | None:
        return self._situation.findings.answer if self._situation.findings else None

    @property
    def turns(self) -> int:
        return self._situation.spent.turns

    @property
    def policy_steps(self) -> int:
        return self._situation.spent.policy_steps

    @property
    def is_working(self) -> bool:
        """Whether the next tick has a computation to go on with, and so should come at once."""
        return self.threads.task.is_working

    @property
    def activity(self) -> str:
        """One line of progress, for people."""
        threads = self.threads
        if self.ending:
            doing: str = self.ending.outcome
        elif self._situation.paused:
            doing = "paused"
        elif self._situation.retreating:
            doing = "walking back to where the link last worked"
        elif faults := self._situation.robot.report().faults:
            doing = f"holding: {FAULTS[faults[0]].message}"
        elif self._situation.awaiting:
            doing = self._situation.awaiting
        elif threads.vla.busy:
            doing = f"the VLA is driving, {threads.vla.status}"
        else:
            doing = threads.task.status if threads.task.busy else "waiting for the planner"
        return f"{'shadow: ' * self._situation.shadow}{doing} ({self.walked_m:.1f} m walked)"

    def briefing(self) -> Briefing:
        settings = self._situation.settings
        guidance = [answering.guidance(settings.asking)] if settings.asking else []
        guidance += (extension.guidance() for extension in self._extensions)
        return Briefing(
            mission_id=self.id,
            instruction=self.instruction,
            superseded=self.superseded,
            profile=settings.profile,
            robot=self._situation.robot.body.name,
            tools=tuple(tool.spec() for tool in self._calls.tools.values()),
            step_budget=settings.step_budget,
            turn_budget=settings.turn_budget,
            time_budget_s=settings.time_budget_s,
            guidance="\n\n".join(filter(None, guidance)),
            background="\n\n".join(filter(None, (extension.background() for extension in self._extensions))),
            so_far=self._so_far(),
            past_calls=tuple(self._outbox.record.calls),
        )

    def call(self, call: ToolCall) -> None:
        """Take a call. Every call gets one result from `tick`."""
        self._outbox.journal("tool_call", call.model_dump(exclude={"kind"}))
        spent, turn_budget = self._situation.spent, self._situation.settings.turn_budget
        if self.ending is None and self._calls.begins_turn(call):
            if spent.turns >= turn_budget:
                self._run_out("turn", f"{turn_budget} planner turns")
            else:
                spent.turns += 1
        try:
            if self.ending:
                raise Refusal(f"The mission is over, and nothing moves any more. {self.ending.reason}")
            admitted = self._calls.check(call)
            if isinstance(admitted.tool, JudgeRoute):
                self._outbox.answer(call, self._reviewer.judge(admitted.tool))
            else:
                self._calls.waiting.append(admitted)
        except Refusal as refusal:
            self._outbox.refuse(call, str(refusal))

    def withdraw(self, call_id: str) -> None:
        """The planner takes a call back. A move lets go of the robot at once, and still gets its result."""
        situation, calls = self._situation, self._calls
        for admitted in [each for each in calls.waiting if each.call.call_id == call_id]:
            calls.waiting.remove(admitted)
            self._outbox.refuse(admitted.call, WITHDRAWN.why)
        if calls.running and calls.running.call.call_id == call_id and calls.running.tool.moves:
            situation.veto = WITHDRAWN
            if situation.motion and not situation.retreating:
                situation.motion.end(situation.veto)

    def correct(self, instruction: str) -> None:
        """The robot is let go of at once, and every call is dropped: the planner must be given a new `briefing`.

        Route memory and budgets carry on. The VLA's history does not, since it would read it as progress on this text.
        """
        situation, threads = self._situation, self.threads
        self._outbox.journal("correction", {"instruction": instruction, "replaces": self.instruction})
        first, *later = (*self.superseded, self.instruction)
        self.instruction, self.superseded = instruction, (first, *later[-LATEST_SUPERSEDED:])
        threads.task.start("halting for a correction", come_to_rest(situation))
        threads.vla.cancel()
        threads.review.cancel()
        if situation.findings:
            situation.findings.answer = None
        self._outbox.start_again()
        self._calls = Admission(self._calls.tools)
        self._calls.told, self._owes_tally = situation.upset, False
        self._task = type(self._task)(instruction, situation, self._history, self._monitor, self._reviewer, threads.vla)
        if self._history:
            self._history.policy.reset()

    def tick(self) -> list[ToolResult | Review]:
        """What to send to the planner. During a pause that is nothing, so the planner waits too."""
        situation, threads, calls = self._situation, self.threads, self._calls
        if self.ending is None:
            threads.monitor.run()
            if situation.spent.seconds >= situation.settings.time_budget_s:
                self._run_out("time", f"{situation.settings.time_budget_s:g} s")
        if self.ending is None:
            if calls.waiting and not (threads.task.busy or situation.paused or situation.retreating):
                calls.running = calls.waiting.popleft()
                threads.task.start(_summary(calls.running.tool), self._serve(calls.running))
            for thread in (threads.task, threads.vla, threads.review, threads.retreat):
                thread.run()
            if not threads.vla.busy:
                self._task.keep_history()
            if self._task.verdict:
                self._close(self._task.verdict, "stop_called")
            elif situation.is_spent and not threads.task.busy:
                self._run_out("step", f"{situation.settings.step_budget} steps")
        return [] if situation.paused and self.ending is None else self._outbox.collect()

    def end(self, outcome: Literal["completed", "cancelled", "failed"], reason: str) -> None:
        """End it from outside. The robot is let go of at once."""
        self._close(Ending(outcome, reason), outcome)

    def map_picture(self) -> NDArray[np.uint8] | None:
        situation = self._situation
        situation.grow_map(situation.views())
        return np.array(draw_whole_map(situation.observed, situation.memory)) if situation.observed.tiles else None

    def final_views_picture(self) -> NDArray[np.uint8] | None:
        views = self._situation.views()
        labelled = evidence.all_views(self._situation, views) if views else []
        return pictures.contact_sheet(labelled) if labelled else None

    def save(self) -> saving.Saved:
        """A new `Mission` carries on from its JSON. It shares this one's state, so encode it before the next tick."""
        situation, running = self._situation, self._calls.running
        return saving.Saved.model_construct(
            version=saving.VERSION,
            memory=situation.memory,
            observed=situation.observed.pack(),
            spent=situation.spent,
            keyframes=self._task.keyframes,
            last_move=self._task.last_move,
            notices=situation.notices,
            histories={thread.name: list(thread.history) for thread in self.threads},
            past_calls=list(self._outbox.record.calls),
            has_all_calls=self._outbox.record.is_whole,
            cut_move=situation.tally if self._owes_tally or (running and running.tool.moves) else Tally(),
            standing=self._monitor.standing,
            frame=situation.frame,
            findings=situation.findings and situation.findings.save(),
        )

    def _restore(self, document: Mapping[str, Any]) -> None:
        saved = saving.carry_on(self._situation, document)
        self._owes_tally, self._monitor.standing = True, saved.standing
        self._task.keyframes, self._task.last_move = saved.keyframes, saved.last_move
        self._outbox.record = CallRecord(saved.past_calls, saved.has_all_calls)
        for thread in self.threads:
            thread.history.extend(saved.histories.get(thread.name, ()))

    def _so_far(self) -> Evidence:
        """A summary, for when the record of calls no longer reaches back to the start."""
        if self._outbox.record.is_whole:
            return ()
        state = self._situation.whereabouts() | self._situation.step_count() | {"walked_m": round(self.walked_m, 2)}
        lines = ["The latest calls of this mission:", *self.threads.task.history, f"Now: {json.dumps(state)}"]
        return (Text(text="\n".join(lines)),)

    def _serve(self, admitted: Admitted) -> Job[None]:
        situation, (call, tool, knew) = self._situation, admitted
        situation.veto = None if knew is situation.upset else situation.upset
        if tool.moves and not (self._owes_tally and situation.veto):
            situation.tally = Tally()
        try:
            extension = self._servers.get(type(tool))
            status, shown = yield from extension.run(tool, self._task) if extension else self._task.run(tool)
        except Refusal as refusal:
            self._calls.running = None
            self._outbox.refuse(call, str(refusal))
            return
        self._calls.running = None
        if not (situation.paused or isinstance(tool, _FROM_MEMORY)):
            self._calls.told, self._owes_tally = situation.upset, False
        status = status | situation.whereabouts() | (self._account(status) if tool.moves else {})
        if notices := [SHADOW] * situation.shadow + situation.notices:
            status["notices"], situation.notices = notices, []
        where = f"at {status['you_are_at_xy']}, heading {status['heading_deg']}"
        self.threads.task.history.append(f"{_summary(tool)}: {status.get('outcome', 'done')}, {where}")
        self._outbox.answer(call, Reply(status, shown))

    def _account(self, status: Mapping[str, Any]) -> dict[str, Any]:
        """What every move reports."""
        situation = self._situation
        end_reason = status.get("end_reason") or ("step_budget_exhausted" if situation.is_spent else "")
        if_any = {"protective_stops": list(situation.tally.protective_stops), "end_reason": end_reason}
        account = situation.step_count() | {"episode_over": bool(end_reason)}
        return account | {key: value for key, value in if_any.items() if value}

    def _run_out(self, budget: str, size: str) -> None:
        reason = f"The mission used up its budget of {size}. {self._task.last_move}".strip()
        self._close(Ending("failed", reason), f"{budget}_budget_exhausted")

    def _close(self, ending: Ending, end_reason: str) -> None:
        if self.ending:
            return
        situation, calls = self._situation, self._calls
        self.ending = ending._replace(reason=f"{ending.reason} {SHADOW}") if situation.shadow else ending
        self.end_reason = end_reason
        for thread in self.threads:
            thread.cancel()
        if calls.running:
            outcome = Outcome.OVER_BUDGET if end_reason.endswith("exhausted") else Outcome.INTERRUPTED
            status = Halt(outcome, ending.reason).status() | situation.whereabouts()
            status |= situation.tally.status() if calls.running.tool.moves else {}
            self._outbox.answer(calls.running.call, Reply(status | self._account({"end_reason": end_reason})))
            calls.running = None
        while calls.waiting:
            self._outbox.refuse(calls.waiting.popleft().call, f"The mission ended first. {ending.reason}")


def _summary(tool: Tool) -> str:
    arguments = (f"{name}={value!r:.120}" for name, value in tool.model_dump(exclude_defaults=True).items())
    return f"{tool.tool_name}({', '.join(arguments)})"
