"""A program run from a file.

It starts in a sandbox of this process. At its first call to the robot it is started again inside the daemon, which
believes nobody else about what code is running. A sandbox has no side effects, so only its output would show that.
"""

import contextlib
import os
import sys
import threading
import time
from importlib.util import decode_source
from pathlib import Path
from typing import Any, NamedTuple

from appliance import locations
from appliance.errors import InputError
from appliance.programs.program import LONGEST_S, MOST_BYTES, SHORTEST_S, Program
from appliance.programs.sandbox.process import Limits, Sandbox, Stream, attend
from appliance.storage import read_at_most

OUTPUT_PATIENCE_S = 3.0  # Output comes by the daemon's stream of events, which may lag behind the result.


class Ran(NamedTuple):
    outcome: str
    message: str
    pictures: tuple[bytes, ...]
    moves: list[dict[str, Any]]


class Terminal:
    def __init__(self, is_quiet: bool) -> None:
        self.characters = 0  # Of the present run.
        self._is_quiet = is_quiet
        self._shown: dict[Stream, list[str]] = {"stdout": [], "stderr": []}
        self._repeated: dict[Stream, str] = {}

    def texts(self) -> dict[Stream, str]:
        return {stream: "".join(pieces) for stream, pieces in self._shown.items()}

    def start_again(self) -> None:
        """What the second run prints just as the first did is not shown twice."""
        self.characters, self._repeated = 0, self.texts()

    def write(self, stream: Stream, text: str) -> None:
        expected, size = self._repeated.get(stream, ""), len(text)
        same = size if expected.startswith(text) else len(expected) * text.startswith(expected)
        self._repeated[stream], text = expected[same:] if same == size else "", text[same:]
        self._shown[stream].append(text)
        if not self._is_quiet:
            file = sys.stdout if stream == "stdout" else sys.stderr
            if file.isatty():  # A program must not steer the terminal at which it is approved.
                text = "".join(each if each.isprintable() or each in "\n\t" else " " for each in text)
            file.buffer.write(text.encode())
            file.flush()
        self.characters += size


def run_file(file: Path, timeout_s: float, trial: bool, config_path: Path | None, terminal: Terminal) -> Ran:
    if not SHORTEST_S <= timeout_s <= LONGEST_S:
        raise InputError(f"--timeout must be from {SHORTEST_S:g} to {LONGEST_S:g} seconds.")
    source = _read(file)
    program = Program.gather(source, _skills(config_path) if "skills" in source else {})
    finish = attend(Sandbox(program, Limits(timeout_s)), terminal.write, Sandbox.stop)
    if finish.ending != "stopped":
        return Ran(finish.ending, finish.message, finish.pictures, [])
    terminal.start_again()
    name = "".join(filter(str.isprintable, file.name))
    return _on_the_robot(
        {"source": source, "name": name, "trial": trial, "timeout_s": timeout_s}, config_path, terminal
    )


def _read(file: Path) -> str:
    if b"\0" not in (content := read_at_most(file, MOST_BYTES, "a program")):
        with contextlib.suppress(SyntaxError, ValueError, LookupError):
            return decode_source(content)
    raise InputError(f"{file} is not UTF-8 text.", remedy="Save it as UTF-8.")


def _skills(config_path: Path | None) -> dict[str, str]:
    """The workspace's, if there is a configuration."""
    if not (config_path or os.access(locations.config_file(None), os.R_OK)):
        return {}
    from appliance.config import load_config
    from appliance.programs.workspace.store import Workspace

    return Workspace.of(load_config(config_path).state_dir).revision().skills


def _on_the_robot(arguments: dict[str, Any], config_path: Path | None, terminal: Terminal) -> Ran:
    from appliance.config import load_config

    try:
        config = load_config(config_path)
    except InputError as error:
        raise InputError(f"The program calls the robot. {error.message}", remedy=error.remedy) from None

    from appliance.cli.guest import call_once
    from appliance.ipc.client import Client, Unreachable
    from appliance.link.messages import Picture

    events = Client(config.runtime).events(["status", "program_output"])
    next(events)  # From here on, none is missed.

    def relay() -> None:
        with contextlib.suppress(Unreachable, BrokenPipeError):
            for event in events:
                if event["topic"] == "program_output":
                    terminal.write(event["data"]["stream"], event["data"]["text"])

    threading.Thread(target=relay, daemon=True).start()
    result = call_once(config, "navd program run", "run_program", arguments)
    status, deadline = result.status, time.monotonic() + OUTPUT_PATIENCE_S
    while terminal.characters < status.get("output_characters", 0) and time.monotonic() < deadline:
        time.sleep(0.02)
    shown = [part.jpeg for part in result.evidence if isinstance(part, Picture)]
    # After the program's own come a trial's sketch, or else the views from where it ended.
    pictures = shown if arguments["trial"] else shown[: status.get("pictures", 0)]
    message = status.get("why") or status["error"]
    return Ran(status.get("outcome", "refused"), message, tuple(pictures), status.get("moves", []))
