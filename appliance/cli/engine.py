"""`navd engine`: turn a published VLA bundle into an engine, check it, select it, and serve it."""

import os
import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from appliance import locations
from appliance.cli.common import config_option, emit, json_option, note
from appliance.cli.releasing import root_option
from appliance.evaluation.explaining import explained
from engines.options import NATIVE_PRECISION, Device, Mode, Precision, Runtime, Sampling

if TYPE_CHECKING:
    from engines.manifest import Deviation, Manifest, Target

ROBOT = "No robot is affected."
FOLDER = click.Path(path_type=Path)
PRECISION = click.Choice(get_args(Precision))

bundle_argument = click.argument("bundle", type=FOLDER)
engine_argument = click.argument("folder", metavar="DIR", type=FOLDER)
out_option = click.option("--out", required=True, metavar="DIR", type=FOLDER, help="The engine folder to write.")
recordings_option = click.option(
    "--recordings", metavar="DIR", type=FOLDER, help="Recorded missions to check the engine on. fp8 needs them."
)
backend_option = click.option(
    "--backend", type=click.Choice(get_args(Runtime)), help="Default: tensorrt where it is installed."
)
device_option = click.option("--device", type=click.Choice(get_args(Device)), help="Default: CUDA where it works.")
threads_option = click.option(
    "--threads",
    type=click.IntRange(1, 256),
    default=lambda: min(max((os.cpu_count() or 1) // 2, 1), 256),
    help="CPU threads for inference. Default: half the cores.",
)


@click.group("engine")
def command() -> None:
    """Build, check, select and serve the VLA."""


@command.command()
@bundle_argument
@out_option
@click.option("--precision", type=PRECISION, help="Default: fp32 on a CPU, bf16 on a GPU.")
@recordings_option
@backend_option
@device_option
@threads_option
@json_option
def build(
    bundle: Path,
    out: Path,
    precision: Precision | None,
    recordings: Path | None,
    backend: Runtime | None,
    device: Device | None,
    threads: int,
    as_json: bool,
) -> None:
    """Export a bundle and compile it for this machine."""
    with operator_errors():
        from engines.building.compile import compile_engine
        from engines.targets import check_support, find_target, offering_onnxruntime, runtime_for

        with offering_onnxruntime(runtime_for(backend, device), "navd engine build", bundle, "--out", out):
            target = find_target(backend, device)
            precision = precision or NATIVE_PRECISION[target.device]
            check_support(target, precision)
            with _exported(bundle, out, precision, recordings) as folder:
                manifest = compile_engine(folder, target, threads, note)
    _report(as_json, out, manifest)


@command.command()
@bundle_argument
@out_option
@click.option("--precision", type=PRECISION, default="fp32", show_default=True, help="For a Thor, take bf16.")
@recordings_option
@json_option
def export(bundle: Path, out: Path, precision: Precision, recordings: Path | None, as_json: bool) -> None:
    """Export a bundle to ONNX, on any machine with PyTorch."""
    with operator_errors():
        from engines.manifest import read_manifest

        with _exported(bundle, out, precision, recordings) as folder:
            manifest = read_manifest(folder)
    _report(as_json, out, manifest)


@command.command("compile")
@engine_argument
@backend_option
@device_option
@threads_option
@json_option
def compile_(folder: Path, backend: Runtime | None, device: Device | None, threads: int, as_json: bool) -> None:
    """Compile an export for this machine, check it, and mark it ready to run. Needs no PyTorch."""
    with operator_errors():
        from engines.building.compile import compile_engine
        from engines.targets import COMPILE, find_target, offering_onnxruntime, runtime_for

        with offering_onnxruntime(runtime_for(backend, device), COMPILE, folder):
            manifest = compile_engine(folder, find_target(backend, device), threads, note)
    _report(as_json, folder, manifest)


@command.command()
@engine_argument
@threads_option
@json_option
def verify(folder: Path, threads: int, as_json: bool) -> None:
    """Check an engine's files, and its outputs against those kept at export."""
    with operator_errors():
        from engines.building.compile import verify

        target, deviation = verify(folder, threads)
    document = {"engine": str(folder.resolve()), "ok": True, **target.model_dump(exclude={"plans"})}
    emit(as_json, document | {"deviation": deviation.model_dump()}, f"{folder} {_agreement(target, deviation)}")


@command.command()
@engine_argument
@config_option
@root_option
@threads_option
@json_option
def use(folder: Path, config_path: Path | None, root: Path | None, threads: int, as_json: bool) -> None:
    """Check an engine on this machine, and select it.

    The installed service gets it in a new release, which `navd rollback` undoes. Any other configuration is edited.
    """
    with operator_errors():
        from appliance.cli.upgrade import upgrade
        from appliance.field.engine_choice import select_engine
        from engines.building.compile import verify
        from engines.loading import read_compiled

        read_compiled(folder)
        note(f"{folder} {_agreement(*verify(folder, threads))}")
    file = locations.config_file(config_path)
    if root or file == locations.SERVICE_CONFIG.resolve():
        upgrade(engine=folder, root=root, as_json=as_json)
        return
    select_engine(file, folder.resolve())
    text = f"{file} now names {folder}. A running daemon keeps its engine until it is restarted."
    emit(as_json, {"engine": str(folder.resolve()), "config": str(file)}, text)


@command.command()
@engine_argument
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes any free port.")
@click.option(
    "--sampling",
    type=click.Choice(get_args(Sampling)),
    default="reservoir",
    show_default=True,
    help="Which past steps the model sees. random repeats the authors' seeded draw.",
)
@click.option(
    "--mode",
    type=click.Choice(get_args(Mode)),
    default="exact",
    show_default=True,
    help="exact gives the model the authors' input. fast works ahead between requests.",
)
@click.option("--backend", type=click.Choice(["torch"]), help="DIR is then a bundle, run without an export.")
@click.option("--caches/--no-caches", default=True, help="Without them, every step is computed in full.")
@threads_option
def serve(
    folder: Path, port: int, sampling: Sampling, mode: Mode, backend: str | None, caches: bool, threads: int
) -> None:
    """Serve the NavGPT-3 authors' HTTP protocol on loopback."""
    with operator_errors(), suppress(KeyboardInterrupt):
        from engines.loading import open_bundle, open_engine
        from engines.service import server
        from engines.settings import PolicySettings

        settings = PolicySettings(sampling=sampling, mode=mode, caches=caches, threads=threads)
        load = open_bundle if backend == "torch" else open_engine
        with server.listen(port) as listener, closing(load(folder, settings)) as policy:
            note(f"Serving {policy.info.name} at http://{server.HOST}:{listener.getsockname()[1]}")
            server.serve(policy, listener)


@contextmanager
def _exported(bundle: Path, out: Path, precision: Precision, recordings: Path | None) -> Iterator[Path]:
    """A fresh export, which becomes `out` only if the block ends well."""
    from engines.building.export import export_into
    from engines.building.folder import staged
    from engines.bundle import Bundle

    source, excerpts = Bundle(bundle), []
    if recordings:
        from appliance.learning.excerpts import sample_excerpts

        note(f"Reading {recordings}")
        excerpts = sample_excerpts(recordings)
    with staged(out) as folder:
        export_into(folder, source, precision, note, excerpts)
        yield folder


@contextmanager
def operator_errors() -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind as for Ctrl-C, leaving no half-written folder.
    with explained(robot=ROBOT):
        yield


def _report(as_json: bool, folder: Path, manifest: "Manifest") -> None:
    document = manifest.model_dump(include={"bundle", "weights_sha256", "parameters", "precision", "compiled"})
    if (compiled := manifest.compiled) is None:
        text = f"Exported {folder} as {manifest.precision}. Run `navd engine compile` on it where it is to run."
    else:
        text = f"{folder} ({manifest.precision}) is ready. It {_agreement(compiled, compiled.deviation)}"
    emit(as_json, {"engine": str(folder.resolve()), "digest": manifest.digest, **document}, text)


def _agreement(target: "Target", deviation: "Deviation") -> str:
    return f"matches its reference outputs within {deviation}, with {target}."
