"""`navd missions`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import click

from appliance.cli.attending import Progress, conclude, describe_result, money, spending
from appliance.cli.common import emit, json_option
from appliance.cli.operating import columns, connect, table, target_options
from appliance.errors import InputError, NavdError
from appliance.ipc.client import Client, Document

INSTRUCTION_COLUMNS = 60
_PICTURES: dict[str, Literal["map.png", "views.jpg"]] = {"map": "map.png", "final_views": "views.jpg"}

id_argument = click.argument("mission_id", metavar="[ID]", required=False)


@click.group()
def command() -> None:
    """Look up missions, or wait for one. With no ID, the open one is meant, or else the newest."""


@command.command("list")
@click.option("--limit", type=click.IntRange(1, 200), default=20, show_default=True)
@click.option("--before", metavar="ID", help="Only missions older than this one.")
@target_options
@json_option
def list_(limit: int, before: str | None, config_path: Path | None, robot: str | None, as_json: bool) -> None:
    """The open mission and past ones, newest first."""
    missions = connect(config_path, robot).missions(limit, before)
    heads = ("ID", "STARTED", "OUTCOME", "WALKED", "COST", "INSTRUCTION")
    emit(
        as_json, {"missions": missions}, columns(heads, *map(_row, missions)) if missions else "There are no missions."
    )


@command.command()
@id_argument
@click.option("--transcript", is_flag=True, help="Also print what the planner said and called.")
@click.option("--save", metavar="DIR", type=click.Path(file_okay=False, path_type=Path), help="Fetch its pictures.")
@target_options
@json_option
def show(
    mission_id: str | None,
    transcript: bool,
    save: Path | None,
    config_path: Path | None,
    robot: str | None,
    as_json: bool,
) -> None:
    """One mission's progress or result, with its tokens and cost."""
    client = connect(config_path, robot)
    mission: Document = client.mission(_newest(client) if mission_id is None else mission_id)
    if save:
        mission = {**mission, **_save_pictures(client, mission, save)}
    corrected = " (as corrected)" if mission.get("corrected") else ""
    parts = [table([("Mission", mission["id"]), ("Instruction", mission["instruction"] + corrected)])]
    if "outcome" in mission:
        parts.append(describe_result(mission, ("Tool calls", mission.get("tool_calls"))))
    else:
        parts.append(table([("Doing", mission["activity"]), ("Planner", mission["note"]), *spending(mission)]))
    if transcript:
        parts += ["", table([_line(line) for line in mission["transcript"]])]
    emit(as_json, mission, "\n".join(parts))


@command.command()
@id_argument
@click.option("--timeout", metavar="S", type=click.FloatRange(0), help="Exit 1 if it is still open by then.")
@click.option("--through-pauses", is_flag=True, help="Wait on through a pause or a latch, until the mission ends.")
@target_options
@json_option
def wait(
    mission_id: str | None,
    timeout: float | None,
    through_pauses: bool,
    config_path: Path | None,
    robot: str | None,
    as_json: bool,
) -> None:
    """Wait for a mission's result, and exit 0 only if it is completed. Ctrl-C ends the wait, not the mission."""
    client = connect(config_path, robot)
    updates = client.follow_mission(
        _newest(client) if mission_id is None else mission_id, through_pauses=through_pauses
    )
    try:
        result = Progress().show(updates, timeout)
    except KeyboardInterrupt:
        raise NavdError("Stopped waiting.", "The mission goes on.", "To end it, run `navd cancel`.") from None
    conclude(result, as_json)


def _newest(client: Client) -> str:
    if mission := client.status()["mission"] or next(iter(client.missions(1)), None):
        return mission["id"]
    raise NavdError("There are no missions.", remedy="Start one with `navd mission TEXT`.")


def _row(mission: Document) -> tuple[str, ...]:
    started = datetime.strptime(mission["id"][:15], "%Y%m%d-%H%M%S").replace(tzinfo=UTC).astimezone()
    text, cost_usd = " ".join(mission["instruction"].split()), mission.get("cost_usd")
    return (
        mission["id"],
        f"{started:%b %d %H:%M}",
        mission.get("outcome", "open") + " (shadow)" * mission["shadow"],
        f"{mission['walked_m']:.1f} m",
        "-" if cost_usd is None else money(cost_usd),
        text if len(text) <= INSTRUCTION_COLUMNS else f"{text[: INSTRUCTION_COLUMNS - 1]}…",
    )


def _line(line: Document) -> tuple[str, object]:
    return f"{line['at_s']:8.1f} s", " ".join(filter(None, (f"{line['kind']}:", line["name"], line["text"])))


def _save_pictures(client: Client, mission: Document, folder: Path) -> dict[str, str]:
    """The new paths, by their keys in the result."""
    files = {key: folder / Path(f"{mission['id']}.{name}").name for key, name in _PICTURES.items() if mission.get(key)}
    try:
        for key, file in files.items():
            folder.mkdir(parents=True, exist_ok=True)
            file.write_bytes(client.picture(mission["id"], _PICTURES[key]))
    except OSError as error:
        raise InputError(f"Cannot write {error.filename or folder}: {error.strerror}.") from None
    return {key: str(file) for key, file in files.items()}
