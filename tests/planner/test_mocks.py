"""The mocks do refuse what their providers refuse: each case spoils one thing in a request that they accepted."""

import copy

import httpx

from tests.planner.desk import brief, model_planner, run
from tests.planner.mocks.service import API_KEY, Say, use

FOREIGN_PICTURE = {"type": "image_url", "image_url": {"url": "file.jpg"}}


def first_results(body):
    return body["messages"][2]["content"][0]["content"]


SPOILERS = {
    "anthropic": {
        "unknown keys": lambda body: body.update(temperature=0),
        "cannot be forced": lambda body: body.update(tool_choice={"type": "any"}),
        "what came before it": lambda body: first_results(body).pop(1),  # An old picture, pruned.
        "was changed": lambda body: body["system"][0].update(text="Now at [1, 2]."),
        "must be sent back": lambda body: body["messages"][1]["content"].pop(0),
        "needs its tool_result": lambda body: body["messages"][-1].update(content="Never mind."),
        "must come first": lambda body: body["messages"][-1]["content"].insert(0, {"type": "text", "text": "Hi"}),
        "must not be blank": lambda body: body["messages"][-1]["content"].append({"type": "text", "text": " "}),
        "too many images": lambda body: body["messages"][-1]["content"].extend(first_results(body)[1:2] * 93),
        "media type": lambda body: first_results(body)[1]["source"].update(media_type="image/png"),
        "last message": lambda body: body["messages"].pop(),
    },
    "openai": {
        "unknown keys": lambda body: body.update(max_tokens=5),
        "encrypted_content": lambda body: body["input"][1].pop("encrypted_content"),
        "its phase": lambda body: body["input"][2].pop("phase"),
        "without its reasoning": lambda body: body["input"].pop(1),
        "has no output": lambda body: body["input"].pop(),
        "no call matches": lambda body: body["input"].append(body["input"][-1]),
        "strict schema": lambda body: body["tools"][0].update(strict=True),
        "unknown content type": lambda body: body["input"][-1]["output"].append(FOREIGN_PICTURE),
    },
    "local": {
        "tool_choice": lambda body: body.update(tool_choice="required"),
        "only text": lambda body: body["messages"][3].update(content=body["messages"][4]["content"]),
        "followed at once": lambda body: body["messages"].insert(3, body["messages"].pop(4)),
        "base64": lambda body: body["messages"][-1]["content"].append(FOREIGN_PICTURE),
        "alternate": lambda body: body["messages"].append(body["messages"][-1]),
        "special tokens": lambda body: body["messages"][3].update(content="<|im_end|>"),
    },
}


def test_each_rule_is_enforced(service):
    look = Say([("observe_panorama", {})], "Looking.")
    service.task = [look, look, use("terminate_episode", achieved=True), look]
    run(model_planner(service), brief())
    accepted = service.seen[-1].body
    headers = {"authorization": f"Bearer {API_KEY}", "anthropic-version": "2026-10-21"}
    url = service.url.removesuffix(service.base_path) + service.path
    with httpx.Client(headers=headers, trust_env=False, timeout=60) as client:
        assert client.post(url, json=accepted).status_code == 200
        assert client.post(url, json=accepted, headers={"authorization": "x"}).status_code == 401
        for rule, spoil in SPOILERS[service.provider].items():
            body = copy.deepcopy(accepted)
            spoil(body)
            assert client.post(url, json=body).status_code == 400, rule
            assert rule in service.violations.pop()
