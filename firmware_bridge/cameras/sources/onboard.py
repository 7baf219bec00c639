"""The robot's own camera, which is asked for each picture."""

import time
import zlib
from collections.abc import Callable
from contextlib import closing
from functools import partial

from firmware_bridge.cameras.sources.shots import Shot, Shots, Trouble, decode_jpeg
from firmware_bridge.errors import BridgeError
from firmware_bridge.interfaces import VIEW_PERIOD_S, JpegCamera

PERIOD_S = VIEW_PERIOD_S  # No faster than views are used: a Go2's video service stalls when it is polled hard.
TIMEOUT_S = 1.0
PATIENCE = 5  # Unanswered requests in a row. A new client is slow to build, so one is not enough.


def onboard_shots(open_camera: Callable[[], JpegCamera | None]) -> Shots:
    try:
        camera = open_camera()
    except BridgeError as error:
        raise Trouble(f"cannot be reached: {str(error).rstrip('.')}") from None
    if camera is None:
        raise Trouble("is not offered by this bridge")
    with closing(camera):
        unanswered = 0
        while unanswered < PATIENCE:
            asked_ns = time.monotonic_ns()
            jpeg = camera.fetch(TIMEOUT_S)
            unanswered = 0 if jpeg else unanswered + 1
            if jpeg:
                yield Shot(asked_ns, partial(decode_jpeg, jpeg), zlib.crc32(jpeg))
            time.sleep(max(PERIOD_S - (time.monotonic_ns() - asked_ns) / 1e9, 0.0))
    raise Trouble("does not answer")
