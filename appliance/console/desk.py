"""What an operator can ask for. Control has the last word on each request; the checks here exist to explain."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from appliance.config import Config
from appliance.console.archive import Archive
from appliance.console.bodies import NewMission
from appliance.console.calibrator import Calibrator
from appliance.console.crowd import Crowd
from appliance.console.doors import TcpDoor
from appliance.console.events import Events
from appliance.console.governor import Governor
from appliance.console.ledger import Ledger, Unanswered
from appliance.console.live.feed import Feed
from appliance.console.metrics import Metrics
from appliance.console.preflight import Preflight
from appliance.console.registry import Registry
from appliance.console.roles import CALLER
from appliance.console.status import Board
from appliance.console.tokens import Tokens
from appliance.console.viewfinder import Viewfinder
from appliance.console.vouching import Vouching
from appliance.console.wall_clock import WallClock
from appliance.console.wheel import Wheel
from appliance.control import teleop
from appliance.control.ticks import Request
from appliance.errors import InputError, NavdError
from appliance.field.calibration.stored import Calibration
from appliance.field.doctor.check import Blocks
from appliance.field.doctor.robot import stance_text
from appliance.ipc import mailbox, stopping
from appliance.ipc.answers import Spoken
from appliance.ipc.bus import Bus
from appliance.mission.instructions import check_instruction, instruction_flaw
from appliance.mission.ports import Journal
from appliance.planner.engagement import QUESTIONS_REMEDY
from appliance.planner.offline import OfflinePlanner
from appliance.programs.gestures import speech
from appliance.programs.workspace.robot import RobotCurator
from appliance.safety.authority import Stamp
from appliance.safety.cues import Activity
from appliance.safety.faults import FAULTS, Code
from appliance.safety.latch import Verb
from appliance.safety.limits import Profile
from appliance.safety.monitors.platform import readiness
from appliance.sites.presence import require_known
from appliance.topics import channels
from appliance.topics.messages import Document, Errand, MissionRequest
from appliance.topics.mouthpiece import Mouthpiece
from firmware_bridge.interfaces import Posture, Stance

PATIENCE_S = 3.5  # Under the life of a stamp.
POLL_S = 0.02
PROGRESS_S = 0.25
LOWERING_S = 12.0
POSTURE_S = 12.0
VOUCHING_S = 2.5  # After the robot was carried, its floor is mapped anew, which takes a second.

_GOALS = {"stand": (Stance.READY,), "sit": (Stance.SITTING, Stance.LYING)}
_WHAT_NEXT = {
    "starting": ("The robot is not moving.", "Wait until `navd status` shows another state."),
    "disarmed": ("The robot is not moving.", "Run `navd arm`."),
    "armed": ("The robot is not moving.", "Give it a mission with `navd mission TEXT`."),
    "running": ("The robot is on a mission.", "Wait for it, or run `navd cancel`."),
    "paused": ("The robot is not moving.", "Run `navd resume` or `navd cancel`."),
    "latched": ("The robot is stopped.", "When it is safe, run `navd clear`, then `navd arm`."),
}


class Desk:
    def __init__(self, config: Config, bus: Bus, journal: Journal, crowd: Crowd | None = None) -> None:
        self.config = config
        self.closing = asyncio.Event()
        self.writing = asyncio.Lock()  # Verdicts, feedback and tokens are stored one at a time.
        self.tokens = Tokens(config.state_dir)
        self.tcp_door = TcpDoor(config.api, crowd, config.state_dir, self.tokens) if config.api and crowd else None
        self.board = Board(config, bus)
        self.archive = Archive(config.recordings, self.board, bus)
        self.events = Events(self.board, bus)
        self.ledger = Ledger(config.state_dir)
        self.metrics = Metrics(self.board, bus)
        self.viewfinder = Viewfinder(bus)
        self.vouching = Vouching(config.runtime, bus, self.board, self.journal)
        self.calibrator = Calibrator(config, bus)
        self._refitting = asyncio.Lock()  # Arming and a change of calibration never overlap.
        self.governor = Governor(config.state_dir, self.calibrator.body, bus)
        self.preflight = Preflight(config, bus, self.board, self.calibrator)
        self.registry = Registry(config, bus, self.board, self.journal)
        self.feed = Feed(config, bus, self.board, self.governor, self.registry)
        self.wheel = Wheel(bus, self.board, self.journal)
        self._reports, self._limbs = bus.reader(channels.REPORT), bus.reader(channels.LIMBS)
        self._mouthpiece, self._speaking = Mouthpiece(bus, channels.ANNOUNCEMENT), asyncio.Lock()
        self.curator = RobotCurator(config)
        self._wall_clock = WallClock(bus, time.time(), time.monotonic())
        self._runtime = config.runtime
        self._journal = journal
        self._stoppers = ThreadPoolExecutor(4)  # A stop never queues behind other requests' waits.
        self._askers = ThreadPoolExecutor(8)  # Nor does a pause or a disarm queue behind exports and skills' tests.

    def journal(self, topic: str, event: Mapping[str, object]) -> None:
        """Records an event, with the name of the token that caused it."""
        self._journal(topic, {**event, "by": CALLER.get().name})

    def has_date_leapt(self) -> bool:
        return self._wall_clock.has_just_leapt(time.time(), time.monotonic())

    async def stop(self) -> Document:
        if not all(await asyncio.wrap_future(self._stoppers.submit(stopping.stop, [self._runtime]))):
            raise NavdError("The stop was not acknowledged.", "The robot may be moving.", "Use the hand remote.")
        self.journal("operator", {"request": "stop"})
        return self.board.document()

    async def clear(self, stamp: Stamp) -> Document:
        if self.board.state() == "latched":
            await _until(lambda: not ((roster := self.board.roster.latest()) and roster.trips))
            await self._ask("clear", "control", Request(Verb.CLEAR, stamp))
        return self.board.document()

    async def arm(self, stamp: Stamp) -> Document:
        async with self._refitting:
            were_held = self._are_arms_held()
            status = await self._arm(stamp)
        return status | await self._lower_arms(stamp) if were_held else status

    async def _arm(self, stamp: Stamp) -> Document:
        if self.board.state() in ("armed", "paused", "running"):
            return self.board.document()
        if (mission := self.board.mission.open) and mission["shadow"]:
            raise NavdError("Cannot arm during a shadow mission.", remedy="Wait for it, or run `navd cancel`.")
        self.curator.stillness.forbid("arm")
        await _until(lambda: self.board.state() == "latched" or self._has_settled())
        self._require("arm", "disarmed")
        await self._check("arm", Blocks.ARM)
        await self._ask("arm", "control", Request(Verb.ARM, stamp))  # First: a void request vouches for nothing.
        radius_m = await asyncio.to_thread(mailbox.ask, self._runtime.mailbox("lidar"), "vouch", VOUCHING_S)
        if radius_m is None:
            await self.disarm()
            _, message, remedy = FAULTS[Code.LIDAR_STALE]
            raise NavdError(f"Cannot arm. {message}", "The robot is not moving.", remedy)
        if not await _until(lambda: self.board.state() != "disarmed"):
            await self.disarm()
            remedy = "Check that state_dir is writable and its disk is not full."
            raise NavdError("Cannot arm: the armed mark did not reach the disk.", "The robot is not moving.", remedy)
        self._require("arm", "armed", "paused")
        return self.board.document() | {"blind_ring_m": round(radius_m, 2)}

    async def hold_still(self, holder: str) -> Document:
        async with self._refitting:  # So no arming is under way.
            if (state := self.board.state()) in ("armed", "paused", "running"):
                problem = f"Cannot disable motion to reflect: the daemon is {state}."
                raise NavdError(problem, self._doing(), "Run `navd disarm` first.")
            return dict(await asyncio.to_thread(self.curator.hold_still, holder))

    async def disarm(self) -> Document:
        await self._ask("disarm", "control", Request(Verb.DISARM))
        return self.board.document()

    async def disarm_and_lower_arms(self) -> Document:
        """A disarm that cuts a gesture short only freezes it. The next one brings the arms back."""
        were_held = self._are_arms_held()
        status = await self.disarm()
        if not were_held or self.board.state() == "latched":
            return status
        disarmed_ns = time.monotonic_ns()
        await _until(lambda: (report := self._reports.latest()) is not None and report.stamp.ns > disarmed_ns)
        return await self._lower_arms(report.stamp if (report := self._reports.latest()) else None)

    def _are_arms_held(self) -> bool:
        return (limbs := self._limbs.latest()) is not None and limbs.activity is Activity.FROZEN

    async def _lower_arms(self, stamp: Stamp | None) -> Document:
        """It waits a little, so that a `resume` can usually follow at once."""
        await self._ask("lower the arms", "control", Request(Verb.LOWER, stamp))
        await _until(lambda: not self._are_arms_held())
        await _until(
            lambda: (limbs := self._limbs.latest()) is None or limbs.activity is not Activity.LOWERING, LOWERING_S
        )
        return self.board.document()

    async def say(self, text: str) -> Spoken:
        if flaw := instruction_flaw(text):
            raise InputError(f"The text {flaw}.")
        if not (text := speech.speakable(text)):
            raise InputError(speech.LENGTH)
        if not self.config.robot.body.build.has_voice:
            return {"spoken": False, "why": speech.NO_VOICE}
        async with self._speaking:
            self._mouthpiece.say(ticket := time.monotonic_ns(), text)
            self.journal("operator", {"request": "say", "text": text})
            await _until(lambda: self._mouthpiece.answer(ticket) is not None, speech.PATIENCE_S)
            return speech.outcome(self._mouthpiece.answer(ticket))

    async def assume(self, posture: Posture, stamp: Stamp) -> Document:
        def is_there() -> bool:
            condition = self.board.condition.latest()
            return condition is not None and condition.stance in _GOALS[posture]

        if self.board.state() in ("armed", "paused", "running"):
            raise NavdError(f"Cannot {posture} while armed.", remedy="Run `navd disarm` first.")
        self._require(posture, "disarmed")
        if posture == "sit" and (why_not := self.config.robot.entry.why_no_sitting):
            raise NavdError(why_not[0], "The robot stands.", why_not[1])
        if not await _until(self._is_robot_answering):
            _, message, remedy = FAULTS[Code.UNRESPONSIVE]
            condition = self.board.condition.latest()
            stance = stance_text(condition) if condition else Stance.UNKNOWN
            raise NavdError(f"Cannot {posture}. {message}", f"Its stance is {stance}.", remedy)
        self.curator.stillness.forbid(posture)
        if posture == "stand" or not is_there():  # A Go2 that stands idle reads as ready, and has yet to balance.
            await self._ask(posture, "control", Request(Verb(posture), stamp))
        if not await _until(is_there, POSTURE_S):
            stance = self.board.document()["stance"] or "unknown"
            raise Unanswered(f"The robot did not {posture}.", f"Its stance is {stance}.", "Use the hand remote.")
        return self.board.document()

    async def limit(self, profile: Profile) -> Document:
        def check() -> None:
            if self.board.state() == "running" and self.governor.is_faster(profile):
                raise NavdError("Cannot speed up a running mission.", *_WHAT_NEXT["running"])

        await self.governor.choose(profile, check)
        self.journal("operator", {"request": "limits"} | self.governor.document())
        return self.governor.document()

    async def calibrate(self, calibration: Calibration) -> Document:
        async with self._refitting:
            if (state := self.board.state()) != "disarmed":
                remedy = "Run `navd disarm`, or `navd clear` if it is latched."
                raise NavdError(f"Cannot change the calibration: the daemon is {state}.", remedy=remedy)
            await self.calibrator.adopt(calibration, self.governor)
        self.journal("operator", {"request": "calibrate"} | self.calibrator.document())
        return self.calibrator.document()

    async def resume(self, stamp: Stamp) -> Document:
        self._require("resume", "paused")
        await self._ask("resume", "mission", MissionRequest("resume", stamp))
        return self.board.document()

    async def cancel(self, reason: str, mission_id: str | None = None) -> Document:
        if (mission := self.board.mission.open) is None or mission_id not in (None, mission["id"]):
            raise NavdError("Cannot cancel: no mission is open.")
        # Control first: the robot halts even if the mission process is busy or restarting.
        await self._hold()
        await self._ask("cancel", "mission", MissionRequest("cancel", None, mission["id"], reason))
        await _until(lambda: not self.archive.is_open(mission["id"]))
        return self.board.document()

    async def pause(self) -> Document:
        """It halts first, whatever the state, so that a hand or a start on its way is halted too."""
        await self._ask("pause", "control", Request(Verb.HOLD))
        if (mission := self.board.mission.open) is None:
            raise NavdError("Cannot pause: no mission is open.", remedy="To forbid motion, run `navd disarm`.")
        if mission["shadow"]:
            raise NavdError("Cannot pause a shadow mission.", "navd is not driving.", "Run `navd cancel` to end it.")
        await self._ask("pause the mission", "mission", MissionRequest("pause"))  # Only it knows whether it is ending.
        return self.board.document()

    async def correct(self, instruction: str, mission_id: str | None, stamp: Stamp) -> Document:
        check_instruction(instruction, "The mission is unchanged.")
        if (mission := self.board.mission.open) is None or mission_id not in (None, mission["id"]):
            problem = f"Cannot correct: {f'mission {mission_id} is not' if mission_id else 'no mission is'} open."
            raise NavdError(problem, remedy="Start one with `navd mission TEXT`.")
        await self._ask("correct", "mission", MissionRequest("correct", stamp, mission["id"], instruction))
        return self.board.document()

    async def start_mission(self, mission_id: str, new: NewMission) -> Document:
        if new.ask and (self.config.planner is None or self.board.mission.planner == OfflinePlanner.name):
            problem = "Cannot answer a question: the offline planner has no model, and cannot see."
            raise NavdError(problem, self._doing(), QUESTIONS_REMEDY)
        if new.disarm_unless_completed and self.has_date_leapt():  # Nobody attends it, or expects it now.
            problem = "Cannot start a round: the robot's clock has just leapt, so its timer may be off its schedule."
            raise NavdError(problem, self._doing(), "Wait for the next round, or try again in a minute.")
        if new.shadow and self.board.state() == "armed":
            raise NavdError("Cannot start a shadow mission while armed.", remedy="Run `navd disarm` first.")
        self._require("start a mission", "disarmed" if new.shadow else "armed")
        await self._check("start a mission", Blocks.MISSIONS)
        request = MissionRequest(
            "shadow" if new.shadow else "start", new.echo, mission_id, new.instruction, new.disarm_unless_completed
        )
        await self._ask("start a mission", "mission", request._replace(ask=new.ask))
        return self.archive.get(mission_id) or {"id": mission_id}

    async def start_errand(self, mission_id: str, errand: Errand, stamp: Stamp) -> Document:
        self._require("start a mission", "armed")
        await self._check("start a mission", Blocks.MISSIONS, but_for="planner")
        errand = await asyncio.to_thread(require_known, self.registry.presence(), errand)
        await self._ask("start a mission", "mission", MissionRequest("start", stamp, mission_id, errand=errand))
        return self.archive.get(mission_id) or {"id": mission_id}

    async def follow(self, mission_id: str, through_pauses: bool = False) -> AsyncIterator[Document]:
        """The mission's progress, and last its result. A pause has one too, which lingers after a `resume`."""
        lingering = self._result_of(mission_id) if self.board.state() == "running" else None
        running_at = time.monotonic()
        while (progress := self.board.mission.open) and progress["id"] == mission_id:
            result = self._result_of(mission_id)
            running_at = time.monotonic() if self.board.state() == "running" else running_at
            if result and not through_pauses and (result != lingering or time.monotonic() - running_at > PATIENCE_S):
                yield result
                return
            yield progress
            await _until(lambda: self._result_of(mission_id) != result, PROGRESS_S)  # noqa: B023
        if (results := self.board.mission.results) and results[-1]["id"] == mission_id:
            await _until(lambda: self.board.recorded.latest() == mission_id)
        if ended := self.archive.get(mission_id):
            yield ended

    def _result_of(self, mission_id: str) -> Document | None:
        return next((result for result in self.board.mission.results if result["id"] == mission_id), None)

    def _is_robot_answering(self) -> bool:
        return Code.UNRESPONSIVE not in readiness(self.board.condition.latest(), False, time.monotonic_ns())

    def _has_settled(self) -> bool:
        """A fault that is just clearing, or a process that is just restarting, is worth a short wait."""
        roster, report = self.board.roster.latest(), self.board.report
        return (
            bool(roster and report and not (roster.wanting or report.hindrances)) and self.board.state() != "starting"
        )

    async def _check(self, action: str, blocked: Blocks, but_for: str = "") -> None:
        if check := await self.preflight.in_the_way(blocked, but_for):
            raise NavdError(f"Cannot {action}. {check.message}", self._doing(), check.remedy)

    def _require(self, action: str, *states: str) -> None:
        if (state := self.board.state()) not in states:
            causes = [FAULTS[code].message for code in self.board.faults()]
            problem = " ".join([f"Cannot {action}: the daemon is {state}.", *causes])
            raise NavdError(problem, self._doing(), _WHAT_NEXT[state][1])

    def _doing(self) -> str:
        report = self.board.report
        is_steered = report and report.grant and report.grant.holder == teleop.HOLDER
        return "An operator is driving the robot by hand." if is_steered else _WHAT_NEXT[self.board.state()][0]

    async def _hold(self) -> None:
        await self._reply_of("control", Request(Verb.HOLD))

    async def _reply_of(self, process: str, request: object) -> object:
        letter = self._runtime.mailbox(process), request, PATIENCE_S
        return await asyncio.wrap_future(self._askers.submit(mailbox.ask, *letter))

    async def _ask(self, action: str, process: str, request: object) -> None:
        await _until(lambda: not ((roster := self.board.roster.latest()) and process in roster.unready))
        refusal = await self._reply_of(process, request)
        self.journal("operator", {"request": action, "refusal": refusal})
        if refusal is None:
            await self._hold()  # This voids the request's stamp, so that it cannot take effect after all.
            raise Unanswered(f"The {process} process did not answer.", remedy="See `navd status`, or run `navd stop`.")
        if refusal:
            raise NavdError(f"Cannot {action}. {refusal}", self._doing(), "See `navd status`.")


async def _until(condition: Callable[[], bool], patience_s: float = PATIENCE_S) -> bool:
    deadline = time.monotonic() + patience_s
    while not condition():
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(POLL_S)
    return True
