"""How the watchdog starts an interpreter, for one child or for a litter."""

import os
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

from appliance.daemon.child import Inheritance
from firmware_bridge.cameras.settings import WITH_SECRETS

_ENVIRONMENT = {
    # One thread each: pools that spin on every core would starve the loops that matter.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"),
    "NUMPY_MADVISE_HUGEPAGE": "0",  # Our large arrays are mostly untouched, and a fault on a huge page can stall.
    "PYDANTIC_DISABLE_PLUGINS": "1",  # Whatever else is installed has no business in a control tick.
}


class Spawner(NamedTuple):
    inheritance: Inheritance
    lock: int

    def spawn(self, names: Sequence[str], births: int | None = None) -> "subprocess.Popen[bytes]":
        """Given `births`, a pipe, the interpreter forks the children and names them there. Else it is the one child."""
        settings = {"NAVD_INHERITANCE": self.inheritance.model_dump_json(context=WITH_SECRETS)}
        kept = [self.lock, *self.inheritance.descriptors_for(*names)]
        if births is not None:
            kept.append(births)
            settings["NAVD_BIRTHS"] = str(births)
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "appliance.daemon", *names],
            env=os.environ | _ENVIRONMENT | settings,
            stdin=subprocess.DEVNULL,
            pass_fds=kept,
            start_new_session=True,  # Ctrl-C reaches only the watchdog, which stops the robot before anything exits.
        )
