"""A daemon without SCHED_FIFO, on a G1 with a wired e-stop. A G1 cannot see the floor at its feet."""

import pytest

from appliance.evaluation.testbed import Scene
from appliance.recording.reader import read_messages
from tests.daemon.rig import SPIN, Rig


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a daemon")
    (folder / "loop").write_text("0\n")
    with Rig(folder, Scene(robot="g1", realtime=False, tables={"estop": {"device": "loop"}})) as rig:
        rig.wait_for_state("disarmed")
        rig.invoke("stand")
        yield rig


def test_it_says_that_it_lacks_the_privilege(rig):
    assert not rig.status()["realtime"]
    assert "normal priority" in rig.daemon.log.read_text()


def test_in_shadow_mode_a_g1_that_was_never_armed_would_walk_and_is_sent_nothing(rig):
    mission = rig.client.start_mission("walk forward 1 m", shadow=True)
    recording = rig.folder / "recordings" / f"{mission['id']}.mcap"

    def would_walk():
        messages = read_messages(recording, ["/shadow"]) if recording.exists() else ()
        return any(message.content["would_send"]["vx"] > 0 for message in messages)

    rig.wait_for(would_walk, "the shadow's command", 30)
    assert (rig.status()["state"], rig.truth().heard.moves) == ("disarmed", 0)


def test_a_broken_wire_is_a_stop(rig):
    wire = rig.folder / "loop"
    rig.recover()
    rig.client.start_mission(SPIN)
    rig.wait_for_motion()
    wire.unlink()
    assert [fault["code"] for fault in rig.wait_for_state("latched")["faults"]] == ["wired_estop"]
    assert "wired e-stop" in rig.invoke("clear", expect=1)["error"]
    wire.write_text("0\n")
    rig.wait_for(lambda: all(check["ok"] for check in rig.client.checks() if "estop" in check["name"]), "the loop")
    assert rig.invoke("clear")["state"] == "disarmed"
