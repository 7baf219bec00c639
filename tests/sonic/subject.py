"""The SONIC bridge as the contract suite meets it."""

from sim_shim.unitree.sonic import TIMEOUT_S
from tests.bridges.rig import Subject


class SonicSubject(Subject):
    def __init__(self, stack):
        super().__init__(stack, "g1", "sonic", ("--dds-sonic",))

    def reset(self):
        """SONIC turns a robot that was carried elsewhere back to its last facing, so that must lapse first."""
        self.control.clear()
        heard = None
        while heard != (heard := self.truth().heard):
            self.during(TIMEOUT_S / 3)
        super().reset()
