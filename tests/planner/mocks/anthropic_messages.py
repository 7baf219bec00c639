"""The rules of Anthropic's Messages API, as strict as its newest models."""

from anthropic import types
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming

from tests.planner.mocks.service import (
    Fail,
    MockService,
    Seen,
    digest,
    open_picture,
    prefixes,
    require,
    require_shape,
    require_tool,
)

SHAPES = {
    "text": types.TextBlockParam,
    "image": types.ImageBlockParam,
    "thinking": types.ThinkingBlockParam,
    "tool_use": types.ToolUseBlockParam,
    "tool_result": types.ToolResultBlockParam,
}
LOOK_BACK_BLOCKS = 20


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def signature(body, earlier_messages, thinking):
    return digest(body.get("system"), body.get("tools"), earlier_messages, thinking)


class MockAnthropic(MockService):
    provider = "anthropic"
    path = "/v1/messages"
    overflow = Fail(400, "prompt is too long: 200001 tokens > 200000 maximum")

    def check(self, body, headers, size):
        require(headers["anthropic-version"], "anthropic-version is required")
        require(size <= 32_000_000, "request too large")
        require_shape(body, MessageCreateParamsNonStreaming)
        require(body["max_tokens"] > 0 and body["model"], "max_tokens and model are required")
        require(body.get("tool_choice", {}).get("type") not in ("any", "tool"), "this model cannot be forced")
        for tool in body["tools"]:
            require_shape(tool, types.ToolParam)
            require_tool(tool["name"], tool["input_schema"])
        system = "".join(block["text"] for block in blocks_of(body["system"]))
        seen = Seen(body, system, [tool["name"] for tool in body["tools"]])

        messages, open_calls = body["messages"], []
        require(messages[0]["role"] == messages[-1]["role"] == "user", "the first and last message must be the user's")
        for index, message in enumerate(messages):
            blocks = blocks_of(message["content"])
            require(blocks, "a message must have content")
            results = [block for block in blocks if block["type"] == "tool_result"]
            require(
                sorted(block["tool_use_id"] for block in results) == sorted(open_calls),
                "every tool_use needs its tool_result in the next message, and no other may be there",
            )
            require(blocks[: len(results)] == results, "tool results must come first")
            open_calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
            if message["role"] == "assistant":
                seen.replies += 1
                if "thinking" in body:
                    require(blocks[0]["type"] == "thinking", "thinking must be sent back")
                    expected = signature(body, messages[:index], blocks[0]["thinking"])
                    require(blocks[0]["signature"] == expected, "thinking, or what came before it, was changed")
            self._read(blocks, seen)

        require(len(seen.pictures) <= 100, "too many images")
        longest_px = 2000 if len(seen.pictures) > 20 else 8000
        require(all(max(picture.size) <= longest_px for picture in seen.pictures), "an image is too large")
        require(len(self._breakpoints(body)[1]) <= 4, "too many cache breakpoints")
        return seen

    def _read(self, blocks, seen):
        for block in blocks:
            require_shape(block, SHAPES[block["type"]])
            if block["type"] == "text":
                require(block["text"].strip(), "text must not be blank")
                seen.texts.append(block["text"])
            elif block["type"] == "image":
                seen.pictures.append(open_picture(block["source"]["media_type"], block["source"]["data"]))
            elif block["type"] == "tool_result":
                require(not {"status", "is_error"} <= set(block), "status and is_error cannot be sent together")
                self._read(blocks_of(block["content"]), seen)

    def _breakpoints(self, body):
        blocks = [*body["tools"], *blocks_of(body["system"])]
        blocks += [block for message in body["messages"] for block in blocks_of(message["content"])]
        marks = {index for index, block in enumerate(blocks) if "cache_control" in block}
        return list(prefixes(blocks)), marks | ({len(blocks) - 1} if "cache_control" in body else set())

    def _usage(self, body):
        """Nothing is cached but at a breakpoint, and each looks only so far back."""
        chain, marks = self._breakpoints(body)
        reachable = [entry for mark in marks for entry in chain[max(0, mark - LOOK_BACK_BLOCKS) : mark + 1]]
        read = max((tokens for key, tokens in reachable if key in self._cache), default=0)
        written = max((chain[mark][1] for mark in marks), default=0) - read
        self._cache |= dict(chain[mark] for mark in marks)
        return {
            "input_tokens": chain[-1][1] - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "output_tokens": self.bill(chain[-1][1], read, written),
        }

    def render(self, say, body):
        content = []
        if "thinking" in body:
            thinking = self.new_id("thought") if body["thinking"].get("display") == "summarized" else ""
            content.append(
                {"type": "thinking", "thinking": thinking, "signature": signature(body, body["messages"], thinking)}
            )
        if say.text:
            content.append({"type": "text", "text": say.text})
        content += [
            {"type": "tool_use", "id": self.new_id("toolu"), "name": name, "input": arguments}
            for name, arguments in say.calls
        ]
        whole = "tool_use" if say.calls else "end_turn"
        return {
            "id": self.new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": {"whole": whole, "cut": "max_tokens", "declined": "refusal"}[say.ending],
            "usage": self._usage(body),
        }

    def render_error(self, failure):
        kinds = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
        kind = kinds.get(failure.status, "api_error" if failure.status >= 500 else "invalid_request_error")
        is_spend_cap = failure.code == "insufficient_quota"
        details = {"details": {"error_code": "enforced_spend_limit_reached"}} if is_spend_cap else {}
        return {"type": "error", "error": {"type": kind, "message": failure.message} | details}
