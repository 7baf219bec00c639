"""The simulator's sockets.

Its own endpoint carries everything, and never leaves the machine. The cable is a second one for a daemon alone: it
carries only what a real robot's would, so neither ground truth nor faults, and with keys it may cross a network.
"""

import os
import socket
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import zmq

from firmware_bridge.keyed_socket import Caller, EndpointError, KeyedServer, has_message
from firmware_bridge.sim import protocol
from firmware_bridge.sim.keys import LinkKeys
from sim_shim.errors import SimulatorError

MAX_REQUESTS_AT_ONCE = 200

Frames = Sequence[bytes | zmq.Frame]
Peer = bytes | Caller  # At the simulator's own endpoint, or on the cable.


class Cable(NamedTuple):
    endpoint: str
    keys: LinkKeys | None = None


class Doors:
    def __init__(
        self, context: zmq.Context[zmq.Socket[bytes]], endpoint: str, cable: Cable | None, stack: ExitStack
    ) -> None:
        self._router = _listen(context, endpoint, stack)
        self._cable = _plug_in(cable, stack) if cable else None
        self.sockets = [self._router, *(self._cable.sockets if self._cable else ())]

    def receive(self) -> list[tuple[Peer, bytes]]:
        requests: list[tuple[Peer, bytes]] = [*self._cable.receive()] if self._cable else []
        for _ in range(MAX_REQUESTS_AT_ONCE):
            if not has_message(self._router):
                break
            peer, frame, *_ = self._router.recv_multipart()
            requests.append((peer, frame))
        return requests

    def send(self, peer: Peer, frames: Frames) -> None:
        """A ROUTER never waits: it drops what a slow client cannot take."""
        if isinstance(peer, bytes):
            self._router.send_multipart([peer, *frames])
        elif self._cable:
            self._cable.send(peer, *frames)


def codec_for(peer: Peer) -> protocol.Codec:
    return "jpeg" if isinstance(peer, Caller) and peer.public_key else "raw"


def _plug_in(cable: Cable, stack: ExitStack) -> KeyedServer:
    _refuse_if_taken(cable.endpoint)
    try:
        server = KeyedServer(cable.endpoint, cable.keys and cable.keys.for_listening(), protocol.MAX_REQUEST_BYTES)
    except EndpointError as error:
        raise SimulatorError(str(error)) from error
    _remove_at_the_end(cable.endpoint, stack)
    return stack.enter_context(closing(server))


def _listen(context: zmq.Context[zmq.Socket[bytes]], endpoint: str, stack: ExitStack) -> zmq.Socket[bytes]:
    router = context.socket(zmq.ROUTER)
    router.maxmsgsize = protocol.MAX_REQUEST_BYTES
    router.sndhwm = 32
    try:
        _refuse_if_taken(endpoint)
        router.bind(endpoint)
    except (zmq.ZMQError, OSError) as error:
        if error.errno == zmq.EADDRINUSE:
            raise _in_use(endpoint) from error
        raise SimulatorError(f"The simulator cannot listen at {endpoint}: {os.strerror(error.errno or 0)}.") from error
    _remove_at_the_end(endpoint, stack)
    return router


def _refuse_if_taken(endpoint: str) -> None:
    """ZeroMQ would delete whatever is at a path, a running simulator's socket or somebody's file."""
    if (path := _path_of(endpoint)) and os.path.lexists(path):
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            if not (path.is_socket() and probe.connect_ex(str(path)) == zmq.ECONNREFUSED):
                raise _in_use(endpoint)


def _remove_at_the_end(endpoint: str, stack: ExitStack) -> None:
    if path := _path_of(endpoint):
        stack.callback(path.unlink, missing_ok=True)


def _path_of(endpoint: str) -> Path | None:
    return Path(endpoint.removeprefix("ipc://")) if endpoint.startswith("ipc://") else None


def _in_use(endpoint: str) -> SimulatorError:
    return SimulatorError(f"{endpoint} is in use. Stop what listens there, or choose another endpoint.")
