"""What is asked through each door. All of it can be asked again and again."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from appliance.ipc.client import Client

TOOLS: dict[str, dict[str, Any]] = {
    "observe_forward": {},
    "observe_panorama": {},
    "observe_map": {},
    "observe_places": {},
    "observe_unseen": {},
    "annotate_node": {"name": "hall"},
    "recall_sightings": {"words": "door"},
    "run_program": {"source": "import robot; print(robot.odometry())"},
    "navigate_relative": {"turn_deg": 15, "distance_m": 0},  # Most of its time is the robot's.
}
STAND = "Stand."  # The timing planner ends this mission at once.
_CORNERS = ((-20, -20), (-19, -20), (-19, -19))


def requests(client: Client, mission_id: str) -> dict[str, Callable[[], object]]:
    site_id = client.sites()["sites"][0]["id"]
    return {
        "status": client.status,
        "events": lambda: next(client.events()),
        "missions": client.missions,
        "mission": partial(client.mission, mission_id),
        "picture": partial(client.picture, mission_id, "views.jpg"),
        "feedback": partial(client.feedback, mission_id, "Well done."),
        "places": client.places,
        "place_add": partial(client.add_place, "home", replace=True),
        "place_picture": partial(client.place_picture, "home"),
        "routes": client.routes,
        "zones": client.zones,
        "zone_add": partial(client.add_zone, "zone 0", _CORNERS, replace=True),
        "approvals": client.approvals,
        "doctor": client.checks,
        "limits": client.limits,
        "views": client.views,
        "terrain": client.terrain,
        "sites": client.sites,
        "site_rename": partial(client.rename_site, site_id, "office"),
        "site_map": partial(client.site_map, site_id),
        "site_for_ros": partial(client.site_for_ros, site_id),
        "site_export": partial(client.export_site, site_id),
        "request_id": lambda: client.act("clear", request_id=os.urandom(8).hex()),  # With no latch, only the ledger.
    }


def commands(mission_id: str) -> dict[str, tuple[str, ...]]:
    return {
        "status": ("status",),
        "missions": ("missions", "list"),
        "mission": ("missions", "show", mission_id),
        "feedback": ("feedback", mission_id, "Well done."),
        "places": ("place", "list"),
        "place_add": ("place", "add", "home", "--replace"),
        "routes": ("route", "list"),
        "zones": ("zone", "list"),
        "approvals": ("program", "list"),
        "doctor": ("doctor",),
        "limits": ("limits",),
        "sites": ("site", "list"),
        "tokens": ("token", "list"),
        "workspace": ("workspace", "log"),
    }


def missions(program: Path) -> dict[str, tuple[str, ...]]:
    """Commands that each open a mission and wait for its result. None takes a step, so their time is all navd's."""
    program.write_text(TOOLS["run_program"]["source"])
    return {
        "whole_mission": ("mission", STAND),
        "patrol": ("patrol", STAND, "--hook=true"),
        "ask": ("ask", "What is ahead?"),
        "go": ("go", "home"),
        "program": ("program", "run", str(program)),
    }
