"""A state folder as weeks of use leave it, written directly. Filling it again adds only what is missing."""

import json
import math
import time
from pathlib import Path

from appliance.config import load_config
from appliance.console import ledger
from appliance.console.archive import RESULT_VERSION
from appliance.daemon.hosting import keeping
from appliance.evaluation.bench import long_mission
from appliance.evaluation.bench.processes import apart
from appliance.evaluation.testbed import Testbed
from appliance.ipc.answers import Line, Result
from appliance.programs.approvals import Approvals, Proposal, Request, Verdict, now
from appliance.recording.names import mission_path, new_mission_id
from appliance.sites.marks import Place, Route, Zone
from appliance.sites.store import Site, Store
from appliance.sites.tracking.fix import Anchor
from appliance.sites.tracking.keyframes import inverse
from appliance.topics.messages import Document
from firmware_bridge.geometry import Pose

# Ten times the places, tokens and request ids is their limit.
USUAL = {"missions": 200, "places": 100, "routes": 10, "zones": 10, "approvals": 50, "tokens": 25, "request ids": 500}
WAYPOINTS = 250  # 50 m.
_SQUARE = ((0, 0), (1, 0), (1, 1), (0, 1))
_LINE: Line = {"number": 1, "at_s": 1.0, "kind": "said", "thread": "task", "name": "", "text": "I go on. " * 30}


def in_words(times: int) -> str:
    return ", ".join(f"{count * times:,} {what}" for what, count in USUAL.items())


def fill(testbed: Testbed, result: Result, times: int) -> None:
    """The robot has a site with one place, and `result` is of a real mission."""
    wanted = {what: count * times for what, count in USUAL.items()}
    _missions(testbed.folder / "recordings", result, wanted["missions"])
    _marks(Store(testbed.folder).sites()[0], wanted["places"], wanted["routes"], wanted["zones"])
    _approvals(Approvals(testbed.folder), wanted["approvals"])
    for number in range(len(testbed.client.tokens()), wanted["tokens"]):
        testbed.client.add_token(f"phone-{number}", "viewer")
    entries = [
        {"caller": f"phone-{number // ledger.KEPT_PER_CALLER}", "request_id": f"order-{number}", "sha256": "0" * 64}
        for number in range(wanted["request ids"])
    ]
    (testbed.folder / ledger.FILE).write_text(json.dumps({"version": 1, "entries": entries}))


def leave_a_long_mission_open(testbed: Testbed, folder: Path) -> str:
    """The daemon is restarted on a mission that a stand-in has walked for 2 km. Returns the mission's id."""
    pose, mission_id = testbed.client.status()["pose"], new_mission_id(time.time_ns())
    assert pose
    testbed.daemon.end()
    mission = apart(_walked, folder, Pose(pose["x"], pose["y"], math.radians(pose["yaw_deg"])))
    stored = {"id": mission_id, "instruction": "Look.", "has_policy": False, "transcript": [_LINE] * 160}
    keeping.keep(load_config(testbed.config_file).open_mission, stored | {"mission": mission}, durable=False)
    testbed.spawn_daemon()
    testbed.wait_for_daemon()
    return mission_id


def _walked(folder: Path, odometry: Pose) -> Document:
    """It ends where the robot stands, and is pegged to keyframes that the robot's own site does not have."""
    excursion = long_mission.on_campus(folder, long_mission.LENGTHS_M["2km"])
    excursion.walk_the_tour()
    frame = excursion.mission.frame
    frame.odometry = excursion.mission.memory.pose.compose(inverse(odometry))
    frame.pegs = [peg._replace(keyframe=-peg.keyframe) for peg in frame.pegs]
    return excursion.mission.save().model_dump(mode="json")


def _missions(folder: Path, result: Result, count: int) -> None:
    """The files beside each result are empty, since only their names are ever listed."""
    for hour in range(len(list(folder.glob("*.json"))), count):
        recording = mission_path(folder, new_mission_id((500_000 - hour) * 3600 * 10**9))
        stored = {"version": RESULT_VERSION, **result, "id": recording.stem, "transcript": [_LINE] * 50}
        recording.with_suffix(".json").write_text(json.dumps(stored, indent=2))
        for suffix in (".mcap", ".map.png", ".views.jpg"):
            recording.with_suffix(suffix).touch()


def _marks(site: Site, places: int, routes: int, zones: int) -> None:
    marks = site.marks()

    def at(x: float, y: float) -> Anchor:
        return Anchor(marks.places[0].anchor.keyframe, Pose(x, y))

    for number in range(len(marks.places), places):
        site.put(Place(name=f"room {number}", anchor=at(*divmod(number, 30))))
    for number in range(len(marks.routes), routes):
        site.put(Route(name=f"round {number}", waypoints=tuple(at(step / 5, number) for step in range(WAYPOINTS))))
    for number in range(len(marks.zones), zones):
        site.put(Zone(name=f"zone {number}", corners=tuple(at(10 + 2 * number + x, y) for x, y in _SQUARE)))


def _approvals(approvals: Approvals, count: int) -> None:
    approvals.folder.mkdir(exist_ok=True)
    for number in range(len(approvals.entries()), count):
        proposal = Proposal(kind="program", source=f"robot.turn({number})\n" * 50)
        request = Request(proposal=proposal, name=f"turn {number}", summary="", mission_id="", asked_at=now())
        approvals.decide(request, Verdict(state="approved", by="bench", at=now()))
