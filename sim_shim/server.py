"""The simulated robot in real time, behind the sim protocol.

One light loop owns the body and the socket. It hands the sensors' work to two children and passes their results on.
Whatever a real robot's cable would carry crosses a `Wire`, which a fault can spoil; ground truth and faults do not.
"""

import logging
import secrets
import time
from collections.abc import Callable, Container, Sequence
from contextlib import ExitStack, closing
from typing import Annotated, NoReturn

import zmq
from pydantic import Field, TypeAdapter

from firmware_bridge.geometry import STILL, Pose, Twist
from firmware_bridge.interfaces import Stance
from firmware_bridge.sim import protocol
from firmware_bridge.sim.control import Inject
from firmware_bridge.sim.endpoint import checked_endpoint
from firmware_bridge.sim.faults import CameraStall
from firmware_bridge.sim.protocol import Ask, Assume, Envelope, Move, Request, Stop, VendorMove, VendorStance
from sim_shim import workers
from sim_shim.emulation import DdsProcess
from sim_shim.errors import WorldError
from sim_shim.listening import listen
from sim_shim.priorities import BODY_PRIORITY, try_real_time
from sim_shim.robot import Robot
from sim_shim.unitree.options import Emulation
from sim_shim.wire import Wire
from sim_shim.workers import ExposureJob, ScanJob, Setting, Worker

log = logging.getLogger(__name__)

TICK_MS = 10
MAX_REQUESTS_PER_TICK = 200
MAX_CATCH_UP_NS = 5_000_000_000  # By then every command has run out, so the rest of a long pause is skipped.
REQUEST: TypeAdapter[Request | Inject] = TypeAdapter(Annotated[Request | Inject, Field(discriminator="kind")])

Frames = Sequence[bytes | zmq.Frame]


def serve(
    setting: Setting,
    endpoint: str,
    start: Pose | None = None,
    emulation: Emulation | None = None,
    on_ready: Callable[[], None] = lambda: None,
) -> NoReturn:
    """Run until an exception, such as a signal handler's, ends it."""
    robot = Robot(setting.world, setting.body, start, setting.seed, setting.rig)
    endpoint = checked_endpoint(endpoint)
    with ExitStack() as stack:
        try_real_time(BODY_PRIORITY)  # First, so that ZeroMQ's thread inherits it.
        context = zmq.Context()
        stack.callback(context.destroy, linger=0)
        router = listen(context, endpoint, stack)
        try_real_time(BODY_PRIORITY, inherited=False)
        lidar = Worker(context, workers.lidar, setting, ScanJob(scan=robot.scan()))
        stack.enter_context(closing(lidar))
        cameras = Worker(context, workers.cameras, setting, ExposureJob(exposure=robot.exposure()))
        stack.enter_context(closing(cameras))
        dds = stack.enter_context(closing(DdsProcess(endpoint, setting.body.name, emulation))) if emulation else None
        lidar.wait_until_working()
        cameras.wait_until_working()
        server = Server(robot, router, lidar, cameras, setting.seed)
        while dds and not dds.is_ready():
            server.tick()
        on_ready()
        while True:
            server.tick()
            if dds:
                dds.check_alive()


class Server:
    def __init__(self, robot: Robot, router: zmq.Socket[bytes], lidar: Worker, cameras: Worker, seed: int) -> None:
        self._robot = robot
        self._router = router
        self._lidar = lidar
        self._cameras = cameras
        self._poller = zmq.Poller()
        for source in (router, lidar.socket, cameras.socket):
            self._poller.register(source, zmq.POLLIN)
        self._inward = Wire[tuple[bytes, Request]](robot.mishaps, f"inward {seed}")
        self._outward = Wire[Frames](robot.mishaps, f"outward {seed}")
        self._boot = 1 + secrets.randbits(62)
        self._clock_ns = time.monotonic_ns()
        self._stopped_ns = 0
        self._heard = protocol.Heard()
        self._complained = False
        self._subscribers: dict[bytes, int] = {}  # From a client to the stamp that its answer will echo.
        self._awaiting_pictures: dict[bytes, int] = {}  # Likewise.
        self._subscribed_until_ns: dict[bytes, int] = {}
        self._awaiting_exposure: dict[bytes, Ask] = {}

    def tick(self) -> None:
        readable = dict(self._poller.poll(TICK_MS))
        requests = self._receive() if self._router in readable else []
        self._catch_up()  # After receiving, since clients count on our stamps being later than their asking.
        now_ns = self._robot.now_ns
        for client, request in requests:
            if isinstance(request, Inject):
                self._reply(client, self._inject(request))
            elif isinstance(request, Ask) and request.topic == "status":
                self._reply(client, self._status())
            else:
                self._inward.put((client, request), now_ns)
        asks = {}
        for client, arrived in self._inward.arrivals(now_ns):
            if isinstance(arrived, Ask):
                asks[client] = arrived
            else:
                self._obey(arrived)
        for client, newest in asks.items():
            self._answer(client, newest)
        self._pass_on(self._lidar, self._subscribers, readable)
        self._begin_sweep()
        self._pass_on(self._cameras, self._awaiting_pictures, readable)
        self._begin_pictures()
        for frames in self._outward.arrivals(now_ns):
            self._router.send_multipart(frames)  # A ROUTER never waits: it drops what a slow client cannot take.

    def _receive(self) -> list[tuple[bytes, Request | Inject]]:
        requests = []
        for _ in range(MAX_REQUESTS_PER_TICK):
            if not self._router.poll(0):
                break
            client, frame, *_ = self._router.recv_multipart()
            try:
                requests.append((client, protocol.decode(frame, REQUEST)))
            except ValueError as error:
                # A bare envelope shows a client of another version which one we speak.
                self._router.send_multipart(self._addressed(client, 0, []))
                if not self._complained:
                    self._complained = True
                    log.warning("Ignoring a client: %s.", str(error).partition("\n")[0])
        return requests

    def _catch_up(self) -> None:
        before_ns, self._clock_ns = self._clock_ns, time.monotonic_ns()
        self._robot.advance_to(self._robot.now_ns + min(self._clock_ns - before_ns, MAX_CATCH_UP_NS))

    def _inject(self, request: Inject) -> protocol.Receipt:
        if self._clock_ns > request.expires_ns:
            return protocol.Receipt(refusal="The fault reached the simulator too late, and was dropped.")
        try:
            self._robot.inject(request.fault)
        except WorldError as error:
            return protocol.Receipt(refusal=str(error))
        return protocol.Receipt(began_ns=self._clock_ns)

    def _obey(self, request: Request) -> None:
        match request:
            case Stop():
                self._stopped_ns = self._robot.now_ns
                self._command(STILL)
            case Move() if request.twist == STILL or self._is_fresh(request):
                self._command(Twist(*request.twist))
            case Assume() if self._is_fresh(request):
                self._robot.assume(Stance.READY if request.posture == "stand" else Stance.SITTING)
            case VendorMove():
                self._command(Twist(*request.twist), request.hold_s)
            case VendorStance():
                self._robot.assume(request.stance)

    def _command(self, twist: Twist, hold_s: float | None = None) -> None:
        self._heard = self._heard.and_then(twist, self._clock_ns)
        self._robot.command(twist, hold_s)

    def _is_fresh(self, request: Move | Assume) -> bool:
        now_ns = self._robot.now_ns
        oldest_ns = max(self._stopped_ns, now_ns - protocol.COMMAND_LIFETIME_NS)
        return request.boot == self._boot and oldest_ns < request.echo_ns <= now_ns

    def _answer(self, client: bytes, ask: Ask) -> None:
        robot = self._robot
        body = protocol.StateBody(state=robot.told_state, condition=robot.condition(), sticks=robot.sticks)
        self._outward.put(self._addressed(client, ask.asked_ns, [protocol.encode(body)]), robot.now_ns)
        if ask.topic == "sweeps":
            self._subscribers[client] = ask.asked_ns
            self._subscribed_until_ns[client] = robot.now_ns + protocol.SUBSCRIPTION_NS
        elif ask.topic == "views" and not robot.mishaps.of(CameraStall):
            self._awaiting_exposure[client] = ask

    def _status(self) -> protocol.Status:
        robot = self._robot
        return protocol.Status(
            world=robot.world.name,
            robot=robot.body.name,
            true_pose=robot.true_pose,
            contacts=robot.contacts,
            speed=robot.speed,
            yaw_rate=robot.true_twist.yaw_rate,
            stance=robot.condition().stance,
            faults=robot.mishaps.names,
            heard=self._heard,
            stamp_ns=self._clock_ns,
        )

    def _begin_sweep(self) -> None:
        for client, until_ns in list(self._subscribed_until_ns.items()):
            if until_ns < self._robot.now_ns:
                del self._subscribers[client], self._subscribed_until_ns[client]
        if self._subscribers and not self._lidar.busy and (scan := self._robot.finished_scan()):
            self._lidar.begin(ScanJob(scan=scan))

    def _begin_pictures(self) -> None:
        if self._awaiting_exposure and not self._cameras.busy:
            client = next(iter(self._awaiting_exposure))
            ask = self._awaiting_exposure.pop(client)
            self._awaiting_pictures = {client: ask.asked_ns}
            self._cameras.begin(ExposureJob(exposure=self._robot.exposure()._replace(camera=ask.camera)))

    def _pass_on(self, worker: Worker, clients: dict[bytes, int], readable: Container[object]) -> None:
        worker.check_alive()
        if worker.socket in readable:
            frames = worker.result()
            for client, echo_ns in clients.items():
                self._outward.put(self._addressed(client, echo_ns, frames), self._robot.now_ns)

    def _reply(self, client: bytes, body: protocol.Message) -> None:
        self._router.send_multipart(self._addressed(client, 0, [protocol.encode(body)]))

    def _addressed(self, client: bytes, echo_ns: int, frames: Frames) -> Frames:
        envelope = Envelope(robot=self._robot.body.name, boot=self._boot, now_ns=self._robot.now_ns, echo_ns=echo_ns)
        return [client, protocol.encode(envelope), *frames]
