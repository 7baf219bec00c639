"""The caches change no result, and neither they nor anything else grows with the walk."""

import gc
import random
import tracemalloc
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engines.codec import Codec, Grid
from engines.errors import BadInput, EngineError
from engines.features import FeatureIndex, Fragmented
from engines.frames import View
from engines.layout import Layout
from engines.loading import open_engine
from engines.settings import PolicySettings
from engines.sizes import SIZES
from tests.engines.support import SMALL, random_frames

frames_of = cache(random_frames)
FRAMES = st.tuples(st.integers(0, 7), st.sampled_from([(256, 256), (192, 384)]))
CALLS = st.one_of(
    st.tuples(st.just("act"), FRAMES, st.sampled_from(["Go left.", "Go to the door."]), st.booleans()),
    st.tuples(st.just("observe"), st.lists(FRAMES, min_size=1, max_size=12)),
    st.tuples(st.just("prepare"), st.integers(1, 4)),
    st.tuples(st.just("reset"), st.integers(0, 3)),
)


@pytest.fixture(scope="module")
def models(tiny_engine):
    return [open_engine(tiny_engine, PolicySettings()) for _ in range(2)]


@pytest.fixture
def policy(tiny_engine):
    return open_engine(tiny_engine, PolicySettings(), SMALL)


@pytest.mark.parametrize("mode", ["exact", "fast"])
@pytest.mark.parametrize("sampling", ["reservoir", "random", "latest"])
@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(calls=st.lists(CALLS, min_size=12, max_size=30), walked=st.sampled_from([0, 14, 40]), tight=st.booleans())
def test_cached_equals_uncached_for_any_calls(models, mode, sampling, calls, walked, tight):
    both = [
        model.sibling(PolicySettings(sampling=sampling, mode=mode, caches=on), SMALL)
        for model, on in zip(models, (True, False), strict=True)
    ]
    both[0].runner.features = FeatureIndex(450 if tight else 11_000)  # Tight, views are displaced all the time.
    beginning = [("reset", 0), ("observe", [(step, (256, 256)) for step in range(walked)])]
    for call in [*beginning, *calls, ("act", (0, (256, 256)), "Go.", True)]:
        match call:
            case "reset", seed:
                for policy in both:
                    policy.reset(seed)
            case "observe", steps:
                for policy in both:
                    for seed, size in steps:
                        policy.observe(frames_of(seed, *size))
            case "prepare", pieces:
                for _ in range(pieces):
                    both[0].prepare()
            case "act", (seed, size), instruction, keep:
                cached, uncached = (policy.act(frames_of(seed, *size), instruction, keep=keep) for policy in both)
                assert uncached.inputs["tokens_reused"] == 0
                assert [cached.inputs[key] for key in ("steps", "grids")] == [
                    uncached.inputs[key] for key in ("steps", "grids")
                ]
                np.testing.assert_allclose(cached.waypoints, uncached.waypoints, rtol=0, atol=2e-5)


def test_views_never_share_a_row_and_those_in_use_stay():
    chance, index, refusals = random.Random(0), FeatureIndex(200), 0
    views = [View(frame, Grid(1, chance.randrange(1, 40))) for frame in range(60)]
    for _ in range(500):
        wanted = chance.sample(views, 6)
        try:
            for view in index.use(wanted):
                index.place([view])
        except Fragmented:
            refusals += 1
        else:
            assert all(len(np.r_[index.rows[view]]) == view.grid.tokens for view in wanted)
        rows = [row for stretch in index.rows.values() for row in np.r_[stretch]]
        assert len(rows) == len(set(rows)) and set(rows) <= set(range(1, 200))
    assert 0 < refusals < 250


def test_each_view_is_encoded_once(policy):
    policy.reset(0)
    seen, encoded = set(), 0
    for number in range(30):
        inputs = policy.act(random_frames(number), "Go.").inputs
        for step, grids in zip(inputs["steps"], inputs["grids"], strict=True):
            seen |= {(step, camera, *grid) for camera, grid in enumerate(grids)}
        encoded += inputs["images_encoded"]
    assert encoded == len(seen)
    assert len({view.frame for view in policy.runner.features.rows}) <= 16 * 4


def test_a_call_that_fails_half_way_leaves_no_false_entry(policy, monkeypatch):
    policy.observe(random_frames(0))
    expected = policy.act(random_frames(1), "Go.", keep=False).waypoints
    run = policy.runner.backend.run

    def fail_after_writing(graph, *arguments):
        run(graph, *arguments)
        if graph == "language":
            raise EngineError("The device fell off the bus.")

    with monkeypatch.context() as patch, pytest.raises(EngineError):
        patch.setattr(policy.runner.backend, "run", fail_after_writing)
        policy.act(random_frames(2), "Go.")
    np.testing.assert_allclose(policy.act(random_frames(1), "Go.").waypoints, expected, rtol=0, atol=2e-5)


def test_a_prompt_longer_than_the_caches_is_refused(policy):
    policy.codec = Codec()
    for step in range(15):
        policy.observe(random_frames(step, 400, 400))
    with pytest.raises(BadInput, match="limit is 5120"):
        policy.act(random_frames(0), "#" * 4000)
    assert policy.history.length == 15


@pytest.mark.parametrize("precision", ["bf16", "fp16", "fp8"])
def test_the_caches_of_the_4b_take_under_a_gigabyte(precision):
    assert 0.9e9 < Layout(SIZES["4B"].model, precision).cache_bytes < 1e9


def test_memory_is_flat_over_2000_steps(policy):
    """The model's own buffers are allocated once, so only what Python holds could grow."""
    held, policy.codec = [], Codec(token_budget=96)
    for step in range(2001):
        frames = random_frames(step, 64, 64)[:1]
        # The instructions repeat, or the bounded cache of texts would still be filling and hide a leak of its size.
        policy.act(frames, f"Go {step % 100} m.") if step % 4 == 0 else policy.observe(frames)
        if step == 1000:
            tracemalloc.start()  # By now the small caches of text and sizes are nearly full.
        if step in (1500, 2000):
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 300_000  # One frame in twenty, if it were kept, would be twice that.
