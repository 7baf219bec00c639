import time

import httpx
import numpy as np
import pytest

from engines.loading import open_engine
from engines.service.protocol import encode_frames
from engines.settings import PolicySettings
from tests.engines.support import SMALL, random_frames, served


def drifting(step):
    """Frames that change by a different amount at each step, so that the exact allocation keeps shifting."""
    share = np.random.default_rng(step).uniform(0.0, 0.2)
    return [
        ((1 - share) * a + share * b).astype(np.uint8)
        for a, b in zip(random_frames(0), random_frames(step), strict=True)
    ]


def walk(engine, steps, **settings):
    policy = open_engine(engine, PolicySettings(**settings), SMALL)
    policy.reset(0)
    for step in range(steps):
        while policy.prepare():
            pass
        yield policy.act(drifting(step), "Go.")


@pytest.mark.parametrize("sampling", ["reservoir", "random"])
def test_only_the_present_is_left_to_compute_and_the_budget_holds(tiny_engine, sampling):
    both = (walk(tiny_engine, 24, mode=mode, sampling=sampling) for mode in ("fast", "exact"))
    steps = [(fast.inputs, exact.inputs) for fast, exact in zip(*both, strict=True)][1:]
    beside_images = set()
    for fast, exact in steps:
        assert fast["steps"] == exact["steps"] and fast["visual_tokens"] <= SMALL.token_budget
        assert fast["images_encoded"] == 4
        assert (np.array(fast["grids"][-1]) <= exact["grids"][-1]).all()
        beside_images.add(fast["tokens_computed"] - np.prod(fast["grids"][-1], axis=1).sum())
    assert len(beside_images) == 1  # Three cameras' labels, and the instruction.
    assert sum(fast["grids"][-1] == exact["grids"][-1] for fast, exact in steps) > len(steps) / 2
    assert any(fast["grids"] != exact["grids"] for fast, exact in steps)


def test_exact_is_the_default_and_does_no_work_ahead(tiny_engine):
    policy = open_engine(tiny_engine, PolicySettings())
    policy.observe(random_frames(0))
    assert not policy.prepare()
    inputs = policy.act(random_frames(1), "Go.").inputs
    assert (inputs["mode"], inputs["tokens_reused"]) == ("exact", 0)


def test_a_second_look_reuses_the_whole_past(tiny_engine):
    policy = open_engine(tiny_engine, PolicySettings(mode="fast"), SMALL)
    for step in range(20):
        policy.observe(drifting(step))
    first, second = (policy.act(drifting(step), "Go.", keep=False).inputs for step in (20, 21))
    assert first["grids"][:-1] == second["grids"][:-1] and second["images_encoded"] == 4
    assert not policy.prepare()


def test_the_service_answers_alike_however_far_ahead_it_got(tiny_engine):
    policy = open_engine(tiny_engine, PolicySettings(mode="fast", caches=False))
    with served(tiny_engine, "--mode", "fast") as url, httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
        assert http.get("/info").json()["mode"] == "fast"
        for step in range(6):
            frames = random_frames(step, 400, 400)
            http.post("/observe", json=encode_frames(frames))
            policy.observe(frames)
            time.sleep(0.05 * (step % 2))
        _, waypoints = http.post("/act", json=encode_frames(drifting(0)) | {"text": "Go."}).json()
    np.testing.assert_allclose(waypoints, policy.act(drifting(0), "Go.").waypoints, rtol=0, atol=2e-5)
