"""Our end of the pipes to `host.py`."""

import json
import os
import re
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from sim_shim.errors import SimulatorError

VERSION = 1
PYTHON_VARIABLE = "NAVD_HABITAT_PYTHON"
HOW_TO_NAME = f"Name the Python of an environment with habitat-sim in {PYTHON_VARIABLE}, or with --habitat-python."
HOST = Path(__file__).with_name("host.py")
PARTING_S = 5.0
LAST_WORDS_BYTES = 2000
MAX_LINE_BYTES, MAX_RAW_BYTES = 16 << 20, 1 << 30

_QUIET = {"HABITAT_SIM_LOG": "quiet", "MAGNUM_LOG": "quiet", "GLOG_minloglevel": "2"}


class HabitatFailed(SimulatorError):
    """For the same cause, one version raises an exception and another ends its process."""


class Answer(NamedTuple):
    result: Any
    raw: bytes


class _Heading(BaseModel):
    result: Any = None
    bytes: int = Field(default=0, ge=0, le=MAX_RAW_BYTES)
    error: str | None = None


def read_answer(answers: BinaryIO) -> Answer | None:
    """None if they end before it does."""
    if not (line := answers.readline(MAX_LINE_BYTES)).endswith(b"\n") and len(line) < MAX_LINE_BYTES:
        return None
    try:
        heading = _Heading.model_validate_json(line)
    except ValidationError as error:
        raise HabitatFailed("Habitat's answer is too large, or is not in navd's protocol.") from error
    if heading.error is not None:
        raise HabitatFailed(f"Habitat reports {heading.error}")
    return Answer(heading.result, raw) if len(raw := answers.read(heading.bytes)) == heading.bytes else None


class Pipe:
    """The host leaves when its input closes, however we end."""

    def __init__(self, python: str | None) -> None:
        self._python = python = python or os.environ.get(PYTHON_VARIABLE)
        if not python:
            raise SimulatorError(f"A Habitat scene needs habitat-sim. {HOW_TO_NAME}")
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process.
        reading, writing = os.pipe()
        self._answers = os.fdopen(reading, "rb")
        try:
            self._process = subprocess.Popen(
                [Path(python).expanduser(), HOST, str(writing)],
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[writing],
                env=_QUIET | os.environ,
                process_group=0,  # Ctrl-C is for us.
            )
        except OSError as error:
            self._answers.close()
            self._log.close()
            raise SimulatorError(f"Cannot run {python}: {error.strerror}. {HOW_TO_NAME}") from error
        finally:
            os.close(writing)

    def call(self, method: str, **arguments: object) -> Answer:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps({"call": method} | arguments).encode() + b"\n")
            self._process.stdin.flush()
        if (answer := read_answer(self._answers)) is None:
            raise self._cause_of_death()
        return answer

    def close(self) -> None:
        self._answers.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=PARTING_S)
        self._process.kill()
        self._process.wait()
        self._log.close()

    def _cause_of_death(self) -> SimulatorError:
        status = self._process.wait()
        self._log.seek(max(0, self._log.tell() - LAST_WORDS_BYTES))
        log = self._log.read().decode(errors="replace")
        if failed_import := re.search(r"^(?:ModuleNotFound|Import)Error: (.*)", log, re.MULTILINE):
            return SimulatorError(f"{self._python} cannot import habitat-sim: {failed_import[1]}. {HOW_TO_NAME}")
        return HabitatFailed(" ".join([f"Habitat ended with status {status}.", *log.strip().splitlines()[-2:]]))
