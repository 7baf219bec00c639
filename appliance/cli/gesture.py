"""`navd gesture`."""

import sys
from pathlib import Path
from typing import Any

import click

from appliance.cli.common import config_option, emit, json_option, printable
from appliance.cli.operating import columns, connect, target_options
from appliance.errors import InputError, NavdError
from firmware_bridge.bodies import BUILDS
from firmware_bridge.limbs import SHORT_WRISTS_LACK

MOST_NUMBERS_PLAYED = 13_000  # What one call on the link holds.

_FILE = click.Path(path_type=Path)


@click.group()
def command() -> None:
    """Check and play gestures, and speak."""


@command.command()
@click.argument("file", type=_FILE)
@click.option("--picture", type=_FILE, help="Draw its poses into this PNG or JPEG file.")
@click.option("--joints", type=click.Choice(["29", "23"]), default="29", help="Which G1 it is for. Default: 29.")
@json_option
def check(file: Path, picture: Path | None, joints: str, as_json: bool) -> None:
    """Check a gesture on the G1's model. It needs no robot and no configuration, and exits 1 if it is refused.

    FILE is JSON with joint_names, times_s, and positions_rad: a row of angles for each time.
    """
    from appliance.programs.gestures import check as checking
    from appliance.programs.gestures.gesture import read_gesture
    from appliance.programs.gestures.picture import draw

    checked = checking.check(read_gesture(file), lacking=SHORT_WRISTS_LACK if joints == "23" else ())
    if picture:
        try:
            draw(checked).save(picture)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot write {picture}: {error}.", remedy="Name a .png or .jpg file.") from None
    document = checked.document()
    emit(as_json, document, f"OK. {checked.summary()}" if checked.ok else _lines("Refused.", document))
    sys.exit(not checked.ok)


@command.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the built-in gestures. Those that await or have approval are in `navd program list`."""
    rows = [
        (name, model, each.description)
        for model, build in sorted(BUILDS.items())
        for name, each in build.built_in.items()
    ]
    gestures = [dict(zip(("name", "robot", "description"), row, strict=True)) for row in rows]
    table = columns(("NAME", "ROBOT", "WHAT IT DOES"), *rows)
    emit(as_json, {"gestures": gestures}, f"{table}\nnavd cannot interrupt a built-in gesture, not even with a stop.")


@command.command()
@click.argument("gesture", metavar="FILE|NAME")
@config_option
@json_option
def play(gesture: str, config_path: Path | None, as_json: bool) -> None:
    """Play a gesture from a file, or a built-in one, once it is approved. The daemon must be armed."""
    from appliance.programs.gestures.gesture import read_gesture

    if any(gesture in build.built_in for build in BUILDS.values()):
        _play(config_path, as_json, "play_built_in_gesture", {"name": gesture})
    else:
        poses = read_gesture(file := Path(gesture)).model_dump(exclude={"version"})
        if (count := len(poses["times_s"]) * (1 + len(poses["joint_names"]))) > MOST_NUMBERS_PLAYED:
            problem = f"{file} has {count:,} times and angles, and the daemon takes {MOST_NUMBERS_PLAYED:,}."
            raise InputError(problem, "Nothing moved.", "Keep fewer poses: a smooth curve joins them.")
        _play(config_path, as_json, "play_gesture", poses | {"name": printable(file.name)})


@command.command()
@click.argument("text")
@target_options
@json_option
def say(text: str, config_path: Path | None, robot: str | None, as_json: bool) -> None:
    """Have a G1 speak, whether the daemon is armed or not."""
    from appliance.mission.instructions import instruction_flaw

    if flaw := instruction_flaw(text):
        raise InputError(f"The text {flaw}.")
    _finish(as_json, dict(connect(config_path, robot).say(text)), "spoken")


def _play(config_path: Path | None, as_json: bool, tool: str, arguments: dict[str, Any]) -> None:
    from appliance.cli.guest import call_once
    from appliance.config import load_config

    result = call_once(load_config(config_path), "navd gesture", tool, arguments)
    if not result.ok:
        raise NavdError(printable(result.status["error"]))
    _finish(as_json, result.status, "played")


def _finish(as_json: bool, status: dict[str, Any], done: str) -> None:
    text = f"{done.title()}." if status.get(done) else _lines(f"Not {done}. {status.get('why', '')}", status)
    emit(as_json, status, text)
    sys.exit(not status.get(done))


def _lines(verdict: str, document: dict[str, Any]) -> str:
    violations = (f"  {each['kind']}: {each['message']}" for each in document.get("violations", ()))
    return "\n".join(map(printable, (verdict, *violations)))
