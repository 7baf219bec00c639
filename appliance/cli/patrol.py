"""`navd patrol`: one round, for a timer."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import click

from appliance.cli.attending import attend, conclude
from appliance.cli.common import json_option, note, printable
from appliance.cli.operating import connect, request_id_option, target_options
from appliance.errors import InputError, NavdError
from appliance.ipc.client import Client, Document, Unreachable
from appliance.ipc.remote import MAX_LINK_BYTES, Remote
from appliance.mission.instructions import check_instruction, means_stop

HOOK_S = 60.0


@click.command()
@click.argument("text")
@click.option("--hook", required=True, metavar="PROGRAM", help="Called unless the round is completed.")
@click.option("--link-file", metavar="FILE|-", help="Where to read a scheduler's login link.")
@request_id_option
@target_options
@json_option
def command(
    text: str,
    hook: str,
    link_file: str | None,
    request_id: str | None,
    config_path: Path | None,
    robot: str | None,
    as_json: bool,
) -> None:
    """Walk one round, and call a hook unless it is completed. It never clears, arms or resumes.

    A round that fails or is cancelled disarms the robot, since the next would start from the wrong place.

    The hook's argument is latched, paused, cancelled, failed, refused or unreachable. NAVD_SUMMARY in its environment
    says what happened, and its standard input has the details as JSON.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A timeout then cancels the round, and is reported.
    client, result, problem = None, None, None
    try:
        check_instruction(text)
        if means_stop(text):
            raise InputError(f"{text!r} is a stop, so there is nothing to walk.")
        if link_file and (config_path or robot):
            raise InputError("--link-file, --config and --robot each name a daemon.", remedy="Give only one.")
        client = _from_file(link_file) if link_file else connect(config_path, robot)
        result = attend(client, text, request_id=request_id, disarm_unless_completed=True)
    except NavdError as error:
        problem = error
    except KeyboardInterrupt:
        problem = NavdError("The patrol was interrupted.", "A round that had begun is cancelled.")
    if not (result and result["outcome"] == "completed"):
        _call(hook, _report(client, result, problem))
    if result is None:
        raise problem or AssertionError
    conclude(result, as_json)


def _from_file(file: str) -> Client:
    try:
        with click.open_file(file, "rb") as stream:
            return Client(Remote.from_saved(stream.read(MAX_LINK_BYTES)))
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None


def _report(client: Client | None, result: Document | None, problem: NavdError | None) -> dict[str, Any]:
    status = None
    with contextlib.suppress(NavdError):
        status = client.status() if client and not isinstance(problem, Unreachable) else None
    if status and status["state"] == "latched":
        event = "latched"
    elif result:
        event = "paused" if result["outcome"] == "stopped" else result["outcome"]
    else:
        event = "unreachable" if isinstance(problem, Unreachable) else "refused"
    summary = f"{result['reason']} {result['report']}".strip() if result else str(problem)
    return {"version": 1, "event": event, "summary": printable(summary), "mission": result, "status": status}


def _call(hook: str, report: Document) -> None:
    """No shell comes between, so a model's words in the summary stay text."""
    try:
        subprocess.run(
            [hook, report["event"]],
            input=json.dumps(report).encode(),
            env=os.environ | {"NAVD_SUMMARY": report["summary"]},
            stdout=sys.stderr,
            timeout=HOOK_S,
            check=True,
        )
    except OSError as error:
        note(f"navd: Cannot run the hook {hook}: {error.strerror}. Nobody was told.")
    except subprocess.SubprocessError as error:
        note(f"navd: The hook failed, so perhaps nobody was told. {error}")
