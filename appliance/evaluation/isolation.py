"""A network that reaches nothing. DDS multicasts, and an emulated robot must never meet a real one."""

import ctypes
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from appliance.errors import NavdError

INTERFACE = "lo"

_CLONE_NEWNET = 0x40000000


class NoPrivateNetwork(NavdError):
    """This user or machine cannot make a network namespace."""


@contextmanager
def private_network() -> Iterator[str]:
    """Move this thread, and the threads and processes that it starts, to a new network namespace."""
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open("rb") as home:
        # Going home takes the same privilege, which is best found missing before leaving.
        if libc.setns(home.fileno(), _CLONE_NEWNET) or libc.unshare(_CLONE_NEWNET):
            raise NoPrivateNetwork(
                f"A network namespace cannot be made: {os.strerror(ctypes.get_errno())}.",
                remedy="Run this as root, or under `unshare --map-root-user --net`.",
            )
        try:
            subprocess.run(["ip", "link", "set", INTERFACE, "up", "multicast", "on"], check=True)
            yield INTERFACE
        finally:
            libc.setns(home.fileno(), _CLONE_NEWNET)
