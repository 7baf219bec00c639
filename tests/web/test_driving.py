"""Driving by hand, and what a driver watches: in Chromium, on bare sockets, and at a terminal.

How soon the robot stops is for `navd bench console`.
"""

import contextlib
import json
import os
import pty
import select
import signal
import subprocess
import zlib

import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from appliance.errors import NavdError
from appliance.evaluation.bench.console import turn
from appliance.evaluation.bench.viewers import socket_address, subprotocols
from appliance.field.review.replay import replay
from appliance.recording import entries
from appliance.recording.reader import read_messages
from appliance.terrain.grid import Cell
from tests.daemon.rig import NAVD
from tests.planner.mocks.service import Hang, Say
from tests.web.seat import PHONE, is_moving


def test_the_mouse_drives_a_paused_missions_robot_and_letting_go_stops_it(rig, sit, model):
    model.task.append(Hang())
    seat = sit()
    seat.say("Wait.")
    expect(seat["drive-hint"]).to_have_text("Pause the mission to take over.")
    seat.press("Pause", "paused")
    start = rig.truth().true_pose
    while start.relative(rig.truth().true_pose).x < 0.05:
        status = seat.hold("forward")
        assert (status["authority"]["holder"], status["state"]) == ("teleop", "paused")
        rig.wait_for(lambda: start.distance_to(rig.truth().true_pose) > 0.08 or not is_moving(rig.status()), "a step")
    seat.page.mouse.up()
    assert seat.stays_still(0.5)
    rig.wait_for_rest()


def test_a_key_held_through_a_stop_moves_nothing_until_it_is_pressed_anew(rig, sit):
    seat = sit()
    keys = seat.page.keyboard
    seat["pad"].focus()
    status = seat.drive(lambda: keys.up("ArrowLeft"), lambda: keys.down("ArrowLeft"))
    assert status["gate"]["sent"]["yaw_rate"] > 0
    rig.client.stop()  # From elsewhere, so that the page goes on sending its press.
    rig.rearm_when_able()
    keys.down("ArrowLeft")  # The key repeats.
    assert seat.stays_still()

    seat.drive(lambda: keys.up("ArrowLeft"), lambda: keys.down("ArrowLeft"))
    seat["words"].focus()  # The key's release would now go unseen.
    assert seat.stays_still(0.5)
    keys.press("Escape")
    rig.wait_for_state("latched")


def test_closing_the_tab_under_a_finger_stops_the_robot(rig, sit):
    seat = sit(device=PHONE)
    screen, finger = seat.page.context.new_cdp_session(seat.page), []

    def touch(kind, *points):
        if finger or points:
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": list(points)})
        finger[:] = points

    seat["views"].evaluate("views => views.scrollIntoView()")
    status = seat.drive(lambda: touch("touchEnd"), lambda: touch("touchStart", seat.pad_point("right")))
    assert status["gate"]["sent"]["yaw_rate"] < 0
    seat.page.close()
    assert seat.wait_for_zero()["state"] == "armed"
    rig.wait_for_rest()


def test_cutting_the_network_stops_the_robot_and_mending_it_resumes_nothing(rig, sit, cable):
    seat = sit(cable=cable)
    seat.hold("left")
    cable.cut()
    seat.wait_for_zero()
    cable.mend()
    assert seat.stays_still()
    seat.hold("left")


def dial(rig, path, role="viewer"):
    token = rig.client.add_token(role, role, replace=True)["token"]
    address = socket_address(rig.client.access()["url"], path)
    return connect(address, subprotocols=subprotocols(token), proxy=None, open_timeout=60)


def edition(feed):
    feed.send("")
    head, _, rest = feed.recv(60).partition(b"\n")
    return json.loads(head), rest


def test_a_viewer_that_stalls_is_sent_nothing_and_holds_up_nobody(running):
    with dial(running, "/v1/live/views") as stalled, dial(running, "/v1/live/views", "scheduler") as watching:
        edition(stalled)
        stamps = [edition(watching)[0]["stamp_ns"] for _ in range(4)]
        assert stamps == sorted(set(stamps))
        head, pictures = edition(stalled)
    assert head["stamp_ns"] >= stamps[-1]
    assert (len(head["parts"]), sum(head["parts"])) == (4, len(pictures))


def test_the_map_has_ground_under_the_robot(rig):
    with dial(rig, "/v1/live/map") as feed:
        head, deflated = edition(feed)
    pose = rig.status()["pose"]
    x, y = (int((pose[axis] - low) / head["resolution_m"]) for axis, low in zip("xy", head["origin"], strict=True))
    assert zlib.decompress(deflated)[x * head["shape"][1] + y] == Cell.GROUND


@pytest.mark.parametrize("role", ["viewer", "scheduler"])
def test_only_an_operator_gets_the_wheel(running, role):
    with pytest.raises(InvalidStatus, match="403"), dial(running, "/v1/teleop", role):
        pass


@pytest.mark.parametrize("text", ["", b"{}", '{"stamp":[1,1],"pressed":[1,1],"forward":NaN}', '{"left":2}'])
def test_bad_input_closes_the_wheels_socket(running, text):
    with dial(running, "/v1/teleop", "operator") as socket, pytest.raises(ConnectionClosedError, match="1008"):
        socket.send(text)
        for _ in range(1500):
            socket.recv(60)


def test_driving_by_hand_between_missions_is_recorded_and_replays(rig):
    def drives():
        with dial(rig, "/v1/teleop", "operator") as socket:
            return turn(socket, 0.3)

    def recording():
        for file in rig.folder.glob("recordings/*.stop.mcap"):
            with contextlib.suppress(NavdError):  # It is still being written.
                ticks = (message.content for message in read_messages(file, [entries.TICK]))
                if any(tick["inputs"]["steering"] and tick["inputs"]["now_ns"] > began_ns for tick in ticks):
                    return file
        return None

    began_ns = rig.status()["stamp"][1]
    rig.wait_for(drives, "a press to be granted")
    findings = replay(rig.wait_for(recording, "the recording"))
    assert findings.ticks > 0
    assert findings.mismatches == 0


def test_a_terminal_follows_a_mission_stops_on_space_and_never_shows_a_hung_daemon_as_live(rig, model):
    model.task += [Say([("observe_map", {})], "\x1b[2J[red]Looking[/red]"), Hang()]
    ours, theirs = pty.openpty()
    command = [*NAVD, "status", "--watch", "--config", rig.config_file]

    def shows(text):
        seen = bytearray()

        def has_come():
            while select.select([ours], [], [], 0)[0]:
                seen.extend(os.read(ours, 65536))
            return text.encode() in seen

        rig.wait_for(has_come, text, 120)
        return seen

    with subprocess.Popen(command, stdin=theirs, stdout=theirs, env=os.environ | {"TERM": "xterm"}) as watching:
        try:
            shows("Armed.")
            rig.client.start_mission("Look.")
            assert b"\x1b[2J" not in shows("[red]Looking[/red]")
            os.write(ours, b" ")
            shows("An operator stopped the robot.")
            os.kill(console := rig.status()["processes"]["console"], signal.SIGSTOP)
            shows("NOT LIVE")
            with contextlib.suppress(ProcessLookupError):  # The watchdog may have replaced it by now.
                os.kill(console, signal.SIGCONT)
            shows("Latched.")
        finally:
            watching.send_signal(signal.SIGINT)
    os.close(ours)
    os.close(theirs)
    assert watching.returncode == 0
