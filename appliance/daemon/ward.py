"""One child process, as the watchdog holds it."""

import os
import subprocess
import sys

from appliance.daemon.child import Inheritance
from appliance.daemon.deaths import is_dying
from appliance.daemon.processes import Process
from appliance.daemon.supervision import Vigil
from appliance.ipc.bus import Bus
from appliance.topics import channels
from firmware_bridge.cameras.settings import WITH_SECRETS

_ENVIRONMENT = {
    # One thread each: pools that spin on every core would starve the loops that matter.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"),
    "NUMPY_MADVISE_HUGEPAGE": "0",  # Our large arrays are mostly untouched, and a fault on a huge page can stall.
    "PYDANTIC_DISABLE_PLUGINS": "1",  # Whatever else is installed has no business in a control tick.
}


class Ward:
    def __init__(self, process: Process, inheritance: Inheritance, lock: int) -> None:
        self.process = process
        self.vigil = Vigil(process)
        self.has_been_ready = False
        self.failure = ""  # Why it was last lost.
        self.exit_watch: int | None = None  # Becomes readable when the child dies.
        self._inheritance = inheritance
        self._lock = lock
        self._pulses = Bus(inheritance.descriptors).reader(channels.PULSES[process.name])
        self._running: subprocess.Popen[bytes] | None = None
        self._killed: subprocess.Popen[bytes] | None = None
        self._start_at = 0.0

    @property
    def pid(self) -> int | None:
        return self._running.pid if self._running else None

    @property
    def is_ready(self) -> bool:
        return self.vigil.pulse is not None

    def start_if_due(self, now: float) -> None:
        if self._running or now < self._start_at or (self._killed and self._killed.poll() is None):
            return
        inheritance = self._inheritance
        shared = [descriptor for pair in inheritance.descriptors.values() for descriptor in pair]
        api = inheritance.api_descriptors if self.process.name == "console" else []
        self._running = subprocess.Popen(
            [sys.executable, "-P", "-m", "appliance.daemon", self.process.name],
            env=os.environ | _ENVIRONMENT | {"NAVD_INHERITANCE": inheritance.model_dump_json(context=WITH_SECRETS)},
            stdin=subprocess.DEVNULL,
            pass_fds=[self._lock, *shared, *api],
            start_new_session=True,  # Ctrl-C reaches only the watchdog, which stops the robot before anything exits.
        )
        self.exit_watch = os.pidfd_open(self._running.pid)

    def trouble(self, step_s: float, driving: bool) -> str:
        """What has gone wrong with the child, if anything."""
        if self._running is None:
            return ""
        status = self._running.poll()
        pulse = self._pulses.news()
        if pulse and pulse.pid != self._running.pid:
            pulse = None
        if pulse and pulse.failure:
            return f"failed: {pulse.failure.rstrip('.')}"
        if status is not None:
            return f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        hung = self.vigil.has_hung(pulse, step_s, driving)
        self.has_been_ready |= self.is_ready
        if not hung:
            return ""
        return "stopped making progress" if self.is_ready else f"was not ready within {self.process.start_s:g} s"

    def is_lingering(self) -> bool:
        """Whether it is dead in all but name. One with real-time priority is gone at once, and is not asked."""
        return self.process.priority is None and self.is_ready and self.pid is not None and is_dying(self.pid)

    def stop_watching(self) -> None:
        if self.exit_watch is not None:
            os.close(self.exit_watch)
            self.exit_watch = None

    def kill(self, now: float) -> None:
        """A frozen child is killed rather than waited for, so that it cannot thaw and act on old commands."""
        if self._running:
            self._running.kill()
            self.stop_watching()
            self._killed, self._running = self._running, None
            self._start_at = now + self.vigil.lost()

    def dismiss(self) -> None:
        if self._running:
            self._running.terminate()

    def has_exited(self) -> bool:
        return all(child is None or child.poll() is not None for child in (self._running, self._killed))
