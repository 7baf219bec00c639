"""`navd doctor`."""

import sys
from pathlib import Path

import click

from appliance.cli.common import config_option, emit, json_option, printable
from appliance.config import Config, load_config
from appliance.ipc.client import Client, Document, Unreachable


@click.command()
@config_option
@json_option
def command(config_path: Path | None, as_json: bool) -> None:
    """Run the pre-flight checks. Nothing moves. Exits 1 if a failure blocks something."""
    config = load_config(config_path)
    try:
        checks = Client(config.runtime).checks()
    except Unreachable as error:
        checks = _without_daemon(config, error)
    ready = all(check["blocks"] == "nothing" for check in checks)
    emit(as_json, {"ready": ready, "checks": checks}, "\n".join(line for check in checks for line in _lines(check)))
    sys.exit(not ready)


def _without_daemon(config: Config, error: Unreachable) -> list[Document]:
    from appliance.field.doctor import computer
    from appliance.field.doctor.check import Blocks, failed

    daemon = failed("daemon", f"{error.message} The robot is checked through it.", error.remedy, Blocks.ARM)
    return [check._asdict() for check in (daemon, computer.disk(config.recordings, config.recording), computer.heat())]


def _lines(check: Document) -> list[str]:
    blocking = check["blocks"] != "nothing"
    verdict = "ok" if check["ok"] else "FAIL" if blocking else "warn"
    lines = [f"{verdict:<5}{check['name']:<19} {check['message']}"]
    if not check["ok"]:
        lines.append(f"{'':<25}Blocks {check['blocks']}. {check['remedy']}")
    return [printable(line) for line in lines]
