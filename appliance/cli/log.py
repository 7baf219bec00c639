"""`navd log`: look back on a recording. None of these changes it."""

import contextlib
import dataclasses
import sys
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import click

from appliance.cli.common import emit, json_option, printable
from appliance.errors import InputError, NavdError
from appliance.safety.limits import Profile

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


@command.command()
@file_argument
@click.option("--limits", "profile", type=click.Choice(typing.get_args(Profile)), help="As if under this profile.")
@json_option
def replay(file: Path, profile: Profile | None, as_json: bool) -> None:
    """Run the gate again on the recorded inputs. Exits 1 if it now decides otherwise."""
    from appliance.field.review.replay import replay

    findings = replay(file, profile)
    if not findings.ticks:
        raise NavdError(f"{file} has no tick that can be checked.", remedy="Give it a mission's or a stop's recording.")
    lines = [f"{findings.ticks:,} ticks checked, {findings.mismatches:,} mismatches."]
    if findings.unchecked or findings.missing:
        lines.append(
            f"Not checked: {findings.unchecked:,} after a gap, and about {findings.missing:,} not in the file."
        )
    lines += [f"{one['at_s']:9.3f} s  {', '.join(one['fields'])}" for one in findings.differences]
    emit(as_json, dataclasses.asdict(findings), "\n".join(lines))
    sys.exit(findings.mismatches > 0)


@command.command()
@file_argument
@click.option("--out", type=click.Path(path_type=Path), help="A new file. Default: NAME.recovered.mcap beside FILE.")
@json_option
def recover(file: Path, out: Path | None, as_json: bool) -> None:
    """Copy what can be read of a cut file into a new one that any MCAP reader opens."""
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
