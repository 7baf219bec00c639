"""The simulated robot in virtual time: no clock, no socket, and the same result for the same seed."""

from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import BodyState, Cloud, Views
from firmware_bridge.registration import register
from sim_shim.scenery.boxes import Box
from sim_shim.sensors import photograph, scan
from sim_shim.walker import Walker
from sim_shim.worlds import World


class Simulator(Walker):
    """A walker with its sensors. `command`, `now_ns`, `true_pose` and `contacts` are the walker's."""

    def __init__(self, world: World, body: Body, start: Pose | None = None, seed: int = 0) -> None:
        super().__init__(world, body, start, seed)
        self._seed = seed

    def step(self, seconds: float) -> None:
        self.advance_to(self.now_ns + round(seconds * 1e9))

    def state(self) -> BodyState:
        return self.moment.state

    def cloud(self) -> Cloud | None:
        """The sweep that ends now, if one is due. Rays are cast only when this is called."""
        moments = self.finished_sweep()
        return register(scan(self.world, self.body, moments, self._seed), self.body.lidar) if moments else None

    def views(self) -> Views:
        return photograph(self.world, self.body, self.moment)

    def place_box(self, box: Box | None, name: str = "box") -> None:
        """Add a box, in the world's frame. The same name again moves it, or with None takes it away."""
        self.change_world(self.world.with_box(name, box))
