"""Options and output that every command shares."""

import json
from collections.abc import Mapping
from pathlib import Path

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document on standard output.")
config_option = click.option(
    "--config",
    "config_path",
    type=click.Path(path_type=Path),
    help="The configuration. Default: NAVD_CONFIG, else the installed service's file.",
)


def emit(as_json: bool, document: Mapping[str, object], text: str) -> None:
    """Print a command's result, for a script or for a person."""
    click.echo(json.dumps(document) if as_json else text)


def note(text: str) -> None:
    """Print progress, which never mixes with the result."""
    click.echo(text, err=True)


def printable(line: str) -> str:
    """A model's words reach the terminal, and must not steer it."""
    return "".join(character if character.isprintable() else " " for character in line)
