"""An engine folder's account of itself. Reading it is cheap: it needs no runtime and hashes nothing."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Final, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, StringConstraints

from engines.architecture import Architecture
from engines.backends.base import Device, Precision
from engines.documents import read_json, validate
from engines.errors import BadInput

VERSION: Final = 1
MANIFEST = "engine.json"
TOKENIZER = "tokenizer.json"
VISION_GRAPH = "vision.onnx"
LANGUAGE_GRAPH = "language.onnx"
WEIGHTS_SUFFIX = ".data"
FILES = (TOKENIZER, VISION_GRAPH, VISION_GRAPH + WEIGHTS_SUFFIX, LANGUAGE_GRAPH, LANGUAGE_GRAPH + WEIGHTS_SUFFIX)

REBUILD = "Make the engine with `navd engine build BUNDLE --out DIR`."

Sha256 = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]
Waypoints = Annotated[list[tuple[float, float, float]], Field(min_length=8, max_length=8)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class StoredFile(_Record):
    size_bytes: NonNegativeInt
    sha256: Sha256


class Check(_Record):
    """How far an engine was from its reference outputs, and on what."""

    backend: Literal["onnxruntime"]
    backend_version: str
    device: Device
    error: NonNegativeFloat
    """The largest difference in the head's unscaled output."""
    tolerance: NonNegativeFloat
    error_m: NonNegativeFloat
    error_deg: NonNegativeFloat

    @property
    def passed(self) -> bool:
        return self.error <= self.tolerance


class Manifest(_Record):
    version: Literal[1] = VERSION
    bundle: str
    """The name of the folder that the weights came from."""
    weights_sha256: Sha256
    parameters: NonNegativeInt
    precision: Precision
    architecture: Architecture
    files: dict[str, StoredFile]
    reference: Annotated[list[Waypoints], Field(min_length=3, max_length=3)]
    """What the PyTorch model, in FP32, predicts for the probe of `engines.building.probe`."""
    compiled: Check | None = None
    """The check that this engine passed. Without one it is only an export, and is not run."""

    @property
    def digest(self) -> str:
        """Covers all that decides the engine's outputs."""
        deciding = self.model_dump(include={"architecture", "files"})
        return hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a folder that holds a whole engine, going by the names and sizes of its files."""
    path = folder / MANIFEST
    if not path.is_file():
        if (folder / "config.json").is_file():
            raise BadInput(f"{folder} looks like a bundle, not an engine.", REBUILD)
        reason = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise BadInput(f"{folder} is not an engine: {reason}.", REBUILD)
    document = read_json(path, REBUILD)
    if document.get("version") != VERSION:
        raise BadInput(f"{path} is in format {document.get('version')!r}; this navd reads format {VERSION}.", REBUILD)
    manifest = validate(Manifest, document, path, REBUILD)
    if set(manifest.files) != set(FILES):
        raise BadInput(f"{path} does not list the files of an engine.", REBUILD)
    for name, stored in manifest.files.items():
        file = folder / name
        if not file.is_file() or file.stat().st_size != stored.size_bytes:
            raise BadInput(f"{file} is missing or has the wrong size.", "Copy or build the engine again.")
    return manifest


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
