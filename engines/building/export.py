"""The half of a build that needs PyTorch and can run on any machine."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from engines import probe
from engines.architecture import PUBLISHED
from engines.backends.base import GRAPHS
from engines.backends.pytorch import TorchBackend, best_device
from engines.building import fp8, graphs
from engines.building.folder import check_space, write_manifest
from engines.bundle import Bundle
from engines.errors import BadInput
from engines.layout import Layout
from engines.local import LocalPolicy
from engines.manifest import DECLARING_VERSION, FILES, TOKENIZER, VERSION, Manifest, StoredFile
from engines.model.vla import check_tensors, outline, stream
from engines.options import Precision
from engines.policy import PolicyInfo
from engines.probe import Excerpt
from engines.runner import Runner
from engines.settings import PolicySettings

HELD_OUT_EVERY = 4


def export_into(
    folder: Path,
    bundle: Bundle,
    precision: Precision,
    progress: Callable[[str], None] = lambda _: None,
    excerpts: Sequence[Excerpt] = (),
) -> Manifest:
    """Fill an empty folder with the graphs, the tokenizer and the outputs that they must reproduce.

    Some of the excerpts are kept in it, to judge the engine by. FP8 is calibrated on the others.
    """
    held_out = excerpts[::HELD_OUT_EVERY]
    calibration = [excerpt for index, excerpt in enumerate(excerpts) if index % HELD_OUT_EVERY]
    if precision == "fp8" and not calibration:
        raise BadInput(
            "fp8 needs at least two stretches of recorded missions: one to calibrate on, and one to check with.",
            "Drive some missions with a bf16 engine, and give their folder as --recordings.",
        )
    model, layout = outline(bundle.architecture, precision), Layout(bundle.architecture.model, precision)
    check_tensors(model, bundle)
    check_space(folder, model.parameter_count * model.dtype.itemsize)

    weights_sha256 = bundle.weights_sha256()
    exact, device = Layout(bundle.architecture.model, "fp32"), best_device()
    backend = TorchBackend(stream(bundle, device), exact, device)
    info = PolicyInfo(bundle.name, "torch", weights_sha256)
    original = LocalPolicy(info, bundle.architecture, bundle.writer, Runner(backend, exact), PolicySettings())
    peaks: dict[str, float] = {}
    if precision == "fp8":
        progress(f"Calibrating FP8 on {len(calibration)} stretches of recorded missions")
        with fp8.watching(backend.model) as peaks:
            probe.run_probe(original, calibration)
    for graph in GRAPHS:
        progress(f"Exporting the {graph} graph")
        graphs.export(model, layout, graph, bundle, folder, peaks)
    shutil.copyfile(bundle.folder / TOKENIZER, folder / TOKENIZER)

    progress("Computing reference outputs in FP32")
    probe.save_excerpts(folder, held_out)
    manifest = Manifest(
        version=VERSION if bundle.architecture.model.navd == PUBLISHED else DECLARING_VERSION,
        bundle=bundle.name,
        weights_sha256=weights_sha256,
        parameters=model.parameter_count,
        precision=precision,
        architecture=bundle.architecture,
        files={name: StoredFile.of(folder / name) for name in FILES},
        reference=probe.run_probe(original, held_out).tolist(),
    )
    write_manifest(folder, manifest)
    return manifest
