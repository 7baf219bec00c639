"""The two models that come with navd. Both have seen nothing but the built-in simulator's flats."""

import shutil
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

from engines.errors import BadInput, EngineError
from engines.manifest import MANIFEST, file_sha256
from engines.user_cache import cache_folder

WEIGHTS = Path(__file__).with_name("weights")
POCKET_BUNDLE = WEIGHTS / "pocket"
POCKET_EXPORT = WEIGHTS / "pocket-export.tar.xz"
"""That bundle exported in FP32, so that running it needs no PyTorch."""
TOKENS_BUNDLE = WEIGHTS / "pocket-tokens"


def pocket_engine() -> Path:
    """Compiled for this machine's CPU at first use, and kept in the user's cache."""
    from engines.building.compile import compile_engine
    from engines.loading import read_compiled
    from engines.targets import find_target

    cache = cache_folder()
    folder = cache / f"pocket-{file_sha256(POCKET_EXPORT)[:16]}"
    with suppress(BadInput):
        read_compiled(folder)
        return folder
    try:
        shutil.rmtree(folder, ignore_errors=True)
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch, tarfile.open(POCKET_EXPORT) as archive:
            archive.extractall(new := Path(scratch) / "new", filter="data")
            compile_engine(new, find_target("onnxruntime", "cpu"), threads=1)
            if not (folder / MANIFEST).exists():  # Else another process has been quicker.
                new.rename(folder)
    except OSError as error:
        raise EngineError(f"Cannot write {folder}: {error}.", "Set XDG_CACHE_HOME to a folder of yours.") from error
    return folder


def tokens_bundle() -> Path:
    return TOKENS_BUNDLE
