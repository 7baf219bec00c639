"""One body walking in a world: where it truly is, and where its odometry says it is. Plain Python, and light."""

import math
import random
from collections import deque
from typing import NamedTuple

from firmware_bridge.bodies import Body
from firmware_bridge.geometry import STILL, Pose, Twist
from firmware_bridge.interfaces import BodyState, Condition, Stance
from firmware_bridge.sim.protocol import CENTRED
from sim_shim.errors import WorldError
from sim_shim.footing import Footing, find_footing
from sim_shim.gait import Gait
from sim_shim.hardware import HARDWARE
from sim_shim.trunk import Trunk
from sim_shim.worlds import World

START_NS = 1_000_000_000
MAX_STEP_NS = 5_000_000
SETTLING_S = 0.08  # The trunk follows the ground under the feet with this time constant.
RELEASE_M = 0.03  # One touch lasts until the body is this far clear.
DRIFT = 0.01
HEADING_WANDER = math.radians(0.05)  # Per square root of a metre walked.
TILT_NOISE = math.radians(0.05)
TWIST_NOISE = 0.003
FULL_STICK = Twist(1.0, 0.5, 1.5)


class Moment(NamedTuple):
    """The truth about the swaying base, and what the robot measured of it."""

    pose: Pose
    height_m: float
    roll: float
    pitch: float
    swing: float
    state: BodyState


class Odometry:
    """Dead reckoning that misjudges every distance and every turn by 1%, each way as the seed has it."""

    def __init__(self, draw: random.Random) -> None:
        self._draw = draw
        self._distance_scale = 1 + draw.choice((-DRIFT, DRIFT))
        self._turn_scale = 1 + draw.choice((-DRIFT, DRIFT))
        self.pose = Pose()

    def add(self, step: Pose) -> None:
        wander = self._draw.gauss(0, HEADING_WANDER * math.hypot(step.x, step.y) ** 0.5)
        scale = self._distance_scale
        self.pose = self.pose.compose(Pose(step.x * scale, step.y * scale, step.yaw * self._turn_scale + wander))


class Walker:
    def __init__(self, world: World, body: Body, start: Pose | None = None, seed: int = 0) -> None:
        self.world = world
        self.body = body
        self.now_ns = START_NS
        self.true_pose = world.start if start is None else start  # The centre line, without the sway.
        self.contacts = 0
        self.sticks = CENTRED  # Of the hand remote. Off centre, they drive the robot, and commands do not.
        self._stick_ns = 0
        self._hardware = HARDWARE[body.name]
        self._trunk = Trunk()
        self._draw = random.Random(seed)
        self._gait = Gait(body)
        self._odometry = Odometry(self._draw)
        self._footing = _first_footing(world, body, self.true_pose)
        self._first_level_m = self._footing.level_m
        self._ground = self._footing.level_m, self._footing.roll, self._footing.pitch
        self._swing = 0.0
        self._in_touch = False
        self._battery = 0.95
        self._sweep_ns = round(1e9 / body.lidar_rate_hz)
        self._sweep_due_ns = START_NS + self._sweep_ns
        self._moments = deque([self._measure(STILL)])

    @property
    def moment(self) -> Moment:
        return self._moments[-1]

    @property
    def speed(self) -> float:
        return self._gait.twist.speed

    def condition(self) -> Condition:
        stance = self._trunk.stance
        return Condition(self.now_ns, stance, stance.value, True, self._stick_ns, hottest_motor_c=self._trunk.motor_c)

    def assume(self, stance: Stance) -> None:
        self._trunk.assume(stance)
        if not self._trunk.can_walk:
            self._gait.forget()

    def command(self, twist: Twist, hold_s: float | None = None) -> None:
        """Like a real robot, this knows nothing of navd's speed limits, and does not say when it ignores a command."""
        if not twist.is_finite():
            raise ValueError(f"The robot was sent {twist}.")
        if self._trunk.can_walk and self.sticks == CENTRED:
            self._gait.command(twist, self.now_ns, hold_s)

    def advance_to(self, until_ns: int) -> None:
        while self.now_ns < until_ns:
            step_ns = min(MAX_STEP_NS, until_ns - self.now_ns)
            self.now_ns += step_ns
            self._moments.append(self._measure(self._walk(step_ns / 1e9)))
            while self._moments[1].state.stamp_ns <= self.now_ns - self._sweep_ns:
                self._moments.popleft()

    def finished_sweep(self) -> list[Moment] | None:
        """The moments of the LiDAR's newest sweep, once each period."""
        if self.now_ns < self._sweep_due_ns:
            return None
        self._sweep_due_ns += ((self.now_ns - self._sweep_due_ns) // self._sweep_ns + 1) * self._sweep_ns
        return list(self._moments)

    def change_world(self, world: World) -> None:
        self.world = world
        self._footing = self._footing_at(self.true_pose, self._swing)
        self._count_touch(self._footing.touching)

    def _walk(self, seconds: float) -> Twist:
        """Returns the velocity of the swaying base."""
        if self.sticks != CENTRED:
            self._stick_ns = self.now_ns
            if self._trunk.can_walk:
                wanted = Twist(*(tilt * full for tilt, full in zip(self.sticks, FULL_STICK, strict=True)))
                self._gait.command(wanted, self.now_ns, hold_s=2 * MAX_STEP_NS / 1e9)
        self._gait.advance(seconds, self.now_ns)
        self._trunk.advance(seconds, self._gait.stepping)
        load = 1.0 if self._gait.stepping else 0.5
        self._battery = max(0.0, self._battery - load * seconds / self._hardware.endurance_s)
        twist = self._try_step(seconds) if self._gait.stepping or self._swing else STILL
        blend = 1 - math.exp(-seconds / SETTLING_S)
        (level_m, roll, pitch), ground = self._ground, self._footing
        self._ground = (
            level_m + blend * (ground.level_m - level_m),
            roll + blend * (ground.roll - roll),
            pitch + blend * (ground.pitch - pitch),
        )
        return twist

    def _try_step(self, seconds: float) -> Twist:
        twist = self._gait.twist
        # A sway that was held up by a wall rejoins the stride no faster than a stride can move it.
        most = 1.1 * math.tau * seconds / self.body.stride_s
        swing = max(self._swing - most, min(self._swing + most, self._gait.swing))
        step = Pose().advanced(twist, seconds)
        pose = self.true_pose.compose(step)
        footing = self._footing_at(pose, swing)
        self._count_touch(footing.touching)
        # Out of something that was placed on it, the body may still move.
        if footing.over_drop or footing.intrusion_m > self._footing.intrusion_m + 1e-9 * self._footing.touching:
            self._gait.stall()
            return STILL
        sway_mps = (swing - self._swing) * self._hardware.sway_m / seconds
        self.true_pose, self._swing, self._footing = pose, swing, footing
        self._odometry.add(step)
        return Twist(twist.vx, twist.vy + sway_mps, twist.yaw_rate)

    def _count_touch(self, touching: bool) -> None:
        if touching and not self._in_touch:
            self.contacts += 1
            self._in_touch = True
        elif self._in_touch and not touching:
            self._in_touch = self._footing_at(self.true_pose, self._swing, RELEASE_M).touching

    def _footing_at(self, pose: Pose, swing: float, margin_m: float = 0.0) -> Footing:
        return find_footing(self.world, self.body, self._swayed(pose, swing), self._footing.floor_m, margin_m)

    def _swayed(self, pose: Pose, swing: float) -> Pose:
        return pose.compose(Pose(0.0, swing * self._hardware.sway_m))

    def _measure(self, twist: Twist) -> Moment:
        noisy = self._draw.gauss
        level_m, roll, pitch = self._ground
        roll += self._trunk.roll - self._swing * self._hardware.sway_roll  # The body leans the way it sways.
        height_m = level_m + self.body.base_height_m * self._trunk.height_share
        state = BodyState(
            self.now_ns,
            self._swayed(self._odometry.pose, self._swing),
            Twist(*(noisy(axis, TWIST_NOISE) for axis in twist)),
            height_m - self._first_level_m,
            noisy(roll, TILT_NOISE),
            noisy(pitch, TILT_NOISE),
            self._battery,
        )
        return Moment(self._swayed(self.true_pose, self._swing), height_m, roll, pitch, self._swing, state)


def _first_footing(world: World, body: Body, start: Pose) -> Footing:
    if not all(abs(number) < 1e6 for number in start):
        raise WorldError("The start must be three finite numbers, each under a million.")
    where = f"The start ({start.x:g}, {start.y:g}) in {world.name}"
    advice = f"There is room at ({world.start.x:.2f}, {world.start.y:.2f})."
    floor_m = world.floor_height(start.x, start.y, body.max_step_m)
    if floor_m == -math.inf:
        raise WorldError(f"{where} has no floor: it is outside the free space. {advice}")
    footing = find_footing(world, body, start, floor_m)
    if footing.touching:
        problem = "inside an obstacle" if footing.intrusion_m else "over a drop"
        raise WorldError(f"{where} puts the {body.name} {problem}. {advice}")
    return footing
