"""The children that share their imports, and what becomes of a start when the interpreter that forks them is lost."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from appliance.daemon import litter
from appliance.daemon.processes import PROCESSES

LITTER = [process.name for process in PROCESSES if process.in_litter]


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def names_given_to(pid):
    return Path(f"/proc/{pid}/cmdline").read_text().partition("appliance.daemon\0")[2].split("\0")[:-1]


def files_open_in(pid):
    return {Path(os.path.realpath(link)).name for link in Path(f"/proc/{pid}/fd").iterdir()}


def restart_with_a_mother_that(act, rig, folder):
    (folder / "sitecustomize.py").write_text(f"import os, signal\nif 'NAVD_BIRTHS' in os.environ: {act}")
    rig.daemon.end()
    rig.spawn_daemon(PYTHONPATH=os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")])))


def test_no_real_time_process_is_forked():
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
        assert os.getsid(pid) == pid

    sockets = Path("/proc/net/unix").read_text().splitlines()
    api = {f"socket:[{line.split()[6]}]" for line in sockets if line.endswith(str(running.runtime.api))}
    assert [name for name, pid in pids.items() if api & files_open_in(pid)] == ["console"]


def test_without_their_mother_they_are_spawned_alone(running, tmp_path):
    restart_with_a_mother_that("os._exit(1)", running, tmp_path)
    pids = running.wait_for_status(lambda status: status["processes"] and not status["waiting_for"], "all")["processes"]
    assert [names_given_to(pids[name]) for name in LITTER] == [[name] for name in LITTER]
    assert sorted(children_of(pids.pop("watchdog"))) == sorted(pids.values())
    assert f"these start alone: {', '.join(LITTER)}." in running.daemon.log.read_text()


def test_a_daemon_that_is_ended_before_the_birth_leaves_nothing(running, tmp_path):
    restart_with_a_mother_that("os.kill(os.getpid(), signal.SIGSTOP)", running, tmp_path)
    watchdog = running.daemon.process.pid
    running.wait_for(lambda: ["control"] in map(names_given_to, children_of(watchdog)), "the watchdog's loop")
    (mother,) = [pid for pid in children_of(watchdog) if names_given_to(pid) == LITTER]
    assert running.daemon.end() == 0
    assert not Path(f"/proc/{mother}").exists()


def test_a_mother_that_hangs_is_given_up(monkeypatch):
    class Hanging:
        def spawn(self, names, births):
            self.mother = subprocess.Popen(["sleep", "100"], pass_fds=[births], start_new_session=True)
            return self.mother

    monkeypatch.setattr(litter, "PATIENCE_S", 0.0)
    hung = litter.Litter(LITTER, spawner := Hanging())
    while hung.awaited:
        assert hung.deliver() == {}
    assert spawner.mother.returncode == -signal.SIGKILL
