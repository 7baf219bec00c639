"""Writing an engine folder so that it is whole or absent, and never at the cost of someone else's files."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engines.errors import BadInput, EngineError
from engines.manifest import FILES, MANIFEST, Manifest

PENDING_MANIFEST = f".{MANIFEST}.partial"


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """An empty folder that takes the destination's place if the block ends well."""
    destination = destination.resolve()
    # A fixed name, so that the gigabytes of a build that was killed are cleared by the next.
    workshop = destination.parent / f".{destination.name}.partial"
    new, old = workshop / "new", workshop / "old"
    with _disk_errors(destination):
        _check_replaceable(destination)
        workshop.mkdir(parents=True, exist_ok=True)
        with _opened(workshop) as descriptor:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise EngineError(f"Another build is writing {destination}.", "Wait for it to end.") from error
            try:
                _tidy(new, old, destination)
                new.mkdir()
                yield new
                for path in (*new.iterdir(), new):
                    _sync(path)
                _check_replaceable(destination)
                if destination.exists():
                    destination.rename(old)
                new.rename(destination)
                _sync(destination.parent)
            finally:
                _tidy(new, old, destination)
                workshop.rmdir()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with _disk_errors(folder):
        pending = folder / PENDING_MANIFEST
        pending.write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
        _sync(pending)
        pending.replace(folder / MANIFEST)


def _tidy(new: Path, old: Path, destination: Path) -> None:
    if old.exists() and not destination.exists():
        old.rename(destination)  # The swap was cut off half way.
    for folder in (new, old):
        if folder.exists():
            shutil.rmtree(folder)


def _check_replaceable(destination: Path) -> None:
    """Only an empty folder is, or one with an engine and nothing else."""
    if not destination.exists():
        return
    remedy = "Give --out a new folder, or one that holds only an engine. Nothing was changed."
    if not destination.is_dir():
        raise BadInput(f"{destination} is a file.", remedy)
    names = {path.name for path in destination.iterdir()}
    foreign = names - {MANIFEST, PENDING_MANIFEST, *FILES} if MANIFEST in names and names & set(FILES) else names
    if foreign:
        raise BadInput(f"{destination} holds {min(foreign)}, which is not part of an engine.", remedy)


def _sync(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _disk_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EngineError(f"Cannot write {folder}: {error}.", "Check the path, its rights and free space.") from error
