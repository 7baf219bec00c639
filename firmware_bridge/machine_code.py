"""Numba, and its cache of machine code. Importing this costs a process 0.2 s and 20 MB."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _LeanCache(FunctionCache):
    """Before it loads anything, Numba's own cache imports all that compiling needs, SciPy too: 0.3 s and 25 MB more."""

    def load_overload(self, sig: object, target_context: object) -> Any:
        rtsys.initialize(target_context)  # type: ignore[no-untyped-call]
        return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def compiled(function: Callable[..., Any], options: Mapping[str, Any], cache: bool) -> Any:
    """The machine code is kept in NUMBA_CACHE_DIR, or else beside the source, or else in the user's cache folder."""
    dispatcher: Any = njit(**options)(function)
    if cache:
        with contextlib.suppress(RuntimeError):  # None of those can be written, which costs a slower start, no more.
            dispatcher._cache = _LeanCache(function)  # type: ignore[no-untyped-call]
    return dispatcher
