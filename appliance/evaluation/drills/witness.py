"""Watches a simulated robot from outside the daemon. The simulator stamps each command as it arrives."""

import contextlib
import threading
from collections.abc import Iterator

from appliance.field.drills.track import Fix, Track, Word
from firmware_bridge.sim.client import Client
from firmware_bridge.sim.protocol import Status

PERIOD_S = 0.025


@contextlib.contextmanager
def witness(endpoint: str, first: Status) -> Iterator[Track]:
    track, done = Track("simulator"), threading.Event()

    def watch() -> None:
        with contextlib.closing(Client(endpoint)) as client:
            while not done.wait(PERIOD_S):
                client.ask("status")
                for answer in client.answers():
                    if isinstance(answer.body, Status):
                        _note(track, first, answer.body)

    thread = threading.Thread(target=watch, name="witness")
    thread.start()
    try:
        yield track
    finally:
        done.set()
        thread.join()


def _note(track: Track, first: Status, status: Status) -> None:
    track.fixes.append(Fix(status.stamp_ns, first.true_pose.relative(status.true_pose).x, status.speed))
    track.contacts = status.contacts - first.contacts
    heard = (Word(status.heard.moved_ns, True), Word(status.heard.halted_ns, False))
    track.words += [word for word in heard if word.stamp_ns > first.stamp_ns and word not in track.words[-2:]]
