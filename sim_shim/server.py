"""The simulated robot in real time, behind the sim protocol.

One light loop owns the body and the sockets. It hands the sensors' work to two children and passes their results on.
Whatever a real robot's cable would carry crosses a `Wire`, which a fault can spoil; ground truth and faults do not.
"""

import logging
import secrets
import time
from collections.abc import Container
from typing import Annotated

import zmq
from pydantic import Field, TypeAdapter

from firmware_bridge.geometry import STILL, Twist
from firmware_bridge.interfaces import Stance
from firmware_bridge.sim import protocol
from firmware_bridge.sim.control import Inject, Load
from firmware_bridge.sim.faults import CameraStall
from firmware_bridge.sim.protocol import Ask, Assume, Envelope, Move, Request, Stop, VendorMove, VendorStance
from sim_shim.errors import WorldError
from sim_shim.listening import Doors, Frames, Peer, codec_for
from sim_shim.robot import Robot
from sim_shim.wire import Wire
from sim_shim.workers import ExposureJob, ScanJob, Worker, Workers

log = logging.getLogger(__name__)

TICK_MS = 10
LONGEST_STEP_NS = 12_000_000  # So that a tick which comes a little late is still one step of the body.
MAX_CATCH_UP_NS = 5_000_000_000  # By then every command has run out, so the rest of a long pause is skipped.

AnyRequest = Request | Inject | Load
REQUEST: TypeAdapter[AnyRequest] = TypeAdapter(Annotated[AnyRequest, Field(discriminator="kind")])


class Server:
    def __init__(self, robot: Robot, doors: Doors, workers: Workers, seed: int) -> None:
        self._robot = robot
        self._doors = doors
        self._lidar, self._cameras = workers.lidar, workers.cameras
        self._poller = zmq.Poller()
        for source in (*doors.sockets, *self._lidar.sources, *self._cameras.sources):
            self._poller.register(source, zmq.POLLIN)
        self._inward = Wire[tuple[Peer, Request]](robot.mishaps, f"inward {seed}")
        self._outward = Wire[tuple[Peer, Frames]](robot.mishaps, f"outward {seed}")
        self._boot = 1 + secrets.randbits(62)
        self._clock_ns = time.monotonic_ns()
        self._stopped_ns = self._ticket = 0
        self._heard = protocol.Heard()
        self._complained = False
        self._subscribers: dict[Peer, int] = {}  # From a client to the stamp that its answer will echo.
        self._awaiting_pictures: dict[Peer, int] = {}  # Likewise.
        self._subscribed_until_ns: dict[Peer, int] = {}
        self._awaiting_exposure: dict[Peer, Ask] = {}

    def tick(self) -> list[tuple[Peer, Load]]:
        """Returns the requests for another world, which the caller answers."""
        readable = dict(self._poller.poll(TICK_MS))
        requests = self._receive() if any(door in readable for door in self._doors.sockets) else []
        self._catch_up()  # After receiving, since clients count on our stamps being later than their asking.
        now_ns = self._robot.now_ns
        loads = []
        for client, request in requests:
            if isinstance(request, Inject | Load) and self._clock_ns > request.expires_ns:
                self.reply(client, protocol.Receipt(refusal="It reached the simulator too late, and was dropped."))
            elif isinstance(request, Load):
                loads.append((client, request))
            elif isinstance(request, Inject):
                self.reply(client, self._inject(request))
            elif _asks_for_truth(request):
                self.reply(client, self._status())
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
        for addressed in self._outward.arrivals(now_ns):
            self._doors.send(*addressed)
        return loads

    def reply(self, client: Peer, body: protocol.Message) -> None:
        self._doors.send(*self._addressed(client, 0, [protocol.encode(body)]))

    def _receive(self) -> list[tuple[Peer, AnyRequest]]:
        requests = []
        for client, frame in self._doors.receive():
            try:
                request = protocol.decode(frame, REQUEST)
                if not (isinstance(client, bytes) or _fits_a_cable(request)):
                    raise ValueError("the cable carries no ground truth, fault or world")
                requests.append((client, request))
            except ValueError as error:
                # A bare envelope shows a client of another version which one we speak.
                self._doors.send(*self._addressed(client, 0, []))
                if not self._complained:
                    self._complained = True
                    log.warning("Ignoring a client: %s.", str(error).partition("\n")[0])
        return requests

    def _catch_up(self) -> None:
        before_ns, self._clock_ns = self._clock_ns, time.monotonic_ns()
        self._robot.advance_to(self._robot.now_ns + min(self._clock_ns - before_ns, MAX_CATCH_UP_NS), LONGEST_STEP_NS)

    def _inject(self, request: Inject) -> protocol.Receipt:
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
            case protocol.HoldArms():
                self._robot.arms.hold(request.angles, request.share)
            case protocol.Express():
                self._robot.express(request.text if request.code is None else request.code)
                self._ticket = request.ticket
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

    def _answer(self, client: Peer, ask: Ask) -> None:
        robot = self._robot
        body = protocol.StateBody(
            state=robot.told_state, condition=robot.condition(), sticks=robot.sticks, ticket=self._ticket
        )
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
            floor_m=robot.floor_m,
            contacts=robot.contacts,
            speed=robot.speed,
            yaw_rate=robot.true_twist.yaw_rate,
            stance=robot.condition().stance,
            faults=robot.mishaps.names,
            heard=self._heard,
            joints=robot.arms.joints,
            arms_share=robot.arms.share,
            expressed=list(robot.expressed),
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
            exposure = self._robot.exposure()._replace(camera=ask.camera)
            self._cameras.begin(ExposureJob(exposure=exposure, codec=codec_for(client)))

    def _pass_on(self, worker: Worker, clients: dict[Peer, int], readable: Container[object]) -> None:
        if worker.sentinel in readable:
            worker.check_alive()
        if worker.socket in readable:
            frames = worker.result()
            for client, echo_ns in clients.items():
                self._outward.put(self._addressed(client, echo_ns, frames), self._robot.now_ns)

    def _addressed(self, client: Peer, echo_ns: int, frames: Frames) -> tuple[Peer, Frames]:
        envelope = Envelope(robot=self._robot.body.name, boot=self._boot, now_ns=self._robot.now_ns, echo_ns=echo_ns)
        return client, [protocol.encode(envelope), *frames]


def _asks_for_truth(request: AnyRequest) -> bool:
    return isinstance(request, Ask) and request.topic == "status"


def _fits_a_cable(request: AnyRequest) -> bool:
    return isinstance(request, protocol.DaemonRequest) and not _asks_for_truth(request)
