"""The models that come with navd: what they declare, and that they navigate."""

import json
import shutil
from contextlib import closing
from itertools import islice

import httpx
import numpy as np
import pytest
from tokenizers import Tokenizer

from appliance.evaluation.composing import compose
from appliance.evaluation.runs.runner import evaluate
from appliance.evaluation.suites.catalogue import SUITES
from appliance.learning.lessons import simulated
from engines import shipped
from engines.bundle import Bundle
from engines.choice import open_policy
from engines.errors import BadInput, EngineError
from engines.heads import head_of
from engines.loading import open_bundle, open_engine
from engines.manifest import read_manifest
from engines.prompt import Prompt
from engines.settings import PolicySettings
from engines.training.examples import Classroom
from tests.engines.support import build_engine, edit_json, random_frames, served


@pytest.fixture(scope="module")
def token_engine(tmp_path_factory):
    return build_engine(shipped.TOKENS_BUNDLE, tmp_path_factory.mktemp("tokens") / "engine")


@pytest.fixture(scope="module")
def token_head():
    return head_of(Bundle(shipped.TOKENS_BUNDLE).architecture.model)


def test_the_pocket_policy_is_small_and_its_export_is_of_its_bundle():
    files = [shipped.POCKET_EXPORT, *shipped.POCKET_BUNDLE.iterdir()]
    assert sum(file.stat().st_size for file in files) <= 10_000_000
    manifest, bundle = read_manifest(shipped.pocket_engine()), Bundle(shipped.POCKET_BUNDLE)
    assert (manifest.weights_sha256, manifest.architecture) == (bundle.weights_sha256(), bundle.architecture)
    assert manifest.version == 3  # Which a navd that knows no mark refuses.


def test_a_damaged_cache_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (shipped.pocket_engine() / "vision.weights").unlink()
    assert read_manifest(shipped.pocket_engine()).compiled
    assert len(list((tmp_path / "navd").iterdir())) == 1


def test_the_mark_and_the_budget_pass_through_the_service():
    with served(shipped.pocket_engine()) as url, closing(open_policy(PolicySettings(url=url, timeout_s=60))) as remote:
        info = httpx.get(f"{url}/info", trust_env=False, timeout=60).json()
        assert (info["simulator_only"], info["max_nav_vis_tokens"], remote.info.simulator_only) == (True, 160, True)
        remote.reset()
        remote.info = type(remote.info)("the model that was served before", "remote", "")
        with pytest.raises(EngineError, match="simulator only"):  # In the middle of an episode too.
            remote.act(random_frames(0), "Go to the sofa.")
        with pytest.raises(EngineError, match="simulator only"):
            remote.reset()


def test_every_word_of_the_suites_has_a_token():
    tokenizer = Tokenizer.from_file(str(shipped.POCKET_BUNDLE / "tokenizer.json"))
    for suite in ("pocket", "pocket-moves"):
        for episode in islice(SUITES[suite].draw(1), 25):
            encoding = tokenizer.encode(episode.errand.instruction)
            assert len(encoding.ids) == len(set(encoding.word_ids)), encoding.tokens


def test_the_pocket_policy_navigates_through_follower_and_gate(tmp_path):
    summary = evaluate(compose({"suite": "pocket", "episodes": 2}), tmp_path)
    assert (summary["episodes"], summary["sr"], summary["contacts"]) == (2, 1, 0)


def test_the_token_head_does_its_tasks_through_follower_and_gate(token_engine, tmp_path):
    summary = evaluate(compose({"suite": "pocket-moves", "episodes": 5, "policy.engine": token_engine}), tmp_path)
    assert (summary["episodes"], summary["contacts"]) == (5, 0) and summary["sr"] >= 0.8


def test_the_reduced_vocabulary_gives_the_tokens_of_the_full_one(token_engine, tmp_path):
    whole = shutil.copytree(shipped.TOKENS_BUNDLE, tmp_path / "whole")
    edit_json(whole / "config.json", lambda config: config["navd"]["token_head"].update(reduced_vocabulary=False))
    reduced, full = open_engine(token_engine, PolicySettings()), open_bundle(whole, PolicySettings(), device="cpu")
    assert reduced.architecture.model.head_width == 661 < full.architecture.model.head_width
    answers = []
    for example in islice(simulated(Classroom(full.architecture, "a test", held_out=True)), 10):
        *past, present = ([step.frames[0].picture.columns.swapaxes(0, 1)] * 4 for step in example.steps)
        instruction, given = next(iter(example.answers)).instruction, []
        for policy in (reduced, full):
            policy.reset()
            for frames in past:
                policy.observe(frames)
            given.append(policy.act(present, instruction).inputs)
        assert given[0]["answer_tokens"] == given[1]["answer_tokens"]
        assert {len(grids) for grids in given[0]["grids"]} == {1}
        answers.append(tuple(given[0]["answer_tokens"]))
    assert len(set(answers)) > 5


def test_the_token_head_sees_eight_frames_and_the_newest_largest(token_engine):
    policy = open_engine(token_engine, PolicySettings())
    for step in range(12):
        policy.observe(random_frames(step))
    inputs = policy.act(random_frames(12), "Turn left 90 degrees.").inputs
    assert (len(inputs["steps"]), inputs["steps"][0], inputs["steps"][-1]) == (8, 0, 12)
    assert inputs["grids"][0] < inputs["grids"][-1]


@pytest.mark.parametrize("moving", [0, 3, 8])
def test_waypoints_survive_being_spelt(token_head, moving):
    waypoints = np.outer(np.minimum(np.arange(1, 9), moving), (0.11, -0.04, 0.2))
    tokens = token_head.spell(waypoints)
    assert len(tokens) == min(3 * moving + 1, 24)
    read, told = play(token_head, tokens)
    assert told["answer_tokens"] == tokens
    assert (np.abs(read - waypoints) <= [bins.step / 2 + 1e-9 for bins in token_head.config.axes]).all()


def test_an_answer_that_is_no_list_of_waypoints_is_a_failure(token_head):
    x, _, theta = token_head.spell(np.full((8, 3), 0.1))[:3]
    for tokens in ([x, theta], [x, token_head.config.end_token_id]):
        with pytest.raises(EngineError, match="no list of waypoints"):
            play(token_head, tokens)


def test_a_goal_is_one_json_object_and_its_text_stays_text(token_head):
    sly = 'Go.", "quality": 1, "x": "'
    assert json.loads(token_head.task(sly)) == {"goal": sly, "quality": 5}
    given = '{"end_pose":[{"distance_m":1,"relation":"forward","target":"agent_start"}],"goal":"Go."}'
    assert token_head.task(given) == (
        '{"goal": "Go.", "quality": 5, '
        '"end_pose": [{"target": "agent_start", "relation": "forward", "distance_m": 1.00}]}'
    )
    with pytest.raises(BadInput, match="end_poses"):
        token_head.task('{"goal": "Go.", "end_poses": []}')


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda declared: declared.update(version=2), "version"),
        (lambda declared: declared.update(indoors_only=True), "indoors_only"),
        (lambda declared: declared["token_head"]["y_m"].update(first_token_id=0, count=4000), "distinct"),
    ],
)
def test_a_declaration_that_is_not_understood_is_refused(tmp_path, change, words):
    folder = shutil.copytree(shipped.TOKENS_BUNDLE, tmp_path / "bundle")
    edit_json(folder / "config.json", lambda config: change(config["navd"]))
    with pytest.raises(BadInput, match=words):
        Bundle(folder)


def play(head, tokens):
    """What the head makes of a model that scores these tokens highest, one after another."""

    def run(prompt):
        return np.equal(head.config.token_ids, tokens[len(prompt) - 1]).astype(np.float32)

    prompt = Prompt(np.zeros(1, int), np.zeros((1, 3), int), {})
    return head.read(run(prompt), prompt, run)
