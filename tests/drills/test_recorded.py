"""Which zeros a trial's own recording vouches for."""

from types import SimpleNamespace

import pytest

from appliance.field.drills import recorded
from appliance.recording import entries

MS = 1_000_000


def zero_ms(monkeypatch, process, last_move_ms, halts_ms):
    """Of a recording in which the watchdog notes the loss of a process at 103 ms."""
    rows = [(entries.TICK, ms, {"outputs": {"twist": {"vx": 0.3}}}) for ms in range(1, last_move_ms + 1)]
    rows += [("/halt", ms, {"zero_sent_ns": ms * MS}) for ms in halts_ms]
    rows += [("/process_lost", 103, {"process": process})]
    messages = [SimpleNamespace(topic=topic, stamp_ns=ms * MS, content=content) for topic, ms, content in rows]
    monkeypatch.setattr(recorded, "read_messages", lambda *_: messages)
    zero_ns = recorded.Recording(None).track().zero_ns(1000 * MS)
    return zero_ns and zero_ns / MS


@pytest.mark.parametrize("process", ["control", "body"])
def test_noticing_a_loss_is_not_a_zero(monkeypatch, process):
    assert zero_ms(monkeypatch, process, 90, []) is None
    assert zero_ms(monkeypatch, process, 90, [400]) == 400


def test_moves_that_a_dead_body_never_sent_do_not_overtake_the_watchdogs_zero(monkeypatch):
    assert zero_ms(monkeypatch, "body", 110, [100]) == 100
