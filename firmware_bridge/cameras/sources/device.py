"""A V4L2 device, through OpenCV."""

import glob
import os
import time
import zlib
from functools import partial

import cv2
import numpy as np

from firmware_bridge.cameras.lens import Size
from firmware_bridge.cameras.sources.clock import ArrivalClock
from firmware_bridge.cameras.sources.shots import Shot, Shots, Trouble, decode_jpeg, rgb

_MJPG = cv2.VideoWriter.fourcc(*"MJPG")


def device_shots(pattern: str, size: Size | None, pixel_format: str) -> Shots:
    """The pattern is matched anew at each opening, since a replugged camera comes back as another node."""
    path = _find(pattern)
    capture = cv2.VideoCapture(path, cv2.CAP_V4L2)
    try:
        if not capture.isOpened():
            raise Trouble(f"cannot be started at {path}: it is in use, or it is not a camera")
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*pixel_format))  # First, as the sizes depend on it.
        if size is not None:
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
            given = round(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), round(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
            if given != size:  # Another mode may be another crop of the sensor, even in the same shape.
                raise Trouble(f"has no {size[0]}x{size[1]} mode in {pixel_format}, and offers {given[0]}x{given[1]}")
        is_jpeg = capture.get(cv2.CAP_PROP_FOURCC) == _MJPG and capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)

        clock = ArrivalClock()
        while True:
            asked_ns = time.monotonic_ns()
            if not capture.grab():
                raise Trouble(f"sends nothing from {path}: it is unplugged or in use, or its USB bus is full")
            sent_ns = clock.date(asked_ns, time.monotonic_ns(), round(capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6))
            retrieved, frame = capture.retrieve()
            if retrieved and sent_ns is not None:
                pixels = np.asarray(frame, np.uint8)
                develop = partial(decode_jpeg, pixels.tobytes()) if is_jpeg else partial(rgb, pixels)
                yield Shot(sent_ns, develop, zlib.crc32(pixels.data))
    except cv2.error as error:
        raise Trouble(f"cannot be read at {path}: {error.err}") from None
    finally:
        capture.release()


def _find(pattern: str) -> str:
    paths = sorted(glob.glob(pattern))  # noqa: PTH207 - Path.glob takes no absolute pattern.
    if not paths:
        raise Trouble(f"is not plugged in: there is no {pattern}")
    if len(paths) > 1:
        raise Trouble(f"could be any of {', '.join(paths)}: give one of them as its source")
    if not os.access(paths[0], os.R_OK | os.W_OK):
        raise Trouble(f"may not be opened at {paths[0]}: add this user to the video group")
    return paths[0]
