"""What the daemon lends to a mission's extensions."""

import time

from appliance.daemon.child import Child
from appliance.daemon.limbs import DaemonStage
from appliance.programs.approvals import Approvals
from appliance.programs.equipment import Equipment
from appliance.topics import channels
from appliance.topics.messages import Drawing
from firmware_bridge.interfaces import BodyState, Cloud, Condition


class _RawSenses:
    def __init__(self, child: Child) -> None:
        self._clouds = child.bus.reader(channels.CLOUDS)
        self._states = child.bus.reader(channels.BODY)
        self._conditions = child.bus.reader(channels.CONDITION)

    def cloud(self) -> Cloud | None:
        return self._clouds.latest()

    def state(self) -> BodyState | None:
        return self._states.latest()

    def condition(self) -> Condition | None:
        return self._conditions.latest()


class Outfitter:
    """One for the life of the mission process."""

    def __init__(self, child: Child) -> None:
        self._child = child
        self._senses = _RawSenses(child)
        self._drawings = child.bus.writer(channels.DRAWINGS)
        self._keep_outs = child.bus.reader(channels.KEEP_OUT)
        self.stage = DaemonStage(child)

    def equip(self, mission_id: str, skills: dict[str, str]) -> Equipment:
        return Equipment(
            mission_id=mission_id,
            approver=Approvals(self._child.config.state_dir),
            senses=self._senses,
            record_picture=lambda jpeg: self._drawings.send(Drawing(time.monotonic_ns(), jpeg)),
            stage=self.stage,
            skills=skills,
            keep_out=self._keep_outs.latest,
        )
