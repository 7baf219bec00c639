"""One thread's talk with a model, kept within what a request may carry.

Old pictures cannot be pruned, because models sign their reasoning over everything before it. So at the budget a new
conversation starts, from a written record of the old one and the newest results.
"""

import json
from collections import deque
from collections.abc import Mapping, Sequence

from appliance.link.messages import Evidence, Picture, Text, ToolSpec
from appliance.planner.providers.interface import Answer, Conversation, Provider

MAX_PICTURE_BYTES = 18_000_000  # 24 MB in base64, and Anthropic takes requests of 32 MB.
_MAX_RECORD_CHARACTERS = 16_000
_MAX_LINE_CHARACTERS = 1_200


def as_json(value: object) -> str:
    """Also how foreign text is quoted in a prompt: nothing inside a JSON string can end it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


class Record:
    """What happened, in words. The oldest lines give way first."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque()
        self._characters = 0
        self._dropped = 0

    def add_remark(self, text: str) -> None:
        self._add(f"You said: {as_json(text)}")

    def add_call(self, name: str, arguments: object, status: Mapping[str, object]) -> None:
        self._add(f"{name}({as_json(arguments)}) -> {as_json(status)}")

    def evidence(self) -> Evidence:
        if not self._lines:
            return ()
        heading = "The mission is under way. This has been done already, oldest first; do none of it again."
        gap = [f"({self._dropped} earlier lines are left out.)"] if self._dropped else []
        return (Text(text="\n".join([heading, *gap, *self._lines])),)

    def _add(self, line: str) -> None:
        self._lines.append(line[:_MAX_LINE_CHARACTERS])
        self._characters += len(self._lines[-1])
        while self._characters > _MAX_RECORD_CHARACTERS:
            self._characters -= len(self._lines.popleft())
            self._dropped += 1


class Dialogue:
    def __init__(
        self, provider: Provider, system: str, tools: Sequence[ToolSpec], opening: Text, picture_budget: int
    ) -> None:
        self.record = Record()
        self._provider = provider
        self._system = system
        self._tools = tools
        self._opening = opening
        self._picture_budget = picture_budget
        self._newest: Evidence = ()
        self._sizes: list[int] = []  # Of every picture in the conversation.
        self._has_answers = False

    def start(self, newest: Evidence) -> Conversation:
        """A new conversation, from the opening, the record and the newest evidence."""
        self._newest = self._within_budget(newest)
        self._sizes = _picture_sizes(self._newest)
        self._has_answers = False
        conversation = self._provider.converse(self._system, self._tools)
        conversation.tell((self._opening, *self.record.evidence(), *self._newest))
        return conversation

    def shorten(self) -> Conversation | None:
        """Start again, if that would be any shorter."""
        return self.start(self._newest) if self._has_answers else None

    def answer(self, conversation: Conversation, answers: Sequence[Answer]) -> Conversation:
        """The conversation to go on with: this one, or a new one if the answers do not fit."""
        self._newest = tuple(
            part for answer in answers for part in (Text(text=f"The newest {answer.call.name}:"), *answer.evidence)
        )
        self._sizes += _picture_sizes(self._newest)
        if not self._fits(self._sizes):
            return self.start(self._newest)
        conversation.answer(answers)
        self._has_answers = True
        return conversation

    def _fits(self, sizes: Sequence[int]) -> bool:
        return len(sizes) <= self._picture_budget and sum(sizes) <= MAX_PICTURE_BYTES

    def _within_budget(self, evidence: Evidence) -> Evidence:
        """The last pictures are those kept: they show where the robot is now."""
        parts = list(evidence)
        for index, part in enumerate(evidence):
            if isinstance(part, Picture) and not self._fits(_picture_sizes(evidence[index:])):
                parts[index] = Text(text="(This picture is left out, for lack of room.)")
        return tuple(parts)


def _picture_sizes(evidence: Evidence) -> list[int]:
    return [len(part.jpeg) for part in evidence if isinstance(part, Picture)]
