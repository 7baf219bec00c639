"""Ray casting and rendering, each in a process of its own, so that the body never waits for them."""

import multiprocessing
import os
import secrets
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import zmq
from pydantic import TypeAdapter

from firmware_bridge.bodies import Body
from firmware_bridge.sim import protocol
from sim_shim.errors import SimulatorError
from sim_shim.sensors import photograph, scan
from sim_shim.walker import Moment
from sim_shim.worlds import World


class Job(protocol.Message):
    moments: list[Moment]


JOB = TypeAdapter(Job)


class Setting(NamedTuple):
    world: World
    body: Body
    seed: int


class Trade(NamedTuple):
    name: str
    niceness: int
    work: Callable[[Setting, list[Moment]], list[bytes]]  # Returns an answer's frames, less the envelope.


def _sweep_frames(setting: Setting, moments: list[Moment]) -> list[bytes]:
    sweep = scan(setting.world, setting.body, moments, setting.seed)
    return [protocol.encode(protocol.SweepBody(states=list(sweep.states))), sweep.returns.astype("<f4").tobytes()]


def _views_frames(setting: Setting, moments: list[Moment]) -> list[bytes]:
    views = photograph(setting.world, setting.body, moments[-1])
    body = protocol.ViewsBody(
        stamp_ns=views.stamp_ns,
        pose=views.pose,
        pixels=len(views.images[0]),
        field_of_view=views.field_of_view,
        camera_height_m=views.camera_height_m,
    )
    return [protocol.encode(body), b"".join(image.tobytes() for image in views.images)]


LIDAR = Trade("LiDAR", 0, _sweep_frames)
CAMERAS = Trade("cameras", 5, _views_frames)


class Worker:
    """The server's end of one child, which does one job at a time."""

    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], trade: Trade, setting: Setting) -> None:
        self.busy = False
        self._trade = trade
        address = f"ipc://@navd-sim-{secrets.token_hex(8)}"  # Abstract, so that a killed server leaves no file.
        self.socket = context.socket(zmq.PAIR)
        self.socket.bind(address)
        self._process = multiprocessing.get_context("spawn").Process(target=_work, args=(address, trade, setting))
        self._process.start()

    def begin(self, moments: list[Moment]) -> None:
        with suppress(zmq.Again):  # The child has just died, which `check_alive` will report.
            self.socket.send(protocol.encode(Job(moments=moments)), zmq.NOBLOCK)
        self.busy = True

    def check_alive(self) -> None:
        if (code := self._process.exitcode) is not None:
            raise SimulatorError(f"The process of the simulator's {self._trade.name} ended with code {code}.")

    def result(self) -> list[zmq.Frame]:
        """Call this once the socket is readable."""
        self.busy = False
        frames = self.socket.recv_multipart(copy=False)
        if len(frames) == 1:
            raise SimulatorError(frames[0].bytes.decode())
        return frames

    def wait_until_working(self, moment: Moment) -> None:
        """One job of no use, which compiles the rays or starts OpenGL, and shows now if that fails."""
        while not self.socket.poll(50, zmq.POLLOUT):
            self.check_alive()
        self.begin([moment])
        while not self.socket.poll(50):
            self.check_alive()
        self.result()

    def close(self) -> None:
        self._process.kill()
        self._process.join()


def _work(address: str, trade: Trade, setting: Setting) -> None:
    for group_signal in (signal.SIGINT, signal.SIGTERM):  # The server decides when its children end.
        signal.signal(group_signal, signal.SIG_IGN)
    os.nice(trade.niceness)
    server = multiprocessing.parent_process()
    assert server is not None
    socket = zmq.Context().socket(zmq.PAIR)
    socket.linger = 0
    socket.sndtimeo = 1000
    socket.connect(address)
    poller = zmq.Poller()
    poller.register(socket, zmq.POLLIN)
    poller.register(server.sentinel, zmq.POLLIN)  # Ready once the server is gone, however it ended.
    while server.sentinel not in dict(poller.poll()):
        try:
            frames = trade.work(setting, protocol.decode(socket.recv(), JOB).moments)
        except SimulatorError as error:
            frames = [str(error).encode()]
        if server.is_alive():
            socket.send_multipart(frames, copy=False)
