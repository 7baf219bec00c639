"""A VLA in the daemon: it drives in closed loop, and the pocket one is never given a robot."""

from pathlib import Path
from types import SimpleNamespace

from appliance.daemon.hosting.vetting import VettedPolicy
from appliance.evaluation.isolation import private_network
from appliance.evaluation.testbed import Scene
from appliance.recording.reader import read_messages, read_provenance
from appliance.topics import channels
from appliance.topics.messages import PolicyAnswer, PolicyIdentity
from engines.settings import PolicySettings
from engines.shipped import pocket_engine
from firmware_bridge.geometry import Pose
from tests.daemon.rig import Rig
from tests.engines.conftest import golden, golden_engine  # noqa: F401

ROUTE = "Go to the sofa."


def test_free_text_runs_the_vla_in_closed_loop(golden_engine, tmp_path):  # noqa: F811
    tables = {"policy": {"engine": str(golden_engine), "timeout_s": 60}, "mission": {"delegation_steps": 6}}
    with Rig(tmp_path, Scene(tables=tables)) as rig:
        rig.recover()
        *_, result = rig.client.run_mission("Leave the room and wait by the stairs.")
        truth = rig.truth()
    assert (truth.contacts, truth.heard.moves > 0, result["policy_steps"] > 0) == (0, True, True)
    recording = Path(result["recording"])
    asked = [message.content for message in read_messages(recording, ["/policy"]) if "waypoints" in message.content]
    assert {step["instruction"] for step in asked} == {"Leave the room and wait by the stairs."}
    assert len(read_provenance(recording)["engine_sha256"]) == 64


def test_behind_the_unitree_bridge_the_pocket_vla_is_offered_only_in_shadow_mode(tmp_path):
    scene = Scene(tables={"policy": {"engine": str(pocket_engine()), "timeout_s": 60}}, dds=True)
    with private_network(), Rig(tmp_path, scene) as rig:
        rig.wait_for_status(lambda status: status["policy"], "the VLA")
        (check,) = (check for check in rig.invoke("doctor", expect=1)["checks"] if check["name"] == "engine")
        assert not check["ok"] and "simulator only" in check["message"]

        recording = rig.folder / "recordings" / f"{rig.client.start_mission(ROUTE, shadow=True)['id']}.mcap"

        def was_asked():
            return recording.exists() and any("waypoints" in m.content for m in read_messages(recording, ["/policy"]))

        rig.wait_for(was_asked, "a prediction in shadow mode", 60)
        rig.rearm_when_able()
        *_, result = rig.client.run_mission(ROUTE)
        assert (result["outcome"], result["policy"], result["policy_steps"]) == ("failed", None, 0)
        assert rig.truth().heard.moves == 0


def test_a_mission_that_began_with_another_engine_gets_no_answer_from_it():
    newest = {channels.POLICY.name: None, channels.POLICY_ANSWERS.name: PolicyAnswer(1, (Pose(1),), "")}
    bus = SimpleNamespace(reader=lambda c: SimpleNamespace(latest=lambda: newest[c.name]), writer=lambda channel: None)
    config = SimpleNamespace(robot=SimpleNamespace(bridge="sonic"), policy=PolicySettings())
    policy = VettedPolicy(SimpleNamespace(bus=bus, config=config, roster=None))
    for simulator_only, waypoints in ((False, (Pose(1),)), (True, ())):
        newest[channels.POLICY.name] = PolicyIdentity("a VLA", "", simulator_only)
        assert (policy.prediction(1).waypoints, bool(policy.prediction(1).failure)) == (waypoints, simulator_only)
