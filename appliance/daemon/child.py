"""What every child of the watchdog has, and its entry point."""

import ctypes
import gc
import importlib
import os
import signal
import sys
import time
from collections.abc import Mapping

from pydantic import BaseModel, SerializerFunctionWrapHandler, field_serializer

from appliance.config import Config
from appliance.daemon.deaths import on_death_of_parent
from appliance.daemon.notifying import start_logging
from appliance.daemon.processes import PROCESSES, Process
from appliance.daemon.realtime import enter_realtime
from appliance.errors import NavdError
from appliance.ipc.bus import Bus
from appliance.topics import channels
from appliance.topics.messages import Event, Pulse
from firmware_bridge.errors import BridgeError

ORPHANED_AFTER_NS = 5_000_000_000  # Of the watchdog's silence.
_PR_SET_NAME = 15


class Inheritance(BaseModel):
    """A child gets the settings in force, so a file that was edited since cannot affect a restart."""

    config: Config
    watchdog_pid: int
    descriptors: dict[str, tuple[int, int]]
    api_descriptors: list[int]

    @field_serializer("config", mode="wrap")
    def _as_written(self, config: Config, dump: SerializerFunctionWrapHandler) -> object:
        """A harness yields to a setting that the operator wrote out, so a child must know which those are."""
        return dump(config) | {"mission": config.mission.model_dump(mode="json", exclude_unset=True)}

    def descriptors_for(self, *names: str) -> set[int]:
        shared = {descriptor for pair in self.descriptors.values() for descriptor in pair}
        return shared.union(self.api_descriptors if "console" in names else ())


class EventLog:
    """One process's events, on their way to the recorder."""

    def __init__(self, bus: Bus, process: str) -> None:
        self._events = bus.writer(channels.EVENTS[process])

    def __call__(self, topic: str, event: Mapping[str, object]) -> None:
        try:
            self._events.send(Event(time.monotonic_ns(), topic, dict(event)))
        except (ValueError, OverflowError) as error:  # A planner can send more, or stranger, than an entry holds.
            self._events.send(Event(time.monotonic_ns(), topic, {"not_recorded": str(error)[:200]}))


class Child:
    def __init__(self, process: Process, inheritance: Inheritance) -> None:
        self.config = inheritance.config
        self.runtime = self.config.runtime
        self.body = self.config.body
        self.api_descriptors = inheritance.api_descriptors
        self.bus = Bus(inheritance.descriptors)
        self.journal = EventLog(self.bus, process.name)
        self.roster = self.bus.reader(channels.ROSTER)
        self._process = process
        self._watchdog_pid = inheritance.watchdog_pid
        self._pulses = self.bus.writer(channels.PULSES[process.name])
        self._realtime = False
        self._dismissed = False
        signal.signal(signal.SIGTERM, self._dismiss)
        self._bereft = False
        on_death_of_parent(self._bereave)

    def enter_realtime(self) -> None:
        self.roster.news()  # The first message of a kind is slow to decode.
        self._realtime = self._process.priority is not None and enter_realtime(self._process.priority)

    def beat(self, busy_s: float = 0.0) -> bool:
        """Show progress, and learn whether to go on. The first beat says that this child is ready."""
        self._pulses.send(Pulse(os.getpid(), busy_s, self._realtime))
        return not (self._dismissed or self.is_orphaned())

    def is_orphaned(self, silence_ns: int = ORPHANED_AFTER_NS) -> bool:
        roster = self.roster.latest()
        silent = roster is not None and time.monotonic_ns() - roster.stamp_ns > silence_ns
        return silent or self._has_watchdog_died()

    def is_leaving_with_daemon(self) -> bool:
        """As against being ended alone, after which it is restarted."""
        roster = self.roster.latest()
        return (roster is not None and roster.leaving) or self._has_watchdog_died()

    def fail(self, error: Exception) -> None:
        self._pulses.send(Pulse(os.getpid(), failure=str(error)[:1000]))

    def _has_watchdog_died(self) -> bool:
        return self._bereft or os.getppid() != self._watchdog_pid

    def _bereave(self) -> None:
        self._bereft = True

    def _dismiss(self, *_: object) -> None:
        self._dismissed = True


def main(name: str, inheritance: Inheritance) -> None:
    start_logging(name)
    ctypes.CDLL(None).prctl(_PR_SET_NAME, f"navd-{name}".encode())  # For `top`, since a litter has one command line.
    process = next(process for process in PROCESSES if process.name == name)
    os.nice(process.niceness)
    child = Child(process, inheritance)
    try:
        loop = importlib.import_module(f"appliance.daemon.{name}")
        gc.freeze()  # A collection then skips the libraries' objects, and is quick.
        gc.enable()
        loop.run(child)
    except (NavdError, BridgeError) as error:
        child.fail(error)
        sys.exit(1)
