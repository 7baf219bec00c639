"""The half of a build that needs PyTorch and can run on any machine."""

import shutil
from collections.abc import Callable
from pathlib import Path

from engines.backends.base import Precision
from engines.backends.pytorch import TorchBackend
from engines.building import graphs, probe
from engines.building.folder import write_manifest
from engines.bundle import Bundle
from engines.errors import EngineError
from engines.local import LocalPolicy
from engines.manifest import FILES, LANGUAGE_GRAPH, TOKENIZER, VISION_GRAPH, Manifest, StoredFile, file_sha256
from engines.model.vla import check_tensors, outline, stream
from engines.policy import PolicyInfo
from engines.settings import PolicySettings


def export_into(folder: Path, bundle: Bundle, precision: Precision, progress: Callable[[str], None]) -> Manifest:
    """Fill an empty folder with the graphs, the tokenizer and the outputs that they must reproduce."""
    model = outline(bundle.architecture, precision)
    check_tensors(model, bundle)
    _check_space(folder, model.parameter_count * model.dtype.itemsize)

    progress("Exporting the vision tower")
    graphs.save(graphs.trace_vision(model), model, "vision", bundle, folder / VISION_GRAPH)
    progress("Exporting the language model")
    graphs.save(graphs.trace_language(model), model, "language", bundle, folder / LANGUAGE_GRAPH)
    shutil.copyfile(bundle.folder / TOKENIZER, folder / TOKENIZER)

    progress("Computing reference outputs in FP32")
    weights_sha256 = bundle.weights_sha256()
    info = PolicyInfo(bundle.name, "torch", weights_sha256)
    backend = TorchBackend(stream(bundle), "cpu")
    original = LocalPolicy(info, bundle.architecture, bundle.writer, backend, PolicySettings(), probe.CODEC)
    manifest = Manifest(
        bundle=bundle.name,
        weights_sha256=weights_sha256,
        parameters=model.parameter_count,
        precision=precision,
        architecture=bundle.architecture,
        files={name: _describe(folder / name) for name in FILES},
        reference=probe.run_probe(original).tolist(),
    )
    write_manifest(folder, manifest)
    return manifest


def _describe(file: Path) -> StoredFile:
    return StoredFile(size_bytes=file.stat().st_size, sha256=file_sha256(file))


def _check_space(folder: Path, needed_bytes: int) -> None:
    free_bytes = shutil.disk_usage(folder).free
    if free_bytes < needed_bytes:
        raise EngineError(
            f"The engine needs {needed_bytes / 1e9:.1f} GB, and its disk has {free_bytes / 1e9:.1f} GB free.",
            "Free some space, or give --out a folder on another disk.",
        )
