"""`navd score --judge`, against a provider's real SDK and a mock of its service."""

import json

from tests.evaluation.conftest import model, only_mock_keys  # noqa: F401
from tests.planner.mocks.service import Fail, use
from tests.scoring.files import navd, saved


def test_each_mark_is_shown_and_is_paid_for_once(tmp_path, model, monkeypatch, capsys):  # noqa: F811
    def score(*answers):
        saved(tmp_path, "answers.json", [{"question_id": n, "answer": text} for n, text in enumerate(answers)])
        files = "--episodes", tmp_path / "questions.json", "--predictions", tmp_path / "answers.json"
        judge = "--judge", "local", "--judge-model", "mock-model", "--judge-url", model.url
        code, printed = navd(monkeypatch, capsys, "score", *files, *judge, "--json")
        return code, json.loads(printed.out)["llm_match"], len(model.seen), printed.err

    saved(tmp_path, "questions.json", [{"question_id": n, "question": "What?", "answer": "A cat"} for n in range(2)])
    model.task += [use("give_mark", mark=5), Fail(400), use("give_mark", mark=1), use("give_mark", mark=3)]
    *figures, progress = score("A cat", "A dog")
    assert figures == [1, 1.0, 2] and "[1/2] 0: marked 5 of 5" in progress
    with (tmp_path / "answers.json.marks.jsonl").open("a") as marks:
        marks.write('\n{"version":1,"ca')  # A kill in mid-line.
    assert score("A cat", "A dog")[:3] == score("A cat", "A dog")[:3] == (0, 0.5, 3)
    assert score("A cat", "A kitten")[:3] == (0, 0.75, 4)
