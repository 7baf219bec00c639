"""Scoring a file of answers."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from appliance.evaluation.episode import Question
from appliance.evaluation.scoring.eqa import Listed, Prediction, is_right
from appliance.evaluation.scoring.files import read_text
from appliance.evaluation.scoring.judging import BEST, Judge, Mark
from appliance.evaluation.scoring.metrics import Score
from appliance.evaluation.setup import JudgeChoice

MARKS_SUFFIX = ".marks.jsonl"


class _Line(BaseModel):
    version: Literal[1] = 1
    case: str
    mark: Mark


class MarkBook:
    """The marks of a file's answers, each written beside it as it comes, so that none is paid for twice."""

    def __init__(self, predictions: Path) -> None:
        self.marks: dict[str, Mark] = {}
        self._file = predictions.with_name(predictions.name + MARKS_SUFFIX)
        for text in read_text(self._file).split("\n") if os.path.isfile(self._file) else ():  # noqa: PTH113
            with suppress(ValidationError):  # A line that a kill has cut short. Its answer is judged again.
                line = _Line.model_validate_json(text)
                self.marks[line.case] = line.mark

    def keep(self, case: str, mark: Mark) -> str:
        """Returns why it could not, which costs no figure."""
        try:
            with self._file.open("a", encoding="utf-8") as stream:
                stream.write(f"\n{_Line(case=case, mark=mark).model_dump_json()}")
        except OSError as error:
            return f"That mark is not kept for another run: cannot write {self._file}: {error.strerror}."
        return ""


def score_answer(question: Question, given: Prediction) -> Score:
    """An open answer has no figure until a judge has marked it. No answer at all is wrong."""
    share = given.steps / given.step_budget if given.steps is not None and given.step_budget else None
    if question.options:
        return Score(accuracy=float(is_right(question, given.answer, given.choice)), step_share=share)
    return Score(llm_match=None if (given.answer or "").strip() else 0.0, step_share=share)


def score_answers(
    listed: Sequence[Listed],
    predictions: Mapping[str, Prediction],
    choice: JudgeChoice,
    book: MarkBook,
    progress: Callable[[str], None],
) -> tuple[dict[str, Score], dict[str, str]]:
    """The scores, and for each answer that could not be judged, why."""
    scores = {one.id: score_answer(one.question, predictions[one.id]) for one in listed}
    unjudged: dict[str, str] = {}
    if not (to_judge := [one for one in listed if scores[one.id].success is None]):
        return scores, unjudged
    with closing(Judge(choice)) as judge:
        for number, one in enumerate(to_judge, start=1):
            answer = predictions[one.id].answer or ""
            case = _digest(judge.name, one.question.text, one.question.answers, answer)
            if (mark := book.marks.get(case)) is None:
                mark = judge.mark(one.question, answer)
                progress(f"[{number}/{len(to_judge)}] {one.id}: {mark.trouble or f'marked {mark.value} of {BEST}'}")
                if mark.trouble:
                    unjudged[one.id] = mark.trouble
                elif trouble := book.keep(case, mark):
                    progress(trouble)
            scores[one.id] = replace(scores[one.id], llm_match=mark.llm_match)
    return scores, unjudged


def _digest(*case: object) -> str:
    return hashlib.sha256(json.dumps(case).encode()).hexdigest()
