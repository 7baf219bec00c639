"""A wheel of this checkout, and an environment that holds it and what it declares, with no network."""

import shutil
import subprocess
import sys
import venv
from importlib.metadata import Distribution, distribution
from pathlib import Path

from packaging.requirements import Requirement

CHECKOUT = Path(__file__).resolve().parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet"]


def build_wheel(folder):
    """Into `folder`/wheelhouse. From a copy, as setuptools leaves its files beside the source."""
    source = folder / "source"
    for name in ("appliance", "engines", "firmware_bridge", "sim_shim", "systemd"):
        shutil.copytree(CHECKOUT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, source)
    options = ("--no-index", "--no-deps", "--no-build-isolation", "--wheel-dir", folder / "wheelhouse")
    subprocess.run([*PIP, "wheel", *options, source], check=True)
    shutil.rmtree(source)
    (wheel,) = (folder / "wheelhouse").glob("navd-*.whl")
    return wheel


def install(wheel, folder):
    """In place of a gigabyte of downloads, each package that the wheel requires is linked in, and no other."""
    venv.create(folder, symlinks=True)
    subprocess.run([*PIP, "--python", folder / "bin/python", "install", "--no-index", "--no-deps", wheel], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (metadata,) = packages.glob("navd-*.dist-info")
    for package in required_by(Distribution.at(metadata)):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(package.locate_file(top))
    return folder / "bin/navd"


def required_by(package, extras=()):
    for requirement in map(Requirement, package.requires or ()):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield (needed := distribution(requirement.name))
            yield from required_by(needed, requirement.extras)
