"""Measuring memory, which takes a process that holds nothing else."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def apart(job: Callable[..., T], *arguments: Any) -> T:
    """In a fresh process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def status_mb(key: str, pid: int | str = "self") -> float:
    """Such as VmRSS, or VmHWM for its peak. Unlike `ru_maxrss`, that inherits nothing from the parent."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status[key].split()[0]) * 1024 / 1e6
