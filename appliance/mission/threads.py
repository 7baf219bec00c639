"""A mission's threads take turns inside one tick. A job is a generator, and yields wherever it would wait."""

from collections import deque
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from appliance.link.messages import Picture, Text

HISTORY_ENTRIES = 40

Result = TypeVar("Result")
Job = Generator[Any, None, Result]  # None or `WORKING`. With a union, mypy would forbid a bare `yield`.
WORKING = "working"  # Yielded between two pieces of a long computation, which waits for nothing.


def finished(job: Job[Result]) -> Result:
    """Run a job that waits for nothing, all in one go."""
    try:
        while True:
            next(job)
    except StopIteration as end:
        result: Result = end.value
        return result


class Reply(NamedTuple):
    """What a tool hands back, or a part of that."""

    status: dict[str, Any]
    evidence: tuple[Text | Picture, ...] = ()

    def then(self, more: "Reply") -> "Reply":
        return Reply(self.status | more.status, self.evidence + more.evidence)


@dataclass
class Thread:
    name: str
    tools: tuple[str, ...] = ()  # Those that a planner may call from it.
    status: str = "idle"
    history: deque[str] = field(default_factory=lambda: deque(maxlen=HISTORY_ENTRIES))
    is_working: bool = False
    _job: Job[None] | None = None

    @property
    def busy(self) -> bool:
        return self._job is not None

    def start(self, status: str, job: Job[None]) -> None:
        self.cancel()
        self.status, self._job = status, job

    def run(self) -> None:
        """Give the job its turn."""
        if self._job is not None:
            try:
                self.is_working = next(self._job) == WORKING
            except StopIteration:
                self.cancel()

    def cancel(self) -> None:
        """Closing a job runs its `finally` clauses, so it lets go of the robot."""
        if self._job is not None:
            self._job.close()
        self.status, self._job, self.is_working = "idle", None, False


class Threads(NamedTuple):
    """In the order in which they run."""

    monitor: Thread
    task: Thread
    vla: Thread
    review: Thread
    retreat: Thread

    @classmethod
    def allowing(cls, task_tools: Iterable[str], review_tools: Iterable[str]) -> "Threads":
        task, review = Thread("task", tuple(task_tools)), Thread("review", tuple(review_tools))
        return cls(Thread("monitor"), task, Thread("vla"), review, Thread("retreat"))
