"""One camera on a thread of its own, so that it can stall, vanish and come back without touching the others.

The thread takes every shot, which keeps the buffers empty, but develops one only when it is wanted.
Each attribute has one writer and is replaced whole, so there is no lock for a stalled thread to hold.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from firmware_bridge.cameras.projection import Image, cut
from firmware_bridge.cameras.rig import Camera
from firmware_bridge.cameras.sources.shots import Shots, Trouble

STALL_NS = 500_000_000
REOPEN_S = 0.5
_REMEMBERED_SHOTS = 32  # A frozen driver can cycle through all its buffers.
_SHAPE_TOLERANCE = 0.01  # 1920x1088 is 1920x1080, padded for a codec.


class Take(NamedTuple):
    exposed_ns: int
    views: dict[str, Image]


class Feed:
    def __init__(self, camera: Camera, open_source: Callable[[], Shots]) -> None:
        self.camera = camera
        self._open_source = open_source
        self._wanted_ns = math.inf
        self._take: Take | None = None
        self._sent_ns = -math.inf  # Of the newest shot that was no repeat.
        self._trouble = "has sent no picture yet"  # It shows only once the shots have ceased.
        self._seen: deque[int] = deque(maxlen=_REMEMBERED_SHOTS)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"{camera.name} camera", daemon=True)
        self._thread.start()

    def want(self, since_ns: int) -> None:
        """Ask for the first picture exposed from this time on. Cameras asked together thus agree within a frame."""
        if not self._thread.is_alive():
            raise RuntimeError(f"The thread of the {self.camera.name} camera has died.")
        self._wanted_ns = since_ns

    @property
    def take(self) -> Take | None:
        take = self._take
        return take if take and take.exposed_ns >= self._wanted_ns else None

    @property
    def trouble(self) -> str:
        """Empty while new pictures are coming."""
        return self._trouble if time.monotonic_ns() - self._sent_ns > STALL_NS else ""

    def close(self) -> None:
        self._closed.set()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                with closing(self._open_source()) as shots:
                    self._follow(shots)
            except Trouble as trouble:
                self._trouble, self._sent_ns = str(trouble), -math.inf
                self._closed.wait(REOPEN_S)

    def _follow(self, shots: Shots) -> None:
        is_proven = False  # By one picture of the right shape.
        for count, shot in enumerate(shots):
            if self._closed.is_set():
                return
            if shot.fingerprint is not None:
                if shot.fingerprint in self._seen:
                    self._trouble = "repeats one picture: it is frozen or covered"
                    continue
                self._seen.append(shot.fingerprint)
                if count == 0:  # It may have been frozen since long before.
                    continue
            exposed_ns = shot.sent_ns - round(self.camera.latency_s * 1e9)
            if not is_proven or (exposed_ns >= self._wanted_ns and self.take is None):
                if (picture := shot.develop()) is None:
                    self._trouble = "sends pictures that cannot be decoded"
                    continue
                self._take, is_proven = Take(exposed_ns, self._views(picture)), True
            self._trouble, self._sent_ns = "has stalled", shot.sent_ns

    def _views(self, picture: Image) -> dict[str, Image]:
        optics = self.camera.optics
        (height, width), (lens_width, lens_height) = picture.shape[:2], optics.lens.size
        if not math.isclose(width / height, lens_width / lens_height, rel_tol=_SHAPE_TOLERANCE):
            raise Trouble(f"sends {width}x{height} pictures, but their shape must be {lens_width}:{lens_height}")
        return {view: cut(picture, optics, view) for view in self.camera.views}
