"""The emulator's loops, a thread each: body, LiDAR, each service and, on a G1, the arms."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import cv2
import numpy as np
from unitree_sdk2py.g1.arm.g1_arm_action_api import ARM_ACTION_SERVICE_NAME
from unitree_sdk2py.g1.audio.g1_audio_api import AUDIO_SERVICE_NAME
from unitree_sdk2py.go2.video import video_api
from unitree_sdk2py.idl.unitree_api.msg import dds_ as api
from unitree_sdk2py.idl.unitree_hg.msg.dds_ import LowCmd_
from unitree_sdk2py.rpc import internal as rpc
from unitree_sdk2py.utils.crc import CRC

from firmware_bridge.bodies import BodyName
from firmware_bridge.cameras.presets import GO2_LENS
from firmware_bridge.cameras.projection import through_lens
from firmware_bridge.geometry import Twist
from firmware_bridge.limbs import UPPER
from firmware_bridge.unitree import topics
from firmware_bridge.unitree.bridge import ROBOTS
from firmware_bridge.unitree.expression import SHARE_SLOT
from firmware_bridge.unitree.formats import Message
from firmware_bridge.unitree.session import Session
from sim_shim.priorities import BODY_PRIORITY, LIDAR_PRIORITY
from sim_shim.tap import Tap
from sim_shim.unitree import clouds
from sim_shim.unitree.clock import robot_ns
from sim_shim.unitree.firmware import ArmActions, Firmware, G1Firmware, Go2Firmware, Voice
from sim_shim.unitree.options import Emulation
from sim_shim.unitree.reports import Reports
from sim_shim.unitree.sonic import SonicStandIn

BODY_PERIOD_S = 0.01
IDLE_WRITERS = 9  # A stock Go2's own services, on its request topic.
QUEUED_REQUESTS = 1024  # Requests have no expiry: what waited while the emulator was frozen all runs.
RIVAL_TWIST = Twist(0.2)
CUT_OFF_S = 0.25  # Of the simulator's silence. Its link is then cut, so the services are silent too.
CAMERA_PRIORITY = 1
PATIENCE_S = 1.0

Loop = tuple[int, Callable[[], None]]  # A priority, and one turn.


class Desk:
    """The robot's end of one service."""

    def __init__(self, session: Session, service: str, depth: int) -> None:
        self._requests = session.reader(topics.requests(service), depth)
        self._responses = session.writer(topics.responses(service))

    def next_requests(self) -> list[Message]:
        self._requests.wait(PATIENCE_S)
        return [request for request, _ in self._requests.take()]

    def answer(self, request: Message, code: int, text: str = "", binary: bytes = b"") -> None:
        if not request.header.policy.noreply:
            header = api.ResponseHeader_(request.header.identity, api.ResponseStatus_(code))
            self._responses.write(topics.RESPONSE.make(header, text, binary), robot_ns())


class Emulator:
    def __init__(self, endpoint: str, model: BodyName, emulation: Emulation) -> None:
        self.session = session = Session(emulation.interface)
        self._robot = robot = ROBOTS[model]
        own = robot.body.build.camera
        self._tap = Tap(endpoint, own and (robot.body.base_height_m + own.above_base_m, own.ahead_m))
        self._firmware = Go2Firmware(self._tap) if model == "go2" else G1Firmware(self._tap)
        self._arm_actions = ArmActions(self._tap)
        self._reports = Reports(session, self._firmware, emulation.odometry)
        self._clouds = session.writer(robot.cloud)
        self._heard = -CUT_OFF_S
        self._rival_ns = 0
        self._noise = np.random.default_rng()
        # The last of these speaks for the simulator's `rival` fault, which the simulator itself carries out.
        self._other_writers = [session.writer(topics.requests(robot.service)) for _ in range(IDLE_WRITERS)]
        self.loops: list[Loop] = [(BODY_PRIORITY, self._report_body), (LIDAR_PRIORITY, self._report_sweep)]
        if emulation.sonic:
            self.loops.append((BODY_PRIORITY, SonicStandIn(endpoint).turn))
        else:
            self._offer(robot.service, self._firmware)
        if model == "g1":
            self._offer(AUDIO_SERVICE_NAME, Voice(self._tap))
        if model == "g1" and not emulation.sonic:
            self._offer(ARM_ACTION_SERVICE_NAME, self._arm_actions)
            self._arm_commands = session.reader(topics.G1_ARMS)
            self.loops.append((BODY_PRIORITY, self._follow_arms))
        if model == "go2":
            self._video = Desk(session, video_api.VIDEO_SERVICE_NAME, 1)
            self.loops.append((CAMERA_PRIORITY, self._serve_video))

    def _offer(self, service: str, firmware: Firmware) -> None:
        self.loops.append((BODY_PRIORITY, partial(self._serve, Desk(self.session, service, QUEUED_REQUESTS), firmware)))

    def _report_body(self) -> None:
        began = time.monotonic()
        if body := self._tap.read_body(BODY_PERIOD_S):
            self._heard = time.monotonic()
            self._firmware.observe(body.condition.stance)
            self._arm_actions.observe(body.condition.stance)
            self._reports.publish(body)
            if body.condition.rival_ns != self._rival_ns:
                self._rival_ns = body.condition.rival_ns
                self._other_writers[-1].write(self._robot.move(RIVAL_TWIST).request(time.monotonic_ns()), robot_ns())
        time.sleep(max(began + BODY_PERIOD_S - time.monotonic(), 0.0))

    def _report_sweep(self) -> None:
        if sweep := self._tap.read_sweep(PATIENCE_S):
            cloud = clouds.pack(sweep, self._robot.body)
            self._clouds.write(cloud, robot_ns())

    def _follow_arms(self) -> None:
        """A command counts only if the SDK's own decoder and CRC library agree with it."""
        self._arm_commands.wait(PATIENCE_S)
        for record, _ in self._arm_commands.take():
            command = LowCmd_.deserialize(topics.HG_LOW_COMMAND.encode(record))
            motors = command.motor_cmd
            if CRC().Crc(command) == command.crc and all(motor.kp > 0 for motor in motors[UPPER]):
                with suppress(ValueError):
                    self._tap.hold_arms(tuple(motor.q for motor in motors[UPPER]), motors[SHARE_SLOT].q)

    def _serve(self, desk: Desk, firmware: Firmware) -> None:
        for request in desk.next_requests():
            answer = firmware.answer(request.header.identity.api_id, request.parameter)
            if time.monotonic() - self._heard < CUT_OFF_S:
                desk.answer(request, *answer)

    def _serve_video(self) -> None:
        for request in self._video.next_requests():
            api_id = request.header.identity.api_id
            if api_id == rpc.RPC_API_ID_INTERNAL_API_VERSION:
                self._video.answer(request, rpc.RPC_OK, video_api.VIDEO_API_VERSION)
            elif api_id != video_api.VIDEO_API_ID_GETIMAGESAMPLE:
                self._video.answer(request, rpc.RPC_ERR_SERVER_API_NOT_IMPL)
            elif views := self._tap.cameras.read(PATIENCE_S):
                front = views.images[0][..., ::-1].copy()  # OpenCV encodes BGR.
                front ^= self._noise.integers(2, size=front.shape, dtype=np.uint8)  # No two exposures are the same.
                jpeg = cv2.imencode(".jpg", through_lens(front, views.field_of_view, GO2_LENS))[1]
                self._video.answer(request, rpc.RPC_OK, binary=jpeg.tobytes())
