"""A planner at work with no robot: the test gives each call its result."""

import io
from contextlib import closing
from dataclasses import dataclass, field

from PIL import Image

from appliance.link.messages import Note, Picture, Text, ToolResult
from appliance.mission.settings import MissionSettings
from appliance.mission.tools import Refusal, checked, offered_tools, tool_specs
from appliance.planner.direct import DirectLink
from appliance.planner.model import ModelPlanner
from appliance.planner.patience import Patience
from appliance.planner.providers.catalogue import connect
from tests.link.network import briefing

TOOLS = offered_tools(MissionSettings(), has_policy=True)


def brief(instruction="Go to the kitchen.", has_policy=True, bundle="full", **fields):
    return briefing(instruction=instruction, tools=tool_specs(MissionSettings(bundle=bundle), has_policy), **fields)


def views(count):
    jpeg = io.BytesIO()
    Image.new("RGB", (32, 32), "grey").save(jpeg, "JPEG")
    return tuple(part for n in range(count) for part in (Text(text=f"View {n}"), Picture(jpeg=jpeg.getvalue())))


def model_planner(service, picture_budget=90, effort="medium", **patience):
    provider = connect(service.provider, "mock-model", service.url, effort)
    return ModelPlanner(provider, picture_budget, Patience(**{"first_backoff_s": 0.01} | patience))


def result(call, evidence=(), **status):
    nominal = {"turned_deg": call.arguments.get("turn_deg", 0), "walked_m": call.arguments.get("distance_m", 0)}
    return ToolResult(
        call_id=call.call_id, ok=True, status={"outcome": "arrived"} | nominal | status, evidence=evidence
    )


@dataclass
class Outcome:
    calls: list = field(default_factory=list)  # Without the last, which ended the mission.
    notes: list = field(default_factory=list)
    prompts: list = field(default_factory=list)
    achieved: bool | None = None
    report: str = ""

    @property
    def said(self):
        return "\n".join([*(note.text for note in self.notes), self.report])


def run(planner, mission, *answers, pictures=4):
    """Each answer is a status, or a function from a call to its result. Once they run out, every call arrives."""
    outcome, answers = Outcome(), list(answers)
    with closing(DirectLink(planner)) as link:
        link.open_mission(mission)
        while messages := link.poll(0):
            for message in messages:
                if isinstance(message, Note):
                    (outcome.prompts if message.prompt else outcome.notes).append(message)
                    continue
                try:
                    checked(TOOLS[message.name], message.arguments)
                except Refusal as refusal:
                    link.send(ToolResult.refusal(message.call_id, str(refusal)))
                    continue
                if message.name == "terminate_episode":
                    outcome.achieved, outcome.report = message.arguments["achieved"], message.arguments.get("report")
                    link.send(result(message, episode_over=True))
                    continue
                outcome.calls.append(message)
                answer = answers.pop(0) if answers else {}
                link.send(answer(message) if callable(answer) else result(message, views(pictures), **answer))
    assert outcome.achieved is not None, "the planner fell silent without ending the mission"
    return outcome
