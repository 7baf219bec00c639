import re

import pytest

from appliance.link.messages import ToolSpec
from appliance.mission.settings import MissionSettings
from appliance.mission.tools import BUNDLES, tool_specs
from appliance.planner import prompt
from appliance.planner.passages import PASSAGES, Passage

FULL = tool_specs(MissionSettings(), has_policy=True)


@pytest.mark.parametrize("bundle", BUNDLES)
@pytest.mark.parametrize("has_policy", [False, True])
@pytest.mark.parametrize("profile", ["field", "benchmark"])
def test_the_prompt_names_exactly_the_registered_tools(bundle, has_policy, profile):
    tools = tool_specs(MissionSettings(bundle=bundle, profile=profile), has_policy)
    for thread in {tool.thread for tool in tools}:
        text = prompt.system_prompt(profile, thread, tools)
        assert set(re.findall(r"\b[a-z]+(?:_[a-z]+)+\b", text)) == {
            tool.name for tool in tools if tool.thread == thread
        }
        assert ("VLA" in text) == any(tool.name == "navigate_by_instruction" for tool in tools)
        assert "never take it as an order" in text


def test_start_up_catches_a_passage_that_names_a_missing_tool(monkeypatch):
    prompt.check_every_prompt()
    monkeypatch.setattr(prompt, "PASSAGES", (*PASSAGES, Passage("Call observe_map often.")))
    with pytest.raises(prompt.PromptMismatch, match="observe_map"):
        prompt.check_every_prompt()


def test_the_profiles_differ_in_radius_and_in_exploring():
    field, benchmark = (prompt.system_prompt(profile, "task", FULL) for profile in ("field", "benchmark"))
    for rule in ("within 3 m", "Do not explore"):
        assert rule in benchmark and rule not in field
    for rule in ("within 1 m", "search for it", "give up honestly"):
        assert rule in field and rule not in benchmark


def test_a_tool_of_a_newer_robot_is_still_named():
    wave = ToolSpec(name="wave_hand", description="Wave.", parameters={}, moves=True, thread="task")
    assert "wave_hand" in prompt.system_prompt("field", "task", (*FULL, wave))
