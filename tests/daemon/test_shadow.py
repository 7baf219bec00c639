"""Shadow mode on a robot that cannot see the floor at its feet."""

from appliance.evaluation.testbed import Scene
from appliance.recording.reader import read_messages
from tests.daemon.rig import Rig


def test_a_g1_that_was_never_armed_would_walk_and_is_sent_nothing(tmp_path):
    with Rig(tmp_path, Scene(robot="g1")) as rig:
        rig.wait_for_state("disarmed")
        rig.navd("stand")
        mission = rig.client.start_mission("walk forward 1 m", shadow=True)
        recording = rig.folder / "recordings" / f"{mission['id']}.mcap"

        def would_walk():
            messages = read_messages(recording, ["/shadow"]) if recording.exists() else ()
            return any(message.content["would_send"]["vx"] > 0 for message in messages)

        rig.wait_for(would_walk, "the shadow's command", 30)
        assert (rig.status()["state"], rig.truth().heard.moves) == ("disarmed", 0)
