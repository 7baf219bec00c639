"""Unitree's SDK used as Unitree uses it, as a client or as a robot. It prints what it sees, as lines of JSON."""

import io
import json
import math
import re
import struct
import sys
import threading
import time
from functools import partial
from queue import SimpleQueue

from PIL import Image
from unitree_sdk2py.core import channel
from unitree_sdk2py.g1.loco.g1_loco_client import LocoClient
from unitree_sdk2py.go2.obstacles_avoid.obstacles_avoid_client import ObstaclesAvoidClient
from unitree_sdk2py.go2.sport.sport_client import SportClient
from unitree_sdk2py.go2.video.video_client import VideoClient
from unitree_sdk2py.idl import default
from unitree_sdk2py.idl.sensor_msgs.msg.dds_ import PointCloud2_
from unitree_sdk2py.idl.unitree_go.msg import dds_ as go
from unitree_sdk2py.idl.unitree_hg.msg import dds_ as hg
from unitree_sdk2py.rpc.server import Server
from unitree_sdk2py.utils.bqueue import BQueue

ROLE, MODEL = sys.argv[1:]
IS_GO2 = MODEL == "go2"
ODOMETRY = "rt/sportmodestate" if IS_GO2 else "rt/odommodestate"


def say(**facts):
    sys.__stdout__.write(json.dumps(facts) + "\n")
    sys.__stdout__.flush()


def read_one(name, message_type):
    subscriber = channel.ChannelSubscriber(name, message_type)
    subscriber.Init()
    message = subscriber.Read()
    subscriber.Close()
    return message


def opened(client):
    client.SetTimeout(30)
    client.Init()
    return client


def be_client():
    client = opened(SportClient() if IS_GO2 else LocoClient())
    odometry = read_one(ODOMETRY, go.SportModeState_)
    low_state = read_one("rt/lowstate", (go if IS_GO2 else hg).LowState_)
    cloud = read_one("rt/utlidar/cloud" if IS_GO2 else "rt/utlidar/cloud_livox_mid360", PointCloud2_)
    w, x, y, z = odometry.imu_state.quaternion
    if IS_GO2:
        picture = Image.open(io.BytesIO(bytes(opened(VideoClient()).GetImageSample()[1]))).size
        own = {"picture": picture, "battery": low_state.bms_state.soc, "motor_c": low_state.motor_state[0].temperature}
    else:
        battery = read_one("rt/lf/bmsstate", hg.BmsState_).soc
        own = {"bad_fsm": client.SetFsmId(99), "battery": battery, "motor_c": low_state.motor_state[0].temperature[0]}
    client._RegistApi(9999, 0)
    say(
        version=client.GetServerApiVersion()[1],
        unknown_call=client._Call(9999, "{}")[0],
        position=odometry.position,
        quaternion_yaw=math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)),
        frame=cloud.header.frame_id,
        point_bytes=cloud.point_step,
        cloud_stamp_s=cloud.header.stamp.sec,
        **own,
    )
    while True:
        client.Move(0.25, 0, 0)
        time.sleep(0.1)


def be_robot():
    """An older one: a Go2 that reports its `mode`, or a G1 in a locked stand that knows the walk as 200."""
    unblocked, orders, fsm_ids = threading.Event(), SimpleQueue(), [4]
    unblocked.set()
    threading.Thread(target=lambda: [orders.put(line.strip()) for line in sys.stdin], daemon=True).start()

    def handle(api_id, parameter):
        unblocked.wait()
        if api_id == 7001:
            return 0, json.dumps({"data": fsm_ids[-1]})
        say(api_id=api_id, parameter=json.loads(parameter))
        if api_id == 7101:
            if json.loads(parameter)["data"] == 500:
                return 7302, ""
            fsm_ids.append(json.loads(parameter)["data"])
        return 0, ""

    server = Server("sport")
    for api_id in range(1001, 1011) if IS_GO2 else (7001, 7101, 7105):
        server._RegistHandler(api_id, partial(handle, api_id), False)
    # Start() listens before it has made its queue, and a call in between would end the listening thread for good.
    server._ServerBase__serverStub._ServerStub__queue = BQueue(10)
    server.Start()

    odometry = default.unitree_go_msg_dds__SportModeState_()
    odometry.mode, odometry.position, odometry.imu_state.rpy = 6, [1.0, 2.0, 0.25], [0.125, -0.25, 0.5]
    low_state = default.unitree_go_msg_dds__LowState_() if IS_GO2 else default.unitree_hg_msg_dds__LowState_()
    for index, motor in enumerate(low_state.motor_state):
        motor.q, motor.temperature = index / 4, 30 + index if IS_GO2 else [30, 65 + index]
    publishers = [channel.ChannelPublisher(ODOMETRY, go.SportModeState_)]
    publishers += [channel.ChannelPublisher("rt/lf/lowstate", type(low_state))]
    for publisher in publishers:
        publisher.Init()
    while True:
        match None if orders.empty() else orders.get():
            case "block":
                unblocked.clear()
                say(blocked=True)
            case "unblock":
                unblocked.set()
            case "stick":
                low_state.wireless_remote = list(bytes(20) + struct.pack("<f", 0.5) + bytes(16))
            case "avoid":
                server_of_avoidance = Server("obstacles_avoid")
                server_of_avoidance.Start()
                opened(ObstaclesAvoidClient()).Move(0, 0, 0.5)
        for publisher, message in zip(publishers, (odometry, low_state), strict=True):
            publisher.Write(message)
        time.sleep(0.01)


sys.stdout = sys.stderr  # The SDK prints.
channel.ChannelConfigHasInterface = re.sub("(?s)<Tracing>.*</Tracing>", "", channel.ChannelConfigHasInterface)
channel.ChannelFactoryInitialize(0, "lo")
{"client": be_client, "robot": be_robot}[ROLE]()
