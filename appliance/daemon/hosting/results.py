"""What a mission leaves beside its recording: the map, the last views, an answer's pictures, and its result."""

import contextlib
import io
import json
import logging
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from appliance.mission.inquiry import answering
from appliance.mission.mission import Mission
from appliance.recording.names import mission_path
from appliance.storage import write_atomically
from appliance.topics.messages import Document

VERSION = 1

log = logging.getLogger(__name__)


def store_result(folder: Path, mission: Mission, result: Document, for_the_file: Document) -> Document:
    """Returns the result with the paths added. A picture that could not be made or stored has None."""
    recording = mission_path(folder, mission.id)
    result = result | {
        "recording": str(recording),
        "map": _store_picture(recording.with_suffix(".map.png"), mission.map_picture(), "PNG"),
        "final_views": _store_picture(recording.with_suffix(".views.jpg"), mission.final_views_picture(), "JPEG"),
    }
    if mission.asking:
        result["answer"] = _store_answer(recording, mission)
    _store(recording.with_suffix(".json"), json.dumps({"version": VERSION} | result | for_the_file, indent=2).encode())
    return result


def _store_answer(recording: Path, mission: Mission) -> Document | None:
    for outdated in recording.parent.glob(f"{recording.stem}.answer-?.jpg"):  # From a pause, and since replaced.
        with contextlib.suppress(OSError):
            outdated.unlink()
    if (answer := mission.answer) is None:
        return None
    document = answering.document(answer, mission.memory.origin)
    for number, (picture, (_, shot)) in enumerate(zip(document["pictures"], answer.exhibits, strict=True), start=1):
        picture["path"] = _store(recording.with_suffix(f".answer-{number}.jpg"), shot.jpeg)
    return document


def _store_picture(file: Path, picture: NDArray[np.uint8] | None, kind: str) -> str | None:
    if picture is None:
        return None
    encoded = io.BytesIO()
    Image.fromarray(picture).save(encoded, kind, quality=90)
    return _store(file, encoded.getvalue())


def _store(file: Path, content: bytes) -> str | None:
    try:
        write_atomically(file, content)
    except OSError as error:
        log.error("Cannot write %s: %s.", file, error.strerror)
        return None
    return str(file)
