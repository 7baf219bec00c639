"""A G1's gestures through the link, MCP and the command line, for the group `doors`."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from appliance.evaluation.bench import doors_callers as callers
from appliance.evaluation.testbed import Scene, Testbed

SWINGS = {"1x": 3, "10x": 30}  # Of a second each.


def timings(folder: Path, trials: int) -> Iterator[tuple[str, str, str, list[float]]]:
    """Each size, door and feature, with its seconds. To play a gesture is to check it, and then to take its time."""
    (state_dir := folder / "robot").mkdir(parents=True)
    planner = callers.TimingPlanner({}, trials)
    with callers.hosting(planner, state_dir) as endpoint:
        tables = {"planner": {"endpoint": endpoint}, "mission": {"bundle": "asena"}}
        with Testbed(state_dir, Scene(robot="g1", tables=tables)) as testbed:
            for size, swings in SWINGS.items():
                planner.tools = {"check_gesture": _wave(swings), "say": {"text": "Hi."}}
                callers.walk(testbed)
                yield from ((size, "link", tool, seconds) for tool, seconds in planner.seconds.items())
                testbed.rearm_when_able()
                with callers.mcp_client(testbed.config_file, planner.tools) as call:
                    for tool in planner.tools:
                        yield size, "mcp", tool, [callers.seconds(partial(call, tool)) for _ in range(trials)]
                (file := folder / "wave.json").write_text(json.dumps(_wave(swings)))
                check = partial(callers.navd, "gesture", "check", file)
                yield size, "cli", "check_gesture", [callers.seconds(check) for _ in range(trials)]


def _wave(swings: int) -> dict[str, object]:
    return {
        "joint_names": [f"right_shoulder_{axis}_joint" for axis in ("pitch", "roll", "yaw")],
        "times_s": list(range(swings + 1)),
        "positions_rad": [[-1.2, -0.4, 0.4 * (-1) ** second] for second in range(swings + 1)],
    }
