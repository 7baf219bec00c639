"""What people put on a site's map: places, taught routes and keep-out zones. Each hangs on keyframes."""

import unicodedata
from abc import abstractmethod
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from appliance.errors import InputError
from appliance.sites.tracking.fix import Anchor

MAX_NAME_CHARACTERS = 60
MAX_PICTURE_BYTES = 1_000_000
MAX_SITE_BYTES = 256 * 1024 * 1024  # As exported.
FARTHEST_M = 10_000.0
_UNSEEN = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))  # Not the joiners, which spell words.
_REORDERING = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}  # They would garble the rest of a line.


def tidy(name: str) -> str:
    """A name as it is kept: one line of text in any script. It is never used as a path."""
    return as_stored(visible(name))


def visible(name: str) -> str:
    """Without what a copy from a web page or a document brings along unseen."""
    return name.translate(_UNSEEN)


def as_stored(name: str) -> str:
    """For looking up a name exactly, since a stored one may hold unseen characters."""
    try:
        return _tidied(name)
    except ValueError as error:
        raise InputError(f"The name {error}.", remedy='Give a few plain words, such as "front door".') from None


def key_of(name: str) -> str:
    """Names that differ only in case, spacing or the way that their letters are encoded are the same name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _tidied(name: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if len(name) > MAX_NAME_CHARACTERS:
        raise ValueError(f"has {len(name):,} characters, and the limit is {MAX_NAME_CHARACTERS}")
    for character in name:
        if unicodedata.category(character) in ("Cc", "Cs") or unicodedata.bidirectional(character) in _REORDERING:
            raise ValueError(f"holds U+{ord(character):04X}, which is not text")
    if not any(character.isprintable() and character != " " for character in name):
        raise ValueError("is empty")
    return name


Name = Annotated[str, AfterValidator(_tidied)]


class _Mark(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    kind: ClassVar[str]
    most: ClassVar[int]  # In one site.

    name: Name

    @property
    @abstractmethod
    def anchors(self) -> tuple[Anchor, ...]: ...

    @model_validator(mode="after")
    def _lies_near_its_keyframes(self) -> Self:
        if any(abs(number) > FARTHEST_M for _, offset in self.anchors for number in offset):
            raise ValueError("lies too far from the map")
        return self


class Place(_Mark):
    kind = "place"
    most = 1000

    anchor: Anchor
    caption: Annotated[str, Field(max_length=500)] = ""
    proposed: bool = False  # By a planner, and not yet by an operator.
    has_heading: bool = True  # False for a point that was picked on the map.

    @property
    def anchors(self) -> tuple[Anchor, ...]:
        return (self.anchor,)


class Route(_Mark):
    kind = "route"
    most = 200

    waypoints: Annotated[tuple[Anchor, ...], Field(min_length=2, max_length=10_000)]

    @property
    def anchors(self) -> tuple[Anchor, ...]:
        return self.waypoints


class Zone(_Mark):
    kind = "zone"
    most = 200

    corners: Annotated[tuple[Anchor, ...], Field(min_length=3, max_length=64)]

    @property
    def anchors(self) -> tuple[Anchor, ...]:
        return self.corners


Mark = Place | Route | Zone
