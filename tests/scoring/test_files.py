"""Files as spreadsheets save them, files past a limit, and files that are anything at all."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.errors import InputError
from appliance.evaluation.episode import Question
from appliance.evaluation.scoring import eqa, graphs, r2r, vlnce
from appliance.evaluation.scoring.files import MOST_STEPS
from appliance.evaluation.scoring.submission import score_files
from tests.engines.fuzzing import QUICK, mutations
from tests.scoring.files import ce_episodes, ce_steps, ce_truth, connectivity, line, r2r_paths, r2r_predictions, saved

QUESTIONS = """scene,floor,question,choices,answer,question_id\nflat-1,0,Is it on?,"['Yes, it is', 'No']",A,7\n"""
POSES = "scene_floor,init_x,init_y,init_z,init_angle\nflat-1_0,-2.25,0.125,3,1.5\n"
GOAL = {"object_category": "bed", "view_points": [{"agent_state": {"position": line(5)[-1]}}]}
SPLITS = [
    {"episodes": r2r_paths(), "predictions": r2r_predictions(), "hall_connectivity": connectivity()},
    {
        "episodes": ce_episodes(),
        "predictions": {name: ce_steps(line(0.25)) for name in "01"},
        "episodes_gt": ce_truth(),
    },
    {
        "episodes": {"episodes": [ce_episodes()["episodes"][0] | {"instruction": "", "goals": [GOAL]}]},
        "predictions": {"hall-0": ce_steps(line(0.25))},
    },
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("any files")


def table(folder, text):
    (file := folder / "table.csv").write_bytes(text.encode(errors="replace"))
    return file


def scored(folder, split):
    for name, document in split.items():
        (folder / f"{name}.json").write_text(json.dumps(document))
    return score_files(folder / "episodes.json", folder / "predictions.json", graphs=folder)


@pytest.mark.parametrize(
    "text",
    [
        "Start poses,,,,\r\n,,,,\r\n" + POSES,
        "sep=;\n" + POSES.replace(",", ";").replace(".", ","),
        POSES.replace(",", "\t").replace("init_x", "Init X"),
    ],
    ids=["a title", "decimal commas", "tabs"],
)
def test_a_table_as_a_spreadsheet_saves_it(folder, text):
    assert eqa.read_starts(table(folder, text)) == eqa.read_starts(table(folder, POSES))


def test_an_error_counts_the_lines_of_a_title_too(folder):
    with pytest.raises(InputError, match="line 3: `init_x`"):
        eqa.read_starts(table(folder, "Start poses\n" + POSES.replace("-2.25", "n/a")))


def test_an_id_may_be_saved_as_a_fraction_and_curly_quotes_cut_no_choice_in_two(folder):
    (one,) = eqa.read_questions(table(folder, QUESTIONS.replace(",7", ",7.0")))
    assert (one.id, one.question.options) == ("7", ("Yes, it is", "No"))
    with pytest.raises(InputError, match="straight"):
        eqa.read_questions(table(folder, QUESTIONS.replace("'Yes, it is'", "\u2018Yes, it is\u2019")))


def test_an_answer_is_right_however_its_accents_and_apostrophes_are_typed():
    right = "It's the caf\u00e9"
    assert eqa.is_right(Question("Where?", ("No", right), (right,)), "it\u2019s the cafe\u0301.", None)


def test_a_path_or_a_graph_past_its_limit_is_refused(folder, monkeypatch):
    with pytest.raises(InputError, match="at most 20,000"):
        scored(folder, SPLITS[0] | {"predictions": r2r_predictions("a" * (MOST_STEPS + 1))})
    with pytest.raises(InputError, match="at most 20000"):
        r2r.read_episodes(saved(folder, "long.json", [r2r_paths()[0] | {"path": ["a"] * (MOST_STEPS + 1)}]))
    episodes = vlnce.episodes_in(ce_episodes(), folder)
    with pytest.raises(InputError, match="at most 20000"):
        vlnce.read_predictions(saved(folder, "long.json", {"0": ce_steps(line(0)) * MOST_STEPS}), episodes)
    monkeypatch.setattr(graphs, "MOST_VIEWPOINTS", 6)
    with pytest.raises(InputError, match="7 viewpoints"):
        scored(folder, SPLITS[0])


@pytest.mark.parametrize("split", SPLITS, ids=["R2R", "R2R-CE", "ObjectNav"])
def test_any_split_is_scored_or_refused(folder, split):
    @QUICK
    @given(mutations(split, keeps_keys=True))
    def check(changed):
        with suppress(InputError):
            json.dumps([score.figures() for score in scored(folder, changed).values()], allow_nan=False)

    assert scored(folder, split)
    check()


@QUICK
@given(
    st.sampled_from([QUESTIONS, POSES]),
    st.integers(0, 100),
    st.integers(0, 9),
    st.text("\"',;\t\r\n[]{}*&!:\0 aé7", max_size=6),
)
def test_any_table_is_read_or_refused(folder, text, at, lost, added):
    with suppress(InputError):
        read = eqa.read_questions if text == QUESTIONS else eqa.read_starts
        assert read(table(folder, text[:at] + added + text[at + lost :]))


def test_goals_in_another_case_do_not_pass_for_a_test_split(folder):
    (file := folder / "capital.json").write_text(json.dumps(ce_episodes()).replace('"goals"', '"Goals"'))
    with pytest.raises(InputError, match="`goals` should be in lower case"):
        vlnce.read_episodes(file)
