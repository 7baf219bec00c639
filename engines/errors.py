"""How the engine fails: what happened, and what to do next."""


class EngineError(Exception):
    """The engine could not do what was asked."""

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message, remedy)  # Both, so that it can cross to another process.
        self.message = message
        self.remedy = remedy

    def __str__(self) -> str:
        return self.message


class BadInput(EngineError):
    """The fault is in what the engine was given: a bundle, an engine folder, frames or an instruction."""
