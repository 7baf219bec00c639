"""An engine folder's account of itself. Reading it is cheap: it needs no runtime and hashes nothing."""

import hashlib
import json
import re
from pathlib import Path
from typing import Annotated, Final, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, StringConstraints

from engines.architecture import Architecture, Waypoints
from engines.backends.base import GRAPHS, Graph
from engines.documents import read_json, validate
from engines.errors import BadInput
from engines.options import Device, Precision, Runtime

Dialect = Literal["fused", "tensorrt", "primitive"]
"""How a graph spells attention; see `engines.building.dialects`. All three share one file of weights."""

VERSION: Final = 2
DECLARING_VERSION: Final = 3
"""Of an engine whose model declares something. A navd that would overlook the simulator-only mark refuses it."""
MANIFEST = "engine.json"
TOKENIZER = "tokenizer.json"
PROBE = "probe.npz"
PLAN_NAME = re.compile(r"(vision|language)\.[0-9a-f]{16}\.plan")
REBUILD = "Make the engine with `navd engine build BUNDLE --out DIR`."


def graph_file(graph: Graph, dialect: Dialect) -> str:
    return f"{graph}.{dialect}.onnx"


def weights_file(graph: Graph) -> str:
    return f"{graph}.weights"


FILES = (
    TOKENIZER,
    PROBE,
    *map(weights_file, GRAPHS),
    *(graph_file(graph, dialect) for graph in GRAPHS for dialect in get_args(Dialect)),
)
"""What an export holds beside its manifest."""

Sha256 = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class StoredFile(_Record):
    size_bytes: NonNegativeInt
    sha256: Sha256

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(size_bytes=path.stat().st_size, sha256=file_sha256(path))


class Deviation(_Record):
    """The largest distance and the largest angle between a waypoint and its reference."""

    cm: NonNegativeFloat
    degrees: NonNegativeFloat

    def __str__(self) -> str:
        return f"{self.cm:.3g} cm and {self.degrees:.3g} degrees"


class Target(_Record):
    """What runs an engine."""

    backend: Runtime
    backend_version: str
    device: Device
    gpu: str | None = None
    """Known to TensorRT, whose plans run on no other."""
    plans: dict[Graph, StoredFile] = Field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.backend} {self.backend_version} on {self.gpu or self.device}"

    def plan_file(self, graph: Graph) -> str:
        """Named by content, so that new plans can be checked beside those that the manifest still points to."""
        return f"{graph}.{self.plans[graph].sha256[:16]}.plan"


class Compiled(Target):
    deviation: Deviation


class Manifest(_Record):
    version: Literal[2, 3] = VERSION
    bundle: str
    """The name of the folder that the weights came from."""
    weights_sha256: Sha256
    parameters: NonNegativeInt
    precision: Precision
    architecture: Architecture
    files: dict[str, StoredFile]
    reference: Annotated[list[Waypoints], Field(min_length=1)]
    """What the PyTorch model, in FP32, predicts in `engines.probe`."""
    compiled: Compiled | None = None
    """Where this engine passed its check. Without that it is only an export, and is not run."""

    @property
    def digest(self) -> str:
        """Covers all that decides the engine's outputs."""
        deciding = self.model_dump(include={"architecture": True, "files": True, "compiled": {"plans"}})
        return hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()

    @property
    def plan_files(self) -> dict[str, StoredFile]:
        compiled = self.compiled
        return {compiled.plan_file(graph): plan for graph, plan in compiled.plans.items()} if compiled else {}

    @property
    def files_in_use(self) -> dict[str, StoredFile]:
        """What a running engine reads. A plan holds its own weights."""
        if plans := self.plan_files:
            return {TOKENIZER: self.files[TOKENIZER], **plans}
        return self.files


def read_export(folder: Path) -> Manifest:
    """The manifest of a folder that holds a whole export, going by the names and sizes of its files."""
    path = folder / MANIFEST
    if not path.is_file():
        if (folder / "config.json").is_file():
            raise BadInput(f"{folder} looks like a bundle, not an engine.", REBUILD)
        reason = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise BadInput(f"{folder} is not an engine: {reason}.", REBUILD)
    document = read_json(path, REBUILD)
    if document.get("version") not in (VERSION, DECLARING_VERSION):
        known = f"format {VERSION} or {DECLARING_VERSION}"
        raise BadInput(f"{path} is in format {document.get('version')!r}; this navd reads {known}.", REBUILD)
    manifest = validate(Manifest, document, path, REBUILD)
    if set(manifest.files) != set(FILES):
        raise BadInput(f"{path} does not list the files of an engine.", REBUILD)
    _check_sizes(folder, manifest.files, "Copy or build the engine again.")
    return manifest


def read_manifest(folder: Path) -> Manifest:
    """The same, with whatever plans have been compiled from it."""
    manifest = read_export(folder)
    remedy = "Run `navd engine compile` on it again."
    if manifest.compiled and manifest.compiled.backend == "tensorrt" and len(manifest.compiled.plans) != len(GRAPHS):
        raise BadInput(f"{folder / MANIFEST} does not list a plan for each graph.", remedy)
    _check_sizes(folder, manifest.plan_files, remedy)
    return manifest


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_hashes(folder: Path, files: dict[str, StoredFile]) -> None:
    for name, stored in files.items():
        if file_sha256(folder / name) != stored.sha256:
            raise BadInput(f"{folder / name} has changed since it was written.", "Copy or build the engine again.")


def _check_sizes(folder: Path, files: dict[str, StoredFile], remedy: str) -> None:
    for name, stored in files.items():
        file = folder / name
        if not file.is_file() or file.stat().st_size != stored.size_bytes:
            raise BadInput(f"{file} is missing or has the wrong size.", remedy)
