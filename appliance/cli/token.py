"""`navd token`."""

import sys
import typing
from pathlib import Path

import click

from appliance.cli.common import config_option, emit, json_option, note
from appliance.cli.operating import columns, connect
from appliance.ipc.answers import Login, TokenRole

_MAY = {
    "viewer": "watch, and stop",
    "scheduler": "watch, stop, and start missions on a robot that is armed",
    "operator": "clear, arm and drive the robot",
}


@click.group()
def command() -> None:
    """Make, list and revoke the tokens for this machine's daemon. It must be running, with [api] configured."""


@command.command()
@click.argument("name")
@click.option("--role", type=click.Choice(typing.get_args(TokenRole)), default="viewer", show_default=True)
@click.option("--days", type=click.FloatRange(0, 3650, min_open=True), help="Let it expire. By default it never does.")
@click.option("--replace", is_flag=True, help="Revoke the token of that name, if there is one.")
@config_option
@json_option
def add(name: str, role: TokenRole, days: float | None, replace: bool, config_path: Path | None, as_json: bool) -> None:
    """Make a token. Its login link is printed once, and is all that goes to standard output."""
    login = connect(config_path).add_token(name, role, replace=replace, days=days)
    if as_json:
        return emit(as_json, login, "")
    introduce(login, days)
    click.echo(login["link"])


@command.command("list")
@config_option
@json_option
def list_(config_path: Path | None, as_json: bool) -> None:
    """The tokens' names and roles, and where the daemon listens."""
    client = connect(config_path)
    tokens, access = client.tokens(), client.access()
    rows = [(token["name"], token["role"], token["made_at"], token.get("expires_at") or "never") for token in tokens]
    lines = [f"Listening at {access['url']}." if access["url"] else "The daemon does not listen on TCP."]
    lines += [_fingerprint(access["pin"])] if access["pin"] else []
    lines += [columns(("NAME", "ROLE", "MADE", "EXPIRES"), *rows) if rows else "There are no tokens."]
    emit(as_json, {"url": access["url"], "pin": access["pin"], "tokens": tokens}, "\n".join(lines))


@command.command()
@click.argument("name")
@config_option
@json_option
def revoke(name: str, config_path: Path | None, as_json: bool) -> None:
    """Revoke a token at once. Its pages are signed out, and a mission that it was attending is cancelled."""
    connect(config_path).revoke_token(name)
    emit(as_json, {"revoked": name}, f"The token {name} is revoked.")


def introduce(login: Login, days: float | None = None) -> None:
    """What goes before the link. The QR code is a secret too, so it is drawn only on a terminal, never into a log."""
    if sys.stderr.isatty():
        import segno

        segno.make(login["link"], error="L").terminal(sys.stderr, compact=True, border=2)
    if login["pin"]:
        note(f"A browser will warn of the robot's own certificate. {_fingerprint(login['pin'])}")
    lasts = "" if days is None else f"for {days:g} days or "
    note(f"Whoever has this link can {_MAY[login['role']]}, {lasts}until `navd token revoke {login['name']}`:")


def _fingerprint(pin: str) -> str:
    return f"Its SHA-256 fingerprint is {pin}."
