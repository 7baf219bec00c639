"""Requests over Unix datagram sockets.

A request brings its own reply socket along, so the asker needs no address: asking works from any network namespace,
and with a full disk. `navd stop` relies on this module, so it imports almost nothing.
"""

import contextlib
import os
import select
import socket
from pathlib import Path
from typing import Any, NamedTuple

import msgpack

MAX_LETTER_BYTES = 128 * 1024
_LETTERS_PER_LOOK = 16  # A flood cannot hold up the loop that reads them.


class Letter(NamedTuple):
    payload: bytes
    reply_to: socket.socket | None

    def is_awaited(self) -> bool:
        """False once the asker has given up, which closes its end of the reply socket."""
        return self.reply_to is not None and not is_readable(self.reply_to)

    def answer(self, reply: object) -> None:
        if self.reply_to is not None:
            with self.reply_to, contextlib.suppress(OSError):  # The asker may have given up.
                self.reply_to.send(msgpack.packb(reply), socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)


class Mailbox:
    def __init__(self, path: Path, public: bool = False) -> None:
        path.unlink(missing_ok=True)
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._socket.bind(str(path))
        if public:  # To whoever can enter its folder.
            path.chmod(0o666)

    def fileno(self) -> int:
        return self._socket.fileno()

    def collect(self) -> list[Letter]:
        letters: list[Letter] = []
        with contextlib.suppress(BlockingIOError):
            while len(letters) < _LETTERS_PER_LOOK:
                payload, fds, _, _ = socket.recv_fds(self._socket, MAX_LETTER_BYTES, 1)
                letters.append(Letter(payload, _as_socket(fds[0]) if fds else None))
        return letters


def _as_socket(descriptor: int) -> socket.socket | None:
    try:
        return socket.socket(fileno=descriptor)
    except OSError:  # The request still counts.
        os.close(descriptor)
        return None


def is_readable(connection: socket.socket, timeout_s: float = 0.0) -> bool:
    """By `poll`, since a busy console or script has descriptors that are too high for `select`."""
    poller = select.poll()
    poller.register(connection, select.POLLIN)
    return bool(poller.poll(timeout_s * 1000))


def post(path: Path, request: object) -> socket.socket | None:
    """Send without waiting, and return the socket that the reply will come on. None if it could not be delivered."""
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with theirs, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender:
        try:
            sender.connect(str(path))
            socket.send_fds(sender, [msgpack.packb(request)], [theirs.fileno()])
        except OSError:
            ours.close()
            return None
    return ours


def await_reply(replies: socket.socket | None, timeout_s: float) -> Any:
    """The reply; None if it does not come in time, or if the other end has gone."""
    if replies is None:
        return None
    with replies:
        payload = replies.recv(MAX_LETTER_BYTES) if is_readable(replies, timeout_s) else b""
    return msgpack.unpackb(payload) if payload else None


def ask(path: Path, request: object, timeout_s: float) -> Any:
    return await_reply(post(path, request), timeout_s)
