"""The open mission on disk, from which a restarted process or daemon takes it up, paused."""

import json
import logging
from collections.abc import Callable
from pathlib import Path

from pydantic_core import to_json

from appliance.errors import NavdError
from appliance.storage import write_atomically
from appliance.topics.messages import Document

VERSION = 1

log = logging.getLogger(__name__)


def keep(file: Path, mission: Document, *, durable: bool) -> None:
    """Every result waits for this. Going through dicts and `json` would take several times as long."""
    try:
        write_atomically(file, to_json({"version": VERSION} | mission), durable=durable)
    except OSError as error:  # A full disk must not end the mission.
        log.debug("Cannot write %s: %s.", file, error.strerror)


def take_up(file: Path, reopen: Callable[[Document], None]) -> None:
    """The file is set aside first: one that cannot be read is kept, and crashes nothing twice."""
    if not file.exists():
        return
    aside = file.replace(file.with_suffix(".unreadable.json"))
    try:
        stored = json.loads(aside.read_bytes())
        if stored["version"] != VERSION:
            raise ValueError(f"it is of version {stored['version']}, and this navd reads version {VERSION}")
        reopen(stored)
    except (NavdError, ValueError, LookupError, TypeError) as error:
        log.error("The open mission cannot be taken up, and is left in %s: %s", aside, error)
    else:
        aside.replace(file)
