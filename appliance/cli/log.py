"""`navd log`: look back on a recording. None of these changes it."""

import contextlib
import dataclasses
import sys
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import click

from appliance.cli.common import emit, json_option, note, printable
from appliance.errors import InputError, NavdError
from appliance.safety.limits import Limits, Profile

file_argument = click.argument("file", type=click.Path(path_type=Path))


@click.group()
def command() -> None:
    """Explain, report on, replay or repair a recording."""


@command.command()
@file_argument
@json_option
def explain(file: Path, as_json: bool) -> None:
    """Say what caused each stop, and how quick it was."""
    from appliance.field.review import explanation

    found = explanation.explain(file)
    lines = [f"Mission: {found['instruction']}"] if found["instruction"] else []
    lines += [f"{stop['at_s']:7.1f} s  {stop['text']}" for stop in found["stops"]] or ["Nothing stopped the robot."]
    lines += [f"Outcome: {found['outcome']}. {found['reason']}"] if found["outcome"] else []
    emit(as_json, found, "\n".join(map(printable, lines)))


@command.command()
@file_argument
@click.option("--out", type=click.Path(path_type=Path), help="Default: NAME.html in this folder.")
@json_option
def report(file: Path, out: Path | None, as_json: bool) -> None:
    """Write one HTML page with the map, the timeline, keyframes, tool calls, stops and gaps."""
    from appliance.field.review.report import write_report

    page, found = write_report(file)
    out = out or Path(f"{file.stem}.html")
    with _writing(out, replace=out.suffix == ".html" and out.resolve() != file.resolve()) as stream:
        stream.write(page.encode(errors="replace"))
    summary = f"Wrote {out}. Stops: {len(found['stops'])}. Gaps: {len(found['gaps'])}."
    emit(as_json, {"report": str(out.resolve())} | found, summary)


def _read_limits(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, float]:
    changed = {}
    for name, _, value in (text.partition("=") for text in texts):
        name = click.Choice(Limits._fields).convert(name.strip(), option, context)
        changed[name] = click.FLOAT(value, option, context)
        if not 0.001 <= changed[name] <= 100:
            raise click.BadParameter(f"{name} must be from 0.001 to 100.")
    return changed


@command.command()
@file_argument
@click.option("--limits", "profile", type=click.Choice(typing.get_args(Profile)), help="As if under this profile.")
@click.option(
    "--set",
    "changed",
    multiple=True,
    metavar="LIMIT=VALUE",
    callback=_read_limits,
    help=f"As if under this limit: {', '.join(Limits._fields)}.",
)
@click.option(
    "--engine",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Also run this engine on the frames and instructions that the VLA was given.",
)
@click.option(
    "--tolerance",
    "tolerance_m",
    type=click.FloatRange(0, 100),
    default=0.1,
    show_default=True,
    help="Metres by which the engine's waypoints may differ. Frames are recorded lossily.",
)
@json_option
def replay(
    file: Path,
    profile: Profile | None,
    changed: dict[str, float],
    engine: Path | None,
    tolerance_m: float,
    as_json: bool,
) -> None:
    """Run the gate, and an engine if one is named, on the recorded inputs. Exits 1 if either now decides otherwise."""
    from appliance.field.review.replay import replay

    findings = replay(file, profile, changed)
    if not findings.ticks:
        raise NavdError(f"{file} has no tick that can be checked.", remedy="Give it a mission's or a stop's recording.")
    document, mismatches, lines = dataclasses.asdict(findings), findings.mismatches, findings.lines()
    if engine:
        from appliance.evaluation.explaining import explained
        from appliance.field.review.engine_replay import replay_engine

        with explained():
            of_engine = replay_engine(file, engine, tolerance_m, note)
        if of_engine.unchecked and not of_engine.predictions:
            raise NavdError(
                f"{file} lacks the frames or the seed that its predictions began from, so none can be checked."
            )
        document["engine"] = dataclasses.asdict(of_engine)
        mismatches, lines = mismatches + of_engine.mismatches, lines + of_engine.lines()
    emit(as_json, document, "\n".join(map(printable, lines)))
    sys.exit(mismatches > 0)


@command.command()
@click.option("--out", type=click.Path(path_type=Path), default="navd-layout.json", show_default=True)
@json_option
def layout(out: Path, as_json: bool) -> None:
    """Write a layout for viewing recordings in Foxglove or Lichtblick."""
    from importlib.resources import files

    with _writing(out, replace=False) as stream:
        stream.write((files("appliance.field.review") / "foxglove-layout.json").read_bytes())
    emit(as_json, {"layout": str(out.resolve())}, f"Wrote {out}. Import it from the viewer's layout menu.")


@command.command()
@file_argument
@click.option("--out", type=click.Path(path_type=Path), help="A new file. Default: NAME.recovered.mcap beside FILE.")
@json_option
def recover(file: Path, out: Path | None, as_json: bool) -> None:
    """Copy what can be read of a cut or damaged file into a new one that any MCAP reader opens."""
    from appliance.recording.recovery import recover

    out = out or file.parent / f"{file.stem}.recovered.mcap"
    with _writing(out, replace=False) as stream:
        salvage = recover(file, stream)
    text = f"Wrote {out}, with {salvage.messages:,} messages. {salvage.damage}"
    emit(as_json, {"out": str(out.resolve())} | salvage._asdict(), text.strip())


@contextlib.contextmanager
def _writing(file: Path, replace: bool) -> Iterator[BinaryIO]:
    """A file that could not be finished is removed."""
    try:
        with file.open("wb" if replace else "xb") as stream:
            try:
                yield typing.cast(BinaryIO, stream)
            except BaseException:
                file.unlink()
                raise
    except FileExistsError:
        raise InputError(f"{file} exists already.", remedy="Name a new file with --out.") from None
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None
