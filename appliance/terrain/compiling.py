"""Loops over cells and rays are compiled by Numba, once for each installation."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """The machine code is kept in NUMBA_CACHE_DIR, or else beside the source, or else in the user's cache folder."""
    try:
        return cast(_Function, njit(cache=True)(function))
    except RuntimeError:  # None of those can be written, which costs a slower start and nothing else.
        return cast(_Function, njit(function))
