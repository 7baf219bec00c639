"""`navd stop`. It checks no configuration and loads no large library, so that it is quick and hard to break."""

import contextlib
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from appliance import locations
from appliance.errors import NavdError
from appliance.ipc import robots, stopping
from appliance.locations import Runtime
from appliance.mission.instructions import means_stop

HELP = """\
Usage: navd stop [--config FILE | --robot NAME | --all] [--json]

  Stop the robot now, and latch. The mission stays open.

  --all stops every named robot and every daemon on this machine that this user can reach, all at once, and names any
  that it did not reach. A configuration that cannot be read, or a name that is unknown, does the same. Where there
  are named robots, a bare word is taken for a name."""

_HERE = "this machine"  # No robot can have this name.
_COMMAND_WORDS = ("all", "mission", "correct")  # `navd mission halt` comes here too.
_WHAT_NOW = ("The robot may still be moving.", "Use the hand remote.")


class NotAllStopped(NavdError):
    def __init__(self, reached: list[str], unreached: dict[str, str]) -> None:
        super().__init__(f"The stop was not acknowledged by {', '.join(unreached)}.", *_WHAT_NOW)
        self._lists = {"reached": reached, "unreached": unreached}

    def document(self) -> dict[str, Any]:
        return super().document() | self._lists


def run(arguments: list[str]) -> None:
    """No argument is refused: a slip of the finger must not keep a stop from going out."""
    if arguments in (["--help"], ["-h"]):
        return print(HELP)
    words = [word for argument in arguments for word in _split(argument)]
    pairs = list(zip(words, [*words[1:], ""], strict=False))
    config = next((Path(value) for word, value in pairs if word == "--config" and value), None)
    asked = [value for word, value in pairs if word == "--robot"]
    values = {value for word, value in pairs if word in ("--config", "--robot", "--request-id")}
    if bare := [word for word in words if not word.startswith("-") and word not in values]:
        asked += _taken_for_names(bare)
    stop(config, "--json" in words, asked, everything=not {"--all", "all"}.isdisjoint(words))


def stop(config_path: Path | None, as_json: bool, asked: list[str], everything: bool = False) -> None:
    """`asked` is names of robots. With none, or beside a `config_path`, a daemon on this machine is meant."""
    live = [daemon for daemon in Runtime.all() if daemon.is_live()]
    daemons = _meant(live, config_path) if config_path or not asked else []
    unreached, names = {}, asked
    if everything or asked or daemons is None:
        try:
            known = robots.names()
        except NavdError as error:  # Whoever has only a daemon of their own to stop need not hear of it.
            known, unreached = [], {"the named robots": error.message} if everything or not live else {}
        if everything or daemons is None or not set(asked) <= set(known):
            daemons, names = live, list(dict.fromkeys([*asked, *known]))
    daemons = daemons or []

    if names or unreached:
        outcome: dict[str, object] = _stop_many(daemons, names, unreached)
    else:
        _stop_here(daemons)
        outcome = {"stopped": len(daemons)}
    text = "Stopped and latched. To go on: `navd clear`, `navd arm`, and `navd resume` for an open mission."
    print(json.dumps({"state": "latched"} | outcome) if as_json else text)


def _taken_for_names(bare: list[str]) -> list[str]:
    """`navd stop lab`, or `lba`, must not stop another robot and call that success."""
    try:
        if not (known := robots.names()):
            return []
    except NavdError:  # There may be some.
        known = []
    return [word for word in bare if word in known or not (word in _COMMAND_WORDS or means_stop(word))]


def _stop_here(daemons: list[Runtime]) -> None:
    if not (daemons and all(stopping.stop(daemons))):
        problem = "A daemon did not acknowledge the stop." if daemons else "No running daemon was found."
        raise NavdError(problem, *_WHAT_NOW)


def _stop_named(name: str) -> None:
    remote = robots.find(name)

    from appliance.ipc.transport import TIMEOUT_S, Transport

    Transport(remote, TIMEOUT_S).stop()


def _stop_many(daemons: list[Runtime], names: list[str], unreached: dict[str, str]) -> dict[str, object]:
    jobs: dict[str, Callable[[], None]] = {_HERE: partial(_stop_here, daemons)} if daemons else {}
    jobs |= {name: partial(_stop_named, name) for name in names}
    reached = []
    for name, error in robots.at_once(jobs, stopping.REMOTE_PATIENCE_S + 1):
        if error:
            unreached[name] = error.message
        else:
            reached.append(name)
        with contextlib.suppress(OSError):  # A closed pipe must not end the stops that are still on their way.
            print(f"{name}: {f'NOT STOPPED. {error.message}' if error else 'stopped'}", file=sys.stderr)
    if unreached:
        raise NotAllStopped(sorted(reached), dict(sorted(unreached.items())))
    return {"stopped": len(daemons) + len(names), "reached": sorted(reached), "unreached": {}}


def _split(argument: str) -> list[str]:
    return argument.split("=", 1) if argument.startswith(("--config=", "--robot=")) else [argument]


def _meant(live: list[Runtime], config_path: Path | None) -> list[Runtime] | None:
    """None if the configuration cannot tell."""
    if (named := Runtime.named_in(config_path)) is None:
        return None
    file = locations.config_file(config_path)
    # The file may have been edited since its daemon started.
    meant = [daemon for daemon in live if daemon.folder == named.folder or daemon.config_link.resolve() == file]
    # The service runs on a copy, and a shell may still name the file that it was installed from.
    return meant or [daemon for daemon in live if daemon.is_service]
