"""This machine's GPU and its TensorRT. The other modules take both libraries from here."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from engines.errors import EngineError

try:
    import pycuda.driver as cuda
    import tensorrt as trt
except ImportError as error:
    raise EngineError(
        f"The tensorrt back end cannot be loaded: {error}.",
        "Install navd's `jetson` extra, in an environment that sees JetPack's TensorRT (--system-site-packages).",
    ) from error

__all__ = ["LOG", "RELEASE", "VERSION", "Gpu", "cuda", "find_gpu", "require", "trt"]

VERSION: str = trt.__version__
RELEASE = tuple(int(part) for part in VERSION.split(".")[:2])
OLDEST_RELEASE = (10, 13)

T = TypeVar("T")


class _Log(trt.ILogger):  # type: ignore[misc]
    """TensorRT reports a failure by returning False or None, and gives the reason only to its logger."""

    def __init__(self) -> None:
        super().__init__()
        self.errors: deque[str] = deque(maxlen=3)

    def log(self, severity: Any, message: str) -> None:
        if severity in (trt.ILogger.Severity.INTERNAL_ERROR, trt.ILogger.Severity.ERROR):
            self.errors.append(message[:500])


LOG = _Log()  # TensorRT goes on using the first logger that it is given, so there is one and it lives for ever.


def require(result: T | None, action: str) -> T:
    if result is None or result is False:
        reason = " ".join(LOG.errors) or "it gave no reason."
        raise EngineError(f"TensorRT could not {action}: {reason}")
    return result


class Gpu:
    def __init__(self) -> None:
        if RELEASE < OLDEST_RELEASE:
            raise EngineError(f"TensorRT {VERSION} is too old.", "navd needs 10.13 or later, as in JetPack 7.1.")
        with _driver_errors():
            cuda.init()
            device = cuda.Device(0)
            major, minor = device.compute_capability()
            self.name = f"{device.name()} (sm_{major}{minor})"
            # TensorRT works in the primary context. Memory from a context of our own would be foreign to it.
            self._context = device.retain_primary_context()

    @contextmanager
    def current(self) -> Iterator[None]:
        """A context belongs to a thread, and a server calls from several."""
        LOG.errors.clear()
        with _driver_errors():
            self._context.push()
            try:
                yield
            finally:
                cuda.Context.pop()


@cache
def find_gpu() -> Gpu:
    return Gpu()


@contextmanager
def _driver_errors() -> Iterator[None]:
    try:
        yield
    except cuda.Error as error:
        raise EngineError(f"CUDA failed: {error}.", "Check the driver with `nvidia-smi`, and free memory.") from error
