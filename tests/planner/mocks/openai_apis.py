"""The rules of OpenAI's Responses API, and those that vLLM, llama.cpp and Ollama set for Chat Completions."""

import json

from openai.types import responses
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from openai.types.responses.response_input_param import FunctionCallOutput

from tests.planner.mocks.service import Fail, MockService, Seen, open_data_url, require, require_shape, require_tool


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


class OpenAIStyle(MockService):
    base_path = "/v1"

    def render_error(self, failure):
        is_spend_cap = failure.code == "insufficient_quota"
        kind, code = (failure.code, "project_spend_limit_exceeded") if is_spend_cap else ("error", failure.code)
        return {"error": {"message": failure.message, "type": kind, "param": None, "code": code}}


class MockResponses(OpenAIStyle):
    provider = "openai"
    path = "/v1/responses"
    overflow = Fail(400, "Your input is too long for this model.", code="context_length_exceeded")

    def __init__(self):
        super().__init__()
        self._issued = {}  # Each item by its id, with the id of the item that came before it.

    def check(self, body, headers, size):
        require(size <= 50_000_000, "request too large")
        require_shape(body, ResponseCreateParamsNonStreaming)
        for tool in body["tools"]:
            require_shape(tool, responses.FunctionToolParam)
            schema = tool["parameters"]
            require_tool(tool["name"], schema)
            is_total = set(schema.get("required", ())) == set(schema["properties"])
            require(is_total or not tool["strict"], "a strict schema must require every property")
        seen = Seen(body, body["instructions"], [tool["name"] for tool in body["tools"]])

        open_calls, previous = set(), {}
        for item in body["input"]:
            if "id" in item:
                issued, issued_after = self._issued[item["id"]]
                require(issued == item, "an item was changed, or lost its encrypted_content or its phase")
                require(issued_after in (None, previous.get("id")), "an item came without its reasoning")
                seen.replies += issued_after is None
            else:
                require(previous.get("type") != "reasoning", "reasoning came without the item that followed it")
            if item.get("type") == "function_call":
                open_calls.add(item["call_id"])
            elif item.get("type") == "function_call_output":
                require_shape(item, FunctionCallOutput)
                require(item["call_id"] in open_calls, "no call matches this output")
                open_calls.remove(item["call_id"])
                self._read(item["output"], seen)
            elif item.get("role") == "user":
                self._read(item["content"], seen)
            previous = item
        require(not open_calls, "a function call has no output")
        return seen

    def _read(self, parts, seen):
        for part in parts:
            require(part["type"] in ("input_text", "input_image"), "unknown content type")
            if part["type"] == "input_text":
                seen.texts.append(part["text"])
            else:
                require_shape(part, responses.ResponseInputImageContentParam)
                seen.pictures.append(open_data_url(part["image_url"]))

    def render(self, say, body):
        status = "incomplete" if say.ending == "cut" else "completed"
        output = []
        if "reasoning" in body:
            summary = [{"type": "summary_text", "text": self.new_id("thought")}] * ("summary" in body["reasoning"])
            output.append({"type": "reasoning", "id": self.new_id("rs"), "summary": summary, "encrypted_content": "x"})
        if say.text or say.ending == "declined":
            part = {"type": "output_text", "text": say.text, "annotations": []}
            content = [{"type": "refusal", "refusal": "No."} if say.ending == "declined" else part]
            message = {"type": "message", "role": "assistant", "phase": "commentary", "content": content}
            output.append(message | {"id": self.new_id("msg"), "status": status})
        for name, arguments in say.calls:
            call = {"type": "function_call", "name": name, "arguments": as_text(arguments), "status": "completed"}
            output.append(call | {"id": self.new_id("fc"), "call_id": self.new_id("call")})
        for index, item in enumerate(output):
            self._issued[item["id"]] = item, output[index - 1]["id"] if index else None
        tokens, cached = self.cache_any_prefix([body["tools"], body["instructions"], *body["input"]])
        return {
            "id": self.new_id("resp"),
            "object": "response",
            "model": body["model"],
            "status": status,
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if say.ending == "cut" else None,
            "output": output,
            "usage": {
                "input_tokens": tokens,
                "input_tokens_details": {"cached_tokens": cached},
                "output_tokens": self.bill(tokens, cached),
            },
        }


class MockChat(OpenAIStyle):
    provider = "local"
    path = "/v1/chat/completions"
    overflow = Fail(400, "This model's maximum context length is 32768 tokens.")

    def check(self, body, headers, size):
        require_shape(body, CompletionCreateParamsNonStreaming)
        require("tool_choice" not in body, "tool_choice is not supported")
        require("<|im_end|>" not in json.dumps(body), "a text holds one of the template's special tokens")
        require(body.get("tools") != [], "tools must not be an empty array")
        for tool in body.setdefault("tools", []):
            require_tool(tool["function"]["name"], tool["function"]["parameters"])
        system, *messages = body["messages"]
        seen = Seen(body, system["content"], [tool["function"]["name"] for tool in body["tools"]])

        open_calls, previous_role = set(), system["role"]
        for message in messages:
            role = message["role"]
            if role == "tool":
                require(isinstance(message["content"], str), "a tool message takes only text")
                require(message["tool_call_id"] in open_calls, "no call matches this tool message")
                open_calls.remove(message["tool_call_id"])
                seen.texts.append(message["content"])
            else:
                require(not open_calls, "tool calls must be followed at once by their tool messages")
                require(role != previous_role, "roles must alternate")
            if role == "assistant":
                seen.replies += 1
                for call in message.get("tool_calls", ()):
                    require(isinstance(json.loads(call["function"]["arguments"]), dict), "arguments must be an object")
                    open_calls.add(call["id"])
            elif role == "user":
                for part in message["content"]:
                    if part["type"] == "text":
                        seen.texts.append(part["text"])
                    else:
                        seen.pictures.append(open_data_url(part["image_url"]["url"]))
            previous_role = role
        require(not open_calls, "a tool call has no tool message")
        return seen

    def render(self, say, body):
        # Like some local servers, this one starts its ids again in every reply, and ends with llama.cpp's "tool".
        calls = [
            {"type": "function", "id": f"call_{index}", "function": {"name": name, "arguments": as_text(arguments)}}
            for index, (name, arguments) in enumerate(say.calls)
        ]
        reason = {"whole": "tool" if calls else "stop", "cut": "length", "declined": "content_filter"}[say.ending]
        message = {"role": "assistant", "content": say.text or None, "tool_calls": calls or None}
        tokens, cached = self.cache_any_prefix([body["tools"], *body["messages"]])
        return {
            "id": self.new_id("chatcmpl"),
            "object": "chat.completion",
            "model": body["model"],
            "choices": [{"index": 0, "finish_reason": reason, "message": message}],
            "usage": {
                "prompt_tokens": tokens,
                "prompt_tokens_details": {"cached_tokens": cached},
                "completion_tokens": self.bill(tokens, cached),
            },
        }
