"""The stop-only client, which can reach SONIC only once the drive's process has let go of the port.

A thread takes the port when asked to stop, waits for SONIC to dial again, and gives the port back when the asking
ends, so that a new drive can have it. While a drive lives, the brake gets nothing through and the drive must stop.
"""

import threading
import time
from contextlib import closing

from firmware_bridge.sonic.link import Link
from firmware_bridge.sonic.settings import SonicSettings
from firmware_bridge.sonic.steering import Steering

PATIENCE_NS = 2_000_000_000  # For one stop to get through. By then SONIC has gone idle by itself.
HOLD_NS = 300_000_000  # After a stop first goes out. That may be to a bystander, and SONIC dials within 200 ms.
RESEND_NS = 20_000_000
LOOK_S = 0.002


class SonicBrake:
    def __init__(self, settings: SonicSettings) -> None:
        self._settings = settings
        self._asked_ns = -PATIENCE_NS
        self._closed = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="sonic-brake", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._asked_ns = time.monotonic_ns()
        self._wake.set()

    def close(self) -> None:
        """Waits for a stop that is still on its way."""
        self._closed = True
        self._wake.set()
        self._thread.join()

    def _serve(self) -> None:
        served_ns = -PATIENCE_NS
        while True:
            self._wake.clear()
            closed = self._closed  # Read first, so that a stop made just before closing is not missed.
            if served_ns != self._asked_ns:
                with closing(Link(self._settings)) as link:
                    served_ns = self._brake(link)
            elif closed:
                return
            else:
                self._wake.wait()

    def _brake(self, link: Link) -> int:
        """Returns the last request that it has seen to."""
        steering, sent_ns, first_sent_ns = Steering(), -PATIENCE_NS, -PATIENCE_NS
        while True:
            asked_ns, now_ns = self._asked_ns, time.monotonic_ns()
            if now_ns > (first_sent_ns + HOLD_NS if first_sent_ns > asked_ns else asked_ns + PATIENCE_NS):
                return asked_ns
            link.attend(now_ns)
            heading = link.heading(now_ns)  # Without one, a halt would be a turn to wherever we guessed.
            if link.is_heard and heading is not None and now_ns - sent_ns >= RESEND_NS:
                link.send(steering.halt(heading).frame())
                sent_ns = now_ns
                if first_sent_ns <= asked_ns:
                    first_sent_ns = now_ns
            time.sleep(LOOK_S)
