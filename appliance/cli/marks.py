"""What the commands for places, routes and zones share."""

import contextlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from appliance.cli.common import emit, json_option, printable
from appliance.cli.operating import Command, columns, connect, pose_text, target_options
from appliance.ipc.client import Client, Document


def metres(text: str) -> float:
    """For an argument's `type`."""
    with contextlib.suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise ValueError(f"{text!r:.40} is not a number of metres, such as 1.5 or -2.")


replace_option = click.option("--replace", is_flag=True, help="Replace the one of that name, if there is one.")


def at_option(description: str) -> Callable[[Command], Command]:
    return click.option("--at", type=metres, nargs=2, metavar="X Y", help=description)


def listing_text(listing: Document, head: tuple[str, ...], rows: Sequence[tuple[str, ...]], if_empty: str) -> str:
    site = f'Site "{listing["site"]}". ' if listing["site"] else ""
    where = f"The robot is at {pose_text(listing['pose'])}." if listing["sure"] else listing["reason"]
    return f"{printable(site + where)}\n{columns(head, *rows) if rows else if_empty}"


def change(verb: str, description: str, act: Callable[[Client, str], Document], done: str) -> click.Command:
    """A command that does one thing to the mark of a name."""

    @click.command(verb, help=description)
    @click.argument("name")
    @target_options
    @json_option
    def command(name: str, config_path: Path | None, robot: str | None, as_json: bool) -> None:
        emit(as_json, act(connect(config_path, robot), name), printable(done.format(name)))

    return command
