"""`navd route`."""

import contextlib
import select
import signal
import sys
import time
from pathlib import Path

import click

from appliance.cli.attending import announce, conclude, see_through
from appliance.cli.common import emit, json_option, note, printable
from appliance.cli.marks import change, listing_text, replace_option
from appliance.cli.operating import connect, no_wait_option, request_id_option, target_options
from appliance.errors import NavdError
from appliance.ipc.answers import Routes
from appliance.ipc.client import Client

POLL_S = 0.5


@click.group()
def command() -> None:
    """Teach, walk, list and remove the routes of the present site."""


@command.command()
@click.argument("name")
@click.option("--no-wait", is_flag=True, help="Return at once. `navd route finish` then stores the route.")
@replace_option
@target_options
@json_option
def record(name: str, no_wait: bool, replace: bool, config_path: Path | None, robot: str | None, as_json: bool) -> None:
    """Teach a route: walk it with the hand remote or from the console, then press Enter or Ctrl-C to store it."""
    client = connect(config_path, robot)
    listing = client.record_route(name, replace=replace)
    if no_wait:
        return emit(as_json, listing, "Recording. Walk the route, then run `navd route finish`.")
    name = listing["recording"]["name"] if listing["recording"] else name
    older = _outline(listing, name)
    with contextlib.suppress(KeyboardInterrupt):
        for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(ending, signal.default_int_handler)
        note("Recording. Walk the route, then press Enter.")
        _follow_lesson(client)
    if (listing := client.routes())["recording"]:
        try:
            listing = client.finish_route()
        except NavdError as error:
            rest = "The recording goes on until `navd route finish` or `navd route discard`."
            raise NavdError(error.message, error.robot, f"{error.remedy} {rest}") from None
    elif _outline(listing, name) == older:  # The route that was to be replaced is no sign of success.
        raise _lost()
    emit(as_json, listing, _stored(listing, name))


@command.command()
@target_options
@json_option
def finish(config_path: Path | None, robot: str | None, as_json: bool) -> None:
    """Store the route that is being recorded."""
    client = connect(config_path, robot)
    lesson, listing = client.routes()["recording"], client.finish_route()
    emit(as_json, listing, _stored(listing, lesson["name"] if lesson else ""))


@command.command()
@target_options
@json_option
def discard(config_path: Path | None, robot: str | None, as_json: bool) -> None:
    """End the recording, and store nothing."""
    emit(as_json, connect(config_path, robot).discard_route(), "The recording is discarded.")


@command.command()
@click.argument("name")
@no_wait_option
@request_id_option
@target_options
@json_option
def run(
    name: str, no_wait: bool, request_id: str | None, config_path: Path | None, robot: str | None, as_json: bool
) -> None:
    """Walk to the start of a route, and along it. Ctrl-C halts the robot and cancels the mission."""
    client = connect(config_path, robot)
    if no_wait:
        return announce(client.start_route(name, request_id=request_id), as_json)
    conclude(see_through(client, client.run_route(name, request_id=request_id)), as_json)


@command.command("list")
@target_options
@json_option
def list_(config_path: Path | None, robot: str | None, as_json: bool) -> None:
    """The routes and their lengths."""
    listing = connect(config_path, robot).routes()
    rows = [(route["name"], f"{route['length_m']:.1f} m", "") for route in listing["routes"]]
    if lesson := listing["recording"]:
        rows.append((lesson["name"], f"{lesson['length_m']:.1f} m", "(being recorded)"))
    if_empty = "There are no routes. `navd route record NAME` teaches one."
    emit(as_json, listing, listing_text(listing, ("NAME", "LENGTH", ""), rows, if_empty))


command.add_command(change("remove", "Remove a route.", Client.remove_route, 'Removed "{}".'))


def _follow_lesson(client: Client) -> None:
    """Until Enter, or until somebody else ends the recording. The end of the input ends nothing."""
    has_input, shown_m = sys.stdin is not None, 0
    while lesson := client.routes()["recording"]:
        if lesson["length_m"] >= shown_m + 1:
            note(f"{(shown_m := int(lesson['length_m'])):6d} m")
        if not has_input:
            time.sleep(POLL_S)
        elif select.select([sys.stdin], [], [], POLL_S)[0]:
            if sys.stdin.buffer.readline():
                return
            has_input = False


def _stored(listing: Routes, name: str) -> str:
    for route in listing["routes"]:
        if route["name"] == name:
            return printable(f'Stored "{name}", {route["length_m"]:.1f} m long, in the site "{listing["site"]}".')
    raise _lost()


def _outline(listing: Routes, name: str) -> list[tuple[str, int, float]]:
    """Enough to tell one route of that name from another."""
    from appliance.sites.marks import key_of

    routes = [route for route in listing["routes"] if key_of(route["name"]) == key_of(name)]
    return [(route["name"], len(route["points"]), round(route["length_m"], 1)) for route in routes]


def _lost() -> NavdError:
    return NavdError("The recording was discarded, or the daemon restarted.", remedy="Teach the route again.")
