"""What systemd is told: that we are ready, that we are alive, how things stand, and the log. Elsewhere, nothing."""

import logging
import os
import time
from collections.abc import Callable

PERIOD_S = 0.5

log = logging.getLogger(__name__)


class Notifier:
    def __init__(self) -> None:
        self._notify: Callable[[str], object] | None = None
        self._due = 0.0
        if "NOTIFY_SOCKET" in os.environ:
            try:
                from systemd.daemon import notify

                self._notify = notify
            except ImportError:
                log.warning("systemd is waiting to hear from navd, which needs the package systemd-python for that.")

    def ready(self) -> None:
        self._send("READY=1")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def alive(self, describe: Callable[[], str]) -> None:
        """Call it from the loop whose progress counts. Any local user can read the description."""
        if self._notify and (now := time.monotonic()) >= self._due:
            self._due = now + PERIOD_S
            self._send(f"WATCHDOG=1\nSTATUS={' '.join(describe().split())}")

    def _send(self, message: str) -> None:
        try:
            if self._notify:
                self._notify(message)
        except OSError as error:  # If this lasts, systemd's watchdog will act on it.
            log.warning("Cannot reach systemd: %s.", error.strerror)


def start_logging(process: str, identifier: str = "navd") -> None:
    """To the journal, with each line's level, if that is where standard error leads. Else to standard error."""
    handler = _journal(identifier, process)
    prefix = "" if handler else "%(asctime)s "
    handlers = [handler or logging.StreamHandler()]
    logging.basicConfig(level=logging.INFO, format=f"{prefix}{process}: %(message)s", datefmt="%X", handlers=handlers)
    for library in ("httpx", "httpx2"):  # They log every request.
        logging.getLogger(library).setLevel(logging.WARNING)


def _journal(identifier: str, process: str) -> logging.Handler | None:
    stderr = os.fstat(2)
    if os.environ.get("JOURNAL_STREAM") != f"{stderr.st_dev}:{stderr.st_ino}":
        return None
    try:
        from systemd.journal import JournalHandler
    except ImportError:
        return None
    handler: logging.Handler = JournalHandler(SYSLOG_IDENTIFIER=identifier, NAVD_PROCESS=process)
    return handler
