"""The latch's mark on disk. It is there while the daemon is armed or latched, and a mark found at boot is a latch."""

import json
import logging
import threading
import time
from pathlib import Path
from typing import NamedTuple

from appliance.safety.faults import FAULTS, Code, Kind
from appliance.storage import sync_folder, write_atomically

VERSION = 1
RETRY_S = 1.0

log = logging.getLogger(__name__)


class Mark(NamedTuple):
    causes: tuple[Code, ...] = ()  # Empty while merely armed.


def mark_file(state_dir: Path) -> Path:
    return state_dir / "latch.json"


def causes_at_boot(file: Path) -> tuple[Code, ...]:
    try:
        causes = tuple(map(Code, json.loads(file.read_bytes())["causes"]))
    except FileNotFoundError:
        return ()
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        causes = ()
    return tuple(code for code in causes if FAULTS[code].kind is Kind.LATCHED) or (Code.UNCLEAN_EXIT,)


class MarkKeeper:
    """Keeps the file as wished, from a thread of its own: a slow disk must not hold up the watchdog."""

    def __init__(self, file: Path, found: Mark | None) -> None:
        self._file = file
        self._wished = self._on_disk = found
        self._writing = False
        self._changed = threading.Condition()
        threading.Thread(target=self._keep, name="mark", daemon=True).start()

    def wish(self, mark: Mark | None) -> bool:
        """Ask for this mark, or for none, and learn whether the disk says so already."""
        with self._changed:
            if mark != self._wished:
                self._wished = mark
                self._changed.notify()
            return self._on_disk == mark and not self._writing

    def _keep(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._writing or self._wished != self._on_disk)
                mark, self._writing = self._wished, True
            try:
                self._store(mark)
            except OSError as error:
                log.error("Cannot update %s: %s.", self._file, error.strerror)
                time.sleep(RETRY_S)
                continue
            with self._changed:
                self._on_disk, self._writing = mark, False

    def _store(self, mark: Mark | None) -> None:
        if mark is None:
            self._file.unlink(missing_ok=True)
            sync_folder(self._file.parent)
        else:
            write_atomically(self._file, json.dumps({"version": VERSION, "causes": mark.causes}).encode(), durable=True)
