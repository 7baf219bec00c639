"""Gestures and speech in virtual time: the body process's own core, on a stepped simulator."""

from collections import deque

from appliance.control.performer import Performer
from appliance.control.track import Track
from appliance.safety.cues import Cue, Limbs
from appliance.terrain.own_arms import tuck_arms_in
from firmware_bridge.interfaces import Cloud, Condition
from sim_shim.simulator import Simulator


class VirtualStage:
    hindrance = ""

    def __init__(self, simulator: Simulator) -> None:
        self.performer = Performer(simulator.body.build.built_in)
        self._simulator = simulator
        self._told = self.performer.limbs
        self._answers: dict[int, str] = {}
        self._seen: deque[Condition] = deque(maxlen=3)

    def limbs(self) -> Limbs:
        return self.performer.limbs

    def offer(self, track: Track) -> None:
        self.performer.offer(track)

    def say(self, ticket: int, text: str) -> None:
        self._simulator.say(ticket, text)

    def answer(self, ticket: int) -> str | None:
        self._answers.update(self._simulator.answers())
        return self._answers.get(ticket)

    def news(self) -> Limbs | None:
        """For control."""
        before, self._told = self._told, self.performer.limbs
        return None if self._told == before else self._told

    def step(self, cue: Cue | None) -> None:
        self.performer.step(self._simulator, cue, self._simulator.condition(), self._simulator.now_ns)

    def masked(self, cloud: Cloud) -> Cloud:
        self._seen.append(self._simulator.condition())
        return tuck_arms_in(cloud, self._seen) if self.performer.is_busy else cloud
