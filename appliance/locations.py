"""Where the configuration and a daemon's sockets are. `navd stop` relies on this, so it imports almost nothing."""

import fcntl
import hashlib
import io
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from appliance.errors import InputError

MAX_CONFIG_BYTES = 1_000_000
MOST_KEY_PARTS = 32  # The time and memory that tomllib takes for a dotted key grow with its square.
SERVICE_HOME = Path("/opt/navd")
SERVICE_CONFIG = Path("/etc/navd/navd.toml")
SERVICE_STATE = Path("/var/lib/navd")
SERVICE_RUNTIME = Path("/run/navd")
PLANNER_SERVICE_STATE = Path("/var/lib/navd-planner")
JOIN_THE_GROUP = "Operators are in the group navd: run `sudo adduser $USER navd`, and log in again. Anyone may stop."

# Not TMPDIR or XDG_RUNTIME_DIR: a stop must find the daemon from any shell, and after its user has logged out.
_RUNTIME_ROOT = Path("/tmp")
_RUNTIME_PREFIX = "navd-run-"
_DEEP_KEY = rf"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){{{MOST_KEY_PARTS}}}"""


def config_file(given: Path | None) -> Path:
    file = given or os.environ.get("NAVD_CONFIG") or SERVICE_CONFIG
    return Path(os.path.realpath(file))  # A loop of links is left for the reading to name.


def read_toml(file: Path) -> dict[str, Any]:
    with file.open("rb") as stream:
        content = stream.read(MAX_CONFIG_BYTES + 1)  # A device or a pipe tells no size.
    if len(content) > MAX_CONFIG_BYTES:
        raise InputError(f"{file} is over {MAX_CONFIG_BYTES:,} bytes, so it is no configuration.")
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()  # With any line ends.
    if re.search(_DEEP_KEY, text):
        raise InputError(f"{file} has a dotted name of over {MOST_KEY_PARTS} parts, so it is no configuration.")
    return tomllib.loads(text)


def beside(file: Path, path: Path | str) -> Path:
    """A path as written in a file: a relative one starts at that file."""
    return (file.parent / Path(path).expanduser()).resolve()


class Runtime:
    """The short folder that holds one daemon's sockets.

    That of a daemon run by hand is its user's alone. In the service's, anyone can reach the stop sockets, and the group
    `navd` the API.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.api = folder / "api"
        self.guests = folder / "guests"  # Where `navd mcp` asks for a mission. Open to whoever the API is.
        self.config_link = folder / "config"  # Points at the file that the daemon was started with.
        self.lock = folder / "lock"  # Held by every process of the daemon.
        self.private = folder / "private"  # For the daemon's own processes.
        self.link = self.private / "link"
        self.driving_note = self.private / "driving"

    @classmethod
    def of(cls, state_dir: Path) -> "Runtime":
        if state_dir.resolve() == SERVICE_STATE.resolve():
            return cls(SERVICE_RUNTIME)
        digest = hashlib.sha256(os.fsencode(state_dir.resolve())).hexdigest()[:16]
        return cls(_RUNTIME_ROOT / f"{_RUNTIME_PREFIX}{digest}")

    @classmethod
    def named_in(cls, config: Path | None) -> "Runtime | None":
        """By the file's `state_dir`, whatever is wrong with the rest. None if it cannot tell."""
        try:
            file = config_file(config)
            return cls.of(beside(file, read_toml(file)["state_dir"]))
        except Exception:  # However the file is broken, a stop must go out.
            return None

    @classmethod
    def all(cls) -> list["Runtime"]:
        folders = (SERVICE_RUNTIME, *_RUNTIME_ROOT.glob(f"{_RUNTIME_PREFIX}*"))
        return [cls(folder) for folder in folders if os.access(folder, os.X_OK)]

    @property
    def is_service(self) -> bool:
        return self.folder == SERVICE_RUNTIME

    def is_live(self) -> bool:
        try:
            lock = os.open(self.lock, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)  # Anyone can put a pipe in /tmp.
        except OSError as error:
            # Whoever could read the service's lock could hold it. But its folder lasts only while it runs.
            return self.is_service and isinstance(error, PermissionError)
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        finally:
            os.close(lock)
        return False

    def mailbox(self, process: str) -> Path:
        return self.private / f"{process}.requests"

    def stop_socket(self, process: str) -> Path:
        return self.folder / f"{process}.stop"
