"""`navd status --watch` with no daemon."""

import os
import pty
import threading
from types import SimpleNamespace

from appliance.cli.watching import watch
from tests.daemon.rig import invoke


def test_the_last_status_does_not_stand_while_a_stop_goes_unanswered(monkeypatch):
    ours, theirs = pty.openpty()
    screens = []

    def draw(live, screen, refresh):
        screens.append(screen.plain)
        os.write(ours, b" ")

    def stop():
        raise KeyboardInterrupt

    with os.fdopen(theirs, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr("sys.stdin", terminal)
        patch.setattr("sys.stdout", terminal)
        patch.setattr("rich.live.Live.update", draw)
        watch(SimpleNamespace(status=threading.Event().wait, stop=stop), str)
    os.close(ours)
    assert screens[-1].startswith("Stopping.")


def test_it_is_for_people():
    assert "--json" in invoke("status", "--watch", expect=2)["remedy"]
