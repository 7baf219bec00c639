"""Anthropic's Messages API."""

from collections.abc import Sequence
from typing import Any

import anthropic
from anthropic.types import ImageBlockParam, Message, TextBlockParam, ToolParam, ToolResultBlockParam

from appliance.link.messages import Evidence, Text, ToolSpec, Usage
from appliance.planner.providers import interface
from appliance.planner.providers.history import History
from appliance.planner.providers.interface import Answer, Call, Ending, ModelChoice, Reply

_ENDINGS = {
    "tool_use": Ending.WHOLE,
    "end_turn": Ending.WHOLE,
    "refusal": Ending.DECLINED,
    "model_context_window_exceeded": Ending.OUT_OF_CONTEXT,
}


class AnthropicMessages:
    def __init__(self, choice: ModelChoice) -> None:
        self.name = f"Anthropic {choice.model}"
        self._choice = choice
        self._client = anthropic.AsyncAnthropic(
            api_key=choice.api_key, base_url=choice.base_url, max_retries=0, timeout=None
        )

    def converse(self, system: str, tools: Sequence[ToolSpec]) -> "_Conversation":
        return _Conversation(self._client, self._choice, system, tools)

    async def close(self) -> None:
        await self._client.close()


class _Conversation:
    def __init__(
        self, client: anthropic.AsyncAnthropic, choice: ModelChoice, system: str, tools: Sequence[ToolSpec]
    ) -> None:
        self._client = client
        self._choice = choice
        # This breakpoint caches the tools and the system prompt, which every mission and every review shares.
        self._system: list[TextBlockParam] = [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]
        self._tools = [ToolParam(name=t.name, description=t.description, input_schema=t.parameters) for t in tools]
        self._messages = History()

    def tell(self, evidence: Evidence) -> None:
        self._messages.append({"role": "user", "content": _blocks(evidence)})

    def answer(self, answers: Sequence[Answer]) -> None:
        results = [
            ToolResultBlockParam(
                type="tool_result", tool_use_id=answer.call.id, is_error=not answer.ok, content=_blocks(answer.evidence)
            )
            for answer in answers
        ]
        self._messages.append({"role": "user", "content": results})

    async def reply(self) -> Reply:
        try:
            with interface.reading_an_answer():
                return self._take(await self._request())
        except anthropic.APIStatusError as error:
            message = str(error.api_message or error.message)
            status, headers = error.status_code, error.response.headers
            if status == 413 or (status == 400 and "prompt is too long" in message):  # It has no `error_code`.
                return Reply(Ending.OUT_OF_CONTEXT)
            is_spend_cap = (error.error_code or "").endswith("spend_limit_reached")  # A 429 that will not pass.
            raise interface.http_error(status, message, headers, self._choice.api_key, is_spend_cap) from None
        except anthropic.APIConnectionError:
            raise interface.unreachable() from None

    async def _request(self) -> Message:
        # No `tool_choice`: the newer models refuse to be forced.
        request: dict[str, Any] = {
            "model": self._choice.model,
            "max_tokens": interface.MAX_OUTPUT_TOKENS,
            "system": self._system,
            "tools": self._tools,
        }
        if self._choice.effort:
            request["thinking"] = {"type": "adaptive", "display": "summarized"}
            request["output_config"] = {"effort": self._choice.effort}
        if len(self._messages) > 1:  # Writing the cache costs extra, and a review is never asked a second time.
            request["cache_control"] = {"type": "ephemeral"}
        return await self._client.post(
            "/v1/messages", cast_to=Message, content=self._messages.body("messages", request)
        )

    def _take(self, message: Message) -> Reply:
        if not isinstance(message, Message) or message.type != "message":
            raise interface.unreadable()
        cached, written = message.usage.cache_read_input_tokens or 0, message.usage.cache_creation_input_tokens or 0
        usage = Usage(
            input_tokens=message.usage.input_tokens + cached + written,
            cached_tokens=cached,
            cache_write_tokens=written,
            output_tokens=message.usage.output_tokens,
        )
        uses = (block for block in message.content if block.type == "tool_use")
        calls = tuple(Call(use.id, use.name, use.input if isinstance(use.input, dict) else None) for use in uses)
        ending = _ENDINGS.get(message.stop_reason or "", Ending.CUT)
        if calls and message.stop_reason == "end_turn":
            ending = Ending.CUT
        if ending is not Ending.WHOLE:
            return Reply(ending, usage)
        text = "\n".join(block.text for block in message.content if block.type == "text")
        if calls or text.strip():  # The API takes back no empty message and no blank text.
            blocks = [block.to_dict() for block in message.content if block.type != "text" or block.text.strip()]
            self._messages.append({"role": "assistant", "content": blocks})
        thought = "\n".join(block.thinking for block in message.content if block.type == "thinking")
        return Reply(ending, usage, text, calls, thought)


def _blocks(evidence: Evidence) -> list[TextBlockParam | ImageBlockParam]:
    return [
        TextBlockParam(type="text", text=part.text)
        if isinstance(part, Text)
        else ImageBlockParam(
            type="image", source={"type": "base64", "media_type": "image/jpeg", "data": interface.in_base64(part)}
        )
        for part in evidence
        if not isinstance(part, Text) or part.text.strip()
    ]
