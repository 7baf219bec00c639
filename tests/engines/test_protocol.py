"""Whatever a client sends, the service answers it or refuses it, and a refusal changes nothing."""

import base64
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from engines.errors import BadInput
from engines.loading import open_engine
from engines.service.server import Episode
from engines.settings import PolicySettings
from tests.engines.fuzzing import QUICK, mutations
from tests.engines.support import SMALL


def picture(kind, mode="RGB", size=(32, 32)):
    pixels = np.random.default_rng(0).integers(0, 2, (*size, 3), np.uint8) * 255
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), kind)
    return file.getvalue()


FILES = [picture("PNG"), picture("PNG", "P"), picture("PNG", "LA"), picture("JPEG"), picture("JPEG", "CMYK")]
REQUEST = {
    "rgb_front": base64.b64encode(FILES[0]).decode(),
    "text": "Go.",
    "global_gps": [1, 2, 3],
    "global_compass": [1, 0, 0, 0],
    "is_stuck": False,
    "seed": 3,
}


@pytest.fixture(scope="module")
def episode(tiny_engine):
    return Episode(open_engine(tiny_engine, PolicySettings(), SMALL))


def send(episode, endpoint, body):
    episode.reset(b"")
    before = episode.state(b"")
    try:
        reply = getattr(episode, endpoint)(body)
    except BadInput as error:
        assert episode.state(b"") == before
        reply = error.message
    json.dumps(reply, allow_nan=False, ensure_ascii=False).encode()  # As the server must.
    return reply


@pytest.mark.parametrize("endpoint", ["act", "observe", "reset"])
@QUICK
@given(request=mutations(REQUEST))
def test_any_document(episode, endpoint, request):
    send(episode, endpoint, json.dumps(request).encode())


@QUICK
@given(st.sampled_from(FILES), st.integers(0, 700), st.integers(0, 8), st.binary(max_size=8))
def test_any_damage_to_a_picture(episode, file, at, lost, added):
    damaged = base64.b64encode(file[:at] + added + file[at + lost :]).decode()
    send(episode, "observe", json.dumps({"rgb_front": damaged}).encode())


@pytest.mark.parametrize("body", [b"", b"\xff", b"[" * 100_000, b"9" * 5000, b"null"], ids=lambda body: repr(body[:4]))
def test_what_is_no_request_is_refused(episode, body):
    assert "The request" in send(episode, "act", body)


def test_a_picture_that_would_unpack_to_a_huge_one_is_refused_by_its_header(episode):
    file, size = bytearray(picture("JPEG")), (9000).to_bytes(2) * 2
    at = file.index(b"\xff\xc0") + 5
    file[at : at + 4] = size
    assert "9000x9000" in send(episode, "observe", json.dumps({"rgb_front": base64.b64encode(file).decode()}))
