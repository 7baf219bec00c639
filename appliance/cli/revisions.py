"""What the commands of `navd workspace` share: which workspace is meant, and a revision in words."""

import contextlib
import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from appliance.cli.common import json_option
from appliance.cli.operating import table, target_options
from appliance.errors import InputError

if TYPE_CHECKING:
    from appliance.ipc.answers import RevisionEntry
    from appliance.programs.workspace.curator import Custodian
    from appliance.programs.workspace.robot import RobotCustodian

SHORT_ID = 12
SHARED_WITH_THE_GROUP = 0o007  # The service and its operators all write there.


class Target(NamedTuple):
    custodian: "Custodian"
    robot: "RobotCustodian | None"  # The same, unless it is a folder for simulation.
    name: str  # The robot's, or the folder.
    flag: str  # How the user named it, for the commands that we suggest.


def on_a_workspace(function: Callable[..., None]) -> Callable[..., None]:
    """Passes a `Target` first."""

    @target_options
    @click.option("--workspace", "folder", type=click.Path(path_type=Path), metavar="DIR", help="One for simulation.")
    @json_option
    @functools.wraps(function)
    def command(config_path: Path | None, robot: str | None, folder: Path | None, **more: Any) -> None:
        if sum(each is not None for each in (config_path, robot, folder)) > 1:
            raise InputError("--config, --robot and --workspace each name a workspace.", remedy="Give only one.")
        function(_target(config_path, robot, folder), **more)

    return command


def _target(config_path: Path | None, robot: str | None, folder: Path | None) -> Target:
    import shlex

    from appliance.config import load_config
    from appliance.ipc import robots
    from appliance.programs.workspace.curator import Curator
    from appliance.programs.workspace.remote import LocalCurator, RemoteCurator
    from appliance.programs.workspace.robot import is_a_robots
    from appliance.programs.workspace.store import Workspace

    if robot is not None:
        remote = RemoteCurator(robots.find(robot))
        return Target(remote, remote, robot, f" --robot {robot}")
    if folder is not None:
        if is_a_robots(folder):
            raise InputError(f"{folder} is a robot's workspace.", remedy="Name it with --config or --robot.")
        flag = f" --workspace {shlex.quote(str(folder))}"
        return Target(Curator(Workspace(folder.resolve())), None, str(folder.resolve()), flag)
    config = load_config(config_path)
    if config.runtime.is_service:
        os.umask(SHARED_WITH_THE_GROUP)
    local, flag = LocalCurator(config), f" --config {shlex.quote(str(config_path))}" * bool(config_path)
    return Target(local, local, str(config.state_dir), flag)


def describe(entry: "RevisionEntry") -> str:
    rows: list[tuple[str, object]] = [
        ("Revision", entry["id"]),
        ("State", state_of(entry)),
        ("Summary", entry["summary"]),
    ]
    rows += [("Made", f"{time_of(entry)} UTC, by {entry['author']}")]
    rows += [("Origin", f"{path}: {', '.join(authors)}") for path, authors in entry["origins"].items()]
    if scores := entry["scores"]:
        rows += [("Held out", _scores(scores))]
    rows += [("Objection", line) for objection in entry["objections"] for line in objection.splitlines()]
    return table(rows)


def diff_text(text: str) -> str:
    from appliance.programs.legibility import legible

    def shown(line: str) -> str:
        """Prose may be in any script. What would not show as itself is spelt out."""
        plain = "".join(each if each.isprintable() or each == "\t" else legible(each) for each in line)
        return click.style(plain, fg={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))

    return "\n".join(map(shown, text.split("\n"))) if text else ""


def verdict(target: Target, entry: "RevisionEntry") -> str:
    short = entry["id"][:SHORT_ID]
    again = " Programs that import a revised skill need approval again." * bool(target.robot)
    return {
        "kept": f"Revision {short} is in force from the next mission on.{again}",
        "proposed": f"Revision {short} is proposed. Read it with `navd workspace show {short}{target.flag}`, and "
        f"put it in force with `navd workspace accept {short}{target.flag}`.",
        "outdated": f"The workspace changed meanwhile, so revision {short} is outdated. It stays in the log.",
        "rejected": f"Revision {short} is rejected, and stays in the log. The one in force is unchanged.",
    }[entry["state"]]


def _scores(scores: Mapping[str, Any]) -> str:
    with contextlib.suppress(LookupError, TypeError, ValueError):  # Any operator's client may have sent them.
        before, after = scores["before"], scores["after"]
        titles = {"success": "success", "spl": "SPL", "step_share": "share of the step budget"}
        rates = [f"{title} {before[key]:.0%} to {after[key]:.0%}" for key, title in titles.items() if key in after]
        contacts = f"contacts {before['contacts']} to {after['contacts']}"
        return f"{after['episodes']} episodes of {scores['suite']}: {', '.join([*rates, contacts])}"
    return str(scores)


def state_of(entry: "RevisionEntry") -> str:
    return "in force" if entry["in_force"] else entry["state"]


def time_of(entry: "RevisionEntry") -> str:
    return entry["time"][:16].replace("T", " ")
