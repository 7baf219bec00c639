"""Places, routes and zones through the real daemon and simulator, by the CLI, across a restart of both."""

import contextlib
import dataclasses
import json
import math
import signal
import socket
import subprocess

import pytest

from appliance.evaluation.testbed import Scene
from appliance.link.keys import PlannerKeys, RobotKeys
from appliance.sites.store import Store
from firmware_bridge.sim.control import SimControl
from firmware_bridge.sim.faults import Remote
from tests.api.contract import IN_A_SITE, check
from tests.daemon.rig import NAVD, Rig, invoke


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """Its planner host is configured, and never answers."""
    folder = tmp_path_factory.mktemp("places")
    RobotKeys(folder).own()
    RobotKeys(folder).trust(PlannerKeys(folder / "planner").own().public)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        planner = {"endpoint": f"tcp://127.0.0.1:{deaf.getsockname()[1]}"}
        with Rig(folder, Scene(tables={"planner": planner})) as rig:
            yield rig


def by_remote(rig, until, **sticks):
    simulator = SimControl(rig.endpoint)
    simulator.inject(Remote(**sticks))
    rig.wait_for(lambda: until(rig.truth().true_pose), "the hand remote")
    simulator.clear()
    return rig.wait_for_rest()


@contextlib.contextmanager
def recording(rig, *arguments):
    command = [*NAVD, "route", "record", *arguments, "--json", f"--config={rig.config_file}"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert b"Recording" in process.stderr.readline()
            yield process
        finally:
            process.kill()


def off_m(rig, pose):
    return math.dist(rig.truth().true_pose.xy, (pose["x"], pose["y"]))


def test_what_is_taught_by_hand_is_walked_after_a_restart_with_no_planner(rig):
    assert rig.invoke("place", "list")["site"] is None
    pantry = rig.wait_for_rest()
    (place,) = rig.invoke("place", "add", "Tea  pantry")["places"]
    assert place["name"] == "Tea pantry" and rig.client.place_picture("tea pantry").startswith(b"\xff\xd8")
    assert "already" in rig.invoke("place", "add", "TEA PANTRY", expect=1)["error"]

    with recording(rig, "stroll") as recorder:
        end = by_remote(rig, lambda pose: pose.x > pantry["x"] + 1, forward=0.5)
        recorder.send_signal(signal.SIGINT)
        (route,) = json.loads(recorder.communicate(timeout=100)[0])["routes"]
    assert route["length_m"] == pytest.approx(end["x"] - pantry["x"], abs=0.25)

    rig.daemon.end()
    rig.simulator.end()
    rig.scene = dataclasses.replace(rig.scene, start=(2.9, 2.7, 30.0))
    rig.simulator = rig.start_simulator()
    rig.restart_daemon()
    assert "disarmed" in rig.invoke("go", "tea pantry", expect=1)["error"]
    rig.recover()
    assert "planner" in rig.invoke("mission", "turn left", expect=1)["error"]
    assert rig.invoke("go", "tea pantri", expect=1)["remedy"] == 'Did you mean "Tea pantry"?'

    result = rig.invoke("go", "tea", "pantry")
    assert result["outcome"] == "completed" and off_m(rig, pantry) < 0.3

    x, y = route["points"][-1]
    rig.invoke("zone", "add", "spill", x - 0.1, y - 2, x + 1, y + 2)
    held = rig.invoke("route", "run", "stroll", expect=1)
    assert held["outcome"] == "failed" and "keep-out" in held["report"] and off_m(rig, end) > 0.35
    replay = invoke("log", "replay", held["recording"])
    assert replay["ticks"] and not replay["mismatches"]
    assert not rig.invoke("zone", "remove", "spill")["zones"]

    rig.recover()
    mission = rig.invoke("route", "run", "stroll", "--no-wait")
    rig.wait_for_motion()
    rig.client.stop()
    rig.restart_daemon()
    rig.wait_for(lambda: rig.client.places()["sure"], "the robot to find itself")
    for verb in ("clear", "arm", "resume"):
        rig.client.act(verb)
    assert rig.client.wait(mission["id"])["outcome"] == "completed" and off_m(rig, end) < 0.3
    assert not rig.truth().contacts
    assert (
        not rig.invoke("place", "remove", "tea pantry")["places"]
        and not rig.invoke("route", "remove", "stroll")["routes"]
    )


def test_every_endpoint_answers_as_published(rig):
    seen = set()

    def answers(method, path, document):
        check(method, path, document)
        seen.add((method, path))
        return document

    def starts(path, mission):
        client.cancel(answers("POST", path, mission)["id"])
        rig.wait_for_state("armed")

    client = rig.client
    rig.recover()
    here = answers("POST", "/v1/places", client.add_place("here"))["pose"]
    x, y = here["x"], here["y"]
    check("GET", "/v1/places/{name}/picture.jpg", client.place_picture("here"), "image/jpeg")
    site = Store(rig.folder).sites()[0]
    site.put(site.marks().place("here").model_copy(update={"name": "100% sure?", "proposed": True}))
    assert "only proposed" in rig.invoke("go", "100% sure?", expect=1)["error"]
    accepted = answers("POST", "/v1/places/{name}/accept", client.accept_place("100% sure?"))
    assert not any(place["proposed"] for place in accepted["places"])
    assert "no floor" in rig.invoke("place", "add", "void", "--at", -900, 0, expect=1)["error"]
    named = rig.invoke("place", "add", " Ku\u0308che\u00a0 会議室 ", "--at", x, y)["places"]
    assert "Küche 会議室" in [place["name"] for place in named]
    assert len(rig.invoke("place", "remove", "KÜCHE 会議室")["places"]) == len(named) - 1
    assert "is no name" in rig.invoke("go", "caf\udce9", expect=2)["error"]  # As Python keeps bytes that are not UTF-8.
    assert rig.invoke("place", "add", "caf\udce9", expect=2)["error"]
    assert "slash" in rig.invoke("place", "add", "up/down", expect=2)["error"]

    client.act("disarm")
    answers("POST", "/v1/routes", client.record_route("back"))
    start = rig.truth().true_pose
    by_remote(rig, lambda pose: pose.distance_to(start) > 0.8, forward=-0.5)
    answers("POST", "/v1/teaching/finish", client.finish_route())
    with recording(rig, "back", "--replace") as recorder:
        answers("POST", "/v1/teaching/discard", client.discard_route())
        assert "discarded" in json.loads(recorder.communicate(timeout=100)[0])["error"]
    rig.recover()
    starts("/v1/go", client.start_going((x, y)))
    starts("/v1/places/{name}/go", client.start_going("here"))
    starts("/v1/routes/{name}/run", client.start_route("back"))

    answers("POST", "/v1/zones", client.add_zone("far", [(x + 9, y), (x + 10, y), (x + 10, y + 1)]))
    for kind, name in (("place", "here"), ("route", "back"), ("zone", "far")):
        assert name in str(answers("GET", f"/v1/{kind}s", getattr(client, f"{kind}s")()))
        answers("POST", f"/v1/{kind}s/{{name}}/remove", getattr(client, f"remove_{kind}")(name))
    assert IN_A_SITE - seen == {("GET", "/v1/places/{name}/picture.jpg")}
