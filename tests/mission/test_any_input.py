"""Whatever a planner sends, and whatever has become of a save, the answer is a result or a refusal."""

import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from appliance.errors import NavdError
from appliance.mission.settings import Asking
from appliance.safety.latch import Mode
from tests.mission.rig import ScriptedPolicy, towards
from tests.places.rig import SiteRig

TEXTS = st.text(st.characters(), max_size=70) | st.sampled_from(["1 front", "wp 1", "wp \u00b2", "0", "A", "door"])
NUMBERS = st.floats() | st.floats(0, 1) | st.integers()
VALUES = st.none() | st.booleans() | TEXTS | NUMBERS | st.lists(NUMBERS | TEXTS, max_size=5)
FUZZED = settings(max_examples=200, derandomize=True, deadline=None, database=None, phases=[Phase.generate])


def values_for(schema):
    """Mostly what the schema allows, so that the call gets as far as its tool."""
    if "anyOf" in schema:
        return st.one_of(*map(values_for, schema["anyOf"]))
    if "items" in schema:
        return st.lists(values_for(schema["items"]), min_size=schema["minItems"], max_size=schema["maxItems"])
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    number = st.floats(schema.get("minimum"), schema.get("maximum"))
    return {"string": TEXTS, "number": number, "integer": st.integers(), "boolean": st.booleans()}.get(
        schema["type"], VALUES
    )


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    rig = SiteRig(tmp_path_factory.mktemp("site"), policy=ScriptedPolicy(towards(0, 0)), turn_budget=10_000)
    rig.settings = rig.settings.for_question(Asking())
    rig.add_place("door", 1, 0)
    rig.restart(None)
    rig.status("annotate_node", name="door")
    rig.status("observe_forward")
    rig.status("remember_sighting", what="door", picture="1 front")
    rig.saved = json.dumps(rig.save())
    return rig


@FUZZED
@given(st.data())
def test_every_call_is_answered(rig, data):
    if rig.mission.ending or not rig.mission._situation.findings.album.shots:
        rig.restart(None)
        rig.status("observe_forward")
    tool = data.draw(st.sampled_from([tool for tool in rig.mission.briefing().tools if tool.parameters["properties"]]))
    valid = {name: values_for(schema) for name, schema in tool.parameters["properties"].items()}
    arguments = data.draw(st.fixed_dictionaries(valid) | st.dictionaries(st.sampled_from(list(valid)), VALUES))
    call = rig.send(tool.name, thread=tool.thread, **arguments)
    rig.tick()
    rig.mission.withdraw(call)
    result = rig.result(call)
    assert json.dumps(result.status, ensure_ascii=False).encode() and (result.ok or len(result.status["error"]) < 2000)
    assert rig.save()  # The daemon does so before it sends the result.


@FUZZED
@given(st.data())
def test_a_damaged_save_is_refused_or_can_be_worked_with(rig, data):
    part = saved = json.loads(rig.saved)
    while True:
        key = data.draw(st.sampled_from(list(part) if isinstance(part, dict) else range(len(part))))
        if not (isinstance(part[key], dict | list) and part[key] and data.draw(st.integers(0, 4))):
            break
        part = part[key]
    part[key] = data.draw(st.none() | st.text(max_size=3) | st.integers(-9, 9) | st.sampled_from([[], {}, 0.5]))
    try:
        rig.restart(saved)
    except NavdError as error:
        assert "cannot be read" in error.message
        return
    if rig.robot.report().mode is not Mode.RUNNING:  # Its pose is not the robot's, as after an odometry reset.
        rig.robot.run()
    assert rig.mission.briefing() and rig.status("annotate_node", name="mat")["nodes"] and rig.save()
