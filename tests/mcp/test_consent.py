"""A client cannot get round the operator by starting again. The mission process runs here, on a virtual robot."""

import contextlib
import time
from types import SimpleNamespace

import pytest

from appliance.config import Config
from appliance.daemon.mission import MissionHost
from appliance.errors import NavdError
from appliance.ipc import mailbox
from appliance.link import wire
from appliance.link.guest import Knock
from appliance.link.robot import dial_local
from appliance.recording.names import new_mission_id
from appliance.safety.latch import Mode
from appliance.topics import channels
from appliance.topics.messages import MissionRequest
from tests.mission.rig import TICK_S, BriskRig


class Host:
    def __init__(self, folder, link, bus):
        self.robot = robot = BriskRig().robot
        robot.request = self._request
        robot.hold()
        config = Config(state_dir=folder, robot={"model": "go2", "bridge": "sim", "endpoint": f"ipc://{folder}/sim"})
        config.recordings.mkdir()
        runtime = SimpleNamespace(guests=folder / "guests", mailbox=folder.joinpath)
        self._child = SimpleNamespace(config=config, runtime=runtime, bus=bus, journal=lambda *_: None)
        self._child.roster = bus.reader(channels.ROSTER)
        self._statuses, self._link = bus.reader(channels.MISSION), link

    def _request(self, verb, stamp=None):
        """As the daemon's port does, it returns the refusal."""
        try:
            self.robot._request(verb)
        except NavdError as error:
            return error.message
        return ""

    def start(self):
        self._host = MissionHost(self._child, self._link)

    @property
    def status(self):
        return self._statuses.latest()

    def step(self):
        for _ in range(3):
            self._host.step()
            self.robot.advance(TICK_S)

    def knock(self, session):
        """The line, and the refusal if there is one."""
        knock = Knock(name="An agent", session=session, stamp=self.robot.report().stamp)
        line = mailbox.post(self._child.runtime.guests, wire.encode(knock))
        self.step()
        return line, mailbox.await_reply(line.dup(), 0)

    def ask(self, verb, **fields):
        request = MissionRequest(verb, self.robot.report().stamp, **fields)
        reply = mailbox.post(self._child.runtime.mailbox("mission"), request)
        self.step()
        return mailbox.await_reply(reply, 0)

    def begin(self, **fields):
        return self.ask("start", mission_id=new_mission_id(time.time_ns()), text="walk forward 1 m", **fields)

    def end(self, outcome):
        """As its planner or a budget would."""
        self._host._mission.end(outcome, "It is over.")

    def settle(self):
        for _ in range(50):
            self.step()
            if self.status.open is None:
                return
        pytest.fail("The mission stays open.")


@pytest.fixture
def host(bus, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("host")
    with contextlib.closing(dial_local(f"ipc://{folder}/link")) as link:
        monkeypatch.setattr(link, "is_up", lambda _: True)
        host = Host(folder, link, bus)
        monkeypatch.setattr("appliance.daemon.mission.DaemonRobot", lambda _: host.robot)
        host.start()
        yield host


@pytest.mark.parametrize("verb", ["resume", "cancel"])
def test_a_pause_outlasts_the_client(host, verb):
    line, refusal = host.knock("first")
    assert not refusal
    host.robot.hold()
    line.close()
    for _ in range(5):
        host.step()
    assert "still open" in host.knock("second")[1]
    assert host.robot.report().mode is Mode.ARMED

    assert ("went away" in host.ask(verb)) == (verb == "resume")
    assert host.status.open is None and host.status.results[-1]["outcome"] == "cancelled"
    assert host.robot.report().mode is Mode.ARMED


def test_a_mission_that_is_lost_with_its_process_is_not_begun_again_unasked(host):
    line, refusal = host.knock("first")
    assert not refusal
    host.robot.hold()
    line.close()
    host.start()
    assert "disarmed" in host.knock("first")[1]


@pytest.mark.parametrize("outcome", ["completed", "failed", "cancelled"])
def test_no_round_follows_one_that_was_not_completed(host, outcome):
    assert not host.begin(disarm_unless_completed=True)
    host.end(outcome)
    host.settle()
    assert host.begin() == ("" if outcome == "completed" else "Cannot run. The daemon is disarmed.")


def test_a_round_is_still_one_after_a_restart(host):
    assert not host.begin(disarm_unless_completed=True)
    host.start()
    assert not host.ask("cancel")
    host.settle()
    assert "disarmed" in host.begin()


def test_a_refused_round_leaves_the_open_mission_alone(host):
    assert not host.begin()
    assert "still open" in host.begin(disarm_unless_completed=True)
    assert host.robot.report().mode is Mode.RUNNING
    host.end("failed")
    host.settle()
    assert not host.begin()


@pytest.mark.parametrize("is_ending", [True, False], ids=["already ending", "ends while paused"])
def test_a_pause_outlasts_the_mission(host, is_ending):
    assert not host.begin()
    if is_ending:
        host.end("completed")
    assert not host.ask("pause")
    if not is_ending:
        host.end("failed")
    host.settle()
    assert "disarmed" in host.begin() and "disarmed" in host.knock("next")[1]


@pytest.mark.parametrize("verb", ["resume", "cancel"])
def test_an_operator_ends_a_pause_and_the_robot_stays_armed(host, verb):
    assert not (host.begin() or host.ask("pause"))
    assert host.robot.report().mode is Mode.ARMED
    assert not host.ask(verb)
    if verb == "resume":
        host.end("completed")
    host.settle()
    assert not host.begin()
