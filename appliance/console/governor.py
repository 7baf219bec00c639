"""Tells control and the mission which limits are in force."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from appliance.errors import NavdError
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
        self._choosing = asyncio.Lock()
        self._limits = bus.writer(channels.LIMITS)
        self._publish()

    @property
    def limits(self) -> Limits:
        return Limits.of(self._body, self.profile)

    async def choose(self, profile: Profile, check: Callable[[], None]) -> None:
        """`check` raises to refuse. It is asked twice, since a mission may start while the disk is written."""
        async with self._choosing:
            check()
            await asyncio.to_thread(store_profile, self._state_dir, profile)
            try:
                check()
            except NavdError:
                await asyncio.to_thread(store_profile, self._state_dir, self.profile)
                raise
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
