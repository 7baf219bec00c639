"""Whatever either end of the sim protocol is sent, it raises nothing and passes on nothing senseless."""

import math
import time
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import patch

import msgpack
import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.bodies import BODIES, GO2
from firmware_bridge.geometry import Pose
from firmware_bridge.sim import faults, pictures, protocol
from firmware_bridge.sim.bridge import SimBridge
from firmware_bridge.sim.control import Inject, Load
from firmware_bridge.sim.sensors import SimCameras
from sim_shim.robot import Robot
from sim_shim.server import Server
from tests.sim.fuzzing import fuzzed, with_another_value, with_other_bytes
from tests.sim.rig import ROOM

FAR_OFF_NS = 2**62
NEEDED = {"stance": {"to": "locked"}, "battery": {"charge": 0.5}, "heat": {"celsius": 50}}
REQUESTS = [
    protocol.Ask(topic="views", asked_ns=1, camera=(1.0, 0.0)),
    protocol.Ask(topic="status", asked_ns=1),
    protocol.Move(twist=(0, 0, 0), boot=1, echo_ns=1),
    protocol.VendorMove(twist=(0.3, 0, 0.3), hold_s=1),
    protocol.HoldArms(angles=(0.1,) * 17, share=1),
    protocol.Express(ticket=1, code=26),
    Load(world="flat", start=(1, 1, 0), expires_ns=FAR_OFF_NS),
    *(Inject(fault=kind(**NEEDED.get(name, {})), expires_ns=FAR_OFF_NS) for name, kind in faults.KINDS.items()),
]


def spoilt(message):
    fields = with_another_value(message.model_dump()).map(lambda fields: msgpack.packb((protocol.VERSION, fields)))
    return fields | with_other_bytes(protocol.encode(message))


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
@fuzzed
@given(frames=st.lists(st.one_of(*map(spoilt, REQUESTS)), min_size=1, max_size=4))
def test_the_simulator_outlives_any_request(body, frames):
    robot, sent, status = Robot(ROOM, body), [], protocol.encode(protocol.Ask(topic="status", asked_ns=1))
    waiting = [[(b"client", status)], [(b"client", frame) for frame in frames]]
    doors = SimpleNamespace(sockets=["door"], receive=waiting.pop, send=lambda _, answer: sent.append(answer))
    worker = SimpleNamespace(sources=(), socket=None, sentinel=None, busy=False, begin=protocol.encode)
    with patch("zmq.Poller") as poller:
        poller.return_value.poll.return_value = [("door", zmq.POLLIN)]
        server = Server(robot, doors, SimpleNamespace(lidar=worker, cameras=worker), seed=0)
    server.tick()
    robot.advance_to(robot.now_ns + 400_000_000, 50_000_000)
    sent.clear()
    server.tick()
    assert protocol.decode(sent[0][1], protocol.ANSWER_BODY).robot == body.name


class Impostor:
    """In place of a client's socket. It answers once."""

    def __init__(self, frames):
        self.waiting = [frames]

    def get(self, _):
        return zmq.POLLIN if self.waiting else 0

    def recv_multipart(self):
        return self.waiting.pop()

    def send(self, *_):
        pass

    poll = send


def heard(part, client, body, numbers, envelope=None):
    envelope = envelope or protocol.encode(ENVELOPE.model_copy(update={"echo_ns": time.monotonic_ns()}))
    with patch.object(client, "_socket", Impostor([envelope, body, numbers])):
        return part()


ROBOT = Robot(ROOM, GO2)
ENVELOPE = protocol.Envelope(robot="go2", boot=1, now_ns=ROBOT.now_ns, echo_ns=1)
STATE = protocol.StateBody(state=ROBOT.told_state, condition=ROBOT.condition(), sticks=protocol.CENTRED)
SWEEP, RETURNS = protocol.SweepBody(states=[ROBOT.told_state] * 2), np.ones((3, 4), "<f4").tobytes()
NOBODY = SimBridge("inproc://nobody", "go2")


@fuzzed
@given(envelope=st.none() | spoilt(ENVELOPE), body=st.just(protocol.encode(STATE)) | spoilt(STATE))
def test_a_drive_tells_only_finite_states_from_the_past(envelope, body):
    with closing(NOBODY.drive()) as drive:
        state, condition = heard(drive.state, drive._client, body, b"", envelope), drive.condition()
    if envelope is None and body == protocol.encode(STATE):
        assert state.pose == ROBOT.told_state.pose
    if state:
        assert 0 <= state.stamp_ns <= time.monotonic_ns()
        assert all(map(math.isfinite, (*state.pose, *state.twist, state.height_m, state.roll, state.pitch)))
    if condition:
        assert 0 <= condition.stamp_ns <= time.monotonic_ns()


@fuzzed
@given(body=st.just(protocol.encode(SWEEP)) | spoilt(SWEEP), numbers=st.just(RETURNS) | with_other_bytes(RETURNS))
def test_a_lidar_gives_a_cloud_or_nothing(body, numbers):
    with closing(NOBODY.lidar(GO2.lidar)) as lidar, np.errstate(all="ignore"):  # The mapper drops what overflows.
        cloud = heard(lambda: lidar.read(0), lidar._sweeps._client, body, numbers)
    assert cloud or (body, numbers) != (protocol.encode(SWEEP), RETURNS)
    assert cloud is None or (cloud.points.shape[1:] == (3,) and 0 <= cloud.stamp_ns <= time.monotonic_ns())


@pytest.mark.parametrize("codec", ["raw", "jpeg"])
@fuzzed
@given(data=st.data())
def test_cameras_give_four_square_views_or_nothing(codec, data):
    body = protocol.ViewsBody(stamp_ns=1, pose=Pose(), pixels=4, field_of_view=2, camera=(1, 0), codec=codec)
    sound = protocol.encode(body), pictures.pack([np.zeros((4, 4, 3), np.uint8)] * 4, codec)
    frames = data.draw(st.tuples(st.just(sound[0]) | spoilt(body), st.just(sound[1]) | with_other_bytes(sound[1])))
    with closing(client := NOBODY.client()), patch("time.monotonic_ns", return_value=time.monotonic_ns()):
        views = heard(lambda: SimCameras(client).read(0), client, *frames)
    assert views or frames != sound
    assert views is None or [image.shape for image in views.images] == [(4, 4, 3)] * 4
