"""A simulated walk through the real mapper and controller, recorded at full rate. `pytest -s` shows the sizes."""

import dataclasses
import math
from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import TypeAdapter

from appliance.control.controller import Controller, Inputs, Outputs
from appliance.control.orders import Budget, Order, Path
from appliance.evaluation.virtual import VirtualRobot
from appliance.recording.reader import read_messages
from appliance.recording.sensors import decode_grid
from appliance.recording.thinning import EVIDENCE_BYTES_PER_SECOND
from appliance.safety.authority import Action
from firmware_bridge.bodies import BODIES
from firmware_bridge.geometry import STILL
from firmware_bridge.interfaces import Condition, Stance
from sim_shim.simulator import Simulator
from sim_shim.worlds import load_world
from tests.recording.feeds import MISSION, SECOND, indexed, new_recorder

SECONDS = 15
CONTROLLER, INPUTS, OUTPUTS = TypeAdapter(Controller), TypeAdapter(Inputs), TypeAdapter(Outputs)


def spy(target, name, watch):
    original = getattr(target, name)

    def spied(*arguments):
        result = original(*arguments)
        watch(result, *arguments)
        return result

    setattr(target, name, spied)


@pytest.fixture(scope="module", params=BODIES)
def walk(request, tmp_path_factory):
    """One walk, recorded twice: as the simulator sees it, and with grainy cameras and a planner that never rests."""
    robot = VirtualRobot(Simulator(load_world("flat"), BODIES[request.param]))
    recorders = {cameras: new_recorder(tmp_path_factory.mktemp(cameras)) for cameras in ("clean", "noisy")}

    random = np.random.default_rng(0)

    def record(method, *arguments):
        return {cameras: getattr(recorder, method)(*arguments) for cameras, recorder in recorders.items()}

    def on_tick(outputs, inputs, grid):
        stamp = inputs.now_ns
        if stamp % (SECOND // 100) == 0:
            record("body", inputs.state)
        if stamp % (SECOND // 10) == 0:
            joints = tuple(random.normal(size=29).tolist())
            record("condition", Condition(stamp, Stance.READY, hottest_motor_c=51.0, joints=joints))
        record("tick", stamp, {"inputs": inputs, "grid_ns": grid.stamp_ns, "outputs": outputs})
        record("flush", stamp)

    def on_cloud(_, cloud):
        record("cloud", cloud)
        record("grid", robot.mapper.grid())

    robot.arm()
    robot.run()
    record("grid", robot.terrain())
    spy(robot.controller, "tick", on_tick)
    spy(robot.mapper, "integrate", on_cloud)
    grain = random.normal(0, 12, robot.views().images[0].shape).astype(np.int16)
    for step in range(SECONDS * 20):
        if step % 20 == 0:
            record("gate_state", robot.now_ns(), CONTROLLER.dump_python(robot.controller))
            paths = record("open_mission", MISSION, robot.now_ns())
        if step % 5 == 0:
            views = robot.views()
            noisy = [np.clip(image + np.roll(grain, step, axis=1), 0, 255) for image in views.images]
            recorders["clean"].views(views)
            recorders["noisy"].evidence(views.stamp_ns, "a call", [random.bytes(EVIDENCE_BYTES_PER_SECOND // 4)])
            recorders["noisy"].views(dataclasses.replace(views, images=tuple(map(np.uint8, noisy))))
        report = robot.report()
        route = Path(((0.0, 0.0), (1.5, 0.0), (1.5, 1.0), (0.0, 1.0), (0.0, 0.0)), final_yaw=math.pi)
        robot.order(Order("walk", report.stamp, Budget(60, 20, 20), tuple(Action), report.grant, 1, route))
        robot.advance(0.05)
    record("close")
    assert not any(recorder.losses for recorder in recorders.values())
    return SimpleNamespace(body=request.param, **paths)


@pytest.mark.parametrize("cameras", ["clean", "noisy"])
def test_an_hour_fits_in_two_gigabytes(walk, cameras):
    path = getattr(walk, cameras)
    gigabytes_an_hour = path.stat().st_size / SECONDS * 3600 / 1e9
    print(f"\n{walk.body}, {cameras} cameras: {gigabytes_an_hour:.2f} GB an hour")
    assert gigabytes_an_hour < 2
    topics = [topic for topic, _ in indexed(path)]
    rates = {"/gate/tick": 200, "/pose": 100, "/camera/back/image": 4, "/lidar": BODIES[walk.body].lidar_rate_hz}
    assert {topic: topics.count(topic) / SECONDS for topic in rates} == pytest.approx(rates, rel=0.02)


def test_the_file_alone_replays_every_tick(walk):
    messages = read_messages(walk.clean, ["/gate/state", "/gate/tick", "/terrain"])
    controller = CONTROLLER.validate_python(next(messages).content)
    grids, moving = {}, 0
    for message in messages:
        if message.topic == "/terrain":
            grids[message.stamp_ns] = decode_grid(message.stamp_ns, message.content)
        elif message.topic == "/gate/tick":
            tick = message.content
            outputs = controller.tick(INPUTS.validate_python(tick["inputs"]), grids[tick["grid_ns"]])
            assert outputs == OUTPUTS.validate_python(tick["outputs"])
            moving += outputs.report.sent != STILL
    assert moving > 200
