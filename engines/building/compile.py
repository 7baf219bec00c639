"""The half of a build that needs no PyTorch: binding an export to this machine, once it is proven right there."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from engines import probe
from engines.backends.base import GRAPHS
from engines.building.folder import PENDING_PLAN, amending, check_space, sync, write_manifest
from engines.layout import Layout
from engines.loading import open_graphs
from engines.manifest import (
    Compiled,
    Deviation,
    Manifest,
    StoredFile,
    Target,
    check_hashes,
    read_export,
    read_manifest,
)
from engines.settings import PolicySettings
from engines.targets import COMPILE, find_target, offering_onnxruntime

Progress = Callable[[str], None]


def compile_engine(folder: Path, target: Target, threads: int, progress: Progress = lambda _: None) -> Manifest:
    """If anything fails, the folder stays as it was, and an engine that ran before still runs."""
    read_export(folder)  # Before anything is locked or cleared away in what may be no engine at all.
    with amending(folder):
        manifest = read_export(folder)
        progress("Hashing the export")
        check_hashes(folder, manifest.files)
        if target.backend == "tensorrt":
            target = _with_plans(folder, manifest, target, progress)
        progress("Checking the engine against the reference outputs")
        compiled = Compiled(**dict(target), deviation=_measure(folder, manifest, target, threads))
        manifest = manifest.model_copy(update={"compiled": compiled})
        write_manifest(folder, manifest)
    return manifest


def verify(folder: Path, threads: int) -> tuple[Target, Deviation]:
    """Hash the files and run the probe, where the engine was compiled for. A bare export runs on onnxruntime."""
    manifest = read_manifest(folder)
    check_hashes(folder, manifest.files | manifest.plan_files)
    target = manifest.compiled or find_target("onnxruntime")
    with offering_onnxruntime(target.backend, COMPILE, folder):
        return find_target(target.backend, target.device), _measure(folder, manifest, target, threads)


def _with_plans(folder: Path, manifest: Manifest, target: Target, progress: Progress) -> Target:
    from engines.backends.tensorrt.compiler import compile_graph

    check_space(folder, sum(file.size_bytes for file in manifest.files.values()))
    layout, pending = Layout(manifest.architecture.model, manifest.precision), folder / PENDING_PLAN
    for graph in GRAPHS:
        progress(f"Compiling the {graph} graph with {target}")
        compile_graph(folder, graph, layout.inputs[graph], pending, progress)
        sync(pending)
        target = target.model_copy(update={"plans": {**target.plans, graph: StoredFile.of(pending)}})
        pending.replace(folder / target.plan_file(graph))
    return target


def _measure(folder: Path, manifest: Manifest, target: Target, threads: int) -> Deviation:
    with closing(open_graphs(folder, manifest, target, PolicySettings(threads=threads))) as policy:
        return probe.check(policy, folder, manifest)
