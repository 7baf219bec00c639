"""ZeroMQ sockets on which both ends prove who they are (CURVE), and which never block a sender.

Keys may be left out only on an `ipc://` endpoint in a folder that no other user can enter.
Delivery is not promised: a frame that cannot leave now is dropped, and the protocol above sends it again.
"""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.utils import z85

MAX_FRAME_BYTES = 1 << 20
_QUEUED_FRAMES = 64
_ZAP_ENDPOINT = "inproc://zeromq.zap.01"  # Fixed by ZeroMQ RFC 27.


class EndpointError(Exception):
    """The endpoint cannot be used, or may not be used without keys."""


@dataclass(frozen=True)
class KeyPair:
    """32 raw bytes each."""

    public: bytes
    secret: bytes = field(repr=False)

    @classmethod
    def generate(cls) -> "KeyPair":
        return cls.from_secret(z85.decode(zmq.curve_keypair()[1]))

    @classmethod
    def from_secret(cls, secret: bytes) -> "KeyPair":
        return cls(z85.decode(zmq.curve_public(z85.encode(secret))), secret)


@dataclass(frozen=True)
class ClientKeys:
    own: KeyPair
    server: bytes

    def fit(self, socket: "zmq.Socket[bytes]") -> None:
        socket.curve_publickey = z85.encode(self.own.public)
        socket.curve_secretkey = z85.encode(self.own.secret)
        socket.curve_serverkey = z85.encode(self.server)


@dataclass(frozen=True)
class ServerKeys:
    own: KeyPair
    admits: Callable[[bytes], bool]  # Asked at each handshake and each frame, so a withdrawn key loses its line.


@dataclass(frozen=True)
class Caller:
    route: bytes  # New at each connection.
    public_key: bytes  # Proven by the handshake. Empty on an unkeyed endpoint.


class KeyedClient:
    def __init__(self, endpoint: str, keys: ClientKeys | None, max_frame_bytes: int = MAX_FRAME_BYTES) -> None:
        if keys is None:
            _require_private(endpoint)
        self._endpoint = endpoint
        self._keys = keys
        self._max_frame_bytes = max_frame_bytes
        self._context = zmq.Context()
        self._trouble = ""
        self._dial()

    def send(self, frame: bytes) -> None:
        with contextlib.suppress(zmq.Again):
            self._socket.send(frame, zmq.DONTWAIT)

    def receive(self, timeout_s: float = 0.0) -> list[bytes]:
        self._read_handshakes()
        self._socket.poll(round(timeout_s * 1000))
        return [parts[0].bytes for parts in _drain(self._socket) if len(parts) == 1]

    def fileno(self) -> int:
        """Readable when `receive` may have something, provided that it was called after the last `send`."""
        return self._socket.fileno()

    def has_frame(self) -> bool:
        """Ask before waiting on `fileno` after a `send`, which may have swallowed the signal of an arrival."""
        return has_message(self._socket)

    @property
    def trouble(self) -> str:
        """Why the latest handshake failed, if it did."""
        return self._trouble

    def redial(self) -> None:
        """Start again. libzmq does not by itself after a refused key, nor when a NAT has silently dropped the line."""
        self._socket.disable_monitor()
        self._handshakes.close(linger=0)
        self._socket.close()
        self._dial()

    def close(self, linger_s: float = 0.0) -> None:
        if not self._context.closed:
            self._socket.disable_monitor()
            self._context.destroy(linger=round(linger_s * 1000))

    def _dial(self) -> None:
        self._socket = _bounded_socket(self._context, zmq.DEALER, self._endpoint, self._max_frame_bytes)
        self._socket.immediate = True  # Queue nothing for a connection that does not exist yet.
        if self._keys is not None:
            self._keys.fit(self._socket)
        self._handshakes = self._socket.get_monitor_socket(
            sum(_HANDSHAKE_TROUBLES), addr=f"inproc://handshakes-{os.urandom(8).hex()}"
        )
        try:
            self._socket.connect(self._endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise EndpointError(f"Cannot dial {self._endpoint}: {zmq.strerror(error.errno or 0)}.") from error

    def _read_handshakes(self) -> None:
        while has_message(self._handshakes):
            # Its first 16 bits; see zmq_socket_monitor(3). pyzmq's own reader would load asyncio in five processes.
            event = memoryview(self._handshakes.recv_multipart()[0]).cast("H")[0]
            self._trouble = _HANDSHAKE_TROUBLES.get(event, self._trouble)


_HANDSHAKE_TROUBLES: dict[int, str] = {
    zmq.EVENT_HANDSHAKE_SUCCEEDED: "",
    zmq.EVENT_HANDSHAKE_FAILED_AUTH: "it does not know our key",
    zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL: "it does not speak this protocol",
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL: "it hung up in the handshake, as it does when its key is not the one we hold",
}


class KeyedServer:
    """Handshakes are answered inside `receive`, so no thread is needed."""

    def __init__(self, endpoint: str, keys: ServerKeys | None, max_frame_bytes: int = MAX_FRAME_BYTES) -> None:
        if keys is None:
            _require_private(endpoint)
        self._keys = keys
        self._context = zmq.Context()  # Our own, because a context has a single authenticator.
        # Bound first: while there is no authenticator, libzmq admits any key.
        self._authenticator = self._context.socket(zmq.REP)
        self._authenticator.bind(_ZAP_ENDPOINT)
        self._socket = _bounded_socket(self._context, zmq.ROUTER, endpoint, max_frame_bytes)
        if keys is not None:
            self._socket.zap_domain = b"navd"
            self._socket.curve_server = True
            self._socket.curve_secretkey = z85.encode(keys.own.secret)
        try:
            self._socket.bind(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise EndpointError(f"Cannot listen on {endpoint}: {zmq.strerror(error.errno or 0)}.") from error
        self.endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)  # With the port, had it been left open.
        self.sockets = (self._socket, self._authenticator)  # When one is readable, `receive` has work.
        self._poller = zmq.Poller()
        for socket in self.sockets:
            self._poller.register(socket, zmq.POLLIN)

    def wake_on(self, descriptor: int) -> None:
        """Have `receive` return early while this descriptor is readable."""
        self._poller.register(descriptor, zmq.POLLIN)

    def send(self, caller: Caller, *frames: bytes | zmq.Frame) -> None:
        self._socket.send_multipart([caller.route, *frames])  # A ROUTER drops what it cannot deliver.

    def receive(self, timeout_s: float = 0.0) -> list[tuple[Caller, bytes]]:
        self._poller.poll(round(timeout_s * 1000))
        for request in _drain(self._authenticator):
            self._answer_handshake([part.bytes for part in request])
        frames = []
        for route, *parts in _drain(self._socket):
            key = b"" if self._keys is None else bytes.fromhex(str(parts[0].get("User-Id")))
            if len(parts) == 1 and (self._keys is None or self._keys.admits(key)):
                frames.append((Caller(route.bytes, key), parts[0].bytes))
        return frames

    def close(self) -> None:
        self._context.destroy(linger=0)

    def _answer_handshake(self, request: list[bytes]) -> None:
        version, request_id, _domain, _address, _route, mechanism, *credentials = request
        if self._keys is not None and mechanism == b"CURVE" and self._keys.admits(credentials[0]):
            verdict = [b"200", b"OK", credentials[0].hex().encode()]
        else:
            verdict = [b"400", b"Unknown key", b""]
        self._authenticator.send_multipart([version, request_id, *verdict, b""])


def _bounded_socket(
    context: "zmq.Context[zmq.Socket[bytes]]", kind: int, endpoint: str, max_frame_bytes: int
) -> "zmq.Socket[bytes]":
    socket = context.socket(kind)
    socket.linger = 0
    socket.hwm = _QUEUED_FRAMES
    socket.maxmsgsize = max_frame_bytes
    socket.ipv6 = "[" in endpoint
    socket.tcp_keepalive = 1
    socket.tcp_keepalive_idle = 30
    return socket


def has_message(socket: "zmq.Socket[bytes]") -> bool:
    """Far cheaper than `poll(0)`, which builds a poller."""
    return bool(int(socket.get(zmq.EVENTS)) & zmq.POLLIN.value)


def _drain(socket: "zmq.Socket[bytes]") -> Iterator[list[zmq.Frame]]:
    """What is waiting, but no more than a queue's worth, so that a flood cannot hold the caller's loop."""
    for _ in range(_QUEUED_FRAMES):
        if not has_message(socket):
            return
        yield socket.recv_multipart(copy=False)


def _require_private(endpoint: str) -> None:
    path = endpoint.removeprefix("ipc://")
    if path == endpoint or not path.startswith("/"):
        raise EndpointError(f"{endpoint} needs keys: only an ipc:// endpoint with an absolute path may go without.")
    folder = Path(path).parent
    if not folder.is_dir() or folder.stat().st_uid != os.geteuid() or folder.stat().st_mode & 0o077:
        raise EndpointError(f"{endpoint} needs keys, or else {folder} must be this user's own folder, of mode 0700.")
