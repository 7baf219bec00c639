"""The first start of the children that have no deadline.

One interpreter imports for them all, forks them and exits, so they share its memory and the watchdog becomes their
parent. It has started no thread and loaded no SDK by then. A child that it does not deliver is spawned alone, as every
child is at a restart.
"""

import ctypes
import gc
import importlib
import logging
import os
import select
import signal
import time
from collections.abc import Sequence
from contextlib import suppress

from appliance.daemon.child import Inheritance
from appliance.daemon.spawning import Spawner

PATIENCE_S = 60.0  # The imports take a second, or some more before Python has compiled them.
_PR_SET_CHILD_SUBREAPER = 36

log = logging.getLogger(__name__)


class Adopted:
    """As much of `subprocess.Popen` as a ward uses."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._status: int | None = None

    def poll(self) -> int | None:
        if self._status is None and (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            self._status = os.waitstatus_to_exitcode(ended[1])
        return self._status

    def send_signal(self, number: int) -> None:
        if self._status is None:  # Until it is waited for, its pid is given to no other.
            os.kill(self.pid, number)


class Litter:
    """The watchdog's side. Nothing here waits."""

    def __init__(self, names: Sequence[str], spawner: Spawner) -> None:
        self.awaited = tuple(names)
        _adopt_orphans(True)
        self._births, theirs = os.pipe()
        self._mother = spawner.spawn(names, theirs)
        os.close(theirs)
        self._deadline = time.monotonic() + PATIENCE_S

    def deliver(self) -> dict[str, Adopted]:
        """Empty but for the one call at which they are all there."""
        if time.monotonic() > self._deadline:
            self.abandon()
        if not self.awaited or not _has_no_writer(self._births) or self._mother.poll() is None:
            return {}
        _adopt_orphans(False)  # Later ones, such as the sandbox of a killed mission, are for init to wait for.
        with os.fdopen(self._births, encoding="ascii") as births:
            born = {name: Adopted(int(pid)) for name, pid in map(str.split, births)}
        if unborn := [name for name in self.awaited if name not in born]:
            log.warning("The shared start failed or hung, so these start alone: %s.", ", ".join(unborn))
        self.awaited = ()
        return born

    def abandon(self) -> None:
        if self.awaited:
            os.killpg(self._mother.pid, signal.SIGKILL)


def bear(names: Sequence[str], births: int, inheritance: Inheritance) -> str:
    """The other side. It returns only in the children, to each its name."""
    for name in names:
        with suppress(Exception):  # The child that it concerns meets it again, and fails alone.
            importlib.import_module(f"appliance.daemon.{name}")
    gc.freeze()  # A collection would write to every object, and so copy its page.
    mother = os.pidfd_open(os.getpid())
    for name in names:
        if os.fork() == 0:
            try:
                os.write(births, f"{name} {os.getpid()}\n".encode())  # Itself, so that none can run unknown.
            except BrokenPipeError:  # The watchdog has died.
                os._exit(0)
            select.select([mother], [], [])  # Until the watchdog is its parent.
            os.setsid()  # Linux may share out the cores by session, and each child is due a share of its own.
            of_siblings = inheritance.descriptors_for(*names) - inheritance.descriptors_for(name)
            for descriptor in (births, mother, *of_siblings):
                os.close(descriptor)
            return name
    os._exit(0)


def _has_no_writer(pipe: int) -> bool:
    hangups = select.poll()
    hangups.register(pipe, select.POLLHUP)
    return bool(hangups.poll(0))


def _adopt_orphans(wanted: bool) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(wanted))
