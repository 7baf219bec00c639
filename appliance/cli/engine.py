"""`navd engine`: turn a published VLA bundle into an engine, check it, and serve it."""

import os
import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli.common import emit, json_option, note
from appliance.errors import InputError, NavdError
from engines.errors import BadInput, EngineError

if TYPE_CHECKING:
    from engines.backends.base import Device, Precision
    from engines.manifest import Check, Manifest
    from engines.settings import Sampling

ROBOT = "No robot is affected."
EXPORT_PACKAGES = ("torch", "safetensors", "onnx", "onnx_ir", "onnxscript")
FOLDER = click.Path(path_type=Path)
PRECISION = click.Choice(["fp32", "fp16", "bf16"])

bundle_argument = click.argument("bundle", type=FOLDER)
engine_argument = click.argument("folder", metavar="DIR", type=FOLDER)
out_option = click.option("--out", required=True, metavar="DIR", type=FOLDER, help="The engine folder to write.")
device_option = click.option("--device", type=click.Choice(["cpu", "cuda"]), help="Default: CUDA where it works.")
threads_option = click.option(
    "--threads",
    type=click.IntRange(1, 256),
    default=lambda: min(max((os.cpu_count() or 1) // 2, 1), 256),
    help="CPU threads for inference. Default: half the cores.",
)


@click.group("engine")
def command() -> None:
    """Build, check and serve the VLA."""


@command.command()
@bundle_argument
@out_option
@click.option("--precision", type=PRECISION, help="Default: fp32 on a CPU, bf16 on CUDA.")
@device_option
@threads_option
@json_option
def build(
    bundle: Path, out: Path, precision: "Precision | None", device: "Device | None", threads: int, as_json: bool
) -> None:
    """Export a bundle and compile it for this machine."""
    with _operator_errors():
        from engines.backends.base import NATIVE_PRECISION
        from engines.backends.onnx_runtime import best_device, check_support
        from engines.building.verify import compile_engine

        device = device or best_device()
        precision = precision or NATIVE_PRECISION[device]
        check_support(precision, device)
        with _exported(bundle, out, precision) as folder:
            note("Checking the engine against the reference outputs")
            manifest = compile_engine(folder, device, threads)
    _report(as_json, out, manifest)


@command.command()
@bundle_argument
@out_option
@click.option("--precision", type=PRECISION, default="fp32", show_default=True, help="bf16 runs only on CUDA.")
@json_option
def export(bundle: Path, out: Path, precision: "Precision", as_json: bool) -> None:
    """Export a bundle to ONNX, on any machine with PyTorch."""
    with _operator_errors():
        from engines.manifest import read_manifest

        with _exported(bundle, out, precision) as folder:
            manifest = read_manifest(folder)
    _report(as_json, out, manifest)


@command.command("compile")
@engine_argument
@device_option
@threads_option
@json_option
def compile_(folder: Path, device: "Device | None", threads: int, as_json: bool) -> None:
    """Check an export on this machine and mark it ready to run. Needs no PyTorch."""
    with _operator_errors():
        from engines.building.verify import compile_engine

        note("Checking the engine against the reference outputs")
        manifest = compile_engine(folder, device, threads)
    _report(as_json, folder, manifest)


@command.command()
@engine_argument
@threads_option
@json_option
def verify(folder: Path, threads: int, as_json: bool) -> None:
    """Check an engine's files, and its outputs against those kept at export."""
    with _operator_errors():
        from engines.building.verify import require_passed, verify

        check = verify(folder, None, threads)
        require_passed(check)
    emit(as_json, {"engine": str(folder.resolve()), "ok": True, **check.model_dump()}, f"{folder} {_agreement(check)}")


@command.command()
@engine_argument
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes any free port.")
@click.option(
    "--sampling",
    type=click.Choice(["reservoir", "random", "latest"]),
    default="reservoir",
    show_default=True,
    help="Which past steps the model sees. random repeats the authors' seeded draw.",
)
@click.option("--mode", type=click.Choice(["exact"]), expose_value=False, help="The model gets the authors' input.")
@click.option(
    "--backend",
    type=click.Choice(["onnxruntime", "torch"]),
    default="onnxruntime",
    show_default=True,
    help="With torch, DIR is a bundle, run without an export.",
)
@click.option("--caches/--no-caches", default=True, help="Without them, every step is computed in full.")
@threads_option
def serve(folder: Path, port: int, sampling: "Sampling", backend: str, caches: bool, threads: int) -> None:
    """Serve the NavGPT-3 authors' HTTP protocol on loopback."""
    with _operator_errors(), suppress(KeyboardInterrupt):
        from engines.loading import open_bundle, open_engine
        from engines.service import server
        from engines.settings import PolicySettings

        settings = PolicySettings(sampling=sampling, caches=caches, threads=threads)
        load = open_bundle if backend == "torch" else open_engine
        with server.listen(port) as listener, closing(load(folder, settings)) as policy:
            note(f"Serving {policy.info.name} at http://{server.HOST}:{listener.getsockname()[1]}")
            server.serve(policy, listener)


@contextmanager
def _exported(bundle: Path, out: Path, precision: "Precision") -> Iterator[Path]:
    """A fresh export, which becomes `out` only if the block ends well."""
    from engines.building.export import export_into
    from engines.building.folder import staged
    from engines.bundle import Bundle

    source = Bundle(bundle)
    with staged(out) as folder:
        export_into(folder, source, precision, note)
        yield folder


@contextmanager
def _operator_errors() -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind as for Ctrl-C, leaving no half-written folder.
    try:
        yield
    except EngineError as error:
        kind = InputError if isinstance(error, BadInput) else NavdError
        raise kind(error.message, ROBOT, error.remedy) from error
    except ModuleNotFoundError as error:
        if error.name not in EXPORT_PACKAGES:
            raise
        remedy = "Install navd's `export` extra, or export on another machine and run `navd engine compile` here."
        raise NavdError(f"Reading a bundle needs {error.name}, which is not installed.", ROBOT, remedy) from error


def _report(as_json: bool, folder: Path, manifest: "Manifest") -> None:
    document = manifest.model_dump(include={"bundle", "weights_sha256", "parameters", "precision", "compiled"})
    if manifest.compiled is None:
        text = f"Exported {folder} as {manifest.precision}. Run `navd engine compile` on it where it is to run."
    else:
        text = f"{folder} ({manifest.precision}) is ready. It {_agreement(manifest.compiled)}"
    emit(as_json, {"engine": str(folder.resolve()), "digest": manifest.digest, **document}, text)


def _agreement(check: "Check") -> str:
    return (
        f"matches its reference outputs within {100 * check.error_m:.2g} cm and {check.error_deg:.2g} degrees, "
        f"with {check.backend} {check.backend_version} on {check.device}."
    )
