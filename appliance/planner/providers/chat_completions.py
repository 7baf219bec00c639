"""Chat Completions, as vLLM, llama.cpp and Ollama serve it. Only what all of them take is sent."""

import json
import re
from collections.abc import Sequence
from typing import Any

from openai.types.chat import ChatCompletion, ChatCompletionFunctionToolParam

from appliance.link.messages import Evidence, Picture, Text, ToolSpec, Usage
from appliance.planner.providers import interface
from appliance.planner.providers.history import History
from appliance.planner.providers.interface import Answer, Call, Ending, Reply
from appliance.planner.providers.openai_client import Connection

MAX_OUTPUT_TOKENS = 4096  # A local server takes it out of a small context.
_KEPT_OF_A_CUT_REPLY = 200  # Characters.

_ENDINGS = {
    "tool_calls": Ending.WHOLE,
    "tool": Ending.WHOLE,  # llama.cpp.
    "stop": Ending.WHOLE,
    "content_filter": Ending.DECLINED,
}
_SPECIAL_TOKEN_START = re.compile(r"<(?=\S)|\[(?=/?[A-Z_]{3,}\])")


class ChatCompletions(Connection):
    is_openai = False

    @property
    def name(self) -> str:
        return f"local model {self.choice.model}"

    def converse(self, system: str, tools: Sequence[ToolSpec]) -> "_Conversation":
        return _Conversation(self, system, tools)


class _Conversation:
    def __init__(self, connection: Connection, system: str, tools: Sequence[ToolSpec]) -> None:
        self._connection = connection
        self._tools: list[ChatCompletionFunctionToolParam] = [
            {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.parameters}}
            for t in tools
        ]
        self._messages = History()
        self._messages.append({"role": "system", "content": system})

    def tell(self, evidence: Evidence) -> None:
        parts = [
            {"type": "text", "text": _inert(part.text)}
            if isinstance(part, Text)
            else {"type": "image_url", "image_url": {"url": interface.data_url(part)}}
            for part in evidence
        ]
        self._messages.append({"role": "user", "content": parts})

    def answer(self, answers: Sequence[Answer]) -> None:
        """A tool message takes only text. Pictures follow in one user message, each still beside its caption."""
        pictured: list[Text | Picture] = []
        for answer in answers:
            end = max((n for n, part in enumerate(answer.evidence, start=1) if isinstance(part, Picture)), default=0)
            if end:
                pictured += [Text(text=f"What the robot returned for {answer.call.name}:"), *answer.evidence[:end]]
            text = "\n".join(part.text for part in answer.evidence[end:] if isinstance(part, Text))
            self._messages.append({"role": "tool", "tool_call_id": answer.call.id, "content": _inert(text)})
        if pictured:
            self.tell(tuple(pictured))

    async def reply(self) -> Reply:
        choice = self._connection.choice
        request: dict[str, Any] = {"model": choice.model, "max_tokens": MAX_OUTPUT_TOKENS, **choice.sampling}
        if self._tools:  # Some servers refuse an empty list.
            request["tools"] = self._tools
        body = self._messages.body("messages", request)
        return await self._connection.post("/chat/completions", body, ChatCompletion, self._take)

    def _take(self, completion: ChatCompletion) -> Reply:
        if not isinstance(completion, ChatCompletion) or not completion.choices:
            raise interface.unreadable()
        usage = Usage()
        if completion.usage is not None:
            details = completion.usage.prompt_tokens_details
            usage = Usage(
                input_tokens=completion.usage.prompt_tokens,
                cached_tokens=(details and details.cached_tokens) or 0,
                cache_write_tokens=(details and details.cache_write_tokens) or 0,
                output_tokens=completion.usage.completion_tokens,
            )
        choice = completion.choices[0]
        ending = Ending.DECLINED if choice.message.refusal else _ENDINGS.get(choice.finish_reason, Ending.CUT)
        text = choice.message.content or ""
        if ending is not Ending.WHOLE:
            # Some chat templates refuse two user messages in a row, and a small model copies a placeholder.
            self._messages.append({"role": "assistant", "content": f"{_inert(text[:_KEPT_OF_A_CUT_REPLY])}..."})
            return Reply(ending, usage, text)
        calls = tuple(
            Call(call.id or f"call{number:05}", call.function.name, interface.parse_arguments(call.function.arguments))
            for number, call in enumerate(choice.message.tool_calls or (), start=100 * len(self._messages))
            if call.type != "custom"
        )
        message: dict[str, Any] = {"role": "assistant", "content": _inert(text)}
        if calls:
            message["tool_calls"] = list(map(_as_history, calls))
        self._messages.append(message)
        return Reply(ending, usage, text, calls)


def _as_history(call: Call) -> dict[str, Any]:
    # Servers parse past arguments for their templates, so broken JSON would spoil every later request.
    arguments = _inert(json.dumps(call.arguments or {}, ensure_ascii=False))
    return {"type": "function", "id": call.id, "function": {"name": _inert(call.name), "arguments": arguments}}


def _inert(text: str) -> str:
    """These servers tokenise after filling their template, so `<|im_end|>` or `[INST]` in a text would end its turn."""
    return _SPECIAL_TOKEN_START.sub(r"\g<0> ", text)
