"""Every case recorded from the authors' own agent, at the tolerance that it states."""

import hashlib
import json
from contextlib import closing
from functools import cache
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from engines.choice import open_policy
from engines.codec import Codec, change_scores, fit_grid, patches
from engines.errors import BadInput
from engines.frames import Frame
from engines.heads import WAYPOINT_SCALE
from engines.loading import open_bundle, open_engine
from engines.resample import Picture
from engines.settings import PolicySettings
from tests.engines.support import golden_frames, served

MIN_AREA = 65536
END_TO_END_CASES = 19


@cache
def read(golden, name):
    return json.loads((golden / f"{name}.json").read_text())


def allocate(inputs):
    codec = Codec(
        inputs["total_tokens"],
        tuple(inputs["camera_weights"]),
        inputs["temporal_decay"],
        inputs["min_tokens_per_image"],
        inputs["max_tokens_per_image"],
        weigh_change=inputs["change_scores"] is not None,
    )
    scores = inputs["change_scores"] or np.zeros((inputs["num_timesteps"], inputs["num_cameras"]))
    return codec.allocate(np.array(scores))


def test_allocation(golden):
    cases = read(golden, "allocator")["cases"]
    assert len(cases) == 167
    for case in cases:
        if case.get("error"):
            with pytest.raises(BadInput):
                allocate(case["inputs"])
        else:
            assert allocate(case["inputs"]).tolist() == case["tokens"], case["name"]


def test_grids(golden):
    for size in read(golden, "resize")["grids"]:
        grids = [fit_grid(size["height"], size["width"], limit, MIN_AREA) for limit in range(size["first_limit"], 197)]
        assert (2 * np.array(grids)).tolist() == size["grid_hw"]


def test_patches(golden):
    for case in read(golden, "resize")["patches"]:
        image = Picture(np.asarray(Image.open(golden / case["frame"]).convert("RGB")))
        grid = fit_grid(image.height, image.width, case["limit"], MIN_AREA)
        assert [2 * side for side in grid] == case["grid_hw"]
        planes = patches(image, grid).reshape(-1, 1, 256, 3).transpose(0, 3, 1, 2)  # As the graph orders them.
        assert hashlib.sha256(planes.repeat(2, axis=2).tobytes()).hexdigest() == case["sha256_uint8"]


def scores_of(golden, sequence, frames, cameras):
    steps = [golden_frames(golden, sequence, frame, cameras) for frame in frames]
    return change_scores([[Frame.copy_of(pixels).thumbnail for pixels in step] for step in steps])


def test_change_scores(golden):
    for case in read(golden, "change_scores")["cases"]:
        scores = scores_of(golden, case["sequence"], case["frames"], case["cameras"])
        np.testing.assert_allclose(scores, case["scores"], rtol=0, atol=1e-6)


def codec_of(options):
    assert options["max_sample_size"] == 16
    assert options["camera_weights"] == {1: [1.0], 4: list(Codec().camera_weights)}[options["view_num"]]
    return Codec(
        options["max_nav_vis_tokens"],
        Codec().camera_weights,
        options["temporal_decay"],
        options["min_tokens_per_image"],
        options["max_tokens_per_image"],
        options["codec_enabled"],
    )


def assert_waypoints(prediction, expected, tolerance=1e-4):
    np.testing.assert_allclose(prediction.waypoints / WAYPOINT_SCALE, expected["raw"], rtol=0, atol=tolerance)
    np.testing.assert_allclose(prediction.waypoints, expected["waypoints"], rtol=0, atol=tolerance * 2.1)


def assert_inputs(prediction, expected):
    assert prediction.inputs["steps"] == expected["indices"]
    grids = [[1, 2 * rows, 2 * columns] for step in prediction.inputs["grids"] for rows, columns in step]
    assert grids == expected["grid_thw"]


def replay(golden, case, policy, warm_up=False):
    """The case's prediction, and the prompt that it came from."""
    cameras = case["options"]["view_num"]
    *past, present = [golden_frames(golden, case["sequence"], frame, cameras) for frame in case["history"]]
    policy.reset(case["seed"])
    for frames in past:
        policy.observe(frames)
    if warm_up:  # With the last camera mirrored, so that the caches are right for some of the prompt only.
        policy.act([*present[:-1], present[-1][:, ::-1]], "Wait here.", keep=False)
    with mock.patch.object(policy.runner, "run", wraps=policy.runner.run) as run:
        return policy.act(present, case["instruction"]), run.call_args.args[0]


@pytest.fixture(scope="module")
def loaded(golden_engine):
    return open_engine(golden_engine, PolicySettings())


@pytest.mark.parametrize("caches", [True, False], ids=["cached", "uncached"])
@pytest.mark.parametrize("index", range(END_TO_END_CASES))
def test_end_to_end(golden, loaded, index, caches):
    cases = read(golden, "end_to_end")["cases"]
    assert len(cases) == END_TO_END_CASES
    case, options = cases[index], cases[index]["options"]
    policy = loaded.sibling(PolicySettings(sampling=options["sample_mode"], caches=caches), codec_of(options))
    prediction, prompt = replay(golden, case, policy, warm_up=caches)

    assert_inputs(prediction, case)
    scores = scores_of(golden, case["sequence"], [case["history"][i] for i in case["indices"]], options["view_num"])
    if case["change_scores"]:
        np.testing.assert_allclose(scores, case["change_scores"], rtol=0, atol=1e-6)
    assert policy.codec.allocate(scores).tolist() == case["token_limits"]
    assert prompt.token_ids.tolist() == case["input_ids"]
    assert np.array_equal(prompt.positions.T, np.load(golden / "arrays" / f"{case['name']}.npz")["position_ids"])
    assert_waypoints(prediction, case)
    assert (prediction.inputs["tokens_reused"] > 0) == caches


@pytest.mark.parametrize("index", range(END_TO_END_CASES))
def test_end_to_end_on_torch_down_to_the_hidden_state(golden, index):
    case = read(golden, "end_to_end")["cases"][index]
    settings = PolicySettings(sampling=case["options"]["sample_mode"])
    policy = open_bundle(golden / "checkpoint", settings, codec_of(case["options"]), device="cpu")
    states = []
    policy.runner.backend.model.language.head.register_forward_pre_hook(lambda _, inputs: states.append(inputs[0]))
    prediction, prompt = replay(golden, case, policy)

    assert_waypoints(prediction, case)
    arrays = np.load(golden / "arrays" / f"{case['name']}.npz")
    np.testing.assert_allclose(states[-1][0], arrays["last_hidden"].ravel(), rtol=0, atol=1e-4)
    if "deepstack" in arrays:
        cache, rows = policy.runner.backend.caches["features"].numpy(), policy.runner.features.rows
        features = np.concatenate([cache[rows[view]] for view in prompt.views.values()])
        embeddings = arrays["inputs_embeds"][prompt.token_ids == prompt.token_ids[min(prompt.views)]]
        np.testing.assert_allclose(features.swapaxes(0, 1), [embeddings, *arrays["deepstack"]], rtol=0, atol=1e-4)


def play_episode(golden, policy):
    episode = read(golden, "episode")
    assert codec_of(episode["options"]) == Codec()
    policy.reset(episode["seed"])
    played = []
    for step in episode["steps"]:
        frames = golden_frames(golden, episode["sequence"], step["frame"])
        if step["call"] == "observe":
            policy.observe(frames)
        else:
            played.append((policy.act(frames, step["instruction"]), step))
            assert_waypoints(*played[-1])
    assert played
    return played


@pytest.mark.parametrize("caches", [True, False], ids=["cached", "uncached"])
def test_episode(golden, golden_engine, caches):
    played = play_episode(golden, open_policy(PolicySettings(engine=golden_engine, sampling="random", caches=caches)))
    for prediction, step in played:
        assert_inputs(prediction, step)
    assert any(prediction.inputs["tokens_reused"] for prediction, _ in played) == caches


def test_episode_through_the_service(golden, golden_engine):
    with (
        served(golden_engine, "--sampling", "random") as url,
        closing(open_policy(PolicySettings(url=url, timeout_s=120))) as policy,
    ):
        play_episode(golden, policy)
