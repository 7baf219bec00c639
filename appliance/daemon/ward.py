"""One child process, as the watchdog holds it."""

import os
import signal
import subprocess

from appliance.daemon.deaths import is_dying
from appliance.daemon.litter import Adopted
from appliance.daemon.processes import Process
from appliance.daemon.spawning import Spawner
from appliance.daemon.supervision import Vigil
from appliance.ipc.bus import Bus
from appliance.topics import channels

_Child = subprocess.Popen[bytes] | Adopted


class Ward:
    def __init__(self, process: Process, spawner: Spawner) -> None:
        self.process = process
        self.vigil = Vigil(process)
        self.has_been_ready = False
        self.failure = ""  # Why it was last lost.
        self.exit_watch: int | None = None  # Becomes readable when the child dies.
        self._spawner = spawner
        self._pulses = Bus(spawner.inheritance.descriptors).reader(channels.PULSES[process.name])
        self._running: _Child | None = None
        self._killed: _Child | None = None
        self._start_at = 0.0

    @property
    def pid(self) -> int | None:
        return self._running.pid if self._running else None

    @property
    def is_ready(self) -> bool:
        return self.vigil.pulse is not None

    def start_if_due(self, now: float) -> None:
        if not (self._running or now < self._start_at or (self._killed and self._killed.poll() is None)):
            self.take(self._spawner.spawn([self.process.name]))

    def take(self, child: _Child) -> None:
        self._running = child
        self.exit_watch = os.pidfd_open(child.pid)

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

    def kill(self, now: float) -> None:
        """A frozen child is killed rather than waited for, so that it cannot thaw and act on old commands."""
        if self._running:
            self._running.send_signal(signal.SIGKILL)
            if self.exit_watch is not None:
                os.close(self.exit_watch)
            self._killed, self._running, self.exit_watch = self._running, None, None
            self._start_at = now + self.vigil.lost()

    def dismiss(self) -> None:
        if self._running:
            self._running.send_signal(signal.SIGTERM)

    def has_exited(self) -> bool:
        return all(child is None or child.poll() is not None for child in (self._running, self._killed))
