import os
import socket
from pathlib import Path

from appliance.ipc.mailbox import Mailbox
from appliance.locations import Runtime


def test_a_stop_that_brings_a_file_in_place_of_a_reply_socket_still_counts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A socket's path must be short.
    stops = Mailbox(path := Path("stop"), public=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, (tmp_path / "file").open("w") as file:
        sender.connect(str(path))
        socket.send_fds(sender, [b"stop"], [file.fileno()])
    assert stops.collect() == [(b"stop", None)]


def test_a_pipe_in_place_of_a_lock_does_not_hold_up_a_stop(tmp_path):
    os.mkfifo(Runtime(tmp_path).lock)
    assert not Runtime(tmp_path).is_live()
