"""Tells control and the mission which limits are in force."""

from pathlib import Path

from appliance.field.profiles import load_profile, store_profile
from appliance.ipc.bus import Bus
from appliance.safety.limits import Limits, Profile
from appliance.topics import channels
from appliance.topics.messages import Document
from firmware_bridge.bodies import Body


class Governor:
    def __init__(self, state_dir: Path, body: Body, bus: Bus) -> None:
        self.profile = load_profile(state_dir)
        self._state_dir = state_dir
        self._body = body
        self._limits = bus.writer(channels.LIMITS)
        self._publish()

    @property
    def limits(self) -> Limits:
        return Limits.of(self._body, self.profile)

    def choose(self, profile: Profile) -> None:
        store_profile(self._state_dir, profile)
        self.profile = profile
        self._publish()

    def refit(self, body: Body) -> None:
        self._body = body
        self._publish()

    def is_faster(self, profile: Profile) -> bool:
        return Limits.of(self._body, profile) > self.limits

    def document(self) -> Document:
        return {"profile": self.profile} | self.limits._asdict()

    def _publish(self) -> None:
        self._limits.send(self.limits)
