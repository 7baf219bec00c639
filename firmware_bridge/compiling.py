"""Loops over cells and rays are compiled by Numba, once for each installation.

A kernel's first call loads Numba and the machine code, so a process with deadlines warms its kernels up beforehand.
One that only shares a module with a kernel, as the console does, never pays.
"""

import contextlib
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Kernel:
    def __init__(self, function: Callable[..., Any], options: Mapping[str, object]) -> None:
        self._function = function
        self._options = options
        self._source_ns = _modified_ns(function)

    def __call__(self, *arguments: object) -> Any:
        return self._dispatcher(*arguments)

    @cached_property
    def _dispatcher(self) -> Any:
        from firmware_bridge.machine_code import compiled

        # If the file has changed since its import, the cache would keep this old code under the new file's name.
        return compiled(self._function, self._options, cache=self._source_ns == _modified_ns(self._function))

    @property
    def _numba_type_(self) -> object:
        """By which Numba knows what it is, when another kernel calls it."""
        return self._dispatcher._numba_type_


def _modified_ns(function: Callable[..., Any]) -> int | None:
    with contextlib.suppress(OSError):
        return Path(function.__code__.co_filename).stat().st_mtime_ns
    return None


def kernel_with(**options: object) -> Callable[[_Function], _Function]:
    """The options are those of `numba.njit`."""

    def decorate(function: _Function) -> _Function:
        return cast(_Function, _Kernel(function, options))

    return decorate


def kernel(function: _Function) -> _Function:
    return kernel_with()(function)
