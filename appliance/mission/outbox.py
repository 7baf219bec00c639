"""All that a mission says to its planner. It is journalled, and calls are kept for a planner that joins late."""

import json
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

from appliance.link.messages import PastCall, Review, ToolCall, ToolResult
from appliance.mission.ports import Journal
from appliance.mission.threads import Reply

MOST_CALL_BYTES = 256_000


class CallRecord:
    """The task thread's finished calls, from which a planner picks the mission up again."""

    def __init__(self, past: Iterable[PastCall] = (), is_whole: bool = True) -> None:
        self.calls = deque(past)
        self.is_whole = is_whole
        self._bytes = sum(map(_size, self.calls))

    def add(self, call: ToolCall, result: ToolResult) -> None:
        status = {key: value for key, value in result.status.items() if key != "nodes"}
        self.calls.append(PastCall(call=call, result=ToolResult(call_id=call.call_id, ok=result.ok, status=status)))
        self._bytes += _size(self.calls[-1])
        while self._bytes > MOST_CALL_BYTES:
            self._bytes -= _size(self.calls.popleft())
            self.is_whole = False


class Outbox:
    def __init__(self, journal: Journal) -> None:
        self.record = CallRecord()
        self._journal = journal
        self._unsent: list[ToolResult | Review] = []

    def journal(self, topic: str, event: Mapping[str, object]) -> None:
        self._journal(topic, _as_json(event))

    def answer(self, call: ToolCall, reply: Reply) -> None:
        self.journal("tool_result", {"call_id": call.call_id, "name": call.name, "status": reply.status})
        self._post(call, ToolResult(call_id=call.call_id, ok=True, status=reply.status, evidence=reply.evidence))

    def refuse(self, call: ToolCall, why: str) -> None:
        self.journal("refusal", {"call_id": call.call_id, "name": call.name, "error": why})
        self._post(call, ToolResult.refusal(call.call_id, why))

    def present(self, review: Review) -> None:
        self.journal("review", {"review_id": review.review_id, "status": review.status})
        self._unsent.append(review)

    def collect(self) -> list[ToolResult | Review]:
        unsent, self._unsent = self._unsent, []
        return unsent

    def start_again(self) -> None:
        self.record, self._unsent = CallRecord(), []

    def _post(self, call: ToolCall, result: ToolResult) -> None:
        self._unsent.append(result)
        if call.thread == "task":
            self.record.add(call.model_copy(update={"arguments": _as_json(call.arguments)}), result)


def _as_json(document: Mapping[str, object]) -> dict[str, Any]:
    """A bad call is recorded too, so whatever JSON or UTF-8 cannot hold is turned into text."""
    text = json.dumps(document, default=repr, skipkeys=True, ensure_ascii=False).encode(errors="replace")
    plain: dict[str, Any] = json.loads(text, parse_constant=str)
    return plain


def _size(past: PastCall) -> int:
    return len(ascii(past))
