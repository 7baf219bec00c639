"""OpenAI's Responses API, used without state: pictures of a site are not to be stored there."""

import hashlib
from collections.abc import Sequence
from typing import Any

from openai.types.responses import FunctionToolParam, Response

from appliance.link.messages import Evidence, Text, ToolSpec, Usage
from appliance.planner.providers import interface
from appliance.planner.providers.history import History
from appliance.planner.providers.interface import Answer, Call, Ending, ProviderError, Reply
from appliance.planner.providers.openai_client import Connection


class OpenAIResponses(Connection):
    gives_summaries = True  # Of the model's reasoning. OpenAI refuses them to an organisation that it has not verified.

    @property
    def name(self) -> str:
        return f"OpenAI {self.choice.model}"

    def converse(self, system: str, tools: Sequence[ToolSpec]) -> "_Conversation":
        return _Conversation(self, system, tools)


class _Conversation:
    def __init__(self, connection: OpenAIResponses, system: str, tools: Sequence[ToolSpec]) -> None:
        self._connection = connection
        self._system = system
        # Strict schemas allow no optional arguments, and the robot checks every call anyway.
        self._tools = [
            FunctionToolParam(
                type="function", name=t.name, description=t.description, parameters=t.parameters, strict=False
            )
            for t in tools
        ]
        self._items = History()

    def tell(self, evidence: Evidence) -> None:
        self._items.append({"role": "user", "content": _parts(evidence)})

    def answer(self, answers: Sequence[Answer]) -> None:
        for answer in answers:
            output = _parts(answer.evidence)
            self._items.append({"type": "function_call_output", "call_id": answer.call.id, "output": output})

    async def reply(self) -> Reply:
        with_summary = self._connection.gives_summaries
        try:
            return await self._request(with_summary)
        except ProviderError as error:
            if not (with_summary and "reasoning summaries" in str(error)):
                raise
            self._connection.gives_summaries = False
            return await self._request(with_summary=False)

    async def _request(self, with_summary: bool) -> Reply:
        choice = self._connection.choice
        request: dict[str, Any] = {
            "model": choice.model,
            "instructions": self._system,
            "tools": self._tools,
            "max_output_tokens": interface.MAX_OUTPUT_TOKENS,
            "store": False,
            "prompt_cache_key": f"navd-{hashlib.sha256(self._system.encode()).hexdigest()[:16]}",
        }
        if choice.effort:
            reasoning = {"effort": choice.effort} | ({"summary": "auto"} if with_summary else {})
            request |= {"reasoning": reasoning, "include": ["reasoning.encrypted_content"]}
        return await self._connection.post("/responses", self._items.body("input", request), Response, self._take)

    def _take(self, response: Response) -> Reply:
        if not isinstance(response, Response) or response.output is None:
            raise interface.unreadable()
        if response.error is not None:
            is_passing = response.error.code in ("server_error", "rate_limit_exceeded")
            raise ProviderError(f"the response failed with {response.error.code}", is_passing)
        usage = Usage()
        if response.usage is not None:
            details = response.usage.input_tokens_details
            usage = Usage(
                input_tokens=response.usage.input_tokens,
                cached_tokens=details.cached_tokens if details else 0,
                cache_write_tokens=(details and details.cache_write_tokens) or 0,
                output_tokens=response.usage.output_tokens,
            )
        calls = [item for item in response.output if item.type == "function_call"]
        parts = [part for item in response.output if item.type == "message" for part in item.content]
        is_filtered = response.incomplete_details is not None and response.incomplete_details.reason == "content_filter"
        if is_filtered or any(part.type == "refusal" for part in parts):
            return Reply(Ending.DECLINED, usage)
        if response.status != "completed" or any(call.status not in (None, "completed") for call in calls):
            return Reply(Ending.CUT, usage)
        if calls or parts:  # Reasoning may go back only with what followed it.
            self._items.append(*(item.to_dict(exclude_none=True) for item in response.output))
        return Reply(
            Ending.WHOLE,
            usage,
            response.output_text,
            tuple(Call(call.call_id, call.name, interface.parse_arguments(call.arguments)) for call in calls),
            "\n".join(part.text for item in response.output if item.type == "reasoning" for part in item.summary),
        )


def _parts(evidence: Evidence) -> list[dict[str, str]]:
    return [
        {"type": "input_text", "text": part.text}
        if isinstance(part, Text)
        else {"type": "input_image", "image_url": interface.data_url(part), "detail": "high"}
        for part in evidence
    ]
