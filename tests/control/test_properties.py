"""The real holder, controller, relay and watchdog custody, joined by channels that lose, delay and repeat.

The judge keeps its own books from what the operator and the holder did, so it does not rest on the cores' own word.
"""

import dataclasses
import heapq
import itertools
import random

import pytest

from appliance.control.controller import Controller
from appliance.control.orders import Budget, Path
from appliance.control.relay import Relay
from appliance.control.ticks import TICK_NS, Inputs, Mandate, Request
from appliance.daemon.control import COMMAND_LIFETIME_NS
from appliance.daemon.supervision import Custody
from appliance.mission.motion import Motion
from appliance.safety.authority import LEASE_NS
from appliance.safety.faults import Code
from appliance.safety.latch import Mode, Verb
from firmware_bridge.bodies import GO2
from firmware_bridge.geometry import STILL, Pose
from firmware_bridge.interfaces import BodyState, Condition, Stance
from tests.terrain.drawn import drawn

SECOND = 10**9
FLOOR = drawn()
NEXT_STEP = {Mode.LATCHED: Verb.CLEAR, Mode.DISARMED: Verb.ARM, Mode.ARMED: Verb.RUN}


class Channel:
    def __init__(self, world):
        self._world, self._queue, self._order = world, [], itertools.count()

    def send(self, message):
        chance, stormy = self._world.chance, self._world.stormy
        for _ in range(chance.choices((0, 1, 2, 3), (2, 6, 1, 1))[0] if stormy else 1):
            delay_s = chance.choices((0.0, 0.05, 0.6, 7.0), (70, 22, 6, 2))[0] * chance.random() * stormy
            heapq.heappush(self._queue, (self._world.now + delay_s * SECOND, next(self._order), message))

    def arrivals(self):
        arrived = []
        while self._queue and self._queue[0][0] <= self._world.now:
            arrived.append(heapq.heappop(self._queue)[2])
        return arrived


class World:
    """Also the holder's `RobotPort`."""

    body = GO2

    def __init__(self, seed):
        self.chance, self.stormy, self.now = random.Random(seed), True, 100 * SECOND
        self.mandates, self.requests, self.reports, self.velocities = (Channel(self) for _ in range(4))
        self.epochs = itertools.count(1)
        self.controller, self.relay, self.custody = Controller(GO2, next(self.epochs)), Relay(), Custody()
        self.pose, self.twist, self.velocity = Pose(), STILL, (None, 0)
        self.motion = self.seen = None
        self.asleep_until = {"control": 0, "holder": 0}
        self.halted_at, self.issued_at, self.echoed, self.ended = 0, {}, {}, set()
        self.grant, self.moved_at, self.moves = None, 0, 0

    def now_ns(self):
        return self.now

    def report(self):
        return self.seen

    def order(self, order):
        if order:
            self.echoed[order.holder] = max(self.echoed.get(order.holder, 0), order.stamp.ns)
        self.mandates.send(Mandate(order))

    def hold(self):
        self.requests.send(Request(Verb.HOLD))

    def run_for(self, seconds):
        for tick in range(seconds * SECOND // TICK_NS):
            self.now += TICK_NS
            self.pose = self.pose.advanced(self.twist, TICK_NS / 1e9)
            stops = self._misfortune() if self.stormy else ()
            if self.now >= self.asleep_until["control"]:
                self._control(stops)
            self._body()
            self.seen = (self.reports.arrivals() or [self.seen])[-1]
            if self.seen and tick % 40 == 0:
                self._operator()
            if self.seen and tick % 6 == 0 and self.now >= self.asleep_until["holder"]:
                self._holder()

    def _misfortune(self):
        event = self.chance.randrange(5000)
        if event == 0:
            self.custody.lose_control()
            self.custody.trip(Code.CONTROL_LOST)
            self.controller = Controller(GO2, next(self.epochs))
            self.halted_at = self.now
        elif event == 1:
            self.motion = None  # The holder's process restarts, without letting go.
        elif event == 2:
            self.relay = Relay(sent=self.relay.sent)
        elif event in (3, 4):
            self.asleep_until["control" if event == 3 else "holder"] = self.now + self.chance.uniform(0.1, 3) * SECOND
        elif event == 5:
            self.requests.send(Request(self.chance.choice((Verb.HOLD, Verb.DISARM))))
        return (Code.ESTOP,) if event == 6 else ()

    def _control(self, stops):
        stops, requests = (*stops, *self.custody.pending), tuple(self.requests.arrivals())
        state = BodyState(self.now, self.pose, self.twist, 0.3, 0.0, 0.0, 0.9)
        marked = self.custody.report and self.custody.report.stamp
        mandate = (self.mandates.arrivals() or [None])[-1]
        inputs = Inputs(self.now, state, mandate, stops, requests, marked, Condition(self.now, Stance.READY))
        outputs = self.controller.tick(inputs, dataclasses.replace(FLOOR, stamp_ns=self.now))
        self.custody.hear(outputs.report)
        self.reports.send(outputs.report)
        self.velocities.send((outputs.twist, self.now + COMMAND_LIFETIME_NS))
        if stops or any(request.verb in (Verb.HOLD, Verb.DISARM) for request in requests):
            self.halted_at = self.now
        self._judge(outputs)

    def _judge(self, outputs):
        grant = outputs.report.grant
        if grant != self.grant:
            assert grant is None or grant not in self.ended, "a grant came back to life"
            self.ended.add(self.grant)
            self.grant = grant
        if outputs.twist not in (None, STILL):
            self.moved_at = self.now
            assert grant is not None and grant.epoch == self.controller.epoch, "moved without a grant"
            assert self.controller.order.grant == grant, "moved on an order made under another grant"
            assert self.now - self.echoed[grant.holder] < LEASE_NS, "moved for a silent holder"
            assert self.issued_at.get(Verb.RUN, 0) > self.halted_at, "moved though nobody has resumed since the stop"

    def _body(self):
        self.velocity = (self.velocities.arrivals() or [self.velocity])[-1]
        if (twist := self.relay.step(*self.velocity, self.now)) is not None:
            self.twist = twist
            self.moves += twist != STILL
        assert self.twist == STILL or self.now - self.moved_at < COMMAND_LIFETIME_NS, "an expired command still runs"

    def _operator(self):
        if verb := NEXT_STEP.get(self.seen.mode):
            self.issued_at[verb] = max(self.issued_at.get(verb, 0), self.seen.stamp.ns)
            self.requests.send(Request(verb, self.seen.stamp))

    def _holder(self):
        if self.motion is None:
            self.motion = Motion(self, "tool", Budget(60.0, 10.0, 20.0))
            self.motion.follow(Path((self.pose.xy, (self.chance.uniform(-3, 3), self.chance.uniform(-3, 3)))))
        if self.motion.poll() or self.motion.arrived:
            self.motion.release()
            self.motion = None


@pytest.mark.parametrize("seed", range(8))
def test_nothing_runs_without_a_current_grant_and_motion_can_resume(seed):
    world = World(seed)
    world.run_for(40)
    assert world.moves, "the storm allowed no motion, so nothing was tested"
    world.stormy = False
    world.run_for(8)
    before = world.moves
    world.run_for(4)
    assert world.moves > before
