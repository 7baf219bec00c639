"""The robots that this user has named. Each has a file of its own, so a damaged one hides no other from a stop.

`navd stop` relies on this module, so it loads HTTP only once a robot is looked up.
"""

import json
import os
import queue
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from appliance.errors import InputError, NavdError
from appliance.storage import write_atomically

if TYPE_CHECKING:
    from appliance.ipc.remote import Remote

VERSION = 1
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_MOST_CHARACTERS = 65_536  # A longer file is read no further, and so counts as damaged.

T = TypeVar("T")


def folder() -> Path:
    try:
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "navd", "robots")
    except RuntimeError:
        raise NavdError("This user has no home folder, so no named robots.", remedy="Set XDG_CONFIG_HOME.") from None


def names() -> list[str]:
    try:
        files = list(folder().iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise NavdError(f"Cannot list the named robots in {folder()}: {error.strerror}.") from None
    return sorted(file.stem for file in files if file.suffix == ".json" and _NAME.fullmatch(file.stem))


def find(name: str) -> "Remote":
    from appliance.ipc.remote import Remote

    file = _file(name)
    try:
        with file.open(encoding="utf-8-sig") as stream:
            stored = json.loads(stream.read(_MOST_CHARACTERS))
        if stored["version"] == VERSION:
            return Remote(stored["url"], stored["token"], stored["pin"])
        why = f"It is of version {stored['version']!r:.20}, and this navd reads version {VERSION}."
    except FileNotFoundError:
        raise _unknown(name) from None
    except OSError as error:
        why = f"{error.strerror}."
    except InputError as error:
        why = error.message
    except (ValueError, LookupError, TypeError, RecursionError):
        why = "It is not JSON with a version, a url, a token and a pin."
    raise NavdError(f"{file} cannot be read. {why}", remedy=f"Run `navd robot add {name} --replace`.")


def require_free(name: str) -> None:
    if _file(name).exists():
        raise NavdError(f"There is a robot named {name} already.", remedy="Choose another name, or add --replace.")


def add(name: str, remote: "Remote") -> None:
    file, stored = _file(name), {"version": VERSION, "url": remote.url, "token": remote.token, "pin": remote.pin}
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(file, json.dumps(stored, indent=2).encode(), durable=True, private=True)
    except OSError as error:
        raise NavdError(f"Cannot write {file}: {error.strerror}.") from None


def remove(name: str) -> None:
    try:
        _file(name).unlink()
    except FileNotFoundError:
        raise _unknown(name) from None
    except OSError as error:
        raise NavdError(f"Cannot remove {error.filename}: {error.strerror}.") from None


def at_once(jobs: Mapping[str, Callable[[], T]], patience_s: float) -> Iterator[tuple[str, T | NavdError]]:
    """Each job's answer or error, as it comes. One that hangs, even in a name lookup, holds up nothing else."""
    answers: queue.SimpleQueue[tuple[str, T | NavdError]] = queue.SimpleQueue()

    def work(name: str) -> None:
        try:
            answers.put((name, jobs[name]()))
        except NavdError as error:
            answers.put((name, error))

    for name in jobs:
        threading.Thread(target=work, args=[name], daemon=True).start()
    silent, deadline = dict.fromkeys(jobs), time.monotonic() + patience_s
    try:
        while silent:
            name, answer = answers.get(timeout=max(deadline - time.monotonic(), 0.0))
            del silent[name]
            yield name, answer
    except queue.Empty:
        yield from ((name, NavdError(f"It did not answer within {patience_s:g} s.")) for name in silent)


def _file(name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} is no robot's name.", remedy="Use letters, digits, dots, dashes and underscores.")
    return folder() / f"{name}.json"


def _unknown(name: str) -> InputError:
    remedy = f"The named robots are {', '.join(known)}." if (known := names()) else "Name one with `navd robot add`."
    return InputError(f"There is no robot named {name}.", remedy=remedy)
