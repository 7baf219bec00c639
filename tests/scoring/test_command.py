"""`navd score`, on each benchmark's files."""

import gzip
import json
import math
from functools import partial

import pytest

from appliance.evaluation.bench import score as bench
from appliance.evaluation.bench.result import Options
from appliance.evaluation.scoring import files, r2r, vlnce
from appliance.evaluation.scoring.submission import score_files
from tests.scoring.files import (
    ce_episodes,
    ce_steps,
    ce_truth,
    connectivity,
    line,
    navd,
    r2r_paths,
    r2r_predictions,
    saved,
)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my données"
    folder.mkdir()
    saved(folder, "hall_connectivity.json", connectivity())
    saved(folder, "r2r.json", r2r_paths())
    saved(folder, "r2r_walks.json", r2r_predictions())
    for kind in ("ce", "rxr"):
        saved(folder, f"{kind}.json", ce_episodes(rxr=kind == "rxr"))
        saved(folder, f"{kind}_gt.json", ce_truth())
    saved(folder, "ce_walks.json", {"0": ce_steps(line(5)), "1": ce_steps(line(1))})
    lines = [json.dumps({"instruction_id": number, "path": line(metres)}) for number, metres in ((99, 1), (100.0, 5))]
    (folder / "rxr_walks.json").write_text("\n".join(lines))
    return folder


@pytest.fixture
def score(folder, monkeypatch, capsys):
    def run(kind, *more, code=0):
        names = "--episodes", folder / f"{kind}.json", "--predictions", folder / f"{kind}_walks.json"
        actual, printed = navd(monkeypatch, capsys, "score", *names, "--graphs", folder, "--json", *more)
        assert actual == code, printed
        return json.loads(printed.out)

    return run


def test_a_graph_run(score, folder):
    half = math.exp(-(2 + 4) / (3 * 4))  # c and d are matched to b.
    expected = {
        "episodes": 2,
        "length_m": 4,
        "ne_m": 2,
        "osr": 0.5,
        "sr": 0.5,
        "spl": 0.5,
        "ndtw": (1 + half) / 2,
        "sdtw": 0.5,
    }
    assert score("r2r", "--per-episode", folder / "each.json") == pytest.approx(expected)
    assert files.read_json(folder / "each.json")["episodes"]["7_1"]["ndtw"] == pytest.approx(half)


def test_distances_follow_the_edges_and_skip_viewpoints_that_are_left_out(score, folder):
    saved(folder, "r2r.json", [r2r_paths()[0] | {"path": list("fed")}])
    saved(folder, "r2r_walks.json", r2r_predictions("fedcba", "fedcba"))
    assert score("r2r")["ne_m"] == 6
    saved(folder, "r2r.json", [r2r_paths()[0] | {"path": list("abcdef")}])
    saved(folder, "r2r_walks.json", r2r_predictions("a", "a"))
    assert score("r2r")["ne_m"] == 13  # f is 1 m away, through the wall.


def test_navgpts_own_prediction_format(score, folder):
    expected = score("r2r")
    walks = {"7_0": [["a"], ["b"], ["c", "d"]], "7_1": [["a"], [], ["b"]]}
    saved(folder, "r2r_walks.json", [{"instr_id": name, "trajectory": steps} for name, steps in walks.items()])
    assert score("r2r") == expected


@pytest.mark.parametrize("kind", ["ce", "rxr"])
def test_without_the_scenes_a_continuous_run_has_only_length_and_ndtw(score, kind):
    short = math.exp(-sum(step / 4 for step in range(17)) / (3 * 21))
    unknown = dict.fromkeys(["ne_m", "osr", "sr", "spl", "sdtw"])
    assert score(kind) == unknown | {"episodes": 2, "length_m": 3, "ndtw": pytest.approx((1 + short) / 2)}


@pytest.mark.parametrize("kind", ["ce", "rxr"])
def test_written_predictions_are_in_the_official_format_and_read_back(folder, kind):
    episodes, file = vlnce.read_episodes(folder / f"{kind}.json"), folder / "out.gz"
    assert episodes[0].start_yaw_rad == pytest.approx(math.pi / 2)
    positions = [line(0)[0], *line(5)]
    walks = {name: vlnce.Walk(positions, name == "0", [0.25] * len(positions)) for name in "01"}
    vlnce.write_predictions(file, episodes, walks)
    text = gzip.decompress(file.read_bytes())
    if kind == "rxr":
        assert list(map(json.loads, text.splitlines())) == [{"instruction_id": n, "path": line(5)} for n in (99, 100)]
    else:
        assert json.loads(text)["0"][-1] == {"position": line(5)[-1], "heading": 0.25, "stop": True}

    def down_the_hall(episode, positions):
        return list(map(partial(math.dist, episode.goal), positions))

    scores = score_files(folder / f"{kind}.json", file, geodesics=down_the_hall)
    assert [scores[name].spl for name in "01"] == [1, kind == "rxr"]  # RxR's format has no stop.


def test_written_graph_predictions_read_back(folder):
    r2r.write_predictions(folder / "out.json", {"7_0": [("a", 0.5, 0.0), ("b", 1.5, 0.0)]})
    assert files.read_json(folder / "out.json") == [{"instr_id": "7_0", "trajectory": [["a", 0.5, 0], ["b", 1.5, 0]]}]
    assert r2r.read_predictions(folder / "out.json") == {"7_0": ["a", "b"]}


@pytest.mark.parametrize("kind", ["r2r", "ce", "rxr"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(score, folder, kind, encoding):
    expected = score(kind)
    for file in folder.iterdir():
        file.write_text(file.read_text("utf-8") + "\n\n", encoding, newline="\r\n")
    assert score(kind) == expected


def test_a_part_of_a_split_is_scored_only_when_asked(score, folder):
    saved(folder, "r2r_walks.json", r2r_predictions()[:1])
    refusal = score("r2r", code=2)
    assert "no prediction for episode 7_1" in refusal["error"] and "--subset" in refusal["remedy"]
    assert score("r2r", "--subset")["episodes"] == 1
    saved(folder, "r2r_walks.json", [r2r_predictions()[0] | {"instr_id": "8_0"}])
    assert "predicts episode 8_0" in score("r2r", "--subset", code=2)["error"]


def graph_walk(trajectory):
    return [r2r_predictions()[0], {"instr_id": "7_1", "trajectory": trajectory}]


def ce_walk(steps):
    return {"0": ce_steps(line(5)), "1": steps}


def without(document, key):
    return {name: value for name, value in document.items() if name != key}


@pytest.mark.parametrize(
    ("name", "document", "words"),
    [
        ("r2r_walks", r2r_predictions(second="ac"), ["7_1", "from a to c", "no edge"]),
        ("r2r_walks", r2r_predictions(second="ag"), ["7_1", "viewpoint g", "not in the graph"]),
        ("r2r_walks", r2r_predictions(second="bc"), ["7_1", "begins at b", "the start, a"]),
        ("r2r_walks", graph_walk([]), ["7_1", "is empty"]),
        ("r2r_walks", graph_walk(["a", "b"]), ["7_1", "trajectory.0", "[viewpoint, heading, elevation]"]),
        ("r2r_walks", [*r2r_predictions(), r2r_predictions()[1]], ["7_1 twice"]),
        ("r2r_walks", [{"trajectory": []}], ["entry 1", "`instr_id` is missing"]),
        ("r2r_walks", ce_walk([]), ["no list of episodes"]),
        ("r2r", [r2r_paths()[0] | {"scan": "attic"}], ["7_0", "attic", "no graph"]),
        ("r2r", [r2r_paths()[0] | {"scan": "../hall"}], ["path 7", "`scan`"]),
        ("r2r", [r2r_paths()[0] | {"path": ["a"]}], ["7_0", "no goal", "test split"]),
        ("r2r", [r2r_paths()[0] | {"path": ["a", "z"]}], ["7_0", "reference path", "viewpoint z"]),
        ("hall_connectivity", connectivity()[:-1], ["viewpoint a", "7 entries for 6"]),
        ("hall_connectivity", [one | {"included": False} for one in connectivity()], ["7_0", "not in the graph"]),
        ("ce_walks", ce_walk(ce_steps(line(5)[1:])), ["Episode 1", "0.25 m from the start"]),
        ("ce_walks", ce_walk(ce_steps([[1, math.nan, 0]])), ["episode 1", "0.position.1", "finite"]),
        ("ce_walks", ce_walk(ce_steps([[1, 0]])), ["episode 1", "0.position"]),
        ("ce_walks", ce_walk(ce_steps(line(0)) + ce_steps(line(1))), ["episode 1", "after its stop"]),
        ("ce_walks", ce_walk([]), ["episode 1", "at least 1"]),
        ("ce_walks", r2r_predictions(), ["R2R-CE's format"]),
        ("ce_gt", without(ce_truth(), "1"), ["Episode 1", "not in the ground truth", "same split"]),
        ("ce_gt", ce_truth() | {"1": {"locations": line(5)[8:]}}, ["Episode 1", "2.00 m from the start"]),
        ("ce", {"episodes": [without(one, "goals") for one in ce_episodes()["episodes"]]}, ["Episode 0", "no goal"]),
        ("ce", {"episodes": [without(ce_episodes()["episodes"][1], "scene_id")]}, ["episode 1", "`scene_id`"]),
        ("rxr_walks", '{"instruction_id": 5, "path": [[1, 0.1, 0]]}', ["instruction 5", "same split"]),
        ("rxr_walks", '{"instruction_id": 99, "path": [[1, 0.1, 0]]}\n{"instr', ["line 2", "not valid JSON"]),
        ("ce_walks", '{"0": [], "0": []}', ["0 twice"]),
    ],
)
def test_an_error_names_the_episode_and_the_cause(score, folder, name, document, words):
    (folder / f"{name}.json").write_text(document if isinstance(document, str) else json.dumps(document))
    refusal = score(name.replace("hall", "r2r").partition("_")[0], code=2)
    assert all(word in f"{refusal['error']} {refusal['remedy']}" for word in words), refusal


def test_a_missing_scene(score, folder):
    error = score("ce", "--scenes", folder, code=2)["error"]
    assert "Episode 0" in error and "mp3d/hall/hall.glb" in error


def test_files_that_cannot_be_read(score, folder, monkeypatch):
    (folder / "cut.json.gz").write_bytes(gzip.compress(json.dumps(ce_truth()).encode())[:-20])
    assert "Cannot read" in score("ce", "--ground-truth", folder / "cut.json.gz", code=2)["error"]
    (folder / "ce_gt.json").unlink()
    assert "--ground-truth" in score("ce", code=2)["remedy"]
    monkeypatch.setattr(files, "MAX_BYTES", 100)
    assert "holds over" in score("r2r", code=2)["error"]


def test_the_predictions_are_never_overwritten(score, folder):
    assert "overwrite" in score("r2r", "--per-episode", folder / "r2r_walks.json", code=2)["error"]
    assert score("r2r")["episodes"] == 2


def test_the_benchmark_scores_a_whole_split(tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "SIZES", {"": 1})
    wall, cpu, memory = bench.run(Options(tmp_path, print, trials=1))
    assert wall.method.startswith("2,349 ") and cpu.ours > 0 and memory.ours > 10
