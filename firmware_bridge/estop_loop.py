"""The loop of a wired e-stop, read from a GPIO line, an input device or a driver's file. True only while closed."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path

from firmware_bridge.errors import BridgeError

Probe = Callable[[], bool]


def open_loop(device: Path, line: int | None, key: int | None) -> Callable[[], AbstractContextManager[Probe]]:
    """Returns what opens the input, now and after each failure. Opening and probing raise OSError or ValueError."""
    try:
        if line is not None:
            return _gpio(device, line)
        return partial(_file, device) if key is None else _input_device(device, key)
    except ImportError as error:
        raise BridgeError(f"The wired e-stop needs {error.name}, which comes with navd's `robot` extra.") from error


def _gpio(chip: Path, line: int) -> Callable[[], AbstractContextManager[Probe]]:
    import gpiod
    from gpiod.line import Bias, Direction, Value

    @contextmanager
    def opened() -> Iterator[Probe]:
        # Pulled up, so that a broken wire reads the same as a pressed button.
        settings = gpiod.LineSettings(direction=Direction.INPUT, bias=Bias.PULL_UP)
        with gpiod.request_lines(str(chip), consumer="navd", config={line: settings}) as request:
            yield lambda: request.get_value(line) == Value.INACTIVE

    return opened


def _input_device(device: Path, key: int) -> Callable[[], AbstractContextManager[Probe]]:
    import evdev

    @contextmanager
    def opened() -> Iterator[Probe]:
        with closing(evdev.InputDevice(str(device))) as button:
            yield lambda: key in button.active_keys()

    return opened


@contextmanager
def _file(path: Path) -> Iterator[Probe]:
    yield lambda: path.read_bytes().strip() == b"0"
