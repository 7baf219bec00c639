"""Writing an engine folder so that it is whole or absent, and never at the cost of someone else's files."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engines.errors import BadInput, EngineError
from engines.manifest import FILES, MANIFEST, PLAN_NAME, Manifest, read_export

PENDING_MANIFEST = f".{MANIFEST}.partial"
PENDING_PLAN = ".plan.partial"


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
        with _locked(workshop, destination):
            try:
                _tidy(new, old, destination)
                new.mkdir()
                yield new
                for path in (*new.iterdir(), new):
                    sync(path)
                _check_replaceable(destination)
                if destination.exists():
                    destination.rename(old)
                new.rename(destination)
                sync(destination.parent)
            finally:
                _tidy(new, old, destination)
                workshop.rmdir()


@contextmanager
def amending(folder: Path) -> Iterator[None]:
    """For adding plans to an export. Afterwards it holds only those that its manifest names, old or new."""
    with _disk_errors(folder), _locked(folder, folder):
        try:
            yield
        finally:
            wanted = read_export(folder).plan_files
            for path in folder.iterdir():
                if path.name == PENDING_PLAN or (PLAN_NAME.fullmatch(path.name) and path.name not in wanted):
                    path.unlink()


def check_space(folder: Path, needed_bytes: int) -> None:
    free_bytes = shutil.disk_usage(folder).free
    if free_bytes < needed_bytes:
        raise EngineError(
            f"The engine needs {needed_bytes / 1e9:.1f} GB, and its disk has {free_bytes / 1e9:.1f} GB free.",
            "Free some space, or use a folder on another disk.",
        )


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with _disk_errors(folder):
        pending = folder / PENDING_MANIFEST
        pending.write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
        sync(pending)
        pending.replace(folder / MANIFEST)
        sync(folder)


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
    ours = {MANIFEST, PENDING_MANIFEST, PENDING_PLAN, *FILES, *filter(PLAN_NAME.fullmatch, names)}
    foreign = names - ours if MANIFEST in names and names & set(FILES) else names
    if foreign:
        raise BadInput(f"{destination} holds {min(foreign)}, which is not part of an engine.", remedy)


def sync(path: Path) -> None:
    with opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _locked(path: Path, engine: Path) -> Iterator[None]:
    with opened(path) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise EngineError(f"Another build is writing {engine}.", "Wait for it to end.") from error
        yield


@contextmanager
def opened(path: Path) -> Iterator[int]:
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
