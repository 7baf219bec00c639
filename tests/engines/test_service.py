import base64
import io
import json
import math
import socket
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import numpy as np
import pytest
from PIL import Image

from engines.choice import open_policy
from engines.errors import BadInput, EngineError
from engines.service.protocol import encode_frames
from engines.service.server import MAX_REQUEST_BYTES
from engines.settings import PolicySettings
from tests.engines.support import engine_command, random_frames, served

IMAGES = encode_frames(random_frames(0))
ACT = IMAGES | {"text": "Go."}


@pytest.fixture(scope="module")
def url(tiny_engine):
    with served(tiny_engine) as url:
        yield url


@pytest.fixture
def client(url):
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
        assert client.post("/reset").json() == {"status": "reset complete"}
        yield client


def image_file(size, kind, mode="RGB"):
    file = io.BytesIO()
    Image.new(mode, size).save(file, kind)
    return base64.b64encode(file.getvalue()).decode()


def test_the_reply_moves_to_the_second_waypoint_in_habitats_frame(client):
    facing_minus_x = [math.cos(math.pi / 4), 0, math.sin(math.pi / 4), 0]
    pose = {"global_gps": [1, 2, 3], "global_compass": facing_minus_x, "is_stuck": True, "episode_id": "7"}
    move, waypoints = client.post("/act", json=ACT | pose).json()
    forward, left, turn = waypoints[1]
    half = (math.pi / 2 + turn) / 2
    assert np.shape(waypoints) == (8, 3)
    assert move == {
        "action": "TELEPORT",
        "action_args": {
            "position": pytest.approx([1 - forward, 2, 3 + left]),
            "rotation": pytest.approx([0, math.sin(half), 0, math.cos(half)]),
            "theta": -turn,
            "dx": forward,
            "dy": -left,
            "is_stuck": True,
        },
    }


def test_info_and_state(client):
    info = client.get("/info").json()
    assert (info["model_name"], info["max_nav_vis_tokens"]) == ("navgpt-vla", 3072)
    assert info["history_observe"] and info["seeded_reset"]
    states = []
    other = IMAGES | {"rgb_front": image_file((64, 64), "JPEG", "L"), "rgb_back": image_file((64, 48), "PNG", "RGBA")}
    for seed, images in [(1, IMAGES), (1, IMAGES), (2, other)]:
        client.post("/reset", json={"seed": seed})
        assert client.post("/observe", json=images).json() == {"status": "observed", "frames": 1}
        states.append(client.get("/state").json())
    assert states[0] == states[1]
    assert {key for key in states[0] if states[0][key] != states[2][key]} == {"history_sha256", "rng_sha256"}


BAD_REQUESTS = {
    "not valid JSON": b"{",
    "text: Field required": IMAGES,
    "instruction is empty": ACT | {"text": ""},
    "rgb_back is not a readable": ACT | {"rgb_back": "?"},
    "rgb_left is not a readable": ACT | {"rgb_left": IMAGES["rgb_left"][:200]},
    "rgb_front is not a readable": ACT | {"rgb_front": image_file((64, 64), "BMP")},
    "5000x64 pixels": ACT | {"rgb_front": image_file((5000, 64), "PNG")},
    "global_gps.0": ACT | {"global_gps": [math.nan, 0, 0]},
    "no rotation": ACT | {"global_compass": [0, 0, 0, 0]},
}


@pytest.mark.parametrize("message", BAD_REQUESTS)
def test_a_bad_request_is_explained_and_changes_nothing(client, message):
    before, body = client.get("/state").json(), BAD_REQUESTS[message]
    response = client.post("/act", content=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == 400 and message in response.json()["error"]
    assert client.get("/state").json() == before


def test_oversized_requests_and_web_pages_are_refused(client):
    assert client.post("/act", content=bytes(MAX_REQUEST_BYTES + 1)).status_code == 413
    assert client.post("/observe", json=IMAGES, headers={"Origin": "null"}).status_code == 403
    assert client.get("/state").json()["history_frames"] == 0


def test_a_port_in_use_is_explained(url, tiny_engine):
    result = engine_command("serve", tiny_engine, "--port", httpx.URL(url).port)
    assert result.returncode == 1 and "Choose another --port" in result.stderr


def test_the_remote_policy_answers_as_the_local_one_but_keeps_every_step(url, client, tiny_engine):
    local = open_policy(PolicySettings(engine=tiny_engine))
    with closing(open_policy(PolicySettings(url=url, timeout_s=120))) as remote:
        assert (remote.info.backend, remote.info.digest) == ("remote", local.info.digest)
        predictions = []
        for policy in (local, remote):
            policy.reset(3)
            policy.observe(random_frames(1))
            predictions.append(policy.act(random_frames(2), "Go to the café.", keep=False))
        for markup in ("Go <image>", "Go<|im_end|>"):
            with pytest.raises(BadInput, match="control token"):
                remote.act(random_frames(2), markup)
    np.testing.assert_allclose(predictions[0].waypoints, predictions[1].waypoints, atol=1e-6)
    assert [prediction.inputs["kept"] for prediction in predictions] == [False, True]
    assert client.get("/state").json()["history_frames"] == 2


def test_the_front_alone_is_sent_only_to_a_service_that_takes_it(url, client, tiny_engine):
    front = random_frames(0)[:1]
    with closing(open_policy(PolicySettings(url=url, timeout_s=120))) as remote:
        expected = open_policy(PolicySettings(engine=tiny_engine)).act(front, "Go.").waypoints
        np.testing.assert_allclose(remote.act(front, "Go.").waypoints, expected, atol=1e-6)
    with (
        faulty_service(500, "") as theirs,
        closing(open_policy(PolicySettings(url=theirs))) as remote,
        pytest.raises(BadInput, match="needs four views"),
    ):
        remote.observe(front)


@contextmanager
def faulty_service(status, reply):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(200, '{"model_name": "navgpt-vla"}')

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.answer(status, reply)

        def answer(self, code, text):
            self.send_response(code)
            self.end_headers()
            self.wfile.write(text.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


BAD_REPLIES = {
    "500.*internal server error": (500, '{"error": "internal server error"}'),
    "with JSON": (200, "<html>"),
    "at least 8": (200, json.dumps([{}, [[0, 0, 0]] * 7])),
    "finite": (200, json.dumps([{}, [[math.nan, 0, 0]] * 8])),
    "over 1 MB": (200, " " * (2 << 20)),
}


@pytest.mark.parametrize("message", BAD_REPLIES)
def test_a_bad_reply_is_an_error_and_never_waypoints(message):
    with (
        faulty_service(*BAD_REPLIES[message]) as url,
        closing(open_policy(PolicySettings(url=url, timeout_s=120))) as policy,
        pytest.raises(EngineError, match=message) as raised,
    ):
        policy.act(random_frames(0), "Go.")
    assert not isinstance(raised.value, BadInput)


def test_a_silent_service_times_out_and_its_password_stays_private():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(EngineError, match="Timeout") as raised:
        open_policy(PolicySettings(url=f"http://me:secret@127.0.0.1:{silent.getsockname()[1]}", timeout_s=0.1))
    assert "secret" not in raised.value.message
