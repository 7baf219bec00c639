"""Errors for the operator: what happened, what the robot is doing, and what to do next."""


class NavdError(Exception):
    """The command ran, and failed or was refused."""

    exit_code = 1

    def __init__(self, message: str, robot: str = "", remedy: str = "") -> None:
        super().__init__(message, robot, remedy)
        self.message = message
        self.robot = robot
        self.remedy = remedy

    def __str__(self) -> str:
        return " ".join(part for part in (self.message, self.robot, self.remedy) if part)

    def document(self) -> dict[str, str]:
        return {"error": self.message, "robot": self.robot, "remedy": self.remedy}


class InputError(NavdError):
    """Bad usage or bad input."""

    exit_code = 2
