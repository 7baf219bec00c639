"""`navd workspace`: the revisions of the planner's notes, skills and harness."""

import contextlib
import getpass
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli.common import emit, printable
from appliance.cli.improve import improve
from appliance.cli.operating import columns
from appliance.cli.revisions import SHORT_ID, Target, describe, diff_text, on_a_workspace, state_of, time_of, verdict
from appliance.errors import InputError, NavdError

if TYPE_CHECKING:
    from appliance.ipc.answers import RevisionEntry


@click.group(commands=[improve])
def command() -> None:
    """Show, improve and restore what the planner has learnt: its notes, skills and harness.

    Each command works on the robot of --config, on a --robot elsewhere, or on a --workspace folder for simulation.
    """


@command.command()
@on_a_workspace
def log(target: Target, as_json: bool) -> None:
    """List every revision, kept or not, newest first."""
    entries = target.custodian.log()
    rows = [(each["id"][:SHORT_ID], state_of(each), time_of(each), each["summary"]) for each in entries]
    none = "There is no revision yet. `navd workspace commit` or `navd workspace improve` makes the first."
    emit(as_json, {"revisions": entries}, columns(("Revision", "State", "UTC", "Summary"), *rows) if rows else none)


@command.command()
@click.argument("name", metavar="[ID]", default="current")
@on_a_workspace
def show(target: Target, name: str, as_json: bool) -> None:
    """Show a revision: who made it, how it scored, and its diff. By default, the one in force."""
    shown = target.custodian.show(name)
    emit(as_json, shown, "\n\n".join(filter(None, [describe(shown["revision"]), diff_text(shown["diff"])])))


@command.command()
@click.argument("name", metavar="[ID]", default="current")
@click.option("--since", metavar="ID", help="Default: the revision that it was made from. `current` is that in force.")
@on_a_workspace
def diff(target: Target, name: str, since: str | None, as_json: bool) -> None:
    """Show what a revision changes."""
    shown = target.custodian.show(name, since)
    emit(as_json, {"id": shown["revision"]["id"], "diff": shown["diff"]}, diff_text(shown["diff"]))


@command.command()
@click.argument("name", metavar="ID")
@on_a_workspace
def accept(target: Target, name: str, as_json: bool) -> None:
    """Put a proposed revision in force, from the next mission on. Read its diff first."""
    _conclude(target, target.custodian.accept(name), as_json)


@command.command()
@click.argument("name", metavar="ID")
@on_a_workspace
def reject(target: Target, name: str, as_json: bool) -> None:
    """Turn a proposed revision down. It stays in the log."""
    entry = target.custodian.reject(name)
    emit(as_json, entry, verdict(target, entry))


@command.command()
@click.argument("name", metavar="[ID]", required=False)
@on_a_workspace
def revert(target: Target, name: str | None, as_json: bool) -> None:
    """Restore a revision, as a new one. By default, the one before that in force."""
    if not (name := name or target.custodian.show()["revision"]["parent"]):
        raise NavdError("There is no earlier revision.")
    _conclude(target, target.custodian.restore(name, _user()), as_json)


@command.command()
@click.option("--message", "-m", default="Edit by hand", help="What changed, in one line.")
@on_a_workspace
def commit(target: Target, message: str, as_json: bool) -> None:
    """Keep your own edits of the workspace's folder, if the skills' tests pass."""
    from appliance.programs.workspace.curator import Curator

    if not isinstance(target.custodian, Curator):
        raise InputError("The folder is on the robot.", remedy="Run this there, or use `navd workspace import`.")
    _conclude(target, target.custodian.commit(_user(), message), as_json)


@command.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--revision", "name", metavar="ID", default="current", help="Default: the one in force.")
@on_a_workspace
def export(target: Target, file: Path, name: str, as_json: bool) -> None:
    """Write a revision to a new file, for `import` elsewhere."""
    from appliance.programs.workspace.curator import Export, usable

    shown = target.custodian.show(name)
    revision = usable(shown)
    document = Export(version=1, id=revision.id, summary=shown["revision"]["summary"], files=dict(revision.files))
    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(document.model_dump_json(indent=1))
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None
    emit(as_json, {"id": revision.id, "file": str(file)}, f"Revision {revision.id[:SHORT_ID]} is in {file}.")


@command.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@on_a_workspace
def import_(target: Target, file: Path, as_json: bool) -> None:
    """Propose an exported revision's files in place of the present ones."""
    from appliance.programs.workspace.curator import IN_FORCE, SUMMARY_CHARACTERS, Submission, read_export, usable
    from appliance.programs.workspace.revision import Revision

    exported = read_export(file)
    base = usable(target.custodian.show()) if target.custodian.log() else Revision()
    changes = Revision().changed(exported.files).changes_from(base)
    summary = f"Import {exported.id[:SHORT_ID]}: {exported.summary}"[:SUMMARY_CHARACTERS]
    submission = Submission(base=base.id or IN_FORCE, changes=changes, author=_user(), summary=summary)
    _conclude(target, target.custodian.submit(submission), as_json)


def _conclude(target: Target, entry: "RevisionEntry", as_json: bool) -> None:
    objections = [printable(line) for objection in entry["objections"] for line in objection.splitlines()]
    emit(as_json, entry, "\n".join([*objections, verdict(target, entry)]))
    sys.exit(entry["state"] in ("rejected", "outdated"))


def _user() -> str:
    with contextlib.suppress(KeyError, OSError):
        return getpass.getuser()
    return f"user {os.getuid()}"
