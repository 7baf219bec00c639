"""`navd eval`."""

import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from appliance.cli.common import caption_options, emit, json_option, note, printable
from appliance.cli.scene import habitat_option
from appliance.cli.score import judge_options
from firmware_bridge.bodies import BODIES

if TYPE_CHECKING:
    from appliance.evaluation.runs.record import Record

_PATH = click.Path(path_type=Path)
_CAPTIONS = {
    "caption_provider": "planner.captions.provider",
    "caption_model": "planner.captions.model",
    "caption_url": "planner.captions.base_url",
}
MOST_LISTED = 10

Decorated = TypeVar("Decorated", bound=Callable[..., Any])


def _setting(flag: str, key: str, **more: Any) -> Callable[[Decorated], Decorated]:
    """A flag that is short for `--set KEY=VALUE`."""
    return click.option(flag, key.replace(".", "__"), **more)


@click.group(invoke_without_command=True)
@_setting("--suite", "suite", metavar="NAME|FILE", help="A built-in suite, or a benchmark's file.")
@_setting("--preset", "preset", metavar="NAME", help="A NavGPT-3 experiment, with its authors' settings.")
@_setting("--episodes", "episodes", type=int, metavar="N", help="Only the first N.")
@_setting("--seed", "seed", type=int, metavar="N", help="Draws a built-in suite's layouts, and all noise. Default: 0.")
@_setting("--way", "way", metavar="NAME", help="How to move. Default: virtual, unless the suite has its own.")
@_setting("--robot", "robot", type=click.Choice(list(BODIES)), help="Default: go2.")
@_setting("--planner", "planner.name", metavar="NAME", help="offline, none (the VLA alone), navgpt, or a provider.")
@_setting("--model", "planner.model", metavar="MODEL", help="The planner's model.")
@_setting("--base-url", "planner.base_url", metavar="URL", help="Where its API is.")
@_setting("--provider", "planner.provider", metavar="NAME", help="For NavGPT: whose model reasons.")
@caption_options
@_setting("--engine", "policy.engine", type=_PATH, metavar="DIR", help="The VLA: an engine, or a bundle.")
@_setting("--scenes", "data.scenes", type=_PATH, metavar="DIR", help="For Habitat: where scenes' paths start.")
@_setting("--ground-truth", "data.ground_truth", type=_PATH, metavar="FILE", help="For CE. Default: the _gt file.")
@_setting("--graphs", "data.graphs", type=_PATH, metavar="DIR", help="For R2R: the connectivity files.")
@_setting("--world", "data.world", type=_PATH, metavar="FILE", help="For R2R: a ROS map to walk in, not the graph.")
@_setting("--observations", "data.observations", type=_PATH, metavar="DIR", help="For NavGPT on R2R: its stored ones.")
@_setting("--workspace", "workspace.folder", type=_PATH, metavar="DIR", help="Notes and skills, which stay frozen.")
@_setting("--start-poses", "data.start_poses", type=_PATH, metavar="FILE", help="For a table of questions.")
@_setting("--profile", "questions.profile", metavar="NAME", help="For questions: quality (default) or efficient.")
@judge_options
@habitat_option
@click.option("--set", "others", multiple=True, metavar="KEY=VALUE", help="Any setting that `navd eval list` shows.")
@click.option("--workers", type=click.IntRange(1, 4096), metavar="N", help="Play N episodes at once, on Ray.")
@click.option("--ray", "address", metavar="ADDRESS", help="Use this running Ray cluster, such as `auto`.")
@click.option("--gpus", type=click.FloatRange(0, 1), default=0.0, help="Each worker's share of a GPU.")
@click.option("--max-usd", type=click.FloatRange(0, 1e9), metavar="USD", help="Begin no episode once this is spent.")
@click.option("--prices", type=_PATH, metavar="FILE", help="For --max-usd: the models' prices, as in planner.toml.")
@click.option("--out", type=_PATH, metavar="DIR", help="The run's folder. Default: one under navd-eval.")
@json_option
@click.pass_context
def command(
    context: click.Context,
    /,
    others: tuple[str, ...],
    workers: int | None,
    address: str | None,
    gpus: float,
    max_usd: float | None,
    prices: Path | None,
    out: Path | None,
    as_json: bool,
    **flags: object,
) -> None:
    """Run and score episodes. The same command again goes on where it stopped, and plays failures again."""
    if context.invoked_subcommand:
        return
    from appliance.evaluation.composing import compose, read_setting
    from appliance.evaluation.runs.cap import Cap
    from appliance.evaluation.runs.cluster import Cluster
    from appliance.evaluation.runs.runner import evaluate
    from appliance.planner.spending.settings import load_settings

    given = {_CAPTIONS.get(key, key.replace("__", ".")): value for key, value in flags.items() if value is not None}
    given |= dict(map(read_setting, others))
    if "suite" not in given:
        raise click.UsageError("Missing option '--suite'. `navd eval list` shows the built-in ones.")
    if (max_usd is None) != (prices is None) or math.isnan(max_usd or 0):
        raise click.UsageError("A cap takes both --max-usd with a number, and --prices.")
    setup = compose(given)
    cap = Cap(max_usd, load_settings(prices, prices.parent), setup) if prices and max_usd is not None else None
    cluster = Cluster(workers, address, gpus) if address or gpus or (workers or 1) > 1 else None
    summary = evaluate(setup, out, cluster, _show_progress, cap=cap)
    emit(as_json, summary, _describe(summary))
    sys.exit(bool(summary["failed"] or summary["unplayed"] or summary["unjudged"] or not summary["episodes"]))


@command.command()
@click.argument("folder", type=_PATH)
@json_option
def report(folder: Path, as_json: bool) -> None:
    """Give the figures and the report of a run as far as it has got."""
    from appliance.evaluation.runs.runner import reread

    summary = reread(folder)
    emit(as_json, summary, _describe(summary))


@command.command()
@click.argument("first", type=_PATH)
@click.argument("second", type=_PATH)
@json_option
def compare(first: Path, second: Path, as_json: bool) -> None:
    """Compare two runs on the episodes that both have played."""
    from appliance.evaluation.runs import comparison
    from appliance.evaluation.scoring.figures import FIGURES_OF, Figure

    found = comparison.compare(first, second)
    rows = [("", "First", "Second", "Difference", "95% interval")]
    for key, pair in found["figures"].items():
        figure = FIGURES_OF[found["task"]].get(key) or Figure(comparison.COST_TITLES[key], is_fraction=False)
        means = figure.shown(pair["first"]), figure.shown(pair["second"])
        rows.append((figure.title, *means, figure.shown(pair["difference"], "+"), figure.span(pair["interval"], "+")))
    lines = [
        f"{key}: " + ", then ".join("unset" if value is None else repr(value) for value in values)
        for key, values in found["settings"].items()
    ]
    lines += ["", *_table(rows), ""]
    lines.append(
        f"Of {found['episodes']} episodes, {len(found['only_first_succeeded'])} succeeded only in the first and "
        f"{len(found['only_second_succeeded'])} only in the second: p = {found['sr_p_value']:.2g}."
    )
    for what, counts in (("Failures", found["failures"]), ("Left out, having no pair", found["unpaired"])):
        lines += [f"{what}: {counts[0]} in the first, {counts[1]} in the second."] * any(counts)
    emit(as_json, found, "\n".join(map(printable, lines)).strip("\n"))


@command.command("list")
@json_option
def list_choices(as_json: bool) -> None:
    """List the suites, ways, presets and settings."""
    import json
    import textwrap

    from appliance.evaluation.presets.catalogue import PRESETS
    from appliance.evaluation.setup import Setup, flattened
    from appliance.evaluation.suites.catalogue import SUITES
    from appliance.evaluation.ways.catalogue import WAYS

    suites, ways = ({name: entry.summary for name, entry in table.items()} for table in (SUITES, WAYS))
    presets = {name: dict(preset.settings) for name, preset in PRESETS.items()}
    settings = flattened(Setup(suite="legs"))
    sections = {
        "Suites": _table(list(suites.items()), "<"),
        "Ways": _table(list(ways.items()), "<"),
        "Presets": textwrap.wrap("  ".join(presets), 110),
        "Settings, with their defaults": _table([(key, json.dumps(value)) for key, value in settings.items()], "<"),
    }
    text = "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections.items())
    emit(as_json, {"suites": suites, "ways": ways, "presets": presets, "settings": settings}, text)


def _show_progress(record: "Record", done: int, total: int) -> None:
    if record.attempt is None or record.score is None:
        news = f"set apart: {record.set_apart}"
    elif record.attempt.failure:
        news = f"{record.attempt.failure} failure: {record.attempt.reason}"
    elif record.episode.question:
        mark, attempt = record.mark, record.attempt
        verdict = "right" if record.success else "wrong" if attempt.answer else "no answer"
        verdict = verdict if mark is None else f"marked {mark.value} of 5" if mark.value else "not judged"
        news = f"{verdict}, in {attempt.steps} of {attempt.step_budget} steps"
    else:
        where = "cut off from the goal" if record.score.ne_m is None else f"{record.score.ne_m:.2f} m from the goal"
        news = f"{'success' if record.score.sr else 'miss'}, {where}"
    note(printable(f"[{done}/{total}] {record.episode.id}: {news}")[:300])


def _describe(summary: dict[str, Any]) -> str:
    from appliance.evaluation.runs.summary import by_category, costs, remarks, shown_in

    figures = shown_in(summary)
    rows = [
        (f"{summary['episodes']:,} episodes", *(figure.title for figure in figures.values())),
        ("This run", *(figure.shown(summary[key]) for key, figure in figures.items())),
        ("95% interval", *(figure.span(summary["intervals"][key]) for key, figure in figures.items())),
    ]
    if preset := summary["preset"]:
        rows.append(("Published", *(figure.shown(preset["published"].get(key)) for key, figure in figures.items())))
    lines = [*_table(rows), "", *filter(None, [by_category(summary)]), costs(summary), *remarks(summary)]
    lines += [f"  {each['id']}: {each['reason']}" for each in summary["set_apart"][:MOST_LISTED]]
    lines += ["  The report has the rest."] * (len(summary["set_apart"]) > MOST_LISTED)
    if spending := summary.get("spending"):
        lines.append(f"Spent on models: ${spending['usd']:.2f}. {spending['stop'] * bool(summary['unplayed'])}".strip())
    if preset:
        verdict = "" if preset["comparable"] else "This run departs from the preset, so the rows do not compare. "
        lines += ["", f"{verdict}Differences from the authors' run:", *(f"- {each}" for each in preset["differences"])]
    lines += ["", *(f"{key.capitalize()}: {summary[key]}" for key in ("report", "predictions") if summary[key])]
    return "\n".join(map(printable, lines))


def _table(rows: Sequence[Sequence[str]], align: str = ">") -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    cells = ([f"{row[0]:{first}}", *(f"{c:{align}{w}}" for c, w in zip(row[1:], widths, strict=True))] for row in rows)
    return ["  ".join(row).rstrip() for row in cells]
