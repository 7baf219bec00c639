"""A machine of its own for the service: a real systemd and journal as PID 1 of new namespaces.

It has its own users, /etc, /opt, /var, /run and network. Of the real machine it sees only programs, read-only.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

from numba.core.caching import UserProvidedCacheLocator

CHECKOUT = Path(__file__).resolve().parents[2]
SYSTEMD = Path("/lib/systemd")
NAVD_IN_CHECKOUT = (sys.executable, "-P", "-m", "appliance")
OPERATOR, STRANGER = "operator", "stranger"

# The real targets would bring the host's own services along.
_BARE = "[Unit]\nDefaultDependencies=no\n"
_UNITS = {
    "sysinit.target": f"{_BARE}Wants=systemd-journald.service\nAfter=systemd-journald.service\n",
    "basic.target": _BARE,
    "shutdown.target": _BARE,
    "multi-user.target": f"{_BARE}Requires=sysinit.target\nAfter=sysinit.target\n",
    "systemd-journald.socket": f"{_BARE}[Socket]\nListenStream=/run/systemd/journal/stdout\n"
    "ListenDatagram=/run/systemd/journal/socket\nSocketMode=0666\nPassCredentials=yes\n",
    "systemd-journald.service": f"{_BARE}Requires=systemd-journald.socket\nAfter=systemd-journald.socket\n"
    f"[Service]\nType=notify\nExecStart={SYSTEMD}/systemd-journald\nStandardOutput=null\n",
}
# All that is changed in navd's units: the checkout and its Python may be in a home folder, or in a temporary one.
_DROP_IN = "[Service]\nProtectHome=read-only\n"
if any(path.is_relative_to(top) for path in (CHECKOUT, Path(sys.prefix)) for top in ("/tmp", "/var/tmp")):
    _DROP_IN += "PrivateTmp=no\nReadWritePaths=/tmp\n"
_ETC = {
    "passwd": "root:x:0:0::/:/bin/sh\noperator:x:1001:1001::/:/bin/sh\nstranger:x:1002:1002::/:/bin/sh\n",
    "group": "root:x:0:\noperator:x:1001:\nstranger:x:1002:\n",
    "nsswitch.conf": "passwd: files\ngroup: files\n",
    "systemd/journald.conf": "[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\n",
    "systemd/system/navd.service.d/test.conf": _DROP_IN,
    "systemd/system/navd-planner.service.d/test.conf": _DROP_IN,
    "systemd/system/navd-revert.service.d/test.conf": _DROP_IN,
    **{f"test-units/{name}": text for name, text in _UNITS.items()},
}


def cgroup_root():
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    return next((Path(mount[1]) for mount in mounts if mount[2] == "cgroup2" and os.access(mount[1], os.W_OK)), None)


def what_is_missing():
    if os.geteuid() != 0:
        return "only root can start a systemd in a namespace"
    if not (shutil.which("bwrap") and (SYSTEMD / "systemd").exists()):
        return "it needs bubblewrap and systemd"
    if any(~path.stat().st_mode & 0o005 for path in (CHECKOUT, Path(sys.prefix))):
        return "the service's own user cannot read this checkout"
    if cgroup_root() is None:
        return "it needs a writable cgroup2"
    if subprocess.run(["bwrap", "--unshare-pid", "--unshare-net", "--ro-bind", "/", "/", "true"]).returncode:
        return "this machine allows no namespaces"
    return None


def wait_for(probe, what, limit_s=120):
    deadline_s = time.monotonic() + limit_s
    while not (found := probe()):
        assert time.monotonic() < deadline_s, f"waited in vain for {what}"
        time.sleep(0.05)
    return found


class Machine:
    """Its disk is `folder`, and outlasts a power cut. /mnt is for the test's own files."""

    def __init__(self, folder):
        self.folder = folder
        self.mnt = folder / "mnt"
        for name in ("mnt", "opt", "var/lib", "var/cache", "var/tmp", "bin"):
            (folder / name).mkdir(parents=True)
        for name, text in (_ETC | {"machine-id": f"{secrets.token_hex(16)}\n"}).items():
            (folder / "etc" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "etc" / name).write_text(text)
        for name in ("ld.so.cache", "os-release"):
            shutil.copy(f"/etc/{name}", folder / "etc")
        terrain = CHECKOUT / "appliance/terrain"  # What Numba has compiled already saves the first start some time.
        cache = folder / "var/cache/navd/numba" / UserProvidedCacheLocator.get_suitable_cache_subpath(terrain / "x.py")
        cache.mkdir(parents=True)
        for compiled in terrain.glob("__pycache__/*.nb?"):
            shutil.copy(compiled, cache)
        self._started = []

    def power_on(self):
        own = next(line[3:] for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::"))
        self._cgroup = cgroup_root() / own.lstrip("/") / f"navd-test-{secrets.token_hex(4)}"
        self._cgroup.mkdir()
        words = [
            *("sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', self._cgroup),
            *("bwrap", "--die-with-parent", "--as-pid-1", "--new-session", "--clearenv"),
            *(f"--unshare-{kind}" for kind in ("pid", "cgroup", "net", "ipc", "uts")),
            *("--cap-add", "ALL"),
            *(word for name in ("BOOT", "TIME", "MODULE", "RAWIO") for word in ("--cap-drop", f"CAP_SYS_{name}")),
            *("--cap-drop", "CAP_SYSLOG", "--cap-drop", "CAP_AUDIT_CONTROL", "--cap-drop", "CAP_AUDIT_READ"),
            *self._mounts(),
            *("--setenv", "container", "other", "--setenv", "SYSTEMD_UNIT_PATH", "/etc/systemd/system:/etc/test-units"),
            *(SYSTEMD / "systemd", "--system", "--unit=multi-user.target"),
        ]
        self._bwrap = subprocess.Popen(words, stdin=subprocess.DEVNULL)
        children = Path(f"/proc/{self._bwrap.pid}/task/{self._bwrap.pid}/children")
        self._pid = wait_for(lambda: children.read_text().strip(), "PID 1")
        # Until its root has changed, a command would run against the real machine.
        wait_for(self.path("/etc/test-units").exists, "its root")
        wait_for(lambda: self.unit("systemd-journald").get("ActiveState") == "active", "the journal")

    def cut_power(self):
        self._bwrap.kill()
        for process in (self._bwrap, *self._started):
            process.kill()
            process.wait()
        wait_for(lambda: "populated 0" in (self._cgroup / "cgroup.events").read_text(), "every process to end")
        for folder, _, _ in os.walk(self._cgroup, topdown=False):
            Path(folder).rmdir()

    def path(self, inside):
        return Path(f"/proc/{self._pid}/root{inside}")

    def start(self, *words, user="root", **options):
        groups = ("--groups=navd",) if user == OPERATOR else ("--clear-groups",)
        process = subprocess.Popen(
            [
                *("nsenter", f"--target={self._pid}", "--mount", "--pid", "--net", "--ipc", "--uts", "--cgroup"),
                *("setpriv", f"--reuid={user}", f"--regid={user}", *groups, *map(str, words)),
            ],
            env={"PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", "LANG": "C.UTF-8", "HOME": "/tmp"},
            stdin=subprocess.DEVNULL,
            text=True,
            **options,
        )
        self._started.append(process)
        return process

    def run(self, *words, user="root", expect=0):
        process = self.start(*words, user=user, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate(timeout=240)
        assert "Traceback" not in errors, errors
        assert expect in (None, process.returncode), f"{output}{errors}\n{self.journal()[-3000:]}"
        return output

    def navd(self, *words, user="root", expect=0):
        is_installed = (self.folder / "bin/navd").is_symlink()
        return json.loads(
            self.run(*(("navd",) if is_installed else NAVD_IN_CHECKOUT), *words, "--json", user=user, expect=expect)
        )

    def unit(self, name):
        return dict(line.split("=", 1) for line in self.run("systemctl", "show", name, expect=None).splitlines())

    def journal(self, *matches):
        script = 'journalctl --sync; journalctl --quiet --output=cat "$@"'
        return self.run("sh", "-c", script, "sh", *matches, expect=None)

    def _mounts(self):
        mounts = ["--ro-bind", "/usr", "/usr", "--ro-bind", "/sys", "/sys", "--bind", self._cgroup, "/sys/fs/cgroup"]
        mounts += ["--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--dev", "/dev"]
        mounts += ["--tmpfs", "/run", "--perms", "1777", "--tmpfs", "/tmp"]
        for name in ("etc", "opt", "var", "mnt"):
            mounts += ["--bind", self.folder / name, f"/{name}"]
        mounts += ["--bind", self.folder / "bin", "/usr/local/bin"]
        for path in map(Path, ("/bin", "/sbin", "/lib", "/lib64")):
            mounts += ["--symlink", path.readlink(), path] if path.is_symlink() else ["--ro-bind-try", path, path]
        programs = {CHECKOUT, Path(sys.prefix), Path(sys.base_prefix), *Path("/usr/local/bin").glob("python*")}
        for path in sorted(programs - {Path("/usr"), Path("/usr/local")}):
            mounts += [word for parent in path.parents[-2::-1] for word in ("--perms", "755", "--dir", parent)]
            mounts += ["--ro-bind", path, path]
        return [*mounts, "--ro-bind-try", "/etc/alternatives", "/etc/alternatives"]
