"""What every source yields and raises."""

from collections.abc import Callable, Generator
from typing import NamedTuple

import cv2
import numpy as np

from firmware_bridge.cameras.projection import Image


class Trouble(Exception):
    """Why a camera gives no picture, to follow its name in a sentence. It is logged, so it holds no secret."""


class Shot(NamedTuple):
    """A picture that is not yet decoded, as most are never needed."""

    sent_ns: int  # No later than the picture could first have reached us.
    develop: Callable[[], Image | None]  # RGB, or None if it is corrupt. Good until the next shot is asked for.
    fingerprint: int | None = None  # Where a sensor's noise makes every exposure differ, so that a repeat shows.


Shots = Generator[Shot, None, None]


def decode_jpeg(jpeg: bytes) -> Image | None:
    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) if jpeg else None
    return None if picture is None else rgb(np.asarray(picture, np.uint8))


def rgb(bgr: Image) -> Image:
    return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8)
