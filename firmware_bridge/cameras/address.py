"""What a camera's `source` can be, and how to name it without giving away a password."""

import re
from enum import Enum, auto
from pathlib import Path

_URL = re.compile(r"([a-z][a-z0-9+.-]*)://(.*)", re.IGNORECASE | re.DOTALL)
_AUTHORITY = re.compile(r"(?:[^/?#]*@)?([\w.-]+(?::\d+)?|\[[0-9a-fA-F:]+\](?::\d+)?)(?:[/?#][^@]*)?")


class Kind(Enum):
    DEVICE = auto()
    STREAM = auto()
    FILE = auto()


def kind_of(source: str) -> Kind:
    if _URL.match(source) or source.lower().endswith(".sdp"):  # An SDP file describes an RTP stream.
        return Kind.STREAM
    return Kind.DEVICE if source.startswith("/dev/") else Kind.FILE


def checked(source: str) -> str:
    """The source, or a ValueError that does not quote a URL."""
    if not source.strip() or not source.isprintable():
        raise ValueError("it must be a device's path, a URL or a file's name")
    if re.fullmatch(r"(/dev/video)?\d+", source):
        raise ValueError(
            f"{source} can be another camera after each boot or replug. "
            "Use the camera's link in /dev/v4l/by-id, or its port's in /dev/v4l/by-path"
        )
    if not _URL.match(source) and not source.startswith("/") and re.search(r":.*[@=]", source):
        raise ValueError("a URL must begin with its scheme, as in rtsp://")
    return source


def beside(folder: Path, source: str) -> str:
    """A relative path starts at the folder. Links are kept, as a device's link is its stable name."""
    return source if _URL.match(source) else str(folder / Path(source).expanduser())


def shown(source: str) -> str:
    """Of a URL, only the scheme and the host: cameras take their secrets in the path and the query too."""
    if (url := _URL.match(source)) is None:
        return source
    authority = _AUTHORITY.fullmatch(url[2])  # No match if a stray @ leaves it unclear where the password ends.
    return f"{url[1]}://{authority[1] if authority else '...'}"
