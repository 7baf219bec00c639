"""The children that share their imports, and what becomes of a start when the interpreter that forks them is lost."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from appliance.daemon.processes import PROCESSES

LITTER = [process.name for process in PROCESSES if process.in_litter]


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def names_given_to(pid):
    return Path(f"/proc/{pid}/cmdline").read_text().partition("appliance.daemon\0")[2].split("\0")[:-1]


def files_open_in(pid):
    return {Path(os.path.realpath(link)).name for link in Path(f"/proc/{pid}/fd").iterdir()}


def start_and_freeze_the_mother(rig):
    rig.daemon.end()
    rig.spawn_daemon()
    watchdog = rig.daemon.process.pid
    mother = rig.wait_for(
        lambda: next((pid for pid in children_of(watchdog) if names_given_to(pid) == LITTER), None), "the mother"
    )
    os.kill(mother, signal.SIGSTOP)
    return mother


def test_nothing_that_a_stop_waits_for_is_forked():
    assert not [process.name for process in PROCESSES if process.in_litter and process.priority]


def test_the_imports_leave_no_thread_or_open_file_to_be_forked():
    modules = ", ".join(f"appliance.daemon.{name}" for name in LITTER)
    script = f"import os, {modules}; print(len(os.listdir('/proc/self/task')), len(os.listdir('/proc/self/fd')))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [
        "1",
        "4",
    ]  # One is the list's.


def test_all_are_the_watchdogs_own_and_only_the_console_holds_the_api(running):
    pids = running.wait_for_status(lambda status: not status["waiting_for"], "every process")["processes"]
    watchdog = pids.pop("watchdog")
    assert sorted(children_of(watchdog)) == sorted(pids.values())
    for name, pid in pids.items():
        assert names_given_to(pid) == (LITTER if name in LITTER else [name])
        assert Path(f"/proc/{pid}/comm").read_text() == f"navd-{name}\n"

    sockets = Path("/proc/net/unix").read_text().splitlines()
    api = {f"socket:[{line.split()[6]}]" for line in sockets if line.endswith(str(running.runtime.api))}
    assert [name for name, pid in pids.items() if api & files_open_in(pid)] == ["console"]


def test_without_their_mother_they_are_spawned_alone(running):
    os.kill(start_and_freeze_the_mother(running), signal.SIGKILL)
    pids = running.wait_for_status(lambda status: status["processes"] and not status["waiting_for"], "all")["processes"]
    assert [names_given_to(pids[name]) for name in LITTER] == [[name] for name in LITTER]
    assert sorted(children_of(pids.pop("watchdog"))) == sorted(pids.values())


def test_a_daemon_that_is_ended_before_the_birth_leaves_nothing(running):
    mother = start_and_freeze_the_mother(running)
    running.wait_for(lambda: len(children_of(running.daemon.process.pid)) > 1, "the watchdog's loop")
    assert running.daemon.end() == 0
    with pytest.raises(ProcessLookupError):
        os.killpg(mother, 0)
