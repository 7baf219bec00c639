"""`navd score`."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from appliance.cli.common import emit, json_option, note, printable
from appliance.cli.scene import habitat_option
from appliance.errors import InputError

if TYPE_CHECKING:
    from appliance.evaluation.episode import Task
    from appliance.evaluation.scoring.eqa import Listed, Prediction
    from appliance.evaluation.scoring.metrics import Score

Decorated = TypeVar("Decorated", bound=Callable[..., Any])

_FILE = click.Path(path_type=Path)


def judge_options(command: Decorated) -> Decorated:
    for flag, key, metavar, text in (
        ("--judge-url", "base_url", "URL", "Where its API is."),
        ("--judge-model", "model", "MODEL", "The judge's model."),
        ("--judge", "provider", "PROVIDER", "For open questions: whose model marks the answers."),
    ):
        command = click.option(flag, f"judge__{key}", metavar=metavar, help=text)(command)
    return command


@click.command()
@click.option("--episodes", required=True, type=_FILE, metavar="FILE", help="A benchmark's episodes or questions.")
@click.option("--predictions", required=True, type=_FILE, metavar="FILE", help="In that benchmark's format.")
@click.option("--graphs", type=_FILE, metavar="DIR", help="For R2R: the connectivity files.")
@click.option("--ground-truth", type=_FILE, metavar="FILE", help="For CE. Default: the _gt file beside the episodes.")
@click.option("--scenes", type=_FILE, metavar="DIR", help="For Habitat's episodes: where each scene_id starts.")
@habitat_option
@judge_options
@click.option("--subset", is_flag=True, help="Score only the episodes that both files have.")
@click.option("--per-episode", type=_FILE, metavar="FILE", help="Write each episode's figures here, as JSON.")
@json_option
def command(
    episodes: Path,
    predictions: Path,
    graphs: Path | None,
    ground_truth: Path | None,
    scenes: Path | None,
    subset: bool,
    per_episode: Path | None,
    as_json: bool,
    **judge: str | None,
) -> None:
    """Score predicted routes or answers as the benchmarks do."""
    from appliance.evaluation.scoring.files import write_text
    from appliance.evaluation.scoring.metrics import OF_A_QUESTION, summarise
    from appliance.evaluation.scoring.submission import score_files

    if per_episode and per_episode.resolve() in (
        file.resolve() for file in (episodes, predictions, ground_truth) if file
    ):
        raise InputError(f"--per-episode would overwrite the input {per_episode}.", remedy="Name another file.")
    unjudged: dict[str, str] | None = None  # None unless they are questions.

    def answers(listed: "Sequence[Listed]", given: "Mapping[str, Prediction]") -> "dict[str, Score]":
        from appliance.evaluation.scoring.answers import MarkBook, score_answers
        from appliance.evaluation.setup import JudgeChoice

        nonlocal unjudged
        choice = JudgeChoice.model_validate({key.removeprefix("judge__"): value for key, value in judge.items()})
        marked, unjudged = score_answers(
            listed, given, choice, MarkBook(predictions), lambda line: note(printable(line))
        )
        return marked

    with ExitStack() as stack:
        geodesics = None
        if scenes:
            from appliance.evaluation.scoring.geodesics import HabitatGeodesics

            geodesics = stack.enter_context(closing(HabitatGeodesics(scenes)))
        scores = score_files(
            episodes,
            predictions,
            graphs=graphs,
            ground_truth=ground_truth,
            geodesics=geodesics,
            subset=subset,
            answers=answers,
        )
    if stranded := [name for name, score in scores.items() if score.sr is not None and score.ne_m is None]:
        note(f"Episode {stranded[0]} ends cut off from its goal; {len(stranded):,} do. They fail, and have no NE.")
    if per_episode:
        figures = {name: score.figures() for name, score in scores.items()}
        write_text(per_episode, json.dumps({"version": 1, "episodes": figures}))
    summary = summarise(scores.values())
    if unjudged is not None:
        for name, why in list(unjudged.items())[:1]:
            note(printable(f"Not judged, and not in LLM-Match: {len(unjudged):,}. The first, question {name}: {why}"))
        figures_only = {key: summary.get(key) for key in ("episodes", *OF_A_QUESTION)}
        listed = [{"id": name, "reason": why} for name, why in unjudged.items()]
        emit(as_json, {**figures_only, "unjudged": listed}, _table(figures_only, "question"))
        sys.exit(bool(unjudged))
    if summary["sr"] is None:
        note("NE, OSR, SR, SPL and SDTW need distances through the scenes: add --scenes DIR.")
    emit(as_json, summary, _table(summary, "route"))


def _table(summary: dict[str, float | None], task: "Task") -> str:
    from appliance.evaluation.scoring.figures import FIGURES_OF

    cells = {"Episodes": f"{summary['episodes']:,}"}
    for key, figure in FIGURES_OF[task].items():
        if key in summary:
            value = summary[key]
            cells[figure.title] = "-" if value is None else f"{value * (100 if figure.is_fraction else 1):.2f}"
    return "\n".join(
        "  ".join(f"{cell:>{max(len(heading), 8)}}" for heading, cell in zip(cells, row, strict=True))
        for row in (cells, cells.values())
    )
