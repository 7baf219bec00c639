"""Putting a local policy together, from an engine folder or straight from a bundle."""

from contextlib import ExitStack
from pathlib import Path

from engines import probe
from engines.codec import Codec
from engines.errors import BadInput
from engines.layout import Layout
from engines.local import LocalPolicy
from engines.manifest import TOKENIZER, Compiled, Manifest, Target, check_hashes, read_manifest
from engines.options import NATIVE_PRECISION, Device
from engines.policy import PolicyInfo
from engines.prompt import PromptWriter
from engines.runner import Runner
from engines.settings import PolicySettings
from engines.targets import COMPILE, find_target, offering_onnxruntime, open_backend, typed


def open_engine(folder: Path, settings: PolicySettings, codec: Codec | None = None) -> LocalPolicy:
    """The engine on the back end and device where it passed its check. It never falls back to another."""
    manifest, compiled = read_compiled(folder)
    check_hashes(folder, manifest.files_in_use)  # Damaged weights load, and predict nonsense.
    with offering_onnxruntime(compiled.backend, COMPILE, folder), ExitStack() as on_failure:
        policy = open_graphs(folder, manifest, compiled, settings, codec)
        on_failure.callback(policy.close)
        # A driver or a library may have changed since. On a GPU this also takes the slow first calls off a mission.
        if compiled.device == "cuda" or find_target(device="cpu").backend_version != compiled.backend_version:
            probe.check(policy, folder, manifest)
        on_failure.pop_all()
    return policy


def read_compiled(folder: Path) -> tuple[Manifest, Compiled]:
    manifest = read_manifest(folder)
    if manifest.compiled is None:
        raise BadInput(f"{folder} is exported but not compiled.", f"Run {typed(COMPILE, folder)}.")
    return manifest, manifest.compiled


def open_graphs(
    folder: Path, manifest: Manifest, target: Target, settings: PolicySettings, codec: Codec | None = None
) -> LocalPolicy:
    """The exported graphs, whether or not they have been checked."""
    writer = PromptWriter(folder / TOKENIZER, manifest.architecture.model)
    layout = Layout(manifest.architecture.model, manifest.precision)
    runner = Runner(open_backend(folder, manifest, target, layout, settings.threads), layout)
    name = describe(manifest.bundle, manifest.parameters, manifest.precision, target.device)
    info = PolicyInfo(name, target.backend, manifest.digest, manifest.architecture.model.navd.simulator_only)
    return LocalPolicy(info, manifest.architecture, writer, runner, settings, codec)


def open_bundle(
    folder: Path, settings: PolicySettings, codec: Codec | None = None, device: Device | None = None
) -> LocalPolicy:
    """A bundle on the `torch` back end, with no export: BF16 on CUDA if there is any, else FP32 on the CPU."""
    import torch

    from engines.backends.pytorch import TorchBackend, best_device
    from engines.bundle import Bundle
    from engines.model.vla import load

    bundle = Bundle(folder)
    device = device or best_device()
    precision = NATIVE_PRECISION[device]
    torch.set_num_threads(settings.threads)
    model, layout = load(bundle, precision, device), Layout(bundle.architecture.model, precision)
    name = describe(bundle.name, model.parameter_count, precision, device)
    info = PolicyInfo(name, "torch", bundle.weights_sha256(), bundle.architecture.model.navd.simulator_only)
    runner = Runner(TorchBackend(model, layout, device), layout)
    return LocalPolicy(info, bundle.architecture, bundle.writer, runner, settings, codec)


def describe(bundle: str, parameters: int, precision: str, device: Device) -> str:
    size = f"{parameters / 1e9:.1f} billion" if parameters >= 1e9 else f"{parameters / 1e6:.1f} million"
    return f'the VLA "{bundle}" ({size} parameters, {precision}, on the {"GPU" if device == "cuda" else "CPU"})'
