"""What the files in the recordings folder are called. The name alone says whether a file is ours, and how old."""

import re
from pathlib import Path

_MISSION_ID = re.compile(r"[0-9]{8}-[0-9]{6}-[0-9a-f]{4}")


def mission_path(folder: Path, mission_id: str) -> Path:
    """Where a mission's recording is, from its first message until retention removes it."""
    if not _MISSION_ID.fullmatch(mission_id):
        raise ValueError(f"{mission_id!r} is not a mission id, which looks like 20270101-120501-3fa2.")
    return folder / f"{mission_id}.mcap"
