"""A VLA that knows only the simulator never steers a robot, and no setting lets it."""

from appliance.daemon.child import Child
from appliance.daemon.hosting.ports import DaemonPolicy
from appliance.mission.ports import Prediction
from appliance.topics import channels


class VettedPolicy(DaemonPolicy):
    """A mission may outlast the engine that it began with, through a restart, so each answer is vetted too."""

    def __init__(self, child: Child) -> None:
        super().__init__(child)
        self.in_shadow = False
        self._bridge = child.config.robot.bridge
        self._identity = child.bus.reader(channels.POLICY)

    @property
    def is_offered(self) -> bool:
        identity = self._identity.latest()
        return identity is not None and (self.in_shadow or identity.may_steer(self._bridge))

    def prediction(self, ticket: int) -> Prediction | None:
        answer = super().prediction(ticket)
        if answer and not answer.failure and not self.is_offered:
            return Prediction(ticket, (), "it is for the simulator only, and may not steer a robot")
        return answer
