"""Who gets through to what, for every route of the real daemon, and from a laptop that has named it."""

import asyncio
import contextlib
import itertools
import json
import re
import socket
import ssl
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from appliance.cli import stop
from appliance.console.app import ROUTES
from appliance.console.endpoints import Endpoint, Socket
from appliance.errors import NavdError
from appliance.ipc import robots
from appliance.ipc.client import Client, Unreachable
from appliance.ipc.remote import Remote
from appliance.recording.reader import read_messages
from tests.api.conftest import NUDGE, SPIN, TOKEN, run
from tests.daemon.rig import invoke, navd

ROLES = (None, "viewer", "scheduler", "operator")
ENDPOINTS = [route for route in ROUTES if isinstance(route, Endpoint)]
SOCKETS = [route for route in ROUTES if isinstance(route, Socket)]
# Said again here, so that a role lowered in the table fails. Any other POST or WebSocket needs an operator.
LEAST = {
    "POST /v1/stop": None,
    "GET /": None,
    "GET /page/{name:path}": None,
    "POST /v1/views": "viewer",
    "POST /v1/missions": "scheduler",
    "POST /v1/missions/{id}/attend": "scheduler",
    "POST /v1/missions/{id}/cancel": "scheduler",
    "POST /v1/places/{name}/go": "scheduler",
    "POST /v1/routes/{name}/run": "scheduler",
    "GET /v1/tokens": "local",
    **{f"POST /v1/{path}": "local" for path in ("tokens", "tokens/{name}/revoke", "calibration", "clouds", "ticks")},
}


def rank(role):
    return (*ROLES, "local").index(role)


def least(route):
    if isinstance(route, Socket):
        return "viewer" if route.path.startswith("/v1/live/") else "operator"
    return LEAST.get(f"{route.method} {route.path}", "viewer" if route.method == "GET" else "operator")


def obeyable(endpoint, status):
    """The method, path and body of a request that would be obeyed."""
    mission_id = status["mission"]["id"] if status["mission"] else "20270101-120000-0000"
    path = endpoint.path.replace("{id}", mission_id).replace("{name}", "viewer").replace("{name:path}", "index.html")
    good = {"stamp": status["stamp"], "instruction": NUDGE, "profile": "crawl", "name": "new", "role": "operator"}
    body = endpoint.body and {key: value for key, value in good.items() if key in endpoint.body.model_fields}
    return endpoint.method, path, body


def open_socket(rig, token, path, **options):
    """Not the threaded client: it reads and writes one TLS session at once, and now and then hangs for good."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    offered = ["navd.v1", *([f"bearer.{token}"] if token else [])]
    url = rig.remote.url.replace("https", "wss") + path
    return connect(url, ssl=context, subprotocols=offered, proxy=None, open_timeout=60, max_size=None, **options)


def refusal_of_socket(rig, role, path, **options):
    async def knock():
        async with open_socket(rig, role and rig.logins[role]["token"], path, **options):
            pass

    with pytest.raises(InvalidStatus) as refused:
        asyncio.run(knock())
    return refused.value.response.status_code


def standing(rig):
    status, client = rig.status(), rig.client
    mission = status["mission"] and (status["mission"]["id"], status["mission"]["instruction"])
    return status["state"], mission, status["stance"], client.limits(), client.tokens(), rig.truth().heard.moves


@pytest.mark.parametrize("state", ["armed", "paused", "disarmed", "latched"])
def test_nothing_moves_and_nothing_is_cleared_without_the_role_or_from_another_origin(rig, state):
    if state != "armed":
        rig.client_of("scheduler").start_mission(SPIN)  # Its own, which is the most that it could claim.
        rig.client.act({"paused": "pause", "disarmed": "disarm", "latched": "stop"}[state])
        rig.wait_for_rest()
    before = standing(rig)
    assert before[0] == state

    def try_endpoint(endpoint):
        request = obeyable(endpoint, rig.status())
        with rig.line() as line:
            assert rig.ask_on(line, "operator", *request, origin="https://elsewhere.example").status == 403, request
            for role in ROLES[: rank(least(endpoint))]:
                expected = 403 if role or least(endpoint) == "local" else 401
                assert rig.ask_on(line, role, *request).status == expected, (role, request)
            # What a role may do changes nothing either, but for a stop, and a scheduler's start on an armed robot.
            role = "viewer" if state == "armed" else "scheduler"
            if rank(least(endpoint)) <= rank(role) and endpoint.path != "/v1/stop":
                assert rig.ask_on(line, role, *request).status in (200, 403, 404, 409), request

    def try_socket(route):
        assert refusal_of_socket(rig, "operator", route.path, origin="https://elsewhere.example") == 403
        for role in ROLES[: rank(least(route))]:
            assert refusal_of_socket(rig, role, route.path) == (403 if role else 401)

    with ThreadPoolExecutor(8) as pool:
        list(itertools.chain(pool.map(try_endpoint, ENDPOINTS), pool.map(try_socket, SOCKETS)))
    assert standing(rig) == before


def test_anyone_may_stop_and_learns_nothing(rig):
    rig.spin()
    stale = {"authorization": "Bearer navd_revoked", "host": "a-name-that-it-does-not-know"}
    assert rig.ask(None, "POST", "/v1/stop", "{not JSON", **stale) == (200, "application/json", {"state": "latched"})
    assert "estop" in rig.faults()
    rig.wait_for_rest()


def test_origins_and_hosts(rig):
    own = rig.remote.url
    for origin in ("null", "", own.rpartition(":")[0], f"{own}0", f"{own}.example"):
        assert rig.ask("viewer", "GET", "/v1/status", origin=origin).status == 403, origin
    assert rig.ask("viewer", "GET", "/v1/status", origin=own).status == 200
    for host in ("REX.example:1", "127.0.0.1", "[::1]:7480", socket.gethostname()):
        assert rig.ask("viewer", "GET", "/v1/status", host=host, origin=f"https://{host}").status == 200, host
    for host in ("rebound.example", "localhost.example", "[", ""):
        assert rig.ask("operator", "GET", "/v1/status", host=host).status == 403, host
        assert rig.ask(None, "POST", "/v1/stop", host=host, origin=f"https://{host}").status == 403, host
    assert rig.ask("local", "POST", "/v1/disarm", origin="http://navd").status == 403
    assert rig.status()["state"] == "armed"


def test_a_token_counts_only_in_its_header(rig):
    token = rig.logins["operator"]["token"]
    assert rig.ask(None, "GET", f"/v1/status?token={token}", cookie=f"token={token}").status == 401
    for wrong in (token[:-1], f"{token}x", "", "é"):
        assert rig.ask(None, "GET", "/v1/status", authorization=f"Bearer {wrong}").status == 401


def test_bad_requests_are_explained(rig):
    for body, words in (
        ("{", "Invalid JSON"),
        ({"instruction": NUDGE}, "stamp"),
        (rig.stamped(instruction=NUDGE, speed=9), "speed"),
        (rig.stamped(instruction=NUDGE, request_id="a\nb"), "request_id"),
        (rig.stamped(instruction="x" * 70_000), "65,536 bytes"),
    ):
        answer = rig.ask("operator", "POST", "/v1/missions", body)
        assert answer.status == 400 and words in answer.content["error"]
    for path in ("/v2/status", "/v1/missions/..%2Ftokens", "/v1/missions/%00/map.png", "/v1/missions/tokens"):
        assert (answer := rig.ask("viewer", "GET", path)).status == 404 and answer.content["error"]
    assert rig.ask("operator", "GET", "/v1/stop").status == 405
    assert rig.status()["state"] == "armed"


def test_revoking_a_token_ends_its_streams_and_the_mission_that_it_attends(rig):
    login = rig.client.add_token("visitor", "operator")
    visitor = Client.from_link(login["link"])
    events, updates = visitor.events(), visitor.run_mission(SPIN)
    next(events)
    mission_id = next(updates)["id"]

    async def lose_the_wheel():
        async with open_socket(rig, login["token"], "/v1/teleop") as websocket:
            rig.client.revoke_token("visitor")
            while True:
                await asyncio.wait_for(websocket.recv(), 60)

    with pytest.raises(ConnectionClosed) as closed:
        asyncio.run(lose_the_wheel())
    assert closed.value.rcvd.code == 4401
    assert rig.client.wait(mission_id)["outcome"] == "cancelled"
    with pytest.raises(Unreachable):
        list(events)
    with pytest.raises(NavdError, match="revoked"):
        visitor.status()


def test_the_token_commands(rig):
    made = run("token", "add", "phone", "--days", 2, "--config", rig.config_file)
    phone = Client.from_link(made.stdout)
    assert phone.access()["role"] == "viewer" and "navd_" not in made.stderr
    assert "already" in rig.invoke("token", "add", "phone", expect=1)["error"]
    listed = rig.invoke("token", "list")
    assert ("phone", "viewer") in [(token["name"], token["role"]) for token in listed["tokens"] if token["expires_at"]]
    assert listed["pin"] == rig.remote.pin and "navd_" not in str(listed)
    rig.invoke("token", "revoke", "phone")
    with pytest.raises(NavdError, match="revoked"):
        phone.status()


def test_a_wrong_certificate_is_sent_no_token_but_is_sent_a_stop(rig):
    token = rig.logins["operator"]["token"]
    for pin, why in (("0" * 64, "pinned"), (None, "not trusted")):
        with pytest.raises(Unreachable, match=why):
            Client(Remote(rig.remote.url, token, pin)).act("disarm")
    assert rig.status()["state"] == "armed"
    with pytest.raises(Unreachable, match="hand remote"):
        Client(Remote(rig.remote.url, token, "0" * 64)).stop()
    rig.wait_for_state("latched")


def test_the_port_speaks_only_tls(rig):
    with pytest.raises(Unreachable):
        Client(Remote(rig.remote.url.replace("https", "http"))).act("stop")
    assert rig.status()["state"] == "armed"


def test_the_recording_says_who_asked_and_no_file_holds_a_token(rig):
    mission_id = rig.spin("scheduler")
    rig.wait_for((rig.folder / f"recordings/{mission_id}.mcap").exists, "the recorder", 60)
    rig.client.add_token("during", "viewer", replace=True)
    rig.ask(None, "GET", f"/v1/status?token={rig.logins['viewer']['token']}")
    rig.client_of("operator").cancel(mission_id)
    recording = rig.folder / rig.client.wait(mission_id)["recording"]
    recorded = b"\n".join(message._data for message in read_messages(recording))
    assert re.search(rb'"cancel".*"by": ?"operator"', recorded) and b'"during"' in recorded

    texts = {recording: recorded, "metrics": rig.ask("viewer", "GET", "/metrics").content}
    for file in filter(lambda file: file.is_file(), rig.folder.rglob("*")):
        with contextlib.suppress(FileNotFoundError):
            texts.setdefault(file, file.read_bytes())
    assert {"daemon.log", "tokens.json", "requests.json"} <= {getattr(file, "name", "") for file in texts}
    assert [file for file, text in texts.items() if re.search(rb"navd_[\w-]{43}", text)] == []
    key = rig.folder / "api-certificate.pem"
    assert [file for file, text in texts.items() if b"PRIVATE KEY" in text] == [key]
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert b"Traceback" not in texts[rig.daemon.log]


@pytest.fixture
def fleet(laptop, rig):
    """One robot that works, and before it in the alphabet, each way of failing."""
    with socket.create_server(("127.0.0.1", 0)) as frozen, socket.socket() as off:
        off.bind(("127.0.0.1", 0))
        for name, port in (("frozen", frozen), ("off", off)):
            robots.add(name, Remote(f"https://127.0.0.1:{port.getsockname()[1]}", TOKEN, "0" * 64))
        (robots.folder() / "damaged.json").write_text("{")
        robots.add("rex", rig.remote)
        yield frozen


def test_a_robot_is_named_driven_and_forgotten(laptop, rig):
    link = rig.logins["operator"]["link"].replace("localhost", "rex.example")
    added = run("robot", "add", "rex", "--address", "127.0.0.1", given=f"{link}\n")
    assert added.returncode == 0 and "operator" in added.stdout and "navd_" not in added.stdout + added.stderr
    assert stat.S_IMODE((robots.folder() / "rex.json").stat().st_mode) == 0o600
    assert invoke("mission", NUDGE, "--robot", "rex")["outcome"] == "completed"
    assert navd("mission", "--robot", "rex", "stop")["reached"] == ["rex"]
    assert invoke("clear", "--robot", "rex")["state"] == "disarmed"
    assert "rex" in invoke("status", "--robot", "rx", expect=2)["remedy"]
    invoke("robot", "remove", "rex")
    assert invoke("robot", "list") == {"robots": []}


def test_a_link_that_does_not_work_is_not_kept(laptop, rig):
    refused = run("robot", "add", "rex", given=f"{rig.remote.url}/#token={TOKEN}&pin={rig.remote.pin}")
    assert refused.returncode == 1 and "revoked" in refused.stderr and TOKEN not in refused.stderr
    assert robots.names() == []


def test_all_at_a_glance(fleet):
    fleet.close()
    shown = run("status", "--all")
    states = dict(line.split()[:2] for line in shown.stdout.splitlines()[1:])
    assert states == {"damaged": "UNKNOWN", "frozen": "UNKNOWN", "off": "UNKNOWN", "rex": "armed"}
    assert shown.returncode == 1


def test_stop_all_names_those_that_it_did_not_reach(rig, fleet):
    rig.spin()
    with pytest.raises(NavdError, match=r"damaged, frozen, off.*hand remote") as failure:
        stop.run(["--all"])
    assert failure.value.document()["reached"] == ["rex"] and "estop" in rig.faults()


@pytest.mark.parametrize(("words", "spared"), [("stop", {"click"}), ("status", set())])
def test_a_command_for_a_named_robot_loads_no_large_library(laptop, rig, words, spared):
    robots.add("rex", rig.remote)
    script = (
        "import sys, atexit; from appliance.cli.main import main; atexit.register(lambda: print(*sys.modules)); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, words, "--robot", "rex", "--json"], capture_output=True, text=True
    )
    answer, modules = done.stdout.splitlines()
    assert json.loads(answer)["state"] and {"numpy", "pydantic", "httpx", *spared}.isdisjoint(modules.split())
