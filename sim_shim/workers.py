"""Ray casting and rendering, each in a process of its own, so that neither the body nor the other waits for them."""

import multiprocessing.connection
import os
import secrets
import signal
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import NamedTuple

import zmq
from pydantic import TypeAdapter

from firmware_bridge.bodies import Body
from firmware_bridge.sim import pictures, protocol
from sim_shim.errors import SimulatorError
from sim_shim.priorities import CAMERAS_NICENESS, LIDAR_PRIORITY, try_real_time
from sim_shim.rig import Rig
from sim_shim.robot import Robot
from sim_shim.sensors import Photographer, Scanner
from sim_shim.truth import Exposure, Scan
from sim_shim.worlds import World

Work = Callable[[bytes], list[bytes]]  # From a job to an answer's frames, less the envelope.


class ScanJob(protocol.Message):
    scan: Scan


class ExposureJob(protocol.Message):
    exposure: Exposure
    codec: protocol.Codec = "raw"


class Setting(NamedTuple):
    world: World
    body: Body
    rig: Rig
    seed: int


def lidar(setting: Setting, first_job: bytes) -> Work:
    scanner, jobs = Scanner(*setting), TypeAdapter(ScanJob)

    def work(job: bytes) -> list[bytes]:
        sweep = scanner.sweep(protocol.decode(job, jobs).scan)
        return [protocol.encode(protocol.SweepBody(states=list(sweep.states))), sweep.returns.astype("<f4").tobytes()]

    work(first_job)  # Compiling takes seconds, which must not be spent at a real-time priority.
    try_real_time(LIDAR_PRIORITY)
    return work


def cameras(setting: Setting, first_job: bytes) -> Work:
    photographer, jobs = Photographer(setting.world, setting.body, setting.rig), TypeAdapter(ExposureJob)

    def work(job: bytes) -> list[bytes]:
        asked = protocol.decode(job, jobs)
        views = photographer.views(asked.exposure)
        body = protocol.ViewsBody(
            stamp_ns=views.stamp_ns,
            pose=views.pose,
            pixels=len(views.images[0]),
            field_of_view=views.field_of_view,
            camera=protocol.CameraPlace(views.camera_height_m, views.camera_ahead_m),
            codec=asked.codec,
        )
        return [protocol.encode(body), pictures.pack(views.images, asked.codec)]

    work(first_job)
    os.nice(CAMERAS_NICENESS)
    return work


Trade = Callable[[Setting, bytes], Work]


class Worker:
    """The server's end of one child, which does one job at a time."""

    def __init__(
        self, context: zmq.Context[zmq.Socket[bytes]], trade: Trade, setting: Setting, first_job: protocol.Message
    ) -> None:
        """The first job is of no use but to compile the rays or start OpenGL, and to show now if that fails."""
        self.busy = True
        self._name = trade.__name__
        address = f"ipc://@navd-sim-{secrets.token_hex(8)}"  # Abstract, so that a killed server leaves no file.
        self.socket = context.socket(zmq.PAIR)
        self.socket.bind(address)
        arguments = address, trade, setting, protocol.encode(first_job)
        self._process = multiprocessing.get_context("spawn").Process(target=_work, args=arguments)
        self._process.start()
        self.sentinel = self._process.sentinel  # Readable once the child has ended.
        self.sources = self.socket, self.sentinel

    def begin(self, job: protocol.Message) -> None:
        with suppress(zmq.Again):  # The child has just died, which `check_alive` will report.
            self.socket.send(protocol.encode(job), zmq.NOBLOCK)
        self.busy = True

    def check_alive(self) -> None:
        if multiprocessing.connection.wait([self.sentinel], 0):
            self._process.join()
            raise SimulatorError(f"The simulator's {self._name} process ended with code {self._process.exitcode}.")

    def result(self) -> list[zmq.Frame]:
        """Call this once the socket is readable."""
        self.busy = False
        return self.socket.recv_multipart(copy=False)

    def wait_for_result(self) -> list[zmq.Frame]:
        while not self.socket.poll(50):
            self.check_alive()
        return self.result()

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self.socket.close(linger=0)


class Workers:
    """Both children of one world. They are working once this has been made."""

    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], setting: Setting, robot: Robot) -> None:
        with ExitStack() as stack:
            self.lidar = stack.enter_context(closing(Worker(context, lidar, setting, ScanJob(scan=robot.scan()))))
            first_job = ExposureJob(exposure=robot.exposure())
            self.cameras = stack.enter_context(closing(Worker(context, cameras, setting, first_job)))
            for worker in (self.lidar, self.cameras):
                if complaint := worker.wait_for_result()[0].bytes:
                    raise SimulatorError(complaint.decode())
            self._stack = stack.pop_all()

    def discard_results(self) -> None:
        for worker in (self.lidar, self.cameras):
            if worker.busy:
                worker.wait_for_result()

    def close(self) -> None:
        self._stack.close()


def _work(address: str, trade: Trade, setting: Setting, first_job: bytes) -> None:
    for group_signal in (signal.SIGINT, signal.SIGTERM):  # The server decides when its children end.
        signal.signal(group_signal, signal.SIG_IGN)
    server = multiprocessing.parent_process()
    assert server is not None
    try:
        work, complaint = trade(setting, first_job), ""
    except SimulatorError as error:
        complaint = str(error)  # The server sends no job after this.
    socket = zmq.Context().socket(zmq.PAIR)  # Only now, so that its thread inherits the trade's priority.
    socket.linger = 0
    socket.connect(address)
    socket.send(complaint.encode())
    poller = zmq.Poller()
    poller.register(socket, zmq.POLLIN)
    poller.register(server.sentinel, zmq.POLLIN)  # Ready once the server is gone, however it ended.
    while server.sentinel not in dict(poller.poll()):
        with suppress(zmq.Again):
            socket.send_multipart(work(socket.recv()), zmq.NOBLOCK, copy=False)
