"""Hosts the open mission: it joins the mission's core to the link, the robot's ports and the operator's requests."""

import contextlib
import gc
import logging
import select
import time
from collections import deque

from PIL import Image
from pydantic import TypeAdapter

from appliance.daemon.child import Child
from appliance.daemon.hosting import keeping
from appliance.daemon.hosting.equipment import Outfitter
from appliance.daemon.hosting.errands import ErrandLink, guide, leg_of
from appliance.daemon.hosting.minutes import Minutes
from appliance.daemon.hosting.ports import DaemonRobot
from appliance.daemon.hosting.reception import Reception
from appliance.daemon.hosting.results import store_result
from appliance.daemon.hosting.route import RouteWriter
from appliance.daemon.hosting.shadow import ShadowRobot
from appliance.daemon.hosting.surroundings import KeepsakeWriter
from appliance.daemon.hosting.vetting import VettedPolicy
from appliance.errors import NavdError
from appliance.ipc.codec import typed
from appliance.ipc.mailbox import Mailbox
from appliance.link.guest import GuestLink
from appliance.link.messages import Note, Withdrawal, plain_parts, subject_of
from appliance.link.robot import Link, RobotLink, dial, dial_local
from appliance.link.robot_end import Heard
from appliance.mission.mission import Mission
from appliance.mission.settings import Asking, AskingProfile
from appliance.programs.bundle import extensions
from appliance.programs.workspace.reading import Reader, harnessed
from appliance.programs.workspace.revision import Revision
from appliance.programs.workspace.store import Workspace
from appliance.recording.names import new_mission_id
from appliance.safety.authority import Stamp
from appliance.safety.faults import FAULTS
from appliance.safety.latch import REQUEST_LIFETIME_NS, Mode, Verb
from appliance.terrain import zone
from appliance.topics import channels
from appliance.topics.messages import Document, Errand, MissionRequest, MissionStatus, Shown, Transcript

PERIOD_S = 1 / 30
SAVE_PERIOD_S = 1.0
SETTLE_S = 2.0  # The longest that a result waits for the robot to come to rest.
CANCEL_FOLLOWS_S = 0.5  # A cancel halts the robot first, which for a moment looks like a pause.
RESULTS_KEPT = 4

_REQUEST = typed(MissionRequest)
_ERRAND = TypeAdapter(Errand)

log = logging.getLogger(__name__)


class MissionHost:
    def __init__(self, child: Child, link: RobotLink) -> None:
        self._child = child
        self._host_link = link
        self._guest: GuestLink | None = None  # Plans the open mission, in place of the host.
        self._errand: ErrandLink | None = None  # So does this.
        self._reception = Reception(child.runtime.guests)
        self._robot = DaemonRobot(child)
        self._shadow: ShadowRobot | None = None
        self._routes = RouteWriter(child.bus)
        self._keepsakes = KeepsakeWriter(child.config.state_dir, self._robot)
        self._policy = VettedPolicy(child)
        self._outfitter = Outfitter(child)
        self._identity = child.bus.reader(channels.POLICY)
        self._statuses = child.bus.writer(channels.MISSION)
        self._evidence = child.bus.writer(channels.EVIDENCE)
        self._transcripts = child.bus.writer(channels.TRANSCRIPT)
        self._requests = Mailbox(child.runtime.mailbox("mission"))
        before = child.bus.reader(channels.MISSION).latest()
        self._results: deque[Document] = deque(before.results if before else (), RESULTS_KEPT)
        self._mission: Mission | None = None
        self._has_policy = False
        self._workspace = Workspace.of(child.config.state_dir)
        self._revision = Revision()  # Read as a mission starts, and fixed until it ends.
        self._is_held = False  # Until an operator resumes or cancels. If the mission ends otherwise, it disarms.
        self._disarms_unless_completed = False
        self._minutes = Minutes(child.journal)
        self._lines_published: int | None = None
        self._pause_reason = ""
        self._result_due: float | None = None
        self._saved = self._paused = 0.0
        self._robot.order(None)
        self._robot.hold()
        keeping.take_up(child.config.open_mission, self._reopen)
        if before and before.open and not self._mission:  # It is lost, and a guest or a timer would open another.
            self._robot.request(Verb.DISARM)

    @property
    def _link(self) -> Link | ErrandLink:
        return self._guest or self._errand or self._host_link

    def step(self) -> None:
        link = self._guest or self._host_link
        if not (link.has_unsignalled_news() or (self._mission and self._mission.is_working)):
            select.select([self._requests.fileno(), self._reception.fileno(), *link.descriptors], [], [], PERIOD_S)
        for letter in self._requests.collect():
            request = _REQUEST.decode(letter.payload)
            # Whoever has given up waiting has told the operator that it failed.
            refusal = self._serve(request) if letter.is_awaited() or request.verb == "cancel" else ""
            self._publish()
            letter.answer(refusal)

        self._reception.step(
            time.monotonic_ns(), self._robot.report().mode in (Mode.ARMED, Mode.RUNNING), self._receive
        )

        now_ns = time.monotonic_ns()
        messages = self._link.poll(now_ns)
        if self._link is not self._host_link:
            self._host_link.poll(now_ns)  # It has no mission, and is only kept up.
        if mission := self._mission:
            for message in messages:
                self._hear(mission, message)
            if self._robot.report().mode is not Mode.ARMED:  # Ending a paused mission would let the next one start.
                self._end_if_deserted(mission)
            mission.note_link(self._link.unheard_s(now_ns))
            replies = mission.tick()
            if replies or time.monotonic() - self._saved >= SAVE_PERIOD_S:
                self._save(mission)  # Before the planner hears of a result, so that no restart repeats its call.
            for reply in replies:
                self._link.send(reply)
                if reply.evidence:
                    self._evidence.send(Shown(now_ns, subject_of(reply), plain_parts(reply.evidence)))
            self._routes.step(mission.memory, mission.frame, self._robot.report())
            self._watch_shadow(mission, self._shadow) if self._shadow else self._watch(mission)
        self._keepsakes.step()
        self._outfitter.stage.tidy()
        self._publish()

    def leave(self) -> None:
        """The daemon is shutting down. A mission that can be taken up stays open for the next one."""
        if mission := self._mission:
            if self._shadow or self._guest:
                mission.end("cancelled", "The daemon was shut down.")
            if mission.ending:
                self._close(mission)
            else:
                self._pause_reason = self._pause_reason or "The daemon was shut down."
                self._publish_pause(mission)
            self._host_link.poll(time.monotonic_ns())
            self._publish()

    def _serve(self, request: MissionRequest) -> str:
        """Returns the refusal, if there is one."""
        mission = self._mission
        if request.verb in ("start", "shadow"):
            return f"Mission {mission.id} is still open." if mission else self._start(request)
        if mission is None or request.mission_id not in ("", mission.id):
            return "No mission is open."
        if request.verb == "pause":
            self._is_held = True
            return self._robot.request(Verb.DISARM if mission.ending else Verb.HOLD)
        if request.verb == "cancel":
            if not mission.ending:
                self._is_held = False
            mission.end("cancelled", request.text)
            if self._guest:
                self._reception.dismiss(self._guest)
            return ""
        if request.verb == "correct" and not mission.ending:
            return self._correct(mission, request)
        if mission.ending or self._shadow:
            return "The mission has ended."
        if reason := self._end_if_deserted(mission):
            self._is_held = False
            return f"{reason} Its mission has ended."
        if self._result_due is not None:
            self._publish_pause(mission)
        if not (refusal := self._robot.request(Verb.RUN, request.stamp)):
            self._pause_reason, self._is_held = "", False
        return refusal

    def _end_if_deserted(self, mission: Mission) -> str:
        """Returns the reason, if its guest has hung up."""
        if not (self._guest and self._guest.line.is_dead):
            return ""
        mission.end("cancelled", reason := f"{self._guest.knock.name} went away.")
        return reason

    def _start(self, request: MissionRequest) -> str:
        if not (request.errand or self._host_link.is_up(time.monotonic_ns())):
            return self._host_link.trouble
        if refusal := self._read_workspace():
            return refusal
        if request.verb == "shadow":
            self._shadow = ShadowRobot(self._child)
        elif refusal := self._robot.request(Verb.RUN, request.stamp):
            return refusal
        self._disarms_unless_completed = request.disarm_unless_completed
        instruction = str(leg_of(request.errand)) if request.errand else request.text
        self._save(self._open(request.mission_id, instruction, ask=request.ask, errand=request.errand))
        return ""

    def _correct(self, mission: Mission, request: MissionRequest) -> str:
        if self._guest:
            return f"{self._guest.knock.name} is driving, so tell it instead."
        if not (request.stamp and request.stamp.is_fresh(self._robot.report().stamp, REQUEST_LIFETIME_NS)):
            return "The request came too late."
        if self._errand:  # Words need the planner.
            if not self._host_link.is_up(time.monotonic_ns()):
                return self._host_link.trouble
            self._errand.close()
            self._errand = None
        mission.correct(request.text)
        self._save(mission, durable=True)
        self._link.open_mission(mission.briefing())
        log.info("Mission %s is corrected: %r", mission.id, request.text)
        return ""

    def _receive(self, guest: GuestLink) -> str:
        if self._mission:
            return f"Mission {self._mission.id} is still open."
        if refusal := self._read_workspace() or self._robot.request(Verb.RUN, Stamp(*guest.knock.stamp)):
            return refusal
        self._guest = guest
        self._open(new_mission_id(time.time_ns()), f"Driven by {guest.knock.name}.")
        return ""

    def _read_workspace(self) -> str:
        """Returns the refusal, if it cannot be read: a note may say where not to go."""
        try:
            self._revision = self._workspace.revision()
        except NavdError as error:
            return str(error)
        return ""

    def _reopen(self, stored: Document) -> None:
        self._revision = self._workspace.revision(pinned) if (pinned := stored.get("workspace")) else Revision()
        errand = _ERRAND.validate_python(stored["errand"]) if stored.get("errand") else None
        self._open(stored["id"], stored["instruction"], stored, stored.get("ask"), errand)
        self._is_held = True
        self._disarms_unless_completed = stored.get("disarm_unless_completed", False)
        self._pause_reason = "The mission was taken up again after a restart."
        self._result_due = time.monotonic() + SETTLE_S

    def _open(
        self,
        mission_id: str,
        instruction: str,
        stored: Document | None = None,
        ask: AskingProfile | None = None,
        errand: Errand | None = None,
    ) -> Mission:
        gc.collect()  # A mission's parts refer to each other, so the last one's maps would linger for hours.
        self._policy.in_shadow = self._shadow is not None
        has_policy = (
            stored["has_policy"] and self._child.config.policy.configured if stored else self._policy.is_offered
        )
        child, robot, policy = self._child, self._shadow or self._robot, self._policy if has_policy else None
        settings = (
            child.config.mission.for_guest(self._guest.knock.bundle)
            if self._guest
            else harnessed(child.config.mission, self._revision)
        )
        settings = settings.for_question(Asking(ask)) if ask else settings.for_errand() if errand else settings
        self._minutes, saved = Minutes(child.journal, stored), stored["mission"] if stored else None
        equipment, shadow = self._outfitter.equip(mission_id, self._revision.skills), self._shadow is not None
        added = (*extensions(settings, equipment), Reader(self._revision, settings), guide(child.config, child.bus))
        mission = Mission(
            mission_id, instruction, settings, robot, policy, self._minutes, saved, shadow, extensions=added
        )
        mission.superseded = tuple(stored.get("superseded", ())) if stored else ()
        self._mission, self._has_policy, self._errand = mission, has_policy, errand and ErrandLink(errand)
        self._pause_reason, self._lines_published = "", None
        self._publish()  # First, so that the recorder has the file open for what follows.
        briefing = mission.briefing()
        opening = briefing.model_dump(exclude={"kind", "so_far", "past_calls"}) | self._drivers()
        child.journal("mission", opening | {"workspace": self._revision.id or None})
        self._link.open_mission(briefing)
        log.info("Mission %s: %r", mission_id, instruction)
        return mission

    def _hear(self, mission: Mission, message: Heard) -> None:
        if isinstance(message, Note):
            self._minutes.hear(message)
        elif isinstance(message, Withdrawal):
            mission.withdraw(message.call_id)
        else:
            mission.call(message)

    def _watch(self, mission: Mission) -> None:
        """Give a mission that has ended or paused its result, once the robot stands still."""
        report, now = self._robot.report(), time.monotonic()
        if report.mode in (Mode.ARMED, Mode.RUNNING) and self._must_disarm(mission):
            self._robot.request(Verb.DISARM)  # Until control shows it, the mission stays open and keeps the next out.
        elif report.mode is Mode.RUNNING:
            if mission.ending:
                self._robot.hold()
        elif not self._pause_reason:
            faults = " ".join(FAULTS[code].message for code in report.faults)
            self._pause_reason = faults or f"The daemon was {'disarmed' if report.mode is Mode.DISARMED else 'paused'}."
            self._result_due, self._paused = now + SETTLE_S, now
        elif self._result_due is None or not report.commanding or now >= self._result_due:
            if mission.ending:
                self._close(mission)
            elif self._result_due is not None and now - self._paused >= CANCEL_FOLLOWS_S:
                self._publish_pause(mission)

    def _must_disarm(self, mission: Mission) -> bool:
        if not mission.ending:
            return False
        return self._is_held or (self._disarms_unless_completed and mission.ending.outcome != "completed")

    def _watch_shadow(self, mission: Mission, shadow: ShadowRobot) -> None:
        shadow.advance()
        if (mode := self._robot.report().mode) is not Mode.DISARMED:
            mission.end("cancelled", f"Shadow mode ended, because the daemon is {mode}.")
        if mission.ending:
            self._close(mission)

    def _publish_pause(self, mission: Mission) -> None:
        self._save(mission, durable=True)
        self._conclude(mission, "stopped", f"{self._pause_reason} The mission is paused, and still open.", "")

    def _close(self, mission: Mission) -> None:
        assert mission.ending
        self._conclude(mission, mission.ending.outcome, mission.ending.reason, mission.ending.report)
        self._child.config.open_mission.unlink(missing_ok=True)
        self._link.close_mission(mission.ending.outcome, mission.ending.reason)
        self._reception.see_out(self._guest)
        self._publish_transcript(mission)
        self._mission = self._shadow = self._guest = self._errand = None
        self._is_held = self._disarms_unless_completed = False

    def _conclude(self, mission: Mission, outcome: str, reason: str, report: str) -> None:
        pose = self._robot.report().pose
        ending = {"outcome": outcome, "reason": reason, "report": report, "pose": pose.document() if pose else None}
        result = self._facts(mission) | self._drivers() | ending
        result = store_result(self._child.config.recordings, mission, result, for_the_file=self._minutes.lines())
        self._results = deque((*(old for old in self._results if old["id"] != mission.id), result), RESULTS_KEPT)
        self._result_due = None
        self._child.journal("mission_result", result)
        log.info("Mission %s %s: %r", mission.id, outcome, reason)

    def _save(self, mission: Mission, *, durable: bool = False) -> None:
        """A shadow mission is never kept: taken up again, it would be a real one. A guest's has lost its line."""
        self._saved = time.monotonic()
        if not (self._shadow or self._guest or mission.ending):
            stored = self._facts(mission) | {"has_policy": self._has_policy, "mission": mission.save()}
            stored |= self._minutes.lines() | {"superseded": mission.superseded}
            stored["disarm_unless_completed"] = self._disarms_unless_completed
            stored["errand"] = self._errand and self._errand.errand
            keeping.keep(self._child.config.open_mission, stored, durable=durable)

    def _facts(self, mission: Mission) -> Document:
        return {
            "id": mission.id,
            "instruction": mission.instruction,
            "ask": mission.asking and mission.asking.profile,
            "corrected": bool(mission.superseded),
            "shadow": self._shadow is not None,
            "walked_m": round(mission.walked_m, 2),
            "policy_steps": mission.policy_steps,
            "guest": self._guest.knock.name if self._guest else None,
            "workspace": self._revision.id or None,
            **self._minutes.totals(),
        }

    def _drivers(self) -> Document:
        identity = self._identity.latest() if self._has_policy else None
        planner = self._guest.knock.name if self._guest else self._link.planner
        return {"planner": planner, "policy": identity.name if identity else None}

    def _publish(self) -> None:
        progress = None
        if mission := self._mission:
            progress = self._facts(mission) | {"activity": mission.activity, "note": self._minutes.note}
            progress["ending"] = mission.ending is not None
            self._publish_transcript(mission)
        link = self._host_link
        trouble = "" if link.is_up(time.monotonic_ns()) else link.trouble
        self._statuses.send(MissionStatus(link.planner, trouble, progress, tuple(self._results), link.round_trip_s))

    def _publish_transcript(self, mission: Mission) -> None:
        transcript = self._minutes.transcript
        if transcript.count != self._lines_published:
            self._lines_published = transcript.count
            self._transcripts.send(Transcript(mission.id, tuple(transcript.lines)))


def run(child: Child) -> None:
    config = child.config
    zone.warm_up()  # For shadow mode's gate.
    Image.preinit()  # Or a mission's first picture would load the codecs, between two heartbeats.
    gc.freeze()  # What those have loaded, too.
    link = dial(config.planner, config.state_dir) if config.planner else dial_local(f"ipc://{child.runtime.link}")
    with contextlib.closing(link):
        host = MissionHost(child, link)
        while child.beat():
            host.step()
        if child.is_leaving_with_daemon():
            host.leave()
