import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
from typing import NamedTuple

import pytest

from appliance.console.streams import LINES
from appliance.evaluation.testbed import Scene
from appliance.ipc.client import Client
from appliance.ipc.remote import Remote
from appliance.locations import Runtime
from tests.daemon.rig import NAVD, Rig

SPIN = ", ".join(["turn left 170 degrees, turn right 170 degrees"] * 6)
TOKEN = f"navd_{'a' * 43}"  # Of the right shape, and no robot's.
NUDGE = "turn left 10 degrees"


class Answer(NamedTuple):
    status: int
    media: str
    content: object  # Of a stream, its first line.


class Served(Rig):
    """A daemon with TLS on a loopback port, and a token for each role."""

    def open_doors(self):
        self.logins = {role: self.client.add_token(role, role) for role in ("viewer", "scheduler", "operator")}
        self.remote = Remote.from_link(self.logins["viewer"]["link"])

    def client_of(self, role):
        return Client.from_link(self.logins[role]["link"])

    def ask(self, role, method, path, body=None, **headers):
        """As `role`, as "local" on the Unix socket, or with None as nobody."""
        with self.line(role == "local") as connection:
            return self.ask_on(connection, role, method, path, body, **headers)

    def line(self, is_local=False):
        if not is_local:
            return contextlib.closing(self.remote.connect(60))
        connection = http.client.HTTPConnection("navd")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(str(self.runtime.api))
        return contextlib.closing(connection)

    def ask_on(self, connection, role, method, path, body=None, **headers):
        """Unless the answer is a stream, the connection can be used again."""
        headers |= {"authorization": f"Bearer {self.logins[role]['token']}"} if role in self.logins else {}
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
        with connection.getresponse() as response:
            media = response.headers.get_content_type()
            content = response.readline() if media == LINES else response.read()
            return Answer(response.status, media, json.loads(content) if "json" in media else content)

    def stamped(self, **fields):
        return {"stamp": self.status()["stamp"], **fields}

    def restart_console(self, how=signal.SIGKILL):
        pid = self.status()["processes"]["console"]
        os.kill(pid, how)
        self.wait_for_status(lambda now: now["processes"].get("console", pid) != pid and not now["waiting_for"], "it")

    def spin(self, role="operator"):
        mission_id = self.client_of(role).start_mission(SPIN)["id"]
        self.wait_for_motion()
        return mission_id


def run(*arguments, given="", **options):
    """A command as a person sees it, in a process of its own."""
    done = subprocess.run([*NAVD, *map(str, arguments)], input=given, capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


@pytest.fixture(scope="package")
def served(tmp_path_factory):
    scene = Scene(tables={"api": {"listen": "127.0.0.1:0", "tls": True, "names": ["localhost", "rex.example"]}})
    with Served(tmp_path_factory.mktemp("a served daemon"), scene) as rig:
        rig.open_doors()
        yield rig


@pytest.fixture
def rig(served):
    """Armed, with no mission open."""
    served.rearm_when_able()
    return served


@pytest.fixture
def laptop(tmp_path, monkeypatch):
    """A user with no configuration and no named robots."""
    monkeypatch.setattr(Runtime, "all", list)  # Or `stop.run` would stop every daemon on this machine.
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "my settings"))
    monkeypatch.setenv("NAVD_CONFIG", str(tmp_path / "absent.toml"))
