"""Owns the robot's drive: body state in, gated commands out, newest only."""

import contextlib
import select
import time

from appliance.control.relay import UNATTENDED_STOP_NS, Relay
from appliance.daemon.child import Child
from appliance.topics import channels
from firmware_bridge.bridges import open_bridge
from firmware_bridge.geometry import STILL

POLL_S = 0.01


def run(child: Child) -> None:
    velocities = child.bus.reader(channels.VELOCITY).skip_backlog()
    channels.VELOCITY.codec.warm_up()
    states = child.bus.writer(channels.BODY)
    relay = Relay()
    bridge = open_bridge(child.config.robot)
    child.enter_realtime()  # First, so that the drive's threads inherit the priority.
    with contextlib.closing(bridge.drive()) as drive:
        leave_ns = None
        while leave_ns is None or (relay.sent is not None and time.monotonic_ns() < leave_ns):
            if not child.beat() and leave_ns is None:
                leave_ns = time.monotonic_ns() + UNATTENDED_STOP_NS
            select.select([velocities, drive], [], [], POLL_S)

            twist, expires_ns = velocities.latest() or (None, 0)
            was_moving = relay.sent not in (None, STILL)
            command = relay.step(twist and (STILL if leave_ns else twist), expires_ns, time.monotonic_ns())
            if command == STILL:
                drive.stop()
                if was_moving:
                    child.journal("halt", {"zero_sent_ns": time.monotonic_ns()})
            elif command is not None:
                drive.move(command)

            if state := drive.state():
                states.send(state)
