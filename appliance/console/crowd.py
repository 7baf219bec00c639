"""Caps the TCP door's connections, so that no number of them can use up the console's descriptors or keep a stop out.

A connection is a stranger's until it has shown a token. Strangers are never refused, since the newest may bring a stop:
the oldest is dropped instead. Those with a token are never dropped, and are refused past their share.
"""

import contextlib
import socket
from dataclasses import dataclass
from typing import Any

from appliance.errors import NavdError

MOST_STRANGERS = 96
MOST_LEAVING = 32  # Dropped, and not yet closed by the server.
MOST_PER_TOKEN = 100  # An open console has seven.
MOST_WITH_TOKENS = 200

Peer = tuple[str, int]


class Crowded(NavdError):
    """The caller may do this, but not on one more connection."""


@dataclass
class _Visitor:
    connection: socket.socket
    token_name: str | None = None


class Crowd(socket.socket):
    """The listening socket. It counts at `accept`, since a server learns of a connection only after TLS's handshake."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(fileno=descriptor)
        self._visitors: dict[Peer, _Visitor] = {}  # Oldest first.

    def accept(self) -> tuple[socket.socket, Any]:
        strangers = [visitor for visitor in self._present() if visitor.token_name is None]
        for visitor in strangers[:-MOST_STRANGERS]:
            with contextlib.suppress(OSError):
                visitor.connection.shutdown(socket.SHUT_RDWR)
        if len(strangers) >= MOST_STRANGERS + MOST_LEAVING:
            raise BlockingIOError  # The event loop comes back once it has had a turn at closing them.
        connection, address = super().accept()
        self._visitors[address[:2]] = _Visitor(connection)
        return connection, address

    def recognise(self, peer: Peer, token_name: str) -> None:
        """That connection has shown this token."""
        if (visitor := self._visitors.get(peer)) is None or visitor.token_name is not None:
            return
        names = [other.token_name for other in self._present() if other.token_name is not None]
        remedy = "Close some consoles or streams. Anyone may still stop the robot."
        if names.count(token_name) >= MOST_PER_TOKEN:
            raise Crowded(f"The token {token_name} has {MOST_PER_TOKEN} connections open already.", remedy=remedy)
        if len(names) >= MOST_WITH_TOKENS:
            raise Crowded(f"The robot has {MOST_WITH_TOKENS} connections open already.", remedy=remedy)
        visitor.token_name = token_name

    def _present(self) -> list[_Visitor]:
        self._visitors = {peer: visitor for peer, visitor in self._visitors.items() if visitor.connection.fileno() >= 0}
        return list(self._visitors.values())
