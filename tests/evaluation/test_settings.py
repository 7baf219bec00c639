"""Presets, settings, and the files of R2R-CE and RxR-CE."""

import gzip
import json
import math
import re
from pathlib import Path

import pytest

from appliance.errors import InputError
from appliance.evaluation.composing import compose, read_setting
from appliance.evaluation.episode import Attempt, Visit
from appliance.evaluation.presets.catalogue import PRESETS
from appliance.evaluation.presets.published import PUBLISHED
from appliance.evaluation.presets.standing import standing
from appliance.evaluation.runs.record import Record
from appliance.evaluation.runs.store import Run
from appliance.evaluation.runs.summary import remarks
from appliance.evaluation.scoring.metrics import Score, score_route
from appliance.evaluation.scoring.submission import score_files
from appliance.evaluation.setup import Setup, flattened
from appliance.evaluation.suites.selection import select
from appliance.mission.tools import offered_tools
from firmware_bridge.geometry import Pose
from tests.evaluation.building import play, write_building

MANUAL = (Path(__file__).parents[2] / "docs" / "evaluation.md").read_text()


def preset(name, **more):
    return compose({"suite": "val_unseen.json.gz", "preset": name, "policy.engine": "NavGPT3-8B"} | more)


def test_every_released_config_has_a_preset():
    setups = {name: preset(name) for name in PRESETS}
    assert len(setups) == 39
    assert set(PUBLISHED) < set(setups)
    assert {(setup.way, setup.policy.sampling) for setup in setups.values()} == {("steps", "random")}
    alone, planned = setups["vla_8b_rxr"], setups["navgpt3_opus_rxr"]
    assert (alone.steps.turn_deg, alone.steps.view_px, alone.mission.step_budget) == (30, 400, 400)
    assert (planned.steps.turn_deg, planned.steps.view_px, planned.mission.step_budget) == (15, 512, 500)
    assert (planned.mission.display, planned.planner.effort) == ("standard", "high")
    counts = {name: len(offered_tools(setups[f"tools_astra_{name}"].mission, True)) for name in ("primitive", "no_vla")}
    assert counts == {"primitive": 2, "no_vla": 6}
    assert len(offered_tools(setups["review_opus_every_16"].mission, True)) == 8


def test_a_preset_without_a_vla_needs_no_engine():
    names = [name for name, entry in PRESETS.items() if entry.checkpoint is None]
    assert len(names) == 6
    assert not any(compose({"suite": "val_unseen.json.gz", "preset": name}).policy.configured for name in names)


def test_figures_that_no_model_earned_say_so(tmp_path, vla):
    settings = write_building(tmp_path / "data", ("ab", "walk forward 2.5 m"))
    told, _ = play(tmp_path / "graph", settings | {"data.world": None})
    assert (told["sr"], "is told the goal" in remarks(told)[0]) == (1, True)
    idle, _ = play(tmp_path / "steps", settings | vla()[1] | {"planner.name": "offline", "way": "steps"})
    assert (idle["sr"], "The VLA took no step" in remarks(idle)[0]) == (1, True)


def test_any_departure_from_a_preset_is_listed_and_ends_the_comparison(tmp_path):
    episode = select(compose(write_building(tmp_path, ("ab", "Go.")))).episodes[0]

    def judged(count=1839, vla="NavGPT3-8B", kind="R2R-CE", **more):
        run = Run(setup=preset("vla_8b_r2r", **more), policy_name=vla, policy_digest="0", kind=kind, episode_ids=())
        found = standing(run, [Record(episode=episode, score=Score(1, 1))] * count)
        return "" if found["comparable"] else found["differences"][0]

    assert judged() == ""
    assert "10 episodes were scored" in judged(count=10)
    assert "Theirs is NavGPT3-8B" in judged(vla="another-8b")
    assert "Theirs are R2R-CE" in judged(kind="RxR-CE")
    assert judged(way="virtual") == "`way` is 'virtual'. Theirs is 'steps'."
    assert "`codec.weigh_change` is False" in judged(**{"codec.weigh_change": "false"})


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("mission.review_evry=16", "nearest is mission.review_every"),
        ("preset=vla_8b", "nearest is vla_8b_r"),
        ("way=teleport", "no way 'teleport'"),
        ("mission.review_every=-1", "`mission.review_every`: Input should be greater"),
        ("virtual.vla_s=nan", "`virtual.vla_s`"),
        ("codec.temporal_decay=1000", "`codec.temporal_decay`: Input should be less"),
        ("episodes", "has no value"),
        ("data.languages=[en", "not valid JSON"),
        ("planner.name=none", "needs a VLA"),
        ("codec.token_budget=512", "only in an engine"),
        ("way=steps mission.review_every=16 mission.review_mode=overlapped", "nothing overlaps"),
        ("way=steps virtual.vla_s=1", "`virtual.vla_s` has no effect with --way steps"),
        ("way=graph planner.provider=openai", "the planner is 'shortest'. Add --planner navgpt"),
        ("way=graph planner.model=mine", "'shortest' uses no model"),
        ("way=graph policy.engine=mine", "No VLA drives on a viewpoint graph"),
        ("way=graph episodes=1", "Episode legs-0-0 is not on a viewpoint graph"),
        ("control=other_instruction episodes=1", "no other instruction"),
        ("suite=legz", "no suite 'legz'"),
    ],
)
def test_a_setting_that_cannot_be_met_is_refused(given, said):
    with pytest.raises(InputError, match=re.escape(said)):
        select(compose({"suite": "legs"} | dict(map(read_setting, given.split()))))


def test_episodes_of_another_building_are_refused(tmp_path):
    settings = write_building(tmp_path / "data", ("ab", "Go."))
    (file := settings["data.world"]).write_text(file.read_text().replace("[0, 0, 0]", "[20, 0, 0]"))
    with pytest.raises(InputError, match="Episode 0_0: its start is on no floor"):
        play(tmp_path / "run", settings)


@pytest.fixture
def open_nav(shared, tmp_path):
    file = shared / "datasets" / "r2r_ce" / "OpenNav_R2R-CE_100_bertidx.json.gz"
    for episode in json.loads(gzip.decompress(file.read_bytes()))["episodes"]:
        (tmp_path / episode["scene_id"]).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / episode["scene_id"]).touch()
    return {"suite": str(file), "data.scenes": tmp_path}


def test_the_ground_truths_own_actions_lead_along_it_in_our_frame_and_back_into_a_prediction_file(open_nav, tmp_path):
    selection, file = select(compose(open_nav)), Path(open_nav["suite"])
    truth = json.loads(gzip.decompress(file.with_name("OpenNav_R2R-CE_100_gt.json.gz").read_bytes()))
    moves = {0: Pose(), 1: Pose(0.25), 2: Pose(yaw=math.radians(15)), 3: Pose(yaw=math.radians(-15))}
    attempts, fidelities = {}, {}
    for episode in selection.episodes:
        poses = [episode.errand.start]
        for action in truth[episode.id]["actions"]:
            poses.append(poses[-1].compose(moves[action]))
        route = tuple(Visit(x, y, episode.errand.floor_m, yaw) for x, y, yaw in poses)
        attempts[episode.id] = Attempt(route=route, stopped=True, reason="")
        positions = [visit.position for visit in route]
        fidelities[episode.id] = score_route(positions, episode.reference, None, stopped=True).ndtw
    assert sorted(fidelities.values())[50] > 0.95  # The rest slide along walls, or climb.
    scores = score_files(file, selection.submit(tmp_path, attempts))
    assert {name: score.ndtw for name, score in scores.items()} == pytest.approx(fidelities)


def test_a_missing_scene_and_a_wrong_split_name_the_episode_before_anything_runs(open_nav, tmp_path):
    episodes = select(compose(open_nav)).episodes
    (other := tmp_path / "val_seen_gt.json").write_text(json.dumps({episodes[0].id: {"locations": [[99, 0, 0]]}}))
    with pytest.raises(InputError, match=f"Episode {episodes[0].id}: its ground truth .* from the start"):
        select(compose(open_nav | {"data.ground_truth": other}))
    Path(episodes[-1].errand.world).unlink()
    first = next(episode for episode in episodes if episode.errand.world == episodes[-1].errand.world)
    with pytest.raises(InputError, match=rf"Episode {first.id} is set in the scene mp3d/.*does not hold it"):
        select(compose(open_nav | {"data.scenes": tmp_path}))


def test_rxr_is_chosen_by_language_and_a_test_split_is_refused(tmp_path):
    def write(**more):
        listed = [
            {
                "episode_id": str(number),
                "scene_id": "a.glb",
                "start_position": [0, 0, 0],
                "start_rotation": [0, 0, 0, 1],
                "instruction": {"instruction_text": "Go.", "instruction_id": str(70 + number), "language": language},
            }
            | more
            for number, language in enumerate(["hi-IN", "en-IN"])
        ]
        (tmp_path / "guide.json").write_text(json.dumps({"episodes": listed}))
        return {"suite": str(tmp_path / "guide.json"), "data.scenes": tmp_path}

    (tmp_path / "a.glb").touch()
    (tmp_path / "guide_gt.json").write_text(json.dumps({name: {"locations": [[0, 0, 0]]} for name in "01"}))
    with pytest.raises(InputError, match="Episode 1 has no goal"):
        select(compose(write()))
    settings = write(goals=[{"position": [1, 0, -2]}])
    selection = select(compose(settings))
    assert [(episode.id, episode.goal) for episode in selection.episodes] == [("1", (2, -1, 0))]
    attempt = Attempt(route=(Visit(0, 0, 0, 0), Visit(1, 0, 0, 0)), stopped=True, reason="")
    line = json.loads(selection.submit(tmp_path, {"1": attempt}).read_text())
    assert line == {"instruction_id": 71, "path": [[0, 0, 0], [0, 0, -1]]}
    with pytest.raises(InputError, match="It has en-IN, hi-IN"):
        select(compose(settings | {"data.languages": ["te-IN"]}))


def test_the_manual_names_only_settings_and_presets_that_exist():
    keys = re.findall(r"\b((?:mission|steps|virtual|codec|policy|planner|data)\.[a-z_.]*[a-z])\b(?<!\.md)", MANUAL)
    assert len(keys) > 15
    assert set(keys) <= set(flattened(Setup(suite="")))
    assert set(re.findall(r"--preset (\w+)", MANUAL)) <= set(PRESETS)
