"""The planner that asks a language model: reply, run its calls, answer them, and again."""

from dataclasses import replace

from appliance.link.messages import Evidence, PlannerThread, Review, Text, ToolResult
from appliance.mission.settings import SNAPSHOT_LIFETIME_S
from appliance.planner import prompt
from appliance.planner.dialogue import Dialogue, as_json
from appliance.planner.engagement import GivingUp, Thread
from appliance.planner.patience import Patience
from appliance.planner.providers.interface import Answer, Call, Ending, Provider

MAX_IDLE_REPLIES = 3  # In a row that reach no tool. The robot's turn budget cannot count those.
MAX_CALLS_PER_REPLY = 8

_CUT_OFF = "Your reply was cut off, so none of it ran. Think less, and make the call again."
_NO_CALL = "Nobody reads your text or answers questions, and the robot is waiting. Go on with a tool call."


class ModelPlanner:
    def __init__(self, provider: Provider, picture_budget: int, patience: Patience) -> None:
        self.name = provider.name
        self._provider = provider
        self._picture_budget = picture_budget
        self._patience = patience

    async def pursue(self, thread: Thread) -> None:
        briefing = thread.briefing
        dialogue = self._dialogue(thread, "task")
        newest = briefing.past_calls[-1].result.evidence if briefing.past_calls else ()
        conversation = dialogue.start((*briefing.so_far, *newest))
        idle_replies = 0
        while idle_replies < MAX_IDLE_REPLIES:
            reply = await self._patience.ask(conversation, self.name, thread)
            if reply.ending is Ending.WHOLE and reply.text.strip():
                dialogue.record.add_remark(reply.text)
            results = await _run_turn(thread, reply.calls)
            if any(result.status.get("episode_over") for result in results):
                return
            idle_replies = 0 if any(result.call_id != _NEVER_SENT for result in results) else idle_replies + 1
            if results:
                answers = []
                for call, result in zip(reply.calls, results, strict=True):
                    dialogue.record.add_call(call.name, call.arguments, result.status)
                    answers.append(Answer(call, result.ok, _shown(result)))
                conversation = dialogue.answer(conversation, answers)
            elif reply.ending is not Ending.OUT_OF_CONTEXT:
                conversation.tell((Text(text=_CUT_OFF if reply.ending is Ending.CUT else _NO_CALL),))
            elif shorter := dialogue.shorten():
                conversation = shorter
            else:
                raise GivingUp(f"One turn does not fit the context of {self.name}. Lower --picture-budget.")
        last_words = f" Its last words: {reply.text}" if reply.text.strip() else ""
        raise GivingUp(f"{self.name} made no usable tool call in {MAX_IDLE_REPLIES} replies in a row.{last_words}")

    async def review(self, thread: Thread, review: Review) -> None:
        """Each review is a conversation of its own: earlier ones come as a line of text each, not as pictures."""
        status = Text(text=as_json({**review.status, "review_id": review.review_id}))
        conversation = self._dialogue(thread, "review").start((*review.evidence, status))
        patience = replace(self._patience, deadline_s=min(self._patience.deadline_s, SNAPSHOT_LIFETIME_S))
        reply = await patience.ask(conversation, self.name, thread)
        verdict = next((call.arguments for call in reply.calls if call.name == "judge_route"), None)
        if verdict is None:
            raise GivingUp(f"{self.name} gave no verdict.")
        # A verdict to halt must outlast a gap in the link. The robot itself refuses one whose snapshot is too old.
        result = await thread.insist("judge_route", {**verdict, "review_id": review.review_id})
        if not result.ok:  # A review left unanswered would hold up the next one.
            raise GivingUp(f"the robot refused the verdict: {as_json(result.status)}")

    async def close(self) -> None:
        await self._provider.close()

    def _dialogue(self, thread: Thread, name: PlannerThread) -> Dialogue:
        briefing = thread.briefing
        system = prompt.system_prompt(briefing.profile, name, briefing.tools, briefing.guidance)
        opening = Text(text=prompt.opening(briefing))
        thread.note_prompt(f"{system}\n\n{opening.text}")
        dialogue = Dialogue(self._provider, system, list(thread.tools.values()), opening, self._picture_budget)
        for call, status in thread.history:
            dialogue.record.add_call(call.name, call.arguments, status)
        return dialogue


_NEVER_SENT = "never sent"


async def _run_turn(thread: Thread, calls: tuple[Call, ...]) -> list[ToolResult]:
    """A result for each call. A second move was chosen without seeing where the first one ends, so it is refused."""
    results: list[ToolResult] = []
    has_moved = has_called = False
    for call in calls:
        tool = thread.tools.get(call.name)
        if tool is None:
            why = f"There is no such tool. The tools are {', '.join(thread.tools)}."
        elif call.arguments is None:
            why = "The arguments are not a JSON object with finite numbers."
        elif tool.moves and has_moved:
            why = "Only one move runs in each reply, and this one did not. See the first one's result, then decide."
        elif len(results) >= MAX_CALLS_PER_REPLY:
            why = f"Only {MAX_CALLS_PER_REPLY} calls run in each reply."
        elif results and (results[-1].late or results[-1].status.get("episode_over")):
            results.append(results[-1])  # What voided that call voids the rest of its reply.
            continue
        else:
            results.append(await thread.call(call.name, call.arguments, same_turn=has_called))
            has_moved, has_called = has_moved or tool.moves, True
            continue
        has_moved = has_moved or (tool is not None and tool.moves)
        results.append(ToolResult.refusal(_NEVER_SENT, why))
        if len(results) <= MAX_CALLS_PER_REPLY + 1:
            thread.note(f"Refused {call.name!r:.80}: {why}")
    return results


def _shown(result: ToolResult) -> Evidence:
    return (*result.evidence, Text(text=as_json(result.status)))
