"""The two models that come with navd. Both have seen nothing but the built-in simulator's flats."""

import fcntl
import shutil
import tarfile
from pathlib import Path

from engines.building.folder import opened, staged
from engines.errors import BadInput, EngineError
from engines.manifest import file_sha256, read_manifest
from engines.user_cache import cache_folder

WEIGHTS = Path(__file__).with_name("weights")
POCKET_BUNDLE = WEIGHTS / "pocket"
POCKET_EXPORT = WEIGHTS / "pocket-export.tar.xz"
"""That bundle exported in FP32, so that running it needs no PyTorch."""
TOKENS_BUNDLE = WEIGHTS / "pocket-tokens"


def pocket_engine() -> Path:
    """Compiled for this machine's CPU at first use, and kept in the user's cache."""
    cache = cache_folder()
    folder = cache / f"pocket-{file_sha256(POCKET_EXPORT)[:16]}"
    if _is_whole(folder):
        return folder
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with opened(cache) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Or one process would clear away what another has just made.
            if not _is_whole(folder):
                _unpack(folder)
    except OSError as error:
        raise EngineError(f"Cannot write {folder}: {error}.", "Set XDG_CACHE_HOME to a folder of yours.") from error
    return folder


def _unpack(folder: Path) -> None:
    from engines.building.compile import compile_engine
    from engines.targets import find_target

    shutil.rmtree(folder, ignore_errors=True)
    with staged(folder) as new, tarfile.open(POCKET_EXPORT) as archive:
        for name in archive.getnames():  # Debian 12's Python, 3.11.2, has no safe `extractall`.
            if content := archive.extractfile(name):
                (new / Path(name).name).write_bytes(content.read())
        compile_engine(new, find_target("onnxruntime", "cpu"), threads=1)


def _is_whole(folder: Path) -> bool:
    try:
        return read_manifest(folder).compiled is not None
    except BadInput:
        return False


def tokens_bundle() -> Path:
    return TOKENS_BUNDLE
