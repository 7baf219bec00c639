"""Hosts the open mission: it joins the mission's core to the link, the robot's ports and the operator's requests."""

import contextlib
import json
import logging
import select
import time
from collections import Counter, deque

from appliance.daemon.child import Child
from appliance.daemon.ports import DaemonPolicy, DaemonRobot
from appliance.daemon.results import store_result
from appliance.ipc.codec import typed
from appliance.ipc.mailbox import Mailbox
from appliance.link.messages import Note
from appliance.link.robot import RobotLink, dial, dial_local
from appliance.mission.mission import Mission
from appliance.safety.faults import FAULTS
from appliance.safety.latch import Mode, Verb
from appliance.storage import write_atomically
from appliance.topics import channels
from appliance.topics.messages import Document, MissionRequest, MissionStatus

PERIOD_S = 1 / 30
SAVE_PERIOD_S = 1.0
SETTLE_S = 1.5  # The longest that a result waits for the robot to come to rest.
RESULTS_KEPT = 4

_REQUEST = typed(MissionRequest)

log = logging.getLogger(__name__)


class MissionHost:
    def __init__(self, child: Child, link: RobotLink) -> None:
        self._child = child
        self._link = link
        self._robot = DaemonRobot(child)
        self._policy = DaemonPolicy(child) if child.config.policy.configured else None
        self._identity = child.bus.reader(channels.POLICY)
        self._statuses = child.bus.writer(channels.MISSION)
        self._requests = Mailbox(child.runtime.mailbox("mission"))
        before = child.bus.reader(channels.MISSION).latest()
        self._results: deque[Document] = deque(before.results if before else (), RESULTS_KEPT)
        self._mission: Mission | None = None
        self._tokens: Counter[str] = Counter()
        self._note = ""
        self._pause_reason = ""
        self._result_due: float | None = None
        self._saved = 0.0
        self._robot.order(None)
        self._robot.hold()
        self._restore()

    def step(self) -> None:
        select.select([self._requests], [], [], PERIOD_S)
        for letter in self._requests.collect():
            refusal = self._serve(_REQUEST.decode(letter.payload))
            self._publish()
            letter.answer(refusal)

        now_ns = time.monotonic_ns()
        messages = self._link.poll(now_ns)
        if mission := self._mission:
            for message in messages:
                self._hear(message) if isinstance(message, Note) else mission.call(message)
            mission.link_up = self._link.is_up(now_ns)
            for reply in mission.tick():
                self._link.send(reply)
            self._watch(mission)
        self._publish()

    def leave(self) -> None:
        if mission := self._mission:
            mission.end("cancelled", "The daemon was shut down.")
            self._close(mission)
            self._link.poll(time.monotonic_ns())
            self._publish()

    def _serve(self, request: MissionRequest) -> str:
        """Returns the refusal, if there is one."""
        mission = self._mission
        if request.verb == "start":
            return f"Mission {mission.id} is still open." if mission else self._start(request)
        if mission is None or request.mission_id not in ("", mission.id):
            return "No mission is open."
        if request.verb == "cancel":
            mission.end("cancelled", request.text)
            return ""
        if mission.ending:
            return "The mission has ended."
        if self._result_due is not None:
            self._publish_pause(mission)
        if not (refusal := self._robot.request(Verb.RUN, request.stamp)):
            self._pause_reason = ""
        return refusal

    def _start(self, request: MissionRequest) -> str:
        if not self._link.is_up(time.monotonic_ns()):
            return self._link.trouble
        if refusal := self._robot.request(Verb.RUN, request.stamp):
            return refusal
        self._open(request.mission_id, request.text)
        return ""

    def _open(self, mission_id: str, instruction: str, saved: Document | None = None) -> None:
        journal = self._child.journal
        mission = Mission(
            mission_id, instruction, self._child.config.mission, self._robot, self._policy, journal, saved
        )
        self._mission, self._tokens, self._note, self._pause_reason = mission, Counter(), "", ""
        self._publish()  # First, so that the recorder has the file open for what follows.
        briefing = mission.briefing()
        journal("mission", briefing.model_dump(exclude={"kind", "so_far"}) | self._drivers())
        self._link.open_mission(briefing)
        self._save(mission)
        log.info("Mission %s: %r", mission_id, instruction)

    def _restore(self) -> None:
        file = self._child.runtime.open_mission
        if file.exists():
            stored = json.loads(file.read_bytes())
            file.unlink()  # If restoring it is what crashes this process, that happens only once.
            self._open(stored["id"], stored["instruction"], stored["mission"])
            self._tokens.update(stored["tokens"])
            self._pause_reason = "The mission process was restarted."
            self._result_due = time.monotonic() + SETTLE_S

    def _hear(self, note: Note) -> None:
        self._tokens.update(note.usage.model_dump())
        self._note = note.text[:200] or self._note
        self._child.journal("planner", note.model_dump(exclude={"kind"}))

    def _watch(self, mission: Mission) -> None:
        """Give a mission that has ended or paused its result, once the robot stands still."""
        report, now = self._robot.report(), time.monotonic()
        if mission.ending and report.mode is Mode.RUNNING:
            self._robot.hold()
        elif report.mode is not Mode.RUNNING and not self._pause_reason:
            faults = " ".join(FAULTS[code].message for code in report.faults)
            self._pause_reason = faults or f"The daemon was {'disarmed' if report.mode is Mode.DISARMED else 'paused'}."
            self._result_due = now + SETTLE_S
        elif report.mode is not Mode.RUNNING and (
            self._result_due is None or not report.commanding or now >= self._result_due
        ):
            if mission.ending:
                return self._close(mission)
            if self._result_due is not None:
                self._publish_pause(mission)
        if now - self._saved >= SAVE_PERIOD_S:
            self._save(mission)

    def _publish_pause(self, mission: Mission) -> None:
        self._conclude(mission, "stopped", f"{self._pause_reason} The mission is paused, and still open.", "")

    def _close(self, mission: Mission) -> None:
        assert mission.ending
        self._conclude(mission, mission.ending.outcome, mission.ending.reason, mission.ending.report)
        self._link.close_mission(mission.ending.outcome)
        self._child.runtime.open_mission.unlink(missing_ok=True)
        self._mission = None

    def _conclude(self, mission: Mission, outcome: str, reason: str, report: str) -> None:
        pose = self._robot.report().pose
        ending = {"outcome": outcome, "reason": reason, "report": report, "pose": pose.document() if pose else None}
        result = store_result(self._child.config.recordings, mission, self._facts(mission) | self._drivers() | ending)
        self._results = deque((*(old for old in self._results if old["id"] != mission.id), result), RESULTS_KEPT)
        self._result_due = None
        self._child.journal("mission_result", result)
        log.info("Mission %s %s: %r", mission.id, outcome, reason)

    def _save(self, mission: Mission) -> None:
        self._saved = time.monotonic()
        stored = self._facts(mission) | {"mission": mission.save()}
        with contextlib.suppress(OSError):  # A full disk must not end the mission.
            write_atomically(self._child.runtime.open_mission, json.dumps(stored).encode())

    def _facts(self, mission: Mission) -> Document:
        return {
            "id": mission.id,
            "instruction": mission.instruction,
            "walked_m": round(mission.walked_m, 2),
            "policy_steps": mission.policy_steps,
            "tokens": dict(self._tokens),
        }

    def _drivers(self) -> Document:
        identity = self._identity.latest()
        return {"planner": self._link.planner, "policy": identity.name if identity else None}

    def _publish(self) -> None:
        progress = None
        if mission := self._mission:
            progress = self._facts(mission) | {"activity": mission.activity, "note": self._note}
            progress["ending"] = mission.ending is not None
        link_up = self._link.is_up(time.monotonic_ns())
        trouble = "" if link_up else self._link.trouble
        self._statuses.send(MissionStatus(self._link.planner, trouble, progress, tuple(self._results)))


def run(child: Child) -> None:
    config = child.config
    link = dial(config.planner, config.state_dir) if config.planner else dial_local(f"ipc://{child.runtime.link}")
    with contextlib.closing(link):
        host = MissionHost(child, link)
        while child.beat():
            host.step()
        if child.is_leaving_with_daemon():
            host.leave()
