"""Records, resuming, failures, the report and the comparison."""

import json
import math
import random
import re
import subprocess

import pytest
from scipy import stats

from appliance.errors import InputError, NavdError
from appliance.evaluation.composing import compose
from appliance.evaluation.runs import comparison
from appliance.evaluation.runs.cap import Cap
from appliance.evaluation.runs.cluster import Cluster
from appliance.evaluation.runs.runner import evaluate, reread
from appliance.evaluation.runs.statistics import mean_interval, rate_interval
from appliance.evaluation.runs.store import Store
from appliance.evaluation.scoring.submission import score_files
from appliance.evaluation.ways.steps.way import StepWay
from appliance.planner.spending.settings import HostSettings, Price
from tests.daemon.rig import NAVD
from tests.engines.support import navd
from tests.evaluation.building import ROUND, arguments, play, records_in, write_building
from tests.planner.host import wait_for
from tests.planner.mocks.service import Fail, Hang, Say, use

STOP = use("terminate_episode", achieved=True)


@pytest.fixture
def near(tmp_path):
    """Three episodes that a stop on the spot succeeds in."""
    return write_building(tmp_path / "my data", ("ab", "One.", "Two."), ("ba", "Three.")) | {"way": "steps"}


def test_a_provider_failure_is_counted_shown_and_played_again(tmp_path, near, model):
    model.task += [STOP, Fail(400, "out of credit"), STOP]
    summary, _ = play(tmp_path / "run", near | model.settings)
    assert (summary["episodes"], summary["sr"], summary["without_failures"]["sr"]) == (3, pytest.approx(2 / 3), 1)
    assert summary["failures"] == {"provider": 1, "policy": 0, "crash": 0}
    assert [(each["id"], "out of credit" in each["reason"]) for each in summary["failed"]] == [("0_1", True)]
    assert "out of credit" in (tmp_path / "run" / "report.html").read_text()

    model.task += [STOP]
    summary, records = play(tmp_path / "run", near | model.settings)
    assert (summary["sr"], summary["failed"], summary["failures_played_again"], len(model.seen)) == (1, [], 1, 4)
    assert records[1].failed_before[0].failure == "provider"
    assert summary["tokens"] == model.billed


def test_no_episode_begins_past_the_cap_and_a_higher_one_goes_on(tmp_path, near, model):
    (prices := tmp_path / "prices.toml").write_text("[prices.mock-model]\ninput = 1e6\noutput = 1e6\ncache_write = 1e6")
    command = "eval", *arguments(near | model.settings), "--out", tmp_path / "run", "--prices", prices, "--max-usd"
    model.task += [STOP] * 3
    for _ in range(2):  # What the first command spent counts in the second.
        summary = navd(*command, 1, expect=1)
        assert (summary["unplayed"], len(model.seen)) == (2, 1) and "cap of $1.00" in summary["spending"]["stop"]
    spent_usd = navd(*command, 1e9)["spending"]["usd"]
    assert (spent_usd, len(model.seen)) == (model.billed["input_tokens"] + model.billed["output_tokens"], 3)
    assert "dearer has no price" in navd(*command, 1, "--set", "planner.model=dearer", expect=2)["error"]


def test_a_cap_that_cannot_be_counted_or_has_no_model_to_count_is_no_cap(tmp_path, near, model):
    settings = HostSettings(prices={"mock-model": Price(input=1, output=1)})
    with pytest.raises(InputError, match="asks no model"):
        Cap(5, settings, compose(near))
    cap, (record, *_) = Cap(5, settings, compose(near | model.settings)), play(tmp_path / "run", near)[1]
    cap.count(record.model_copy(update={"attempt": record.attempt.model_copy(update={"turns": 3})}))
    assert "cannot be counted" in cap.objection()


def test_navgpt_does_not_succeed_beside_the_goal_by_replying_nonsense(tmp_path, near, model):
    model.task += [Say(text="A wall.")] * 11  # Eight captions, and three replies with no decision.
    navgpt = {"planner.name": "navgpt", "planner.provider": "local", "planner.captions.model": "mock-model"}
    summary, (record,) = play(tmp_path / "run", near | model.settings | navgpt | {"episodes": 1})
    assert "no usable reply" in record.attempt.reason
    assert (summary["osr"], summary["sr"], summary["failed"]) == (1, 0, [])


def test_a_run_gives_up_after_five_failures_in_a_row(tmp_path, model):
    settings = write_building(tmp_path / "data", ("ab", *"abcdefg")) | {"way": "steps"}
    summary, _ = play(tmp_path / "run", settings | model.settings)
    assert (summary["failures"]["provider"], summary["unplayed"]) == (5, 2)


def test_a_failing_vla_and_a_crash_cost_only_their_episode(tmp_path, near, vla, monkeypatch):
    settings = near | vla((1.0, 0.0), "Out of memory.")[1] | {"control": "blank_frames", "episodes": 2}
    real = StepWay.play
    monkeypatch.setattr(StepWay, "play", lambda way, errand, seed: real(way, errand, seed) if seed else 1 / 0)
    summary, (crashed, failed) = play(tmp_path / "run", settings)
    assert (summary["failures"], summary["sr"]) == ({"provider": 0, "policy": 1, "crash": 1}, 0)
    assert "ZeroDivisionError" in crashed.attempt.reason
    assert "Out of memory." in failed.attempt.reason
    assert failed.score.length_m == pytest.approx(0.25)


def test_a_killed_run_goes_on_from_its_records(tmp_path, near, model):
    out = tmp_path / "my run"
    command = ["eval", *arguments(near | model.settings), "--out", str(out)]
    model.task += [STOP, Hang(), STOP, STOP]
    with subprocess.Popen([*NAVD, *command], stderr=subprocess.DEVNULL) as first:
        try:
            wait_for(lambda: len(model.seen) == 2 or first.poll() is not None, 300)
            assert (reread(out)["episodes"], reread(out)["unplayed"]) == (1, 2)
            with pytest.raises(NavdError, match="Another `navd eval`"):
                evaluate(compose(near | model.settings), out)
        finally:
            first.kill()
    kept = (out / "episodes" / "0_0.json").read_bytes()
    summary = navd(*command)
    assert (summary["episodes"], summary["sr"], summary["contacts"], len(model.seen)) == (3, 1, 0, 4)
    assert {"length_m", "ne_m", "osr", "spl", "ndtw"} < set(summary)
    assert (out / "episodes" / "0_0.json").read_bytes() == kept


def test_records_of_other_settings_or_other_data_are_never_mixed_in(tmp_path, near, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = evaluate(compose(near | {"episodes": 1}))
    assert evaluate(compose(near))["folder"] == first["folder"] != evaluate(compose(near | {"seed": 1}))["folder"]
    out = tmp_path / first["folder"]
    with pytest.raises(InputError, match=r"steps\.turn_deg was 15\.0, and is now 30\.0"):
        play(out, near | {"steps.turn_deg": 30})
    with pytest.raises(InputError, match="holds files, but no run"):
        play(tmp_path / "my data", near)
    write_building(tmp_path / "my data", ("ab", "One.", "Changed."))
    with pytest.raises(InputError, match="Episode 0_1 is not the one"):
        play(out, near)
    assert len(records_in(out)) == 3


def test_the_report_draws_each_route_and_keeps_text_as_text(tmp_path):
    markup = '<script>alert("x")</script>'
    settings = write_building(tmp_path / "data", ("abcd", ROUND, markup)) | {"way": "steps"}
    play(tmp_path / "run", settings)
    page = (tmp_path / "run" / "report.html").read_text()
    refused, walked = re.findall(r'class="route" d="M([^"]*)"', page)
    assert (refused, walked[:10], walked[-10:]) == ("1.00 -1.00", "1.00 -1.00", "1.00 -4.00")
    assert "<script" not in page
    assert "&lt;script&gt;" in page


def test_an_id_cannot_lead_out_of_the_folder(tmp_path, near):
    (file := tmp_path / "my data" / "R2R.json").write_text(file.read_text().replace('_id": 0', '_id": "../../x"'))
    _, records = play(tmp_path / "run", near)
    assert [record.episode.id for record in records] == ["../../x_0", "../../x_1", "1_0"]
    assert len(list((tmp_path / "run" / "episodes").iterdir())) == 3


def test_the_prediction_file_scores_as_the_run_did(tmp_path):
    settings = write_building(tmp_path, ("abcd", "One.", "Two."), ("ebc", "Three."))
    summary, records = play(tmp_path / "run", settings | {"data.world": None, "planner.name": "random"})
    scores = score_files(tmp_path / "R2R.json", tmp_path / summary["predictions"], graphs=tmp_path)
    assert scores == {record.episode.id: record.score for record in records}


def test_a_comparison_pairs_episodes_and_names_what_differs(tmp_path):
    turned = "turn left 90 degrees"
    settings = write_building(tmp_path / "data", ("abcd", ROUND), ("ba", turned), ("ab", "walk 2 m")) | {"way": "steps"}
    play(tmp_path / "a", settings)
    _, records = play(tmp_path / "b", settings | {"control": "other_instruction", "episodes": 2})
    assert [record.episode.errand.instruction for record in records] == [turned, ROUND]
    found = navd("eval", "compare", tmp_path / "a", tmp_path / "b")
    assert (found["episodes"], found["unpaired"], found["settings"]) == (
        2,
        [1, 0],
        {"control": ["none", "other_instruction"]},
    )
    assert (found["only_first_succeeded"], found["figures"]["sr"]["difference"]) == (["0_0", "1_0"], -1)
    assert found["figures"]["sr"]["interval"] == [-1, 1]  # Two episodes prove nothing.
    assert found["sr_p_value"] == pytest.approx(stats.binomtest(0, 2).pvalue)

    play(tmp_path / "c", write_building(tmp_path / "other", ("ba", turned)) | {"way": "steps"})
    with pytest.raises(InputError, match="Episode 0_0 has another start or goal"):
        comparison.compare(tmp_path / "a", tmp_path / "c")


def test_workers_cannot_share_a_vla_service(tmp_path, near):
    with pytest.raises(InputError, match="cannot share it"):
        evaluate(compose(near | {"policy.url": "http://127.0.0.1:1"}), tmp_path / "run", Cluster(workers=2))


def test_an_older_record_opens_and_a_newer_one_is_named(tmp_path, near):
    _, records = play(tmp_path / "run", near | {"episodes": 1})
    file = tmp_path / "run" / "episodes" / "0_0.json"
    file.write_text(file.read_text().replace('"episode":{', '"episode":{"instruction_id":"",'))
    assert "instruction_id" in file.read_text() and records_in(tmp_path / "run") == records
    file.write_text(json.dumps(json.loads(file.read_text()) | {"version": 2}))
    with pytest.raises(InputError, match=r"0_0\.json: `version`"):
        Store(tmp_path / "run").records(Store(tmp_path / "run").run())


def test_intervals_are_the_textbooks_and_telling_a_route_again_does_not_narrow_them():
    draw = random.Random(0)
    values = [draw.gauss(5, 2) for _ in range(40)]
    student = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_interval(list(enumerate(values))) == pytest.approx(student)
    assert mean_interval(list(enumerate(values)) * 3) == pytest.approx(student)
    for successes in (0, 13, 40):
        outcomes = [(route, float(route < successes)) for route in range(40)]
        wilson = stats.binomtest(successes, 40).proportion_ci(method="wilson")
        assert rate_interval(outcomes) == pytest.approx(wilson)
        assert rate_interval(outcomes * 3) == pytest.approx(wilson)
    assert mean_interval([(0, math.pi)]) is None
