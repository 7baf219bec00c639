import json
import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError

from engines.choice import open_policy
from engines.errors import BadInput, EngineError
from engines.loading import open_engine
from engines.settings import PolicySettings
from tests.engines.support import random_frames


@pytest.fixture
def policy(tiny_engine):
    return open_policy(PolicySettings(engine=tiny_engine))


def test_a_prediction_that_is_not_kept_leaves_the_history_alone(policy):
    policy.observe(random_frames(0))
    glance = policy.act(random_frames(1), "Go.", keep=False)
    other = policy.act(random_frames(2), "Go.", keep=False)
    kept = policy.act(random_frames(1), "Go.")

    assert glance.inputs["steps"] == other.inputs["steps"] == kept.inputs["steps"] == [0, 1]
    assert other.inputs["images_encoded"] == 4 and other.inputs["tokens_reused"] > 4 * 64
    assert np.abs(other.waypoints - glance.waypoints).max() > 1e-3
    np.testing.assert_allclose(kept.waypoints, glance.waypoints, atol=1e-5)
    assert policy.act(random_frames(3), "Go.").inputs["steps"] == [0, 1, 2]
    assert json.loads(json.dumps(kept.inputs)) == kept.inputs


def test_the_same_question_twice_computes_one_token(policy):
    first, second = (policy.act(random_frames(0), "Go.", keep=False) for _ in range(2))
    assert (second.inputs["tokens_computed"], second.inputs["images_encoded"]) == (1, 0)
    np.testing.assert_allclose(second.waypoints, first.waypoints, atol=1e-5)


def test_the_caller_may_reuse_its_buffers(policy):
    results = []
    for scribble in (False, True):
        policy.reset()
        frames = random_frames(0)
        policy.observe(frames)
        if scribble:
            frames[0][:] = 0
        results.append(policy.act(random_frames(1), "Go.").waypoints)
    assert np.array_equal(*results)


GOOD = random_frames(0)


@pytest.mark.parametrize(
    ("frames", "instruction", "message"),
    [
        (GOOD[:3], "Go.", "3 frames, not 4"),
        ([*GOOD[:3], GOOD[3] / 255], "Go.", "left frame is not"),
        ([GOOD[0][..., 0], *GOOD[1:]], "Go.", "front frame is not"),
        ([GOOD[0][:8], *GOOD[1:]], "Go.", "256x8 pixels"),
        ([np.zeros((32, 5000, 3), np.uint8), *GOOD[1:]], "Go.", "5000x32 pixels"),
        (GOOD, " \n", "empty"),
        (GOOD, "go " * 2000, "limit is 4096"),
        (GOOD, "go \udcff", "not valid Unicode"),
    ],
    ids=lambda value: value[:20].encode("ascii", "replace").decode() if isinstance(value, str) else "",
)
def test_bad_input_is_refused_and_adds_no_step(policy, frames, instruction, message):
    with pytest.raises(BadInput, match=message):
        policy.act(frames, instruction)
    assert policy.act(GOOD, "Go.").inputs["steps"] == [0]


def test_the_number_of_cameras_holds_for_an_episode(policy):
    assert len(policy.act(GOOD[:1], "Go.").inputs["grids"][0]) == 1
    with pytest.raises(BadInput, match="4 frames in an episode of 1"):
        policy.observe(GOOD)
    policy.reset()
    assert len(policy.act(GOOD, "Go.").inputs["grids"][0]) == 4


def test_output_that_is_not_finite_is_never_passed_on(policy, monkeypatch):
    expected = policy.act(GOOD, "Go.", keep=False).waypoints
    policy.reset()
    with monkeypatch.context() as patch:
        backend = policy.runner.backend
        run, features = backend.run, backend._caches["features"].numpy().view(np.float32)

        def overflow(graph, *arguments):
            run(graph, *arguments)
            features[1000:] = np.inf

        patch.setattr(backend, "run", overflow)
        with pytest.raises(EngineError, match="not finite"):
            policy.act(GOOD, "Go.")
    assert np.array_equal(policy.act(GOOD, "Go.").waypoints, expected)


def test_running_an_engine_imports_no_pytorch_and_reading_its_manifest_no_runtime(tiny_engine):
    script = """
import sys, pathlib, numpy
from engines.manifest import read_manifest
from engines.choice import open_policy
from engines.settings import PolicySettings
read_manifest(pathlib.Path(sys.argv[1]))
assert "onnxruntime" not in sys.modules
import engines.building.compile, engines.service.server
open_policy(PolicySettings(engine=sys.argv[1])).act([numpy.zeros((64, 64, 3), "uint8")] * 4, "Go.")
assert not {"torch", "safetensors", "onnx", "transformers"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tiny_engine], check=True)


def test_idle_threads_sleep(tiny_engine):
    backend = open_engine(tiny_engine, PolicySettings(threads=2)).runner.backend
    for session in backend._sessions.values():
        options = session.get_session_options()
        assert options.intra_op_num_threads == 2
        assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"


@pytest.mark.parametrize(
    "table",
    [
        {"engine": "a", "url": "http://b"},
        {"url": "b:8000"},
        {"threads": 0},
        {"x": 1},
        {"url": "http://b", "mode": "fast"},
    ],
)
def test_bad_settings_are_refused(table):
    with pytest.raises(ValidationError):
        PolicySettings(**table)


def test_no_policy_opens_without_a_source():
    assert not PolicySettings().configured
    with pytest.raises(BadInput, match="No VLA"):
        open_policy(PolicySettings())
