"""Where the configuration and a daemon's sockets are. `navd stop` relies on this, so it imports almost nothing."""

import fcntl
import hashlib
import os
import tomllib
from pathlib import Path
from typing import Any

SERVICE_CONFIG = Path("/etc/navd/navd.toml")

# Not TMPDIR or XDG_RUNTIME_DIR: a stop must find the daemon from any shell, and after its user has logged out.
_RUNTIME_ROOT = Path("/tmp")
_RUNTIME_PREFIX = "navd-run-"


def config_file(given: Path | None) -> Path:
    return (given or Path(os.environ.get("NAVD_CONFIG") or SERVICE_CONFIG)).resolve()


def read_toml(file: Path) -> dict[str, Any]:
    return tomllib.loads(file.read_text(encoding="utf-8-sig"))


def beside(file: Path, path: Path | str) -> Path:
    """A path as written in a file: a relative one starts at that file."""
    return (file.parent / Path(path).expanduser()).resolve()


class Runtime:
    """The short folder that holds one daemon's sockets."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.api = folder / "api"
        self.link = folder / "link"
        self.config_link = folder / "config"  # Points at the file that the daemon was started with.
        self.lock = folder / "lock"  # Held by every process of the daemon.
        self.open_mission = folder / "mission.json"

    @classmethod
    def of(cls, state_dir: Path) -> "Runtime":
        digest = hashlib.sha256(os.fsencode(state_dir.resolve())).hexdigest()[:16]
        return cls(_RUNTIME_ROOT / f"{_RUNTIME_PREFIX}{digest}")

    @classmethod
    def all(cls) -> list["Runtime"]:
        return [cls(folder) for folder in _RUNTIME_ROOT.glob(f"{_RUNTIME_PREFIX}*") if os.access(folder, os.X_OK)]

    def is_live(self) -> bool:
        try:
            with self.lock.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def mailbox(self, process: str) -> Path:
        return self.folder / f"{process}.requests"

    def stop_socket(self, process: str) -> Path:
        return self.folder / f"{process}.stop"
