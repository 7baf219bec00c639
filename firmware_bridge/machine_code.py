"""Numba, and its cache of machine code. Importing this costs a process 0.2 s and 20 MB."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from numba import njit
from numba.core import caching
from numba.core.runtime import nrt

_FunctionCache: Any = caching.FunctionCache
_runtime: Any = nrt.rtsys


class _Cache(_FunctionCache):  # type: ignore[misc]
    """Whatever is wrong with its files costs a compilation, and never keeps a process from starting."""

    def load_overload(self, signature: object, context: object) -> Any:
        _runtime.initialize(context)  # Numba's own cache imports all that compiling needs, SciPy too: 0.3 s and 25 MB.
        try:
            return self._load_overload(signature, context)
        except Exception:  # The files are pickles, and are not synced, so a power cut can leave anything in them.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: object, result: object) -> None:
        with contextlib.suppress(Exception):  # A full disk, or a damaged index that could not be replaced.
            super().save_overload(signature, result)


def compiled(function: Callable[..., Any], options: Mapping[str, Any], cache: bool) -> Any:
    """The machine code is kept in NUMBA_CACHE_DIR, or else beside the source, or else in the user's cache folder."""
    dispatcher: Any = njit(**options)(function)
    if cache:
        with contextlib.suppress(RuntimeError):  # None of those can be written.
            dispatcher._cache = _Cache(function)
    return dispatcher
