"""The half of a build that needs no PyTorch: proving that the graphs compute the right thing on this machine."""

import math
from contextlib import closing
from pathlib import Path

import numpy as np

from engines.backends import onnx_runtime
from engines.backends.base import Device, Precision
from engines.building import probe
from engines.building.folder import write_manifest
from engines.errors import BadInput, EngineError
from engines.loading import open_graphs
from engines.local import WAYPOINT_SCALE
from engines.manifest import Check, Manifest, file_sha256, read_manifest
from engines.settings import PolicySettings

TOLERANCES: dict[Precision, float] = {"fp32": 1e-4, "fp16": 0.01, "bf16": 0.04}
"""On the head's unscaled output, where 0.01 is 1 cm forward, 0.4 cm sideways or 1.2 degrees."""


def verify(folder: Path, device: Device | None, threads: int) -> Check:
    """Hash the files, then run the probe: by default on the device compiled for, else on the best there is."""
    manifest = read_manifest(folder)
    for name, stored in manifest.files.items():
        if file_sha256(folder / name) != stored.sha256:
            raise BadInput(f"{folder / name} has changed since it was exported.", "Copy or build the engine again.")
    device = device or (manifest.compiled.device if manifest.compiled else onnx_runtime.best_device())
    with closing(open_graphs(folder, manifest, device, PolicySettings(threads=threads), probe.CODEC)) as policy:
        difference = probe.run_probe(policy) - np.array(manifest.reference)
    return Check(
        backend="onnxruntime",
        backend_version=onnx_runtime.VERSION,
        device=device,
        error=np.abs(difference / WAYPOINT_SCALE).max(),
        tolerance=TOLERANCES[manifest.precision],
        error_m=np.linalg.norm(difference[..., :2], axis=-1).max(),
        error_deg=math.degrees(np.abs(difference[..., 2]).max()),
    )


def require_passed(check: Check) -> None:
    if not check.passed:
        raise EngineError(
            f"The engine's waypoints are up to {100 * check.error_m:.2g} cm and {check.error_deg:.2g} degrees from "
            f"the reference (error {check.error:.2g}, tolerance {check.tolerance:g}).",
            "Do not drive with it. Build it again on this machine, with --precision fp32 if it fails once more.",
        )


def compile_engine(folder: Path, device: Device | None, threads: int) -> Manifest:
    """Bind an export to a device of this machine, if it passes there. Otherwise the folder stays as it is."""
    manifest = read_manifest(folder)
    check = verify(folder, device or onnx_runtime.best_device(), threads)
    require_passed(check)
    manifest = manifest.model_copy(update={"compiled": check})
    write_manifest(folder, manifest)
    return manifest
