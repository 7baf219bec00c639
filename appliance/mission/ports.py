"""All that a mission touches outside itself. The daemon backs these with sockets, evaluation with a stepped simulator.

No call blocks, so one loop can run a whole mission, in real time or in virtual time.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from appliance.control.orders import Order, Report
from appliance.sites.tracking.fix import Chart
from appliance.terrain.grid import Grid
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import Views

VIEWS_LIFETIME_NS = 1_500_000_000


class RobotPort(Protocol):
    @property
    def body(self) -> Body: ...

    def now_ns(self) -> int: ...

    def report(self) -> Report:
        """Control's newest word: the pose, the mode, the faults and the grant."""

    def order(self, order: Order | None) -> None:
        """Replace the standing order; None lets go of the robot. `Motion` is the only caller."""

    def hold(self) -> None:
        """Pause the mission until the operator resumes it."""

    def terrain(self) -> Grid | None: ...

    def chart(self) -> Chart | None:
        """Where the robot is on the map. None unless a recent fix holds for the odometry frame of `report`."""

    def views(self) -> Views | None:
        """The newest views, however old: check their stamp."""


@dataclass(frozen=True)
class Prediction:
    ticket: int
    waypoints: tuple[Pose, ...]  # Relative to the pose of the views that were given. Empty after a failure.
    failure: str = ""


class PolicyPort(Protocol):
    """Requests are served in order. After a failure the VLA's history may have started again."""

    def reset(self) -> None: ...

    def observe(self, views: Views) -> None:
        """Add a step to the history."""

    def predict(self, views: Views, instruction: str, keep: bool) -> int:
        """Ask for waypoints and get a ticket. With `keep`, the views also become a step of the history."""

    def is_working_ahead(self) -> bool:
        """Whether a prediction asked for now would first wait for work on the past. This always ends."""

    def prediction(self, ticket: int) -> Prediction | None:
        """The answer, once it has come. A ticket is always answered, if only with a failure."""


class Journal(Protocol):
    def __call__(self, topic: str, event: Mapping[str, object]) -> None:
        """Record one JSON event, such as "tool_call"."""
