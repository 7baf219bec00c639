"""The controller on a hand-moved clock, with an ideal robot on an open floor and a holder that the test plays."""

import dataclasses

from appliance.control.controller import Controller
from appliance.control.orders import Budget, Order, Path
from appliance.control.ticks import TICK_NS, Inputs, Mandate, Request
from appliance.safety.authority import Action
from appliance.safety.latch import Mode, Verb
from firmware_bridge.bodies import GO2
from firmware_bridge.geometry import STILL, Pose
from firmware_bridge.interfaces import BodyState, Condition, Stance
from tests.terrain.drawn import drawn

AHEAD = Path(((0.0, 0.0), (5.0, 0.0)))
AMPLE = Budget(100.0, 100.0, 100.0)


class Stand:
    def __init__(self, body=GO2, **controller):
        self.body = body
        self.controller = Controller(body, epoch=1, **controller)
        self.now_ns = 10**10
        self.pose, self.twist, self.roll, self.battery = Pose(), STILL, 0.0, 0.9
        self.condition = Condition(0, Stance.READY, hottest_motor_c=40.0)
        self.floor = drawn()
        self.heard = []  # By the robot, one for each tick; None is silence.
        self.postures = []
        self.obeys = self.has_odometry = self.has_lidar = self.holder_lives = True
        self.link_cut_ns = None
        self.frozen = None
        self.path, self.budget, self.permissions = None, AMPLE, (Action.WALK, Action.TURN)
        self._grid_ns = 0
        self.report = None
        self.run_for(0.3)

    def tick(self, *requests, stops=(), **inputs):
        self.now_ns += TICK_NS
        self.pose = self.pose.advanced(self.twist, TICK_NS / 1e9)
        state = self.frozen or BodyState(0, self.pose, self.twist, 0.3, self.roll, 0.0, self.battery)
        self._grid_ns = self.now_ns if self.has_lidar else self._grid_ns
        given = {
            "state": state._replace(stamp_ns=self.now_ns) if self.has_odometry else None,
            "mandate": self._mandate(),
            "marked": self.report and self.report.stamp,
            "condition": self.condition._replace(stamp_ns=self.now_ns),
        }
        grid = dataclasses.replace(self.floor, stamp_ns=self._grid_ns)
        outputs = self.controller.tick(Inputs(self.now_ns, stops=stops, requests=requests, **given | inputs), grid)
        self.report = outputs.report
        self.heard.append(outputs.twist)
        self.postures += [outputs.posture] if outputs.posture else []
        if outputs.twist is not None and self.obeys:
            self.twist = outputs.twist
        return outputs

    def run_for(self, seconds):
        """Returns what the robot heard meanwhile."""
        count = round(seconds * 1e9 / TICK_NS)
        for _ in range(count):
            self.tick()
        return self.heard[-count:]

    def seconds_to_zero(self, patience_s=10):
        for ticks in range(1, round(patience_s * 1e9 / TICK_NS)):
            if self.tick().twist == STILL:
                return ticks * TICK_NS / 1e9
        raise AssertionError("no zero went out")

    def ask(self, verb, stamp=None):
        """Returns the refusal."""
        self.tick()
        (refusal,) = self.tick(Request(verb, stamp or self.report.stamp)).refusals
        self.tick()
        return refusal

    def arm(self):
        assert not self.ask(Verb.ARM)
        assert self.report.mode is Mode.ARMED
        return self

    def walk(self, path=AHEAD, seconds=1.2):
        if self.report.mode is Mode.DISARMED:
            self.arm()
        assert not self.ask(Verb.RUN)
        self.path = path
        assert self.run_for(seconds)[-1] not in (None, STILL)
        return self

    def freeze_odometry(self):
        self.frozen = BodyState(0, self.pose, self.twist, 0.3, 0.0, 0.0, self.battery)

    def happen(self, event):
        """`stick_ns` or `rival_ns`, now."""
        self.condition = self.condition._replace(**{event: self.now_ns})

    def order(self):
        report = self.report
        unheard_s = (self.now_ns - (self.link_cut_ns or self.now_ns)) / 1e9
        return Order("test", report.stamp, self.budget, self.permissions, report.grant, 1, self.path, unheard_s)

    def _mandate(self):
        return Mandate(self.order()) if self.path and self.holder_lives else None


def moves(heard):
    return [twist for twist in heard if twist not in (None, STILL)]
