"""The simulated robot: a walker with its firmware, its battery and its faults. It has no clock and casts no ray."""

import math
import random
from collections import deque

from firmware_bridge.bodies import Body
from firmware_bridge.geometry import STILL, Pose, Twist, wrap
from firmware_bridge.interfaces import BodyState, Condition, Stance
from firmware_bridge.registration import displaced
from firmware_bridge.sim import faults
from firmware_bridge.sim.protocol import CENTRED, Sticks
from sim_shim.arms import Arms
from sim_shim.errors import WorldError
from sim_shim.footing import footing_to_start
from sim_shim.hardware import HARDWARE
from sim_shim.mishaps import Mishaps
from sim_shim.odometry import Odometry
from sim_shim.props import Placing, place
from sim_shim.rig import STOCK, Rig
from sim_shim.stage import Stage
from sim_shim.trunk import Trunk
from sim_shim.truth import USUAL_NOISE, Exposure, Moment, Scan, Staging
from sim_shim.walker import Walker
from sim_shim.worlds import World

START_NS = 1_000_000_000
MAX_STEP_NS = 5_000_000
RESTAGE_NS = 25_000_000  # A person who crosses moves in steps of about 3 cm.
HELD_S = 0.0125  # A command that is given again at each step lasts at least this long: any step of real time.
MAX_MISHAPS = 100
RIVAL_PERIOD_NS = 50_000_000
FULL_STICK = Twist(1.0, 0.5, 1.5)
TILT_NOISE = math.radians(0.05)
TWIST_NOISE = 0.003


class Robot:
    def __init__(self, world: World, body: Body, start: Pose | None = None, seed: int = 0, rig: Rig = STOCK) -> None:
        self.world = world
        self.body = body
        self.now_ns = START_NS
        self.mishaps = Mishaps()
        self.arms = Arms(body)
        self.expressed: deque[str | int] = deque(maxlen=16)
        self._start = world.start if start is None else start
        self._hardware = HARDWARE[body.name]
        self._mount = rig.lidar_mount(body)
        self._draw = random.Random(seed)
        stage = Stage(world)
        self._walker = Walker(stage, body, self._start, footing_to_start(world, stage, body, self._start))
        self._trunk = Trunk()
        self._odometry = Odometry(self._draw, self.mishaps)
        self._zero_level_m = self._walker.level_m
        self._battery = 0.95
        self._last_move = STILL
        self._stick_ns = self._rival_ns = 0
        self._placings: dict[str, Placing] = {}
        self._stagings = deque([Staging(0, ())])
        self._sweep_ns = round(1e9 / body.lidar_rate_hz)
        self._sweep_due_ns = START_NS + self._sweep_ns
        self._moments = deque([self._measure()])
        self.told_state = self._odometry.told(self._moments[-1].state)

    @property
    def true_pose(self) -> Pose:
        """The centre line, without the sway."""
        return self._walker.pose

    @property
    def floor_m(self) -> float:
        return self._walker.footing.floor_m

    @property
    def true_twist(self) -> Twist:
        return self._walker.gait.twist

    @property
    def speed(self) -> float:
        return self.true_twist.speed

    @property
    def contacts(self) -> int:
        return self._walker.contacts

    @property
    def sticks(self) -> Sticks:
        remote = self.mishaps.of(faults.Remote)
        return Sticks(remote.forward, remote.left, remote.turn_left) if remote else CENTRED

    def condition(self) -> Condition:
        stance, motor_c = self._trunk.stance, self._trunk.motor_c
        if self.arms.is_performing and self.body.build.gestures_with_legs and stance is Stance.READY:
            stance = Stance.BUSY
        events = self._stick_ns, self._rival_ns
        return Condition(self.now_ns, stance, stance.value, True, *events, False, motor_c, self.arms.joints)

    def express(self, what: str | int) -> None:
        """Speech, or the code of a built-in gesture."""
        self.expressed.append(what)
        if isinstance(what, int) and self._trunk.can_walk:
            self.arms.perform()

    def command(self, twist: Twist, hold_s: float | None = None) -> None:
        """Like a real robot, this knows nothing of navd's speed limits, and does not say when it ignores a command."""
        if not twist.is_finite():
            raise ValueError(f"The robot was sent {twist}.")
        unheard = self.body.ignores(twist) and self.mishaps.of(faults.IgnoredZeros)
        if self._trunk.can_walk and self.sticks == CENTRED and not unheard:
            self._last_move = twist
            self._walker.gait.command(twist, self.now_ns, hold_s)

    def assume(self, stance: Stance) -> None:
        self._trunk.assume(stance)
        if not self._trunk.can_walk:
            self._forget_commands()

    def advance_to(self, until_ns: int, longest_step_ns: int = MAX_STEP_NS) -> None:
        while self.now_ns < until_ns:
            step_ns = min(longest_step_ns, until_ns - self.now_ns)
            self.now_ns += step_ns
            self._step(step_ns / 1e9)

    def finished_scan(self) -> Scan | None:
        """The LiDAR's newest sweep, once each period."""
        if self.now_ns < self._sweep_due_ns:
            return None
        self._sweep_due_ns += ((self.now_ns - self._sweep_due_ns) // self._sweep_ns + 1) * self._sweep_ns
        return None if self.mishaps.of(faults.LidarSilent) else self.scan()

    def scan(self) -> Scan:
        of, mount = self.mishaps.of, self._mount
        if bump := of(faults.LidarBumped):
            roll, pitch, yaw = map(math.radians, (bump.roll_deg, bump.pitch_deg, bump.yaw_deg))
            mount = displaced(mount, (roll, pitch, yaw))
        lost_share = 1.0 if of(faults.LidarEmpty) else dropout.share if (dropout := of(faults.LidarDropout)) else 0.0
        noise, frozen = of(faults.LidarNoise) or USUAL_NOISE, bool(of(faults.LidarFrozen))
        return Scan(list(self._moments), list(self._stagings), mount, noise, lost_share, frozen, self.arms.raised)

    def exposure(self) -> Exposure:
        return Exposure(self._moments[-1], self._stagings[-1].props)

    def inject(self, fault: faults.Fault) -> None:
        """Raises WorldError, and changes nothing, if it cannot be done."""
        match fault:
            case faults.Lasting():
                self._begin(fault)
            case faults.Clear():
                for name in [fault.name] if fault.name else [*self.mishaps.names, *self._placings]:
                    self._end(name)
            case faults.OdometryJump():
                leap = Pose(fault.ahead_m, fault.left_m, math.radians(fault.yaw_deg))
                self._odometry.pose = self._odometry.pose.compose(leap)
            case faults.OdometryReset():
                self._odometry.pose, self._zero_level_m = Pose(), self._walker.level_m
            case faults.Fall():
                self._trunk.fall()
                self._forget_commands()
            case faults.SetStance():
                self.assume(fault.to)
            case faults.Battery():
                self._battery = fault.charge
            case faults.Heat():
                self._trunk.motor_c = fault.celsius
            case faults.PutBack():
                self._put_back(pose_of(fault.at) if fault.at else self._start)

    def set_prop(self, name: str, placing: Placing | None) -> None:
        if placing:
            self._placings[name] = placing
        elif not self._placings.pop(name, None):
            return
        self._restage()

    def _begin(self, fault: faults.Lasting) -> None:
        if len({*self.mishaps.names, fault.name or fault.kind}) > MAX_MISHAPS:
            raise WorldError(f"At most {MAX_MISHAPS} faults can be in force. Clear some first.")
        placing = None
        if isinstance(fault, faults.Scenery):
            frame = pose_of(fault.at) if fault.at else self.true_pose.compose(Pose(self.body.length_m / 2))
            placing = place(fault, frame, self._walker.footing.floor_m, self.now_ns)
        elif isinstance(fault, faults.IgnoredZeros) and self.true_twist == STILL:
            self._last_move = STILL  # A move that ran out long ago does not come back.
        self.set_prop(self.mishaps.begin(fault, self.now_ns), placing)

    def _end(self, name: str) -> None:
        self.mishaps.end(name)
        self.set_prop(name, None)

    def _restage(self) -> None:
        props = tuple(placing.at(self.now_ns) for placing in self._placings.values())
        self._stagings.append(Staging(self.now_ns, props))
        self._walker.change_stage(Stage(self.world, props))

    def _put_back(self, mark: Pose) -> None:
        footing = footing_to_start(self.world, self._walker.stage, self.body, mark)
        self._odometry.pose = self._odometry.pose.compose(self.true_pose.relative(mark))
        self._walker.set_down(mark, footing)
        self._trunk, self._last_move, self.arms = Trunk(self._trunk.motor_c), STILL, Arms(self.body)
        self._moments = deque([self._measure()])  # No ray of the next sweep leaves from on the way.

    def _forget_commands(self) -> None:
        self._last_move = STILL
        self._walker.gait.forget()

    def _step(self, seconds: float) -> None:
        self._heed_others(seconds)
        if step := self._walker.walk(seconds, self.now_ns):
            self._odometry.add(step)
        self._odometry.creep(seconds)
        stepping = self._walker.gait.stepping
        self._trunk.advance(seconds, stepping)
        self.arms.advance(seconds)
        self._battery = max(0.0, self._battery - (1.0 if stepping else 0.5) * seconds / self._hardware.endurance_s)
        for name in self.mishaps.run_out(self.now_ns):
            self._end(name)
        staged_ns = self._stagings[-1].since_ns
        if self.now_ns - staged_ns >= RESTAGE_NS and any(p.settles_ns > staged_ns for p in self._placings.values()):
            self._restage()

        self._moments.append(self._measure())
        self.told_state = self._odometry.told(self._moments[-1].state)
        swept_since_ns = self.now_ns - self._sweep_ns
        while self._moments[1].state.stamp_ns <= swept_since_ns:
            self._moments.popleft()
        while len(self._stagings) > 1 and self._stagings[1].since_ns <= swept_since_ns:
            self._stagings.popleft()

    def _heed_others(self, step_s: float) -> None:
        """The hand remote outranks everything else that drives the robot."""
        held = None
        if (sticks := self.sticks) != CENTRED:
            self._stick_ns, self._last_move = self.now_ns, STILL
            held = Twist(*(tilt * full for tilt, full in zip(sticks, FULL_STICK, strict=True)))
        elif self.mishaps.of(faults.IgnoredZeros):
            held = self._last_move
        if held and self._trunk.can_walk:
            self._walker.gait.command(held, self.now_ns, max(2 * step_s, HELD_S))
        if (rival := self.mishaps.of(faults.Rival)) and self.now_ns - self._rival_ns >= RIVAL_PERIOD_NS:
            self._rival_ns = self.now_ns
            self.command(Twist(rival.forward_mps))

    def _measure(self) -> Moment:
        walker, noisy = self._walker, self._draw.gauss
        roll = walker.roll + self._trunk.roll - walker.swing * self._hardware.sway_roll  # It leans the way it sways.
        height_m = walker.level_m + self.body.base_height_m * self._trunk.height_share
        sag = self.mishaps.of(faults.BatterySag)
        state = BodyState(
            self.now_ns,
            walker.swayed(self._odometry.pose),
            Twist(*[noisy(axis, TWIST_NOISE) for axis in walker.twist]),
            height_m - self._zero_level_m,
            noisy(roll, TILT_NOISE),
            noisy(walker.pitch, TILT_NOISE),
            max(0.0, self._battery - sag.by) if sag and walker.gait.stepping else self._battery,
        )
        measured = self._odometry.measured(state)
        return Moment(walker.swayed(walker.pose), height_m, roll, walker.pitch, walker.swing, measured)


def pose_of(mark: faults.Mark) -> Pose:
    x, y, yaw_deg = mark
    return Pose(x, y, wrap(math.radians(yaw_deg)))
