"""What the commands that talk to a running daemon share."""

from collections.abc import Callable
from pathlib import Path

import click

from appliance.cli.common import config_option, emit, json_option, printable
from appliance.config import load_config
from appliance.ipc.client import Client, Document

_NEXT = {
    "disarmed": "Run `navd arm` to allow missions.",
    "armed": "Ready for `navd mission TEXT`.",
    "paused": "A mission is open: `navd resume` continues it, `navd cancel` ends it.",
}


def connect(config_path: Path | None) -> Client:
    return Client(load_config(config_path).runtime)


def state_line(status: Document) -> str:
    return f"{status['state'].capitalize()}. {_NEXT.get(status['state'], '')}".strip()


def pose_text(pose: Document | None) -> str:
    return f"x {pose['x']:.2f} m, y {pose['y']:.2f} m, yaw {pose['yaw_deg']:.1f}°" if pose else "unknown"


def table(rows: list[tuple[str, object]]) -> str:
    """Rows with no value are left out."""
    return "\n".join(printable(f"{name:<11} {value}") for name, value in rows if value)


def action(verb: str, description: str, say: Callable[[Document], str] = state_line) -> click.Command:
    @click.command(verb, help=description)
    @config_option
    @json_option
    def command(config_path: Path | None, as_json: bool) -> None:
        status = connect(config_path).act(verb)
        emit(as_json, status, say(status))

    return command
