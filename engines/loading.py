"""Putting a local policy together, from an engine folder or straight from a bundle."""

from pathlib import Path

from engines.backends.base import NATIVE_PRECISION, Device
from engines.codec import Codec
from engines.errors import BadInput
from engines.local import LocalPolicy
from engines.manifest import TOKENIZER, Manifest, read_manifest
from engines.policy import PolicyInfo
from engines.prompt import PromptWriter
from engines.settings import PolicySettings


def open_engine(folder: Path, settings: PolicySettings, codec: Codec | None = None) -> LocalPolicy:
    """The engine on the device where it passed its check. It never falls back to another."""
    manifest = read_manifest(folder)
    if manifest.compiled is None:
        raise BadInput(f"{folder} is exported but not compiled.", f"Run `navd engine compile {folder}`.")
    return open_graphs(folder, manifest, manifest.compiled.device, settings, codec)


def open_graphs(
    folder: Path, manifest: Manifest, device: Device, settings: PolicySettings, codec: Codec | None
) -> LocalPolicy:
    """The exported graphs, whether or not they have been checked."""
    from engines.backends.onnx_runtime import OnnxBackend

    writer = PromptWriter(folder / TOKENIZER, manifest.architecture.model)
    backend = OnnxBackend(folder, manifest, device, settings.threads)
    name = describe(manifest.bundle, manifest.parameters, manifest.precision, device)
    info = PolicyInfo(name, "onnxruntime", manifest.digest)
    return LocalPolicy(info, manifest.architecture, writer, backend, settings, codec)


def open_bundle(
    folder: Path, settings: PolicySettings, codec: Codec | None = None, device: Device | None = None
) -> LocalPolicy:
    """A bundle on the `torch` back end, with no export: BF16 on CUDA if there is any, else FP32 on the CPU."""
    import torch

    from engines.backends.pytorch import TorchBackend
    from engines.bundle import Bundle
    from engines.model.vla import load

    bundle = Bundle(folder)
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    precision = NATIVE_PRECISION[device]
    torch.set_num_threads(settings.threads)
    model = load(bundle, precision, device)
    info = PolicyInfo(describe(bundle.name, model.parameter_count, precision, device), "torch", bundle.weights_sha256())
    return LocalPolicy(info, bundle.architecture, bundle.writer, TorchBackend(model, device), settings, codec)


def describe(bundle: str, parameters: int, precision: str, device: Device) -> str:
    size = f"{parameters / 1e9:.1f} billion" if parameters >= 1e9 else f"{parameters / 1e6:.1f} million"
    return f'the VLA "{bundle}" ({size} parameters, {precision}, on the {"GPU" if device == "cuda" else "CPU"})'
