"""`navd stop`. It checks no configuration and loads no large library, so that it is quick and hard to break."""

import json
from pathlib import Path

from appliance import locations
from appliance.errors import NavdError
from appliance.ipc import stopping
from appliance.locations import Runtime

HELP = """\
Usage: navd stop [--config FILE] [--json]

  Stop the robot now, and latch. The mission stays open.

  Given a configuration that cannot be read, it stops every daemon that this user can reach."""


def run(arguments: list[str]) -> None:
    """An argument that is not understood is ignored: a slip of the finger must not refuse a stop."""
    if arguments in (["--help"], ["-h"]):
        return print(HELP)
    words = [word for argument in arguments for word in _split(argument)]
    given = words[words.index("--config") + 1 :][:1] if "--config" in words else []
    stop(Path(given[0]) if given else None, as_json="--json" in words)


def stop(config_path: Path | None, as_json: bool) -> None:
    acknowledged = stopping.stop(_daemons(config_path))
    if not (acknowledged and all(acknowledged)):
        problem = "A daemon did not acknowledge the stop." if acknowledged else "No running daemon was found."
        raise NavdError(problem, "The robot may still be moving.", "Use the hand remote.")
    text = "Stopped and latched. To go on: `navd clear`, `navd arm`, and `navd resume` for an open mission."
    print(json.dumps({"state": "latched", "stopped": len(acknowledged)}) if as_json else text)


def _split(argument: str) -> list[str]:
    return argument.split("=", 1) if argument.startswith("--config=") else [argument]


def _daemons(config_path: Path | None) -> list[Runtime]:
    live = [daemon for daemon in Runtime.all() if daemon.is_live()]
    try:
        file = locations.config_file(config_path)
        named = Runtime.of(locations.beside(file, locations.read_toml(file)["state_dir"]))
    except Exception:  # However the file is broken, the stop goes out.
        return live
    # The file may have been edited since its daemon started.
    meant = [daemon for daemon in live if daemon.folder == named.folder or daemon.config_link.resolve() == file]
    # The service runs on a copy, and a shell may still name the file that it was installed from.
    return meant or [daemon for daemon in live if daemon.is_service]
