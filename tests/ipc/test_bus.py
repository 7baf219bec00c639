"""Shared memory and mailboxes."""

import fcntl
import mmap
import os
import resource
import select
import socket
import subprocess
import sys

import pytest

from appliance.ipc import mailbox
from appliance.ipc.bus import Bus, Channel
from appliance.ipc.codec import Codec, typed
from appliance.ipc.ring import Ring

NUMBERS = Channel("numbers", typed(int), 16, entries=4, wakes=True)
BLOCKS = Channel("blocks", Codec(bytes, bytes), 200_000, entries=2)


@pytest.fixture
def bus():
    bus = Bus.create([NUMBERS, BLOCKS])
    yield bus
    for pair in bus.descriptors.values():
        os.close(pair[0])
        os.close(pair[1])


def test_a_reader_gets_the_newest_message_once_and_is_woken_for_it(bus):
    writer, reader = bus.writer(NUMBERS), bus.reader(NUMBERS)
    assert reader.latest() is None
    for number in range(100):
        writer.send(number)
    assert select.select([reader], [], [], 0)[0]
    assert (reader.news(), reader.news(), reader.latest()) == (99, None, 99)
    assert not select.select([reader], [], [], 0)[0]


def test_a_slow_reader_counts_what_it_missed(bus):
    writer, reader = bus.writer(NUMBERS), bus.reader(NUMBERS)
    for number in range(10):
        writer.send(number)
    assert (reader.drain(), reader.dropped, reader.drain()) == ([6, 7, 8, 9], 6, [])
    assert reader.recent(2) == [8, 9]


def test_a_restarted_reader_can_skip_the_backlog_and_a_restarted_writer_carries_on(bus):
    bus.writer(NUMBERS).send(1)
    reader = bus.reader(NUMBERS).skip_backlog()
    assert reader.latest() is None
    bus.writer(NUMBERS).send(2)
    assert reader.latest() == 2


def test_a_half_written_entry_is_not_read(bus):
    bus.writer(BLOCKS).send(b"whole")
    with mmap.mmap(bus.descriptors["blocks"][0], 0) as memory:
        memory[memory.find(b"whole")] = 0
    assert bus.reader(BLOCKS).latest() is None


def test_no_torn_message_gets_through_from_another_process(bus):
    memory = bus.descriptors["blocks"][0]
    flood = (
        f"from appliance.ipc.ring import Ring\nring = Ring({memory}, 2, 200_000)\n"
        "while True: ring.write(bytes([ring.head % 256]) * 200_000)"
    )
    reader = bus.reader(BLOCKS)
    with subprocess.Popen([sys.executable, "-c", flood], pass_fds=[memory]) as writer:
        try:
            for _ in range(30):
                while (block := reader.news()) is None:
                    assert writer.poll() is None
                assert block == block[:1] * 200_000
        finally:
            writer.kill()


def test_an_oversized_message_is_refused_whole(bus):
    ring = Ring(bus.descriptors["numbers"][0], 4, 16)
    with pytest.raises(ValueError, match="does not fit"):
        ring.write(bytes(17))
    assert ring.head == 0


def test_a_letter_is_answered_and_an_abandoned_one_shows_it(tmp_path):
    box = mailbox.Mailbox(tmp_path / "box")
    waiting = mailbox.post(tmp_path / "box", "first")
    mailbox.post(tmp_path / "box", "second").close()
    first, second = box.collect()
    assert (first.is_awaited(), second.is_awaited()) == (True, False)
    first.answer("done")
    second.answer("too late")
    assert mailbox.await_reply(waiting, 5) == "done"


def test_a_reply_is_heard_on_a_descriptor_that_is_too_high_for_select(tmp_path):
    box, limits = mailbox.Mailbox(tmp_path / "box"), resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    try:
        with mailbox.post(tmp_path / "box", "stop") as low:
            high = socket.socket(fileno=fcntl.fcntl(low, fcntl.F_DUPFD, 1024))
        box.collect()[0].answer(True)
        assert mailbox.await_reply(high, 5) is True
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_posting_to_nobody_or_to_a_full_mailbox_does_not_wait(tmp_path):
    assert mailbox.post(tmp_path / "nobody", "hello") is None
    box = mailbox.Mailbox(tmp_path / "box")
    for _ in range(10_000):
        if (reply := mailbox.post(tmp_path / "box", "hello")) is None:
            break
        reply.close()
    assert reply is None
    assert box.collect()
