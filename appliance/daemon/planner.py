"""The offline planner, on the robot, at the far end of the same link that a hosted one would use."""

import sys

from appliance.daemon.child import Child
from appliance.planner.server import serve_offline


def run(child: Child) -> None:
    def beat() -> None:
        if not child.beat():
            sys.exit()

    serve_offline(f"ipc://{child.runtime.link}", beat)
