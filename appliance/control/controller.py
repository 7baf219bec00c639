"""One control tick: take in stops and requests, run the monitors, settle authority, follow the path, ask the gate.

`Controller` is the whole state and `Inputs` with the grid is all that changes it, so a recording of the two replays
exactly. The daemon, shadow mode and evaluation in virtual time all run this.
"""

from dataclasses import dataclass, field

from appliance.control.follower import Follower, Phase
from appliance.control.lookout import Lookout
from appliance.control.orders import Budget, Order, Progress, Report
from appliance.control.teleop import HOLDER, PERMISSIONS, PRESS_BUDGET, Teleop
from appliance.control.ticks import Inputs, Outputs, Request
from appliance.control.voice import Voice
from appliance.safety.authority import Action, Authority, Stamp
from appliance.safety.commands import Command, Reason, Verdict, refusal
from appliance.safety.cues import Activity, Cue
from appliance.safety.faults import FAULTS, Code, Kind
from appliance.safety.fence import Fence
from appliance.safety.gate import Gate, Surroundings
from appliance.safety.gestures import GestureGate
from appliance.safety.keep_out import KeepOut
from appliance.safety.latch import FREEZES_ARMS, Latch, Mode, Verb
from appliance.safety.monitors import obedience, sensors
from appliance.safety.monitors.link import LinkMonitor
from appliance.safety.protective import ProtectiveStops
from appliance.terrain.grid import Grid
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import STILL, Pose, Twist
from firmware_bridge.interfaces import Posture

LONGEST_RAMP_S = 0.05  # A stalled tick earns no leap in speed.
NOTHING = Budget(0.0, 0.0, 0.0)

_BLINDING = {Code.ODOMETRY_STALE, Code.ODOMETRY_FROZEN}
_POSTURES: dict[Verb, Posture] = {Verb.STAND: "stand", Verb.SIT: "sit"}
_HOLDING = {reason: Code(reason) for reason in (Reason.STAIRS, Reason.GEOFENCE, Reason.KEEP_OUT, Reason.ZONES_UNPLACED)}


@dataclass
class Controller:
    body: Body
    epoch: int
    fence: Fence | None = None
    shadow: bool = False  # A person drives, and what this controller sends reaches no robot.
    latch: Latch = field(default_factory=Latch)
    authority: Authority = field(default_factory=Authority)
    lookout: Lookout = field(default_factory=Lookout)
    link: LinkMonitor = field(default_factory=LinkMonitor)
    protective: ProtectiveStops = field(default_factory=ProtectiveStops)
    gate: Gate = field(default_factory=Gate)
    keep_out: KeepOut = field(default_factory=KeepOut)
    gestures: GestureGate = field(default_factory=GestureGate)
    voice: Voice = field(default_factory=Voice)
    teleop: Teleop = field(default_factory=Teleop)
    order: Order | None = None
    follower: Follower | None = None
    budget: Budget = NOTHING
    commanded: Budget = NOTHING
    measured: Budget = NOTHING
    sent: Twist = STILL
    ticked_ns: int | None = None

    def tick(self, inputs: Inputs, grid: Grid | None) -> Outputs:
        now = Stamp(self.epoch, inputs.now_ns)
        step_s = 0.0 if self.ticked_ns is None else (now.ns - self.ticked_ns) / 1e9
        self.ticked_ns = now.ns

        # Listen.
        self.body = inputs.limits.on(self.body) if inputs.limits else self.body
        self.fence = inputs.fence or self.fence
        self.keep_out = inputs.keep_out or self.keep_out
        self.gestures.hear(inputs.limbs, self.body, now.ns)
        self._charge(self.lookout.sense(inputs, self.body, self.sent != STILL and not self.shadow, step_s), step_s)
        if inputs.mandate:
            self._take(inputs.mandate.order, now)

        # Stops come before requests, so that none undoes a stop of the same tick.
        around = self.lookout.surroundings(grid, now.ns)
        found, raised = self._monitor(inputs.stops, grid, around, step_s, now.ns)
        faults = self._raise(raised, now.ns)
        hindrances = tuple(code for code in dict.fromkeys((*found, *faults)) if FAULTS[code].kind is not Kind.ADVISORY)
        refusals = tuple(self._answer(request, now, hindrances, around) for request in inputs.requests)
        self.latch.confirm_mark(inputs.marked, self.epoch, now.ns)

        # The holder proposes, and the gate disposes.
        may_move = self.latch.mode is Mode.RUNNING and not faults
        may_steer = self.latch.mode is Mode.ARMED and not faults  # So a mission and a hand never compete.
        self.teleop.step(inputs.steering, may_steer, self.latch.halted_ns, now)
        self._settle_authority(may_move, now)
        command = self._follow(min(step_s, LONGEST_RAMP_S))
        verdict = self._judge(command, around if may_move or self.teleop.held else None, now.ns)
        cue, verdict = self._cue(verdict, None if any(code in FREEZES_ARMS for code in hindrances) else around, now.ns)
        self.sent = verdict.twist

        # Speak, to the robot and to the other processes.
        was_stopping = self.voice.is_speaking
        blind = not _BLINDING.isdisjoint(found)
        twist = self.voice.say(self.sent, self.lookout.gait.at_rest, blind, Code.TAKEOVER in found, now.ns)
        granted = [request.verb for request, why in zip(inputs.requests, refusals, strict=True) if not why]
        report = self._report(now, faults, found, hindrances, command, verdict)
        posture = self._posture(granted, was_stopping and not self.voice.is_speaking)
        return Outputs(twist, report, refusals, posture, cue)

    def _charge(self, moved: Pose, step_s: float) -> None:
        """Charge the grant for the last tick."""
        if self.authority.grant:
            self.commanded = self.commanded.plus(step_s, self.sent.speed * step_s, abs(self.sent.yaw_rate) * step_s)
            if not self.lookout.gait.at_rest:  # Noise adds up to metres in the end.
                self.measured = self.measured.plus(step_s, abs(moved.x), abs(moved.yaw))

    def _take(self, order: Order | None, now: Stamp) -> None:
        old = self.order
        if order and (order.stamp.epoch != now.epoch or not order.is_sound() or (old and order.stamp < old.stamp)):
            return
        if old and (order is None or order.holder != old.holder) and not self.teleop.held:
            self.authority.revoke(now.ns)
        if not (old and order and (old.holder, old.path_id) == (order.holder, order.path_id)):
            self.follower = None  # Otherwise it carries on, also under a new grant.
        self.order = order
        if order and order.grant:
            self.authority.renew(order.grant, order.stamp, now)

    def _monitor(
        self, stops: tuple[Code, ...], grid: Grid | None, around: Surroundings | None, step_s: float, now_ns: int
    ) -> tuple[list[Code], list[Code]]:
        """All that is wrong, and the part of it that is a fault. The rest only stands in the way of arming."""
        lookout, body, armed = self.lookout, self.body, self.latch.is_armed
        senses = lookout.senses(grid, body, now_ns)
        always = [*stops, *senses, Code.GRANT_LAPSED if self.authority.has_lapsed(now_ns) else None]
        always.append(Code.TELEOP_LOST if self.teleop.has_fallen_silent(Stamp(self.epoch, now_ns)) else None)
        is_running = self.latch.mode is Mode.RUNNING
        if (is_running or self.teleop.held) and around and not senses and not lookout.gait.at_rest:
            always.append(sensors.intrusion(around, body, lookout.gait.twist))
        if is_running and self.order:
            step_m = self.sent.speed * step_s
            unheard_s = self.order.unheard_s + (now_ns - self.order.stamp.ns) / 1e9
            always.append(self.link.check(unheard_s, step_m, body, self.order.retreating))
        in_charge: list[Code | None] = []
        if not self.shadow:
            in_charge += [*lookout.health(now_ns), *lookout.conduct(body, armed, now_ns)]
            in_charge.append(obedience.runaway(self.voice.stopping_s(now_ns), lookout.gait.twist, body))
        found = self.gestures.amend([code for code in always + in_charge if code], lookout.condition, now_ns)
        return found, found if armed or self.voice.is_speaking else [code for code in always if code]

    def _raise(self, present: list[Code], now_ns: int) -> tuple[Code, ...]:
        """Latch what latches, and return the protective stops that are set."""
        for code in present:
            if FAULTS[code].kind is Kind.LATCHED:
                is_press = code is Code.ESTOP or (code is Code.WIRED_ESTOP and code not in self.latch.causes)
                if is_press or self.latch.is_armed:
                    self.voice.begin_stop(now_ns)
                self.latch.trip(code, now_ns)
        return self.protective.update([code for code in present if FAULTS[code].kind is Kind.PROTECTIVE], now_ns)

    def _answer(self, request: Request, now: Stamp, hindrances: tuple[Code, ...], around: Surroundings | None) -> str:
        if request.verb is Verb.RUN and self.teleop.held:
            return "An operator is driving by hand."
        must_get_up = request.verb is Verb.STAND and self.gestures.limbs.activity is Activity.FROZEN  # To lower them.
        if request.verb in (Verb.RUN, Verb.STAND, Verb.SIT) and not must_get_up and (why := self.gestures.hindrance):
            return why
        why = self.latch.request(*request, now, hindrances)
        if request.verb is Verb.LOWER and not why:
            return self.gestures.begin_lowering(around, self.lookout.gait.at_rest, now.ns)
        return why

    def _settle_authority(self, may_move: bool, now: Stamp) -> None:
        order = self.order
        if held := self.teleop.held:
            if self.authority.grant:
                self.authority.renew(self.authority.grant, held.stamp, now)
            elif self.authority.claim(HOLDER, PERMISSIONS, held.stamp, now):
                self.budget, self.commanded, self.measured = PRESS_BUDGET, NOTHING, NOTHING
        elif not may_move:
            self.authority.revoke(now.ns)
        elif order and not order.grant and self.authority.claim(order.holder, order.permissions, order.stamp, now):
            self.budget, self.commanded, self.measured = order.budget, NOTHING, NOTHING

    def _follow(self, step_s: float) -> Command | None:
        order, gait = self.order, self.lookout.gait
        if self.teleop.held:
            return self.teleop.command(self.authority.grant, self.sent, self.body, step_s)
        if not (order and order.grant and order.path and gait.pose):
            return None
        twist = STILL
        if order.grant == self.authority.grant:
            self.follower = self.follower or Follower.begin(order.path, gait.pose)
            twist = self.follower.step(gait.pose, self.sent, gait.at_rest, self.body, step_s)
        return Command(order.grant, twist, self.authority.expires_ns)

    def _judge(self, command: Command | None, around: Surroundings | None, now_ns: int) -> Verdict:
        verdict = self.gate.judge(command, self.authority.grant, around, self.body, now_ns)
        spent = zip(self._spent(), self.budget, strict=True)
        if self.authority.grant and any(used > allowed for used, allowed in spent):
            return Verdict(STILL, Reason.OVER_BUDGET)
        if around and (grant := self.authority.grant):
            odometry, by_hand = (self.epoch, self.lookout.odometry.frame), bool(self.teleop.held)
            is_leaving = Action.LEAVE_ZONE in grant.permissions
            verdict = self.keep_out.restrain(verdict, around.pose, odometry, self.body, by_hand, is_leaving)
        return self.fence.restrain(verdict, around.pose, self.body) if self.fence and around else verdict

    def _cue(self, legs: Verdict, around: Surroundings | None, now_ns: int) -> tuple[Cue | None, Verdict]:
        """Arms and legs never move together. `around` is None while anything is amiss."""
        order, is_still = self.order, self.lookout.gait.at_rest and self.sent == STILL
        if order and order.act and order.grant and around and legs.reason is Reason.IDLE:
            if reason := refusal(Command(order.grant, STILL, self.authority.expires_ns), self.authority.grant, now_ns):
                return None, Verdict(STILL, reason)
            cue, reason = self.gestures.judge(order.act, order.grant, around, is_still)
            return cue, Verdict(STILL, reason)
        if not self.gestures.hindrance:
            return None, legs
        cue = self.gestures.lower(around, is_still, self.latch.halted_ns)
        return cue, legs if legs.twist == STILL else Verdict(STILL, Reason.GESTURING)

    def _spent(self) -> Budget:
        return Budget(*map(max, self.commanded, self.measured))

    def _posture(self, granted: list[Verb], stop_has_ended: bool) -> Posture | None:
        """Unasked, the robot only gets down, and only when an empty battery is all that stopped it."""
        if stop_has_ended and self.latch.causes == (Code.BATTERY_CRITICAL,):
            return "sit"
        return next((_POSTURES[verb] for verb in granted if verb in _POSTURES), None)

    def _report(
        self,
        now: Stamp,
        faults: tuple[Code, ...],
        found: list[Code],
        hindrances: tuple[Code, ...],
        command: Command | None,
        verdict: Verdict,
    ) -> Report:
        if verdict.reason is Reason.OVER_BUDGET:
            progress = Progress.OVER_BUDGET
        elif self.follower is None:
            progress = Progress.IDLE
        else:
            progress = Progress.ARRIVED if self.follower.phase is Phase.ARRIVED else Progress.FOLLOWING
        advisories = [code for code in found if FAULTS[code].kind is Kind.ADVISORY]
        if verdict.twist == STILL and verdict.reason in _HOLDING:
            advisories.append(_HOLDING[verdict.reason])
        return Report(
            stamp=now,
            mode=self.latch.mode,
            faults=self.latch.causes + faults,
            version=self.authority.version,
            grant=self.authority.grant,
            pose=self.lookout.gait.pose,
            at_rest=self.lookout.gait.at_rest,
            path_id=self.order.path_id if self.order else 0,
            progress=progress,
            spent=self._spent(),
            requested=command.twist if command else STILL,
            sent=verdict.twist,
            reason=verdict.reason,
            commanding=self.voice.is_speaking,
            frame=self.lookout.odometry.frame,
            advisories=tuple(advisories),
            hindrances=hindrances,
        )
