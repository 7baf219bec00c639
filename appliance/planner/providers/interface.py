"""What the planner needs of a model service, and the few pieces that every adapter shares."""

import base64
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Protocol

from pydantic_core import from_json

from appliance.link.messages import Evidence, Picture, ToolSpec, Usage

MAX_OUTPUT_TOKENS = 16_000  # Reasoning counts towards it.


@dataclass(frozen=True)
class ModelChoice:
    model: str
    api_key: str = field(repr=False)
    base_url: str | None = None
    effort: str | None = None  # None sends no reasoning settings, for models that take none.
    sampling: Mapping[str, Any] = field(default_factory=dict)  # For a local server. Hosted models refuse such settings.


@dataclass(frozen=True)
class Call:
    id: str  # The provider's own.
    name: str
    arguments: dict[str, Any] | None  # None if the model wrote something other than a JSON object.


@dataclass(frozen=True)
class Answer:
    call: Call
    ok: bool
    evidence: Evidence


class Ending(Enum):
    WHOLE = auto()
    CUT = auto()  # A call in it may look valid and still lack an argument or a digit.
    DECLINED = auto()
    OUT_OF_CONTEXT = auto()


@dataclass(frozen=True)
class Reply:
    """Only a whole reply has calls."""

    ending: Ending
    usage: Usage = field(default_factory=Usage)
    text: str = ""
    calls: tuple[Call, ...] = ()
    thought: str = ""  # The provider's summary of the model's hidden reasoning.


class ProviderError(Exception):
    """A request failed, and the conversation is as it was before. The message holds no API key."""

    def __init__(self, message: str, is_passing: bool, retry_after_s: float = 0.0) -> None:
        super().__init__(message)
        self.is_passing = is_passing
        self.retry_after_s = retry_after_s


class Conversation(Protocol):
    """Append-only: caches, and the signatures on a model's reasoning, hold only while the past is unchanged."""

    def tell(self, evidence: Evidence) -> None: ...

    def answer(self, answers: Sequence[Answer]) -> None:
        """Answer every call of the last reply, in order."""

    async def reply(self) -> Reply:
        """One request, with no retry and no time limit."""


class Provider(Protocol):
    @property
    def name(self) -> str: ...

    def converse(self, system: str, tools: Sequence[ToolSpec]) -> Conversation: ...

    async def close(self) -> None: ...


def in_base64(picture: Picture) -> str:
    return base64.b64encode(picture.jpeg).decode()


def data_url(picture: Picture) -> str:
    return f"data:image/jpeg;base64,{in_base64(picture)}"


def parse_arguments(text: str) -> dict[str, Any] | None:
    try:
        arguments = from_json(text or "{}", allow_inf_nan=False)
    except (ValueError, TypeError):
        return None
    return arguments if isinstance(arguments, dict) else None


def unreachable() -> ProviderError:
    return ProviderError("the connection failed", is_passing=True)


def unreadable() -> ProviderError:
    return ProviderError("its answer is not this API's: check --base-url", is_passing=False)


@contextlib.contextmanager
def reading_an_answer() -> Iterator[None]:
    """The SDKs build their types without checking them, so any field may be missing or of another kind."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError):
        raise unreadable() from None


def http_error(status: int, message: str, headers: Mapping[str, str], api_key: str, is_lasting: bool) -> ProviderError:
    # A refusal of the key may quote part of it, and a proxy's error page may quote all of it.
    message = "the API key was refused" if status == 401 else message.replace(api_key, "[API key]")[:400]
    retry_after_s = 0.0
    with contextlib.suppress(ValueError):  # The header may be a date, and our own back-off serves then.
        retry_after_s = max(0.0, float(headers.get("retry-after-ms", 0)) / 1000 or float(headers.get("retry-after", 0)))
    # As both SDKs do, go by the server's own word where it gives one.
    hint = headers.get("x-should-retry")
    is_passing = hint == "true" or (hint != "false" and (status in (408, 409, 429) or status >= 500))
    return ProviderError(f"HTTP {status}, {message}", is_passing and not is_lasting, retry_after_s)
