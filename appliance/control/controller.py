"""One control tick: take in stops and requests, run the monitors, settle authority, follow the path, ask the gate.

`Controller` is the whole state and `Inputs` with the grid is all that changes it, so a recording of the two replays
exactly. The daemon and evaluation in virtual time both run this.
"""

import math
from dataclasses import dataclass, field

from appliance.control.follower import Follower, Phase
from appliance.control.gait import Gait
from appliance.control.orders import MAX_PATH_POINTS, Budget, Order, Path, Progress, Report
from appliance.control.ticks import Inputs, Outputs
from appliance.safety import monitors
from appliance.safety.authority import Authority, Stamp
from appliance.safety.commands import Command, Reason, Verdict
from appliance.safety.faults import FAULTS, Code, Kind
from appliance.safety.gate import Gate, Surroundings
from appliance.safety.latch import Latch, Mode
from appliance.terrain.grid import Grid
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import STILL, Pose, Twist, wrap
from firmware_bridge.interfaces import BodyState

LONGEST_RAMP_S = 0.05  # A stalled tick earns no leap in speed.
SHORTEST_STOP_NS = 500_000_000  # A robot that looks at rest may only be about to obey its last command.
NOTHING = Budget(0.0, 0.0, 0.0)


@dataclass
class Controller:
    body: Body
    epoch: int
    latch: Latch = field(default_factory=Latch)
    authority: Authority = field(default_factory=Authority)
    gate: Gate = field(default_factory=Gate)
    protective: monitors.ProtectiveStops = field(default_factory=monitors.ProtectiveStops)
    link: monitors.LinkMonitor = field(default_factory=monitors.LinkMonitor)
    gait: Gait = field(default_factory=Gait)
    order: Order | None = None
    follower: Follower | None = None
    budget: Budget = NOTHING
    commanded: Budget = NOTHING
    measured: Budget = NOTHING
    sent: Twist = STILL
    stopping_since_ns: int | None = None
    ticked_ns: int | None = None

    def tick(self, inputs: Inputs, grid: Grid | None) -> Outputs:
        now = Stamp(self.epoch, inputs.now_ns)
        step_s = 0.0 if self.ticked_ns is None else (now.ns - self.ticked_ns) / 1e9
        self.ticked_ns = now.ns
        step_m = self._sense(inputs.state, step_s)
        if inputs.mandate:
            self._take(inputs.mandate.order, now)

        around = self._surroundings(grid, now.ns)
        present = [*inputs.stops, *self._monitor(grid, around, step_m, now.ns)]
        faults = self._raise(present, now.ns)
        refusals = tuple(self.latch.request(*request, now, (*inputs.stops, *faults)) for request in inputs.requests)
        self.latch.confirm_mark(inputs.marked, self.epoch, now.ns)

        may_move = self.latch.mode is Mode.RUNNING and not faults
        self._settle_authority(may_move, now)
        command = self._follow(min(step_s, LONGEST_RAMP_S))
        verdict = self.gate.judge(command, self.authority.grant, around if may_move else None, self.body, now.ns)
        if self._is_over_budget():
            verdict = Verdict(STILL, Reason.OVER_BUDGET)
        self.sent = verdict.twist
        return Outputs(
            self._speak(Code.ODOMETRY_STALE in present, now.ns), self._report(now, faults, command, verdict), refusals
        )

    def _sense(self, state: BodyState | None, step_s: float) -> float:
        """Take in the body's state, charge the grant for the last step, and return that step's length."""
        before = self.gait.pose
        if state is not None:
            self.gait.update(state, self.body)
        moved = before.relative(self.gait.pose) if before and self.gait.pose else Pose()
        if self.authority.grant:
            self.commanded = self.commanded.plus(step_s, self.sent.speed * step_s, abs(self.sent.yaw_rate) * step_s)
            if not self.gait.at_rest:  # Noise adds up to metres in the end.
                self.measured = self.measured.plus(step_s, abs(moved.x), abs(wrap(moved.yaw)))
        return self.sent.speed * step_s

    def _take(self, order: Order | None, now: Stamp) -> None:
        old = self.order
        if order and (
            order.stamp.epoch != now.epoch or not _is_sound(order) or (old and order.stamp.ns < old.stamp.ns)
        ):
            return
        if old and (order is None or order.holder != old.holder):
            self.authority.revoke(now.ns)
        if not (old and order and (old.holder, old.path_id) == (order.holder, order.path_id)):
            self.follower = None  # Otherwise it carries on, also under a new grant.
        self.order = order
        if order and order.grant:
            self.authority.renew(order.grant, order.stamp, now)

    def _surroundings(self, grid: Grid | None, now_ns: int) -> Surroundings | None:
        if grid is None or self.gait.raw is None or self.gait.pose is None:
            return None
        age_ns = now_ns - min(grid.stamp_ns, self.gait.raw.stamp_ns)
        return Surroundings(grid, self.gait.pose, max(age_ns, 0) / 1e9)

    def _monitor(self, grid: Grid | None, around: Surroundings | None, step_m: float, now_ns: int) -> list[Code]:
        raw = self.gait.raw
        stale = monitors.stale_sensors(raw.stamp_ns if raw else None, grid.stamp_ns if grid else None, now_ns)
        found: list[Code | None] = [*stale]
        if self.authority.has_lapsed(now_ns):
            found.append(Code.GRANT_LAPSED)
        if self.latch.mode is Mode.RUNNING:
            if around and not stale and not self.gait.at_rest:
                found.append(monitors.intrusion(around, self.body, self.gait.twist))
            if self.order:
                found.append(self.link.check(self.order.link_up, step_m, self.body))
        return [code for code in found if code]

    def _raise(self, present: list[Code], now_ns: int) -> tuple[Code, ...]:
        """Latch what latches, and return the protective stops that are set."""
        for code in present:
            if FAULTS[code].kind is Kind.LATCHED:
                if code is Code.ESTOP or self.latch.mode in (Mode.ARMED, Mode.RUNNING):
                    self.stopping_since_ns = now_ns
                self.latch.trip(code, now_ns)
        return self.protective.update([code for code in present if FAULTS[code].kind is Kind.PROTECTIVE], now_ns)

    def _settle_authority(self, may_move: bool, now: Stamp) -> None:
        order = self.order
        if not may_move:
            self.authority.revoke(now.ns)
        elif order and not order.grant and self.authority.claim(order.holder, order.permissions, order.stamp, now):
            self.budget, self.commanded, self.measured = order.budget, NOTHING, NOTHING

    def _follow(self, step_s: float) -> Command | None:
        order, pose = self.order, self.gait.pose
        if not (order and order.grant and order.path and pose):
            return None
        twist = STILL
        if order.grant == self.authority.grant:
            self.follower = self.follower or Follower.begin(order.path, pose)
            twist = self.follower.step(pose, self.sent, self.gait.at_rest, self.body, step_s)
        return Command(order.grant, twist, self.authority.expires_ns)

    def _spent(self) -> Budget:
        return Budget(*map(max, self.commanded, self.measured))

    def _is_over_budget(self) -> bool:
        spent = zip(self._spent(), self.budget, strict=True)
        return self.authority.grant is not None and any(used > allowed for used, allowed in spent)

    def _speak(self, blind: bool, now_ns: int) -> Twist | None:
        """Send motion; after it, or after a stop, send zeros until the robot is seen at rest; then fall silent."""
        if self.sent != STILL:
            self.stopping_since_ns = now_ns
        elif self.stopping_since_ns is None:
            return None
        elif now_ns - self.stopping_since_ns > SHORTEST_STOP_NS and self.gait.at_rest and not blind:
            self.stopping_since_ns = None
        return self.sent

    def _report(self, now: Stamp, faults: tuple[Code, ...], command: Command | None, verdict: Verdict) -> Report:
        if verdict.reason is Reason.OVER_BUDGET:
            progress = Progress.OVER_BUDGET
        elif self.follower is None:
            progress = Progress.IDLE
        else:
            progress = Progress.ARRIVED if self.follower.phase is Phase.ARRIVED else Progress.FOLLOWING
        return Report(
            stamp=now,
            mode=self.latch.mode,
            faults=self.latch.causes + faults,
            version=self.authority.version,
            grant=self.authority.grant,
            pose=self.gait.pose,
            at_rest=self.gait.at_rest,
            path_id=self.order.path_id if self.order else 0,
            progress=progress,
            spent=self._spent(),
            requested=command.twist if command else STILL,
            sent=verdict.twist,
            reason=verdict.reason,
            commanding=self.stopping_since_ns is not None,
        )


def _is_sound(order: Order) -> bool:
    path = order.path or Path()
    numbers = (*order.budget, path.final_yaw or 0.0, path.turn, *(value for point in path.points for value in point))
    return len(path.points) <= MAX_PATH_POINTS and all(map(math.isfinite, numbers))
