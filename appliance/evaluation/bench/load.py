"""Work that competes with the daemon for the CPU while it is measured, each kind in a process of its own."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from appliance.errors import InputError, NavdError
from appliance.evaluation.bench.result import Options


@contextlib.contextmanager
def inference(options: Options) -> Iterator[None]:
    """The VLA, step after step without a pause, which is harder on the machine than any mission."""
    with background("-m", __name__, str(engine(options))) as process:
        assert process.stdout
        if not process.stdout.readline():
            raise NavdError("The VLA did not run, so nothing was measured.", remedy="See `navd engine verify`.")
        yield
        if process.poll() is not None:
            raise NavdError("The VLA ended during the measurement, which is therefore void.")


@contextlib.contextmanager
def cpu_hog() -> Iterator[None]:
    """A busy loop for every core."""
    with contextlib.ExitStack() as stack:
        for _ in os.sched_getaffinity(0):
            stack.enter_context(background("-c", "while True: pass"))
        yield


def engine(options: Options) -> Path:
    return options.engine or _random_engine(options)


def _random_engine(options: Options) -> Path:
    folder = options.folder / "engine"
    if folder.exists():
        return folder
    try:
        from engines.building.random_weights import write_random_engine
    except ImportError:
        remedy = "Give a built engine with --engine DIR, or install navd's `export` extra."
        raise InputError("This is measured with the VLA running, and there is none.", remedy=remedy) from None
    from engines.sizes import SIZES

    options.progress("Building a VLA of random weights, at a quarter of the 4B's width and depth.")
    return write_random_engine(folder, SIZES["quarter"])


@contextlib.contextmanager
def background(*arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    command = ["setpriv", "--pdeathsig=KILL", sys.executable, "-P", *arguments]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def _infer_for_ever(folder: Path) -> None:
    import numpy as np

    from engines.choice import open_policy
    from engines.settings import PolicySettings

    policy, random = open_policy(PolicySettings(engine=folder)), np.random.default_rng(0)
    while True:
        policy.act(list(random.integers(0, 256, (4, 400, 400, 3), np.uint8)), "Walk past the sofa and turn left.")
        if not sys.stdout.closed:
            print("running", flush=True)
            sys.stdout.close()


if __name__ == "__main__":
    _infer_for_ever(Path(sys.argv[1]))
