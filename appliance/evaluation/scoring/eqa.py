"""Embodied questions: the files of HM-EQA and of OpenEQA, the step budget, and whether an answer is right."""

import json
import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple, Self

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, model_validator

from appliance.evaluation.episode import LETTERS, Question
from appliance.evaluation.scoring.files import Id, by_id, entries, read_json, write_text
from appliance.evaluation.scoring.tables import read_rows

MOST_CHARACTERS = 4000
_LETTER = re.compile(rf"\(?([{LETTERS}])(?:[).:](?:\s.*)?)?", re.DOTALL | re.IGNORECASE)
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def _as_list(cell: object) -> object:
    """The files hold Python's way to write a list of texts. YAML reads that too, and runs nothing."""
    if not isinstance(cell, str):
        return cell
    if re.match(r"\[\s*[\u2018\u201c]", cell):  # They would quote nothing, and a comma would cut a choice in two.
        raise ValueError("its quotes should be straight ones")
    try:
        listed = yaml.load(cell, yaml.BaseLoader) if len(cell) <= MOST_CHARACTERS else None
    except (yaml.YAMLError, RecursionError):
        listed = None
    if not isinstance(listed, list):
        raise ValueError("it should be a list such as ['Yes', 'No']")
    return listed


Texts = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Words = Annotated[Id, Field(max_length=MOST_CHARACTERS)]  # A number is an answer too.
Metres = Annotated[float, Field(allow_inf_nan=False, ge=-1e6, le=1e6)]


class Listed(NamedTuple):
    id: str
    question: Question
    scene: str = ""
    floor: int = 0


class _Row(BaseModel):
    scene: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
    question: Words
    answer: Words  # With choices, a letter.
    floor: int
    choices: Annotated[Texts, Field(max_length=len(LETTERS))] = ()
    extra_answers: Texts = ()
    label: str = ""
    question_id: Annotated[str, AfterValidator(lambda cell: re.sub(r"^(\d+)\.0$", r"\1", cell))] = (
        ""  # As pandas saves 7.
    )

    @model_validator(mode="after")
    def _answer_is_an_option(self) -> Self:
        if self.choices and option_named(self.choices, self.answer) is None:
            raise ValueError(f"`answer` is {self.answer!r:.40}, and should be the letter of one of the choices")
        return self


class _OpenEntry(BaseModel):
    question_id: Id
    question: Words
    answer: Words
    extra_answers: tuple[str, ...] | None = None
    category: str = ""


class Start(BaseModel):
    """In Habitat's axes. The angle is in radians, and positive to the left."""

    scene_floor: str
    init_x: Metres
    init_y: Metres
    init_z: Metres
    init_angle: Metres


class Prediction(BaseModel):
    """OpenEQA's form, with three more keys."""

    model_config = ConfigDict(frozen=True)

    question_id: Id
    answer: Annotated[Id | Annotated[str, Field(max_length=0)], Field(union_mode="left_to_right")] | None
    choice: str | None = None
    steps: Annotated[int, Field(ge=0, le=10**9)] | None = None
    step_budget: Annotated[int, Field(ge=1, le=10**9)] | None = None


def is_table(file: Path) -> bool:
    return file.name.lower().removesuffix(".gz").endswith(".csv")


def holds_open_questions(document: object) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and "question" in first


def read_questions(file: Path) -> list[Listed]:
    """Without a column `question_id`, the rows count from 0, as in Explore-EQA."""
    listed = []
    for number, row in enumerate(read_rows(file, _Row)):
        right = option_named(row.choices, row.answer) if row.choices else None
        answers = (row.answer, *row.extra_answers) if right is None else (right,)
        question = Question(row.question, row.choices, answers, row.label)
        listed.append(Listed(row.question_id or str(number), question, row.scene, row.floor))
    return list(by_id(((one.id, one) for one in listed), file, "question").values())


def open_questions_in(document: object, file: Path) -> list[Listed]:
    given = entries(TypeAdapter(_OpenEntry), document, file, noun="question", id_key="question_id")
    listed = (
        Listed(one.question_id, Question(one.question, (), (one.answer, *(one.extra_answers or ())), one.category))
        for one in given
    )
    return list(by_id(((one.id, one) for one in listed), file, "question").values())


def read_starts(file: Path) -> dict[str, Start]:
    return by_id(((start.scene_floor, start) for start in read_rows(file, Start)), file, "the start")


def read_predictions(file: Path) -> dict[str, Prediction]:
    listed = entries(TypeAdapter(Prediction), read_json(file), file, noun="answer", id_key="question_id")
    return by_id(((one.question_id, one) for one in listed), file, "question")


def write_predictions(file: Path, predictions: Sequence[Prediction]) -> None:
    write_text(file, json.dumps([one.model_dump() for one in predictions], indent=2))


def step_budget(area_m2: float, ratio: float) -> int:
    return max(int(math.sqrt(area_m2) * ratio), 1)


def option_named(options: Sequence[str], answer: str) -> str | None:
    """By its letter, as in "B" or "B) Yes", or else by exactly its own words. Nothing is read into a sentence."""
    if (match := _LETTER.fullmatch(answer.strip())) and (index := LETTERS.index(match[1].upper())) < len(options):
        return options[index]
    return next((option for option in options if _bare(option) == _bare(answer)), None)


def is_right(question: Question, answer: str | None, choice: str | None) -> bool:
    return option_named(question.options, choice or answer or "") in question.answers


def _bare(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_STRAIGHT_QUOTES).strip().rstrip(".").casefold()
