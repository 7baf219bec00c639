"""Putting a release together, beside the one that is running and with no effect on it."""

import json
import os
import shutil
import sys
import venv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from appliance import locations
from appliance.config import load_config
from appliance.errors import InputError, NavdError
from appliance.field.service.programs import run
from appliance.field.service.releases import Manifest, Release, Service
from appliance.locations import MAX_CONFIG_BYTES
from appliance.storage import write_atomically
from engines.errors import EngineError
from engines.manifest import file_sha256, read_manifest
from firmware_bridge.cameras import address

UNITS = Path(__file__).parents[2] / "units"
ENGINE = "engine"


@dataclass(frozen=True)
class Parts:
    """What is new in a release. The rest comes from the one before."""

    wheelhouse: Path | None = None
    config: Path | None = None
    engine: Path | None = None
    service: Service | None = None


def assemble(release: Release, parts: Parts, before: Release | None, staged: bool, say: Callable[[str], None]) -> None:
    services = {*(before.manifest.services if before else ()), *filter(None, [parts.service])}
    release.config.parent.mkdir(mode=0o750)
    if "navd" in services:
        _add_configuration(release, parts, before, say)
    elif parts.config or parts.engine:
        raise InputError("A planner host takes no configuration and no engine.")
    _add_code(release, parts.wheelhouse, before, say)

    # From here the new code speaks for itself: only it knows its own settings and units.
    shutil.copy(UNITS / "launcher", release.command)
    release.command.chmod(0o755)
    options = ["--config", str(release.config)] * ("navd" in services) + ["--staged"] * staged
    try:
        found = json.loads(run(release.command, "service", "check", *options))
    except NavdError as error:
        source = parts.config or locations.SERVICE_CONFIG
        problem = error.message.replace(str(release.config), str(source))
        raise type(error)(f"The new release cannot run: {problem}") from None
    _copy(Path(found["units"]), release.units)
    if not staged:
        run("sync", "--file-system", release.folder)
    previous = before.name if before else None
    release.seal(Manifest(navd=found["navd"], services=tuple(sorted(services)), previous=previous))


def _add_code(release: Release, wheelhouse: Path | None, before: Release | None, say: Callable[[str], None]) -> None:
    if wheelhouse:
        _install_wheels(release, wheelhouse, say)
    elif before is None:
        if sys.prefix == sys.base_prefix:
            raise InputError("This navd is not in a virtual environment of its own.", remedy="Name a wheelhouse.")
        say(f"With no wheelhouse, the release runs {sys.prefix} in place, and keeps no copy of its code.")
        release.venv.symlink_to(sys.prefix)
    elif before.venv.is_symlink():
        release.venv.symlink_to(before.venv.readlink())
    else:
        shutil.copytree(before.venv, release.venv, symlinks=True, copy_function=os.link)


def _install_wheels(release: Release, wheelhouse: Path, say: Callable[[str], None]) -> None:
    wheels = sorted(wheelhouse.resolve().glob("[!.]*.whl"))
    if (count := sum(wheel.name.startswith("navd-") for wheel in wheels)) != 1:
        raise InputError(
            f"{wheelhouse} holds {count} wheels of navd, and a wheelhouse holds exactly one.",
            remedy="Make one with scripts/wheelhouse.",
        )
    say(f"Installing {len(wheels)} wheels.")
    venv.create(release.venv, system_site_packages=True, symlinks=True)  # TensorRT and pip are the system's.
    install = (release.venv / "bin/python", "-I", "-m", "pip", "--isolated", "install", "--no-index", "--quiet")
    try:
        run(*install, "--root-user-action=ignore", "--ignore-installed", "--no-deps", *wheels)
        run(*install, "--root-user-action=ignore", "--dry-run", "navd")  # Is anything that it needs missing?
    except NavdError as error:
        raise NavdError(
            f"pip cannot install {wheelhouse}: {error.message}",
            remedy="Make the wheelhouse with scripts/wheelhouse, on a machine with this processor and this Python.",
        ) from None


def _add_configuration(release: Release, parts: Parts, before: Release | None, say: Callable[[str], None]) -> None:
    """Only paths are touched, and comments are kept. The rest is for the new code to judge."""
    source = parts.config or (before.config if before else release.config)
    etc = release.config.parent
    if before:  # Whatever else the operator keeps there.
        for path in before.config.parent.iterdir():
            if path.name not in (ENGINE, release.config.name):
                _copy(path, etc / path.name)
    try:
        document, named_engine = _read_anchored(source, anchors=parts.config is not None)
    except (TOMLKitError, ValueError, TypeError, AttributeError, OSError, RecursionError):
        load_config(source)  # It says what is wrong.
        raise
    engine = parts.engine or named_engine
    if before and parts.config and not parts.engine and _keeps_engine(document, named_engine):
        engine = installed if (installed := before.config.parent / ENGINE).is_dir() else engine
    document["state_dir"] = str(locations.SERVICE_STATE)
    if engine:
        _add_engine(etc / ENGINE, engine.resolve(), before, say)
        policy = document.setdefault("policy", {})
        policy["engine"] = ENGINE
        if parts.engine:
            policy.pop("url", None)
    write_atomically(release.config, tomlkit.dumps(document).encode())


def _keeps_engine(document: tomlkit.TOMLDocument, named: Path | None) -> bool:
    """Whether a new configuration names no VLA of its own. A copy of the installed one names the release's."""
    policy = document.get("policy", {})
    return "url" not in policy and (not named or (policy["engine"] == ENGINE and not named.exists()))


def _read_anchored(file: Path, anchors: bool) -> tuple[tomlkit.TOMLDocument, Path | None]:
    """The document and its engine. With `anchors`, the other paths keep their meaning in another folder."""
    if file.stat().st_size > MAX_CONFIG_BYTES:
        raise ValueError("It is too large.")
    document = tomlkit.parse(file.read_text("utf-8-sig"))
    for camera in document.get("cameras", {}).values() if anchors else ():
        if isinstance(camera, dict) and "source" in camera:
            camera["source"] = address.beside(file.parent, str(camera["source"]))
    for name in ("certificate", "key") if anchors else ():
        if name in (api := document.get("api", {})):
            api[name] = str(file.parent.resolve() / Path(api[name]).expanduser())
    engine = document.get("policy", {}).get("engine")
    return document, engine and locations.beside(file, engine)


def _add_engine(destination: Path, engine: Path, before: Release | None, say: Callable[[str], None]) -> None:
    if before and engine.is_relative_to(before.folder.parent):
        shutil.copytree(engine, destination, copy_function=os.link)  # Gigabytes, which releases share.
        return
    try:
        manifest = read_manifest(engine)  # Before a folder that is no engine is copied whole.
    except EngineError as error:
        raise InputError(error.message, remedy=error.remedy) from None
    say(f"Copying the engine {engine}.")
    _copy(engine, destination)
    for name, stored in manifest.files.items():  # Damaged weights load without complaint, and drive badly.
        if file_sha256(destination / name) != stored.sha256:
            raise InputError(f"{engine / name} is damaged.", remedy="Copy or build the engine again.")


def _copy(source: Path, destination: Path) -> None:
    """Contents only: with its owner's modes, the daemon's user might not be able to read it."""
    if source.is_dir():
        destination.mkdir()
        for path in source.iterdir():
            _copy(path, destination / path.name)
    else:
        shutil.copyfile(source, destination)
