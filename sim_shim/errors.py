"""What the simulator raises. Each message is written for the user."""


class SimulatorError(Exception):
    """The simulator cannot run."""


class WorldError(SimulatorError):
    """A world, or a start in it, is not usable."""
