"""`navd program` and `navd feedback`, first with no daemon and then on a real one with a simulated robot."""

import json
import os
import signal
import subprocess

import pytest

from appliance.errors import NavdError
from appliance.evaluation.testbed import Scene
from appliance.field.review.report import write_report
from appliance.recording.reader import read_messages
from tests.daemon.rig import NAVD, Rig, navd
from tests.programs.processes import sandboxed, wait_until_gone

TURNER = """\
import numpy as np, robot
print("<b>before</b>")
while True:
    try:
        print(len(robot.lidar(0.2).points) > 0, len(robot.panorama().views))
        break
    except robot.Refused:  # On a busy machine, a sensor may be late.
        pass
robot.show(np.full((40, 60), 200, np.uint8))
print(robot.turn(30).outcome)
"""
SPINNER = "import robot\nwhile True:\n    robot.turn(180)\n"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("NAVD_CONFIG", str(tmp_path / "none.toml"))
    return tmp_path / "my program.py"


def test_it_needs_no_configuration_until_it_calls_the_robot(file):
    file.write_bytes(b"\xef\xbb\xbfimport robot, sys\r\nprint('caf\xc3\xa9')\r\nprint('aside', file=sys.stderr)\r\n")
    done = subprocess.run([*NAVD, "program", "run", file], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "café\n", "aside\n")
    file.write_text("while True: pass")
    assert "time limit of 0.2 s" in navd("program", "run", file, "--timeout", 0.2, expect=1)["error"]
    file.write_text("import robot\nrobot.odometry()")
    assert "The program calls the robot. Cannot read" in navd("program", "run", file, expect=2)["error"]


@pytest.mark.parametrize(
    ("content", "words"), [("pass".encode("utf-16"), "UTF-8"), (b"#" * 100_001, "100,000")], ids=["utf-16", "large"]
)
def test_a_bad_file_is_refused(file, content, words):
    file.write_bytes(content)
    assert words in navd("program", "run", file, expect=2)["error"]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("programs"), Scene()) as rig:
        yield rig


@pytest.fixture
def start(daemon, file):
    """Runs a program by hand, and approves it."""
    started = []

    def start(source):
        daemon.recover()
        file.write_text(source)
        words = [*NAVD, "program", "run", file, "--timeout=200", "--json", "--config", daemon.config_file]
        started.append(process := subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        mission = daemon.wait_for_status(lambda status: status["mission"], "its mission", 120)["mission"]
        return process, mission["id"]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def asked(daemon, source):
    def request():
        return next((each for each in daemon.client.approvals() if each["source"] == source), None)

    return daemon.wait_for(request, "the request", 120)


def spin(daemon, start, source=SPINNER):
    process, _ = start(source)
    digest = daemon.client.approve(asked(daemon, source)["digest"])["digest"]
    daemon.wait_for_motion()
    return process, digest, sandboxed(daemon.status()["processes"]["mission"])


def test_it_is_approved_moves_and_is_recorded_with_later_feedback(daemon, start):
    process, mission_id = start(TURNER)
    request = asked(daemon, TURNER)
    assert (request["state"], request["name"], request["has_picture"]) == ("pending", "my program.py", True)
    daemon.wait_for_status(lambda status: "to approve" in status["mission"]["activity"], "the wait")
    daemon.client.feedback(mission_id, "Waiting.")
    assert daemon.status()["authority"]["holder"] is None
    with pytest.raises(NavdError, match="too late"):
        daemon.client._post(f"/v1/approvals/{request['digest']}/approve", {"stamp": [0, 0]})
    assert daemon.invoke("program", "approve", request["digest"][:12], "--yes")["state"] == "approved"

    ran = json.loads(process.communicate(timeout=200)[0])
    assert (ran["outcome"], ran["stdout"]) == ("finished", "<b>before</b>\nTrue 4\narrived\n")
    result = daemon.client.wait(mission_id)
    assert (result["outcome"], result["guest"]) == ("completed", "navd program run")

    remarks = daemon.invoke("feedback", mission_id, "Too <i>slow</i>.")["feedback"]
    assert [remark["text"] for remark in remarks] == ["Waiting.", "Too <i>slow</i>."]
    recording = daemon.folder / result["recording"]

    def has_both_and_an_index():
        return recording.read_bytes().endswith(b"MCAP0\r\n") and len(list(read_messages(recording, ["/feedback"]))) == 2

    daemon.wait_for(has_both_and_an_index, "the recorder", 60)
    page, _ = write_report(recording)
    programs = page.partition("<h2>Programs</h2>")[2].partition("<h2>")[0]
    for part in ("robot.turn(30).outcome", "&lt;b&gt;before&lt;/b&gt;\nTrue 4", "approved by (local)", "image/jpeg"):
        assert part in programs
    assert "Too &lt;i&gt;slow" in page and "<b>before" not in page
    with pytest.raises(NavdError, match="no result"):
        daemon.client.feedback("20200101-000000-0000", "Lost.")


def test_a_move_that_fell_short_is_named(daemon, file):
    daemon.recover()
    file.write_text("import robot\nrobot.pass_door((100, 0))")
    words = [*NAVD, "program", "run", file, "--trial", "--config", daemon.config_file]
    done = subprocess.run(words, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0 and "`pass_door` ended as blocked. The map shows no opening" in done.stderr


def test_a_stop_ends_it_and_it_cannot_reach_the_daemons_sockets(daemon, start):
    source = f"""
import os, socket, robot
try:
    socket.socket(socket.AF_UNIX).connect({str(daemon.runtime.api)!r})
except OSError:
    assert not os.path.exists({str(daemon.runtime.api)!r}) and not os.path.exists({str(daemon.folder)!r})
    while True:
        robot.turn(180)
"""
    process, _, pids = spin(daemon, start, source)
    daemon.client.stop()
    wait_until_gone(pids)
    assert "latched" in json.loads(process.communicate(timeout=200)[0])["error"] and process.returncode == 1
    assert daemon.status()["state"] == "latched" and daemon.status()["authority"]["holder"] is None


def test_it_dies_with_the_mission_process_and_its_approval_lasts_until_revoked(daemon, start):
    process, digest, pids = spin(daemon, start)
    os.kill(daemon.status()["processes"]["mission"], signal.SIGKILL)
    wait_until_gone(pids)
    assert process.wait(200) == 1
    daemon.wait_for_status(lambda status: not (status["mission"] or status["waiting_for"]), "the restart", 120)

    process, _ = start(SPINNER)
    daemon.wait_for_motion()
    assert daemon.invoke("program", "revoke", digest)["state"] == "revoked"
    assert json.loads(process.communicate(timeout=200)[0])["outcome"] == "revoked"
    assert asked(daemon, SPINNER)["state"] == "revoked"
    assert next(check for check in daemon.client.checks() if check["name"] == "sandbox")["ok"]
