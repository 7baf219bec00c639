"""Publishes where the mission has been, for the console's map."""

import time

from appliance.control.orders import Report
from appliance.ipc.bus import Bus
from appliance.mission.map_frame import MapFrame
from appliance.mission.memory import RouteMemory
from appliance.topics import channels
from appliance.topics.messages import Route, RouteNode
from firmware_bridge.geometry import Pose

PERIOD_S = 0.5
MOST_POINTS = 1000  # The newest 250 m.
MOST_NODES = 200


class RouteWriter:
    def __init__(self, bus: Bus) -> None:
        self._routes = bus.writer(channels.ROUTE)
        self._due = 0.0

    def step(self, memory: RouteMemory, frame: MapFrame, report: Report) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + PERIOD_S
        names = {node_id: label.name for node_id, label in memory.labels.items()}
        newest = list(memory.graph.nodes.values())[-MOST_NODES:]
        nodes = tuple(
            RouteNode(node.id, frame.to_odometry(Pose(*node.xy)).xy, names.get(node.id, "")) for node in newest
        )
        trail = tuple(frame.to_odometry(Pose(*point)).xy for point in (*memory.trail[-MOST_POINTS:], memory.pose.xy))
        self._routes.send(Route((report.stamp.epoch, report.frame), trail, nodes))
