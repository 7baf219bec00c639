"""Binding the simulator's socket."""

import os
import socket
from contextlib import ExitStack
from pathlib import Path

import zmq

from firmware_bridge.sim import protocol
from sim_shim.errors import SimulatorError


def listen(context: zmq.Context[zmq.Socket[bytes]], endpoint: str, stack: ExitStack) -> zmq.Socket[bytes]:
    router = context.socket(zmq.ROUTER)
    router.maxmsgsize = protocol.MAX_REQUEST_BYTES
    router.sndhwm = 32
    in_use = SimulatorError(f"{endpoint} is in use. Stop what listens there, or choose another endpoint.")
    path = Path(endpoint.removeprefix("ipc://")) if endpoint.startswith("ipc://") else None
    try:
        # ZeroMQ would delete whatever is at the path, a running simulator's socket or somebody's file.
        if path and os.path.lexists(path) and not _is_abandoned_socket(path):
            raise in_use
        router.bind(endpoint)
    except (zmq.ZMQError, OSError) as error:
        if error.errno == zmq.EADDRINUSE:
            raise in_use from error
        raise SimulatorError(f"The simulator cannot listen at {endpoint}: {os.strerror(error.errno or 0)}.") from error
    if path:
        stack.callback(path.unlink, missing_ok=True)
    return router


def _is_abandoned_socket(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        return path.is_socket() and probe.connect_ex(str(path)) == zmq.ECONNREFUSED
