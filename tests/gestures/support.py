"""Gestures to try, and control with the body process's core on a hand-moved clock."""

import numpy as np

from appliance.control.orders import Order
from appliance.control.performer import Performer
from appliance.control.ticks import TICK_NS, Mandate
from appliance.programs.gestures.check import check
from appliance.programs.gestures.gesture import Gesture
from appliance.safety.authority import Action
from appliance.safety.cues import Act, Activity
from appliance.safety.latch import Verb
from firmware_bridge.bodies import G1
from firmware_bridge.limbs import G1_STANDING
from sim_shim.arms import Arms
from tests.control.stand import Stand


def poses(times_s, **angles):
    columns = np.broadcast_arrays(times_s, *angles.values())[1:]
    return {
        "joint_names": [f"{name}_joint" for name in angles],
        "times_s": [float(time_s) for time_s in times_s],
        "positions_rad": np.array(columns, float).T.tolist(),
    }


def gesture(times_s, **angles):
    return Gesture(**poses(times_s, **angles))


WAVE = poses([0, 0.6, 1.2], right_shoulder_pitch=-0.9, right_shoulder_roll=-0.4, right_shoulder_yaw=[0, -0.5, 0])
INTO_THE_TORSO = poses([0, 0.6, 1.2], right_shoulder_roll=[-0.3, 0.3, -0.3])


class Theatre(Stand):
    """`sent` is every command for the arms: the angles, then navd's share."""

    def __init__(self, body=G1):
        self.arms, self.performer = Arms(body), Performer(body.build.built_in)
        self.sent, self.performed, self.act, self._told = [], [], None, None
        self.follows = self.hears_control = True
        super().__init__(body)
        self.run_for(1.0)

    @property
    def activity(self):
        return self.performer.limbs.activity

    def tick(self, *requests, **inputs):
        self.arms.advance(TICK_NS / 1e9 * self.follows)
        self.condition = self.condition._replace(joints=self.arms.joints)
        limbs, self._told = self.performer.limbs if self.performer.limbs != self._told else None, self.performer.limbs
        outputs = super().tick(*requests, limbs=limbs, **inputs)
        self.performer.step(self, outputs.cue if self.hears_control else None, self.condition, self.now_ns)
        return outputs

    def hold_arms(self, angles, share):
        self.sent.append((*angles, share))
        self.arms.hold(angles, share)

    def perform(self, ticket, built_in):
        self.performed.append(built_in.code)

    def ask_for(self, act, permissions=(Action.GESTURE,)):
        assert not self.arm().ask(Verb.RUN)
        self.act, self.permissions = act, permissions

    def offer(self, arguments=WAVE, rest=G1_STANDING, **more):
        self.track = check(Gesture(**arguments), rest).track(ticket=7)
        self.performer.offer(self.track)
        self.ask_for(Act(7, self.track.reach), **more)
        return self

    def until(self, activity, patience_s=30):
        for _ in range(round(patience_s * 1e9 / TICK_NS)):
            self.tick()
            if self.activity is activity:
                return self
        raise AssertionError(f"The arms are {self.activity}, and never {activity}.")

    def midway(self, seconds=2.2):
        self.offer().until(Activity.PLAYING).run_for(seconds)
        assert self.activity is Activity.PLAYING and self.sent[-1] != self.sent[-2]
        return self

    def _mandate(self):
        if not (self.act and self.holder_lives):
            return super()._mandate()
        report = self.report
        return Mandate(Order("gesture", report.stamp, self.budget, self.permissions, report.grant, act=self.act))
