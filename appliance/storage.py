"""Reading a user's file within a limit, and writing one so that a power cut leaves the old one or the new one."""

import os
from pathlib import Path

from appliance.errors import InputError


def read_at_most(file: Path, most_bytes: int, what: str) -> bytes:
    """`what` is the kind of file, as in "a program". A device or a pipe tells no size, so none is asked for."""
    try:
        with file.open("rb") as stream:
            content = stream.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    if len(content) > most_bytes:
        raise InputError(f"{file} is over {most_bytes:,} bytes, which is the most that {what} may have.")
    return content


def write_atomically(file: Path, content: bytes, *, durable: bool = False, private: bool = False) -> None:
    """A `private` file is its owner's alone from its first byte."""
    draft = file.with_name(f".{file.name}.draft")
    if private:
        draft.unlink(missing_ok=True)
        draft.touch(0o600, exist_ok=False)
    with draft.open("wb") as stream:
        stream.write(content)
        if durable:
            stream.flush()
            os.fsync(stream.fileno())
    draft.replace(file)
    if durable:
        sync_folder(file.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
