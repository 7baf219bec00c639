"""Messages delivered once and in order, over frames that may be lost, late or repeated.

TCP alone is not enough, since what was in flight dies with each connection. Messages travel in small pieces, a few at a
time, so that a megabyte of pictures on a slow uplink does not hold up the heartbeats behind it.
"""

from collections import deque
from itertools import islice

from appliance.link.wire import PIECE_BYTES, Piece, ProtocolError

WINDOW_PIECES = 6
RESEND_NS = 700_000_000


class Outbox:
    """Keeps each piece until it is acknowledged."""

    def __init__(self) -> None:
        self._unacknowledged: deque[Piece] = deque()
        self._next_number = 0
        self._in_flight = 0
        self._progress_ns = 0

    def __len__(self) -> int:
        return len(self._unacknowledged)

    def put(self, message: bytes) -> None:
        for start in range(0, len(message), PIECE_BYTES):
            end = start + PIECE_BYTES
            piece = Piece(number=self._next_number, data=message[start:end], is_last=end >= len(message))
            self._unacknowledged.append(piece)
            self._next_number += 1

    def acknowledge(self, received: int, now_ns: int) -> None:
        while self._unacknowledged and self._unacknowledged[0].number < received:
            self._unacknowledged.popleft()
            self._in_flight = max(self._in_flight - 1, 0)
            self._progress_ns = now_ns

    def due(self, now_ns: int) -> list[Piece]:
        if not self._in_flight or now_ns - self._progress_ns >= RESEND_NS:
            self._in_flight = 0
            self._progress_ns = now_ns
        pieces = list(islice(self._unacknowledged, self._in_flight, WINDOW_PIECES))
        self._in_flight += len(pieces)
        return pieces


class Inbox:
    def __init__(self, max_message_bytes: int) -> None:
        self.received = 0
        self._max_message_bytes = max_message_bytes
        self._partial = bytearray()

    def take(self, piece: Piece | None) -> bytes | None:
        """The message that this piece completes, if any."""
        if piece is None or piece.number != self.received:
            return None
        self.received += 1
        if len(self._partial) <= self._max_message_bytes:
            self._partial += piece.data
        if not piece.is_last:
            return None
        message, self._partial = bytes(self._partial), bytearray()
        if len(message) > self._max_message_bytes:
            raise ProtocolError(f"it sent a message of over {self._max_message_bytes} bytes")
        return message
