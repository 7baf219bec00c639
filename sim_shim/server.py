"""The simulated robot in real time, behind the sim protocol.

One light loop owns the body and the socket. It hands the sensors' work to two children and passes their results on.
"""

import logging
import os
import secrets
import socket
import time
from collections.abc import Callable, Container
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NoReturn

import zmq

from firmware_bridge.bodies import Body
from firmware_bridge.geometry import STILL, Pose, Twist
from firmware_bridge.interfaces import Stance
from firmware_bridge.sim import protocol
from firmware_bridge.sim.endpoint import checked_endpoint
from firmware_bridge.sim.protocol import (
    Ask,
    Assume,
    Envelope,
    Move,
    Request,
    StateBody,
    Status,
    Stop,
    VendorMove,
    VendorStance,
)
from sim_shim.errors import SimulatorError
from sim_shim.walker import Walker
from sim_shim.workers import CAMERAS, LIDAR, Setting, Worker
from sim_shim.worlds import World

log = logging.getLogger(__name__)

TICK_MS = 10
MAX_REQUESTS_PER_TICK = 200
MAX_CATCH_UP_NS = 5_000_000_000  # By then every command has run out, so the rest of a long pause is skipped.
PRIORITY = 5  # A real robot has its own computer. This keeps the body ahead of ordinary work, and behind navd.


def serve(
    world: World,
    body: Body,
    endpoint: str,
    start: Pose | None = None,
    seed: int = 0,
    on_ready: Callable[[], None] = lambda: None,
) -> NoReturn:
    """Run until an exception, such as a signal handler's, ends it."""
    walker = Walker(world, body, start, seed)
    with ExitStack() as stack:
        _try_real_time(os.SCHED_FIFO)  # First, so that ZeroMQ's thread inherits it.
        context = zmq.Context()
        stack.callback(context.destroy, linger=0)
        router = _listen(context, checked_endpoint(endpoint), stack)
        _try_real_time(os.SCHED_FIFO | os.SCHED_RESET_ON_FORK)  # The children must not.
        setting = Setting(world, body, seed)
        lidar = stack.enter_context(closing(Worker(context, LIDAR, setting)))
        cameras = stack.enter_context(closing(Worker(context, CAMERAS, setting)))
        lidar.wait_until_working(walker.moment)
        cameras.wait_until_working(walker.moment)
        on_ready()
        Server(walker, router, lidar, cameras).run()


class Server:
    def __init__(self, walker: Walker, router: zmq.Socket[bytes], lidar: Worker, cameras: Worker) -> None:
        self._walker = walker
        self._router = router
        self._lidar = lidar
        self._cameras = cameras
        self._boot = 1 + secrets.randbits(62)
        self._clock_ns = time.monotonic_ns()
        self._stopped_ns = 0
        self._complained = False
        # Each maps a client to the stamp that its answer will echo.
        self._subscribers: dict[bytes, int] = {}
        self._awaiting_exposure: dict[bytes, int] = {}
        self._awaiting_pictures: dict[bytes, int] = {}
        self._subscribed_until_ns: dict[bytes, int] = {}

    def run(self) -> NoReturn:
        poller = zmq.Poller()
        for source in (self._router, self._lidar.socket, self._cameras.socket):
            poller.register(source, zmq.POLLIN)
        while True:
            readable = dict(poller.poll(TICK_MS))
            requests = self._receive() if self._router in readable else []
            self._catch_up()  # After receiving, since clients count on our stamps being later than their asking.
            for _, request in requests:
                self._obey(request)
            asks = {client: request for client, request in requests if isinstance(request, Ask)}
            for client, newest in asks.items():
                self._answer(client, newest)
            self._pass_on(self._lidar, self._subscribers, readable)
            self._pass_on(self._cameras, self._awaiting_pictures, readable)
            self._begin_sweep()
            self._begin_pictures()

    def _receive(self) -> list[tuple[bytes, Request]]:
        requests = []
        for _ in range(MAX_REQUESTS_PER_TICK):
            try:
                client, frame, *_ = self._router.recv_multipart(zmq.NOBLOCK)
            except zmq.Again:
                break
            try:
                requests.append((client, protocol.decode(frame, protocol.REQUEST)))
            except ValueError as error:
                self._send(client, 0, [])  # A bare envelope shows a client of another version which one we speak.
                if not self._complained:
                    self._complained = True
                    log.warning("Ignoring a client: %s.", str(error).partition("\n")[0])
        return requests

    def _catch_up(self) -> None:
        before_ns, self._clock_ns = self._clock_ns, time.monotonic_ns()
        self._walker.advance_to(self._walker.now_ns + min(self._clock_ns - before_ns, MAX_CATCH_UP_NS))

    def _obey(self, request: Request) -> None:
        walker = self._walker
        match request:
            case Stop():
                self._stopped_ns = walker.now_ns
                walker.command(STILL)
            case Move() if request.twist == STILL or self._is_fresh(request):
                walker.command(Twist(*request.twist))
            case Assume() if self._is_fresh(request):
                walker.assume(Stance.READY if request.posture == "stand" else Stance.SITTING)
            case VendorMove():
                walker.command(Twist(*request.twist), request.hold_s)
            case VendorStance():
                walker.assume(request.stance)

    def _is_fresh(self, request: Move | Assume) -> bool:
        now_ns = self._walker.now_ns
        oldest_ns = max(self._stopped_ns, now_ns - protocol.COMMAND_LIFETIME_NS)
        return request.boot == self._boot and oldest_ns < request.echo_ns <= now_ns

    def _answer(self, client: bytes, ask: Ask) -> None:
        walker = self._walker
        state = StateBody(state=walker.moment.state, condition=walker.condition(), sticks=walker.sticks)
        body = self._status() if ask.topic == "status" else state
        self._send(client, ask.asked_ns, [protocol.encode(body)])
        if ask.topic == "sweeps":
            self._subscribers[client] = ask.asked_ns
            self._subscribed_until_ns[client] = self._walker.now_ns + protocol.SUBSCRIPTION_NS
        elif ask.topic == "views":
            self._awaiting_exposure[client] = ask.asked_ns

    def _status(self) -> Status:
        walker = self._walker
        return Status(
            world=walker.world.name,
            robot=walker.body.name,
            true_pose=walker.true_pose,
            contacts=walker.contacts,
            speed=walker.speed,
        )

    def _begin_sweep(self) -> None:
        for client, until_ns in list(self._subscribed_until_ns.items()):
            if until_ns < self._walker.now_ns:
                del self._subscribers[client], self._subscribed_until_ns[client]
        if self._subscribers and not self._lidar.busy and (moments := self._walker.finished_sweep()):
            self._lidar.begin(moments)

    def _begin_pictures(self) -> None:
        if self._awaiting_exposure and not self._cameras.busy:
            self._awaiting_pictures, self._awaiting_exposure = self._awaiting_exposure, {}
            self._cameras.begin([self._walker.moment])

    def _pass_on(self, worker: Worker, clients: dict[bytes, int], readable: Container[object]) -> None:
        worker.check_alive()
        if worker.socket in readable:
            frames = worker.result()
            for client, echo_ns in clients.items():
                self._send(client, echo_ns, [*frames])

    def _send(self, client: bytes, echo_ns: int, frames: list[bytes | zmq.Frame]) -> None:
        """A ROUTER never waits: it drops what a slow or departed client cannot take."""
        envelope = Envelope(robot=self._walker.body.name, boot=self._boot, now_ns=self._walker.now_ns, echo_ns=echo_ns)
        self._router.send_multipart([client, protocol.encode(envelope), *frames])


def _try_real_time(policy: int) -> None:
    with suppress(PermissionError):
        os.sched_setscheduler(0, policy, os.sched_param(PRIORITY))


def _listen(context: zmq.Context[zmq.Socket[bytes]], endpoint: str, stack: ExitStack) -> zmq.Socket[bytes]:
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
