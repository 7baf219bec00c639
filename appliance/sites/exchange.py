"""A site as one file, for another robot or for safe keeping.

The file is msgpack after a line that names it, with a checksum at the end. It holds no paths and no code. An imported
file is trusted in nothing: each part is parsed within limits, and the site is written anew from what was understood.
"""

import hashlib
import io
from typing import Annotated, Literal

import msgpack
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, StrictBytes, ValidationError

from appliance.errors import InputError
from appliance.sites.marks import FARTHEST_M, MAX_PICTURE_BYTES, MAX_SITE_BYTES, Mark, Name, Place, Route, Zone, key_of
from appliance.sites.sitemap import SiteMap
from appliance.sites.store import KEYFRAMES, SHEET, MapContent, Site, Store
from appliance.sites.survey import MOST_SHEETS
from appliance.sites.tracking.unpacking import unpacked

VERSION = 1
MAGIC = b"navd site\n"
_DIGEST_BYTES = hashlib.sha256().digest_size
_MOST_ITEMS = 17_000_000  # Every route at its longest, and all else.
_MOST_PIXELS = 4096 * 4096


class Parcel(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    version: Literal[1]
    name: Name
    keyframes: StrictBytes
    sheets: Annotated[list[StrictBytes], Field(max_length=MOST_SHEETS)]  # Oldest first.
    places: Annotated[list[tuple[Place, StrictBytes | None]], Field(max_length=Place.most)]
    routes: Annotated[list[Route], Field(max_length=Route.most, fail_fast=True)]
    zones: Annotated[list[Zone], Field(max_length=Zone.most)]


def export_site(site: Site) -> bytes:
    marks = site.marks()  # Before the map, which only ever gains keyframes.
    whole = SiteMap.load(site, 0.0)
    parcel = Parcel(
        version=1,
        name=marks.about.name,
        keyframes=whole.keyframes.to_bytes(),
        sheets=[sheet.to_bytes() for sheet in whole.survey.sheets.values()],
        places=[(place, site.picture(place.name)) for place in marks.places],
        routes=list(marks.routes),
        zones=list(marks.zones),
    )
    content: bytes = MAGIC + msgpack.packb(parcel.model_dump())
    return content + hashlib.sha256(content).digest()


def import_site(store: Store, content: bytes, height_m: float, name: str | None = None) -> Site:
    """Always as a new site, with its ground drawn again for a robot of this height."""
    try:
        parcel = _parcel(content)
        parts = {KEYFRAMES: parcel.keyframes} | {f"{SHEET}{number}": part for number, part in enumerate(parcel.sheets)}
        whole = SiteMap.of(MapContent({}, parts), height_m)
        marks: list[tuple[Mark, bytes | None]] = [
            *parcel.places,
            *((mark, None) for mark in parcel.routes + parcel.zones),
        ]
        _check(whole, marks)
    except ValidationError as error:
        first = error.errors()[0]
        raise _refusal(f"{'.'.join(map(str, first['loc']))[:80]}: {first['msg']}") from None
    except ValueError as error:
        raise _refusal(str(error)[:200] or "it is damaged") from None
    return store.create(parcel.name if name is None else name, whole.changes(whole=True), marks)


def _parcel(content: bytes) -> Parcel:
    if len(content) > MAX_SITE_BYTES:
        raise ValueError(f"it is over {MAX_SITE_BYTES:,} bytes")
    if not content.startswith(MAGIC.strip()):
        raise ValueError("it is not a file that `navd site export` wrote")
    body = memoryview(content)[:-_DIGEST_BYTES]
    if hashlib.sha256(body).digest() != content[-_DIGEST_BYTES:]:
        raise ValueError("it was cut short or changed on its way. Copy it again, as a binary file")
    document = unpacked(body[len(MAGIC) :], _MOST_ITEMS, longest=10_000)
    if isinstance(document, dict) and (version := document.get("version")) != VERSION:
        raise ValueError(f"it is of version {version!r:.20}, and this navd reads version {VERSION}")
    return Parcel.model_validate(document)


def _check(whole: SiteMap, marks: list[tuple[Mark, bytes | None]]) -> None:
    poses, links = whole.keyframes.poses, whole.keyframes.links
    numbers = [number for pose in (*poses.values(), *(link.step for link in links)) for number in pose]
    counters = whole.keyframes.revision, *poses
    if not (all(0 <= counter < 2**48 for counter in counters) and max(map(abs, numbers)) < FARTHEST_M):
        raise ValueError("its map is out of bounds")
    if len({(mark.kind, key_of(mark.name)) for mark, _ in marks}) < len(marks):
        raise ValueError("it uses a name twice")
    for mark, picture in marks:
        if not {keyframe for keyframe, _ in mark.anchors} <= poses.keys():
            raise ValueError(f'the {mark.kind} "{mark.name}" is not on its map')
        if picture is not None and not _is_picture(picture):
            raise ValueError(f'the picture of "{mark.name}" is not a JPEG of a camera\'s size')


def _is_picture(content: bytes) -> bool:
    try:
        with Image.open(io.BytesIO(content), formats=["JPEG"]) as image:
            return len(content) <= MAX_PICTURE_BYTES and image.width * image.height <= _MOST_PIXELS
    except (OSError, Image.DecompressionBombError):
        return False


def _refusal(cause: str) -> InputError:
    return InputError(f"The site cannot be imported: {cause.rstrip('.')}.", remedy="No site was changed.")
