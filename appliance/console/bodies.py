"""What a request to the operator API may hold. Anything else is refused."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from appliance.ipc.answers import ApprovalState, TokenRole
from appliance.mission.settings import AskingProfile
from appliance.programs.workspace.curator import Name
from appliance.safety.authority import Stamp
from appliance.safety.limits import Profile
from appliance.terrain.patches import Patch

Int63 = Annotated[int, Field(ge=0, lt=2**63)]
MissionId = Annotated[str, StringConstraints(pattern=r"^[0-9]{8}-[0-9]{6}-[0-9a-f]{4}$")]
RequestId = Annotated[str, StringConstraints(pattern=r"^[ -~]+$", max_length=128)]
_Metres = Annotated[float, Field(ge=-10_000, le=10_000, strict=True)]
MapPoint = tuple[_Metres, _Metres]  # In the site's map frame.
_Text = Annotated[str, StringConstraints(max_length=1000)]


class _Closed(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Stamped(_Closed):
    model_config = ConfigDict(strict=True)

    stamp: tuple[Int63, Int63] | None
    """As the status gave it."""

    @property
    def echo(self) -> Stamp:
        return Stamp(*self.stamp or (0, 0))


class Act(Stamped):
    """A step towards motion. It is void if its stamp is over 5 s old, or if a stop came after the stamp."""

    request_id: RequestId | None = None
    """A request that repeats an id of the same caller does not run again."""

    def gist(self, path: str) -> str:
        """What must be the same in a repeat."""
        return path + self.model_dump_json(exclude={"stamp", "request_id", "wait"}, exclude_defaults=True)


class Correction(Act):
    instruction: str
    mission_id: MissionId | None = None
    """With it, no other mission is corrected."""


class NewMission(Act):
    instruction: str
    wait: bool = False
    """Answer with a stream, as `attend` does."""
    shadow: bool = False
    disarm_unless_completed: bool = False
    """If it fails or is cancelled, the robot is disarmed before another mission can start."""
    ask: AskingProfile | None = None
    """The instruction is a question, to be answered with this profile."""


class Departure(Act):
    wait: bool = False
    """Answer with a stream, as `attend` does."""


class OnMap(_Closed):
    map_frame: Int63 | None = None
    """As the status's `location` gave it. With it, the points are void unless the robot is sure of that frame."""


class DepartureTo(OnMap, Departure):
    at: MapPoint


class NewMark(_Closed):
    name: str
    replace: bool = False
    """Replace the one of that name, if there is one."""


class NewPlace(OnMap, NewMark):
    at: MapPoint | None = None
    """By default, where the robot stands."""


class NewZone(OnMap, NewMark):
    corners: list[MapPoint] = Field(min_length=3, max_length=64)


class NewSite(_Closed):
    name: _Text | None = None
    """By default the next free "site N", or the name that an imported site had."""


class SiteName(_Closed):
    name: _Text


class SiteChoice(_Closed):
    id: _Text | None
    """Null leaves it to the LiDAR."""


class Locating(_Closed):
    place: _Text


class RosImage(_Closed):
    image: Annotated[str, StringConstraints(min_length=1, max_length=255)] = "map.pgm"
    """What the YAML file is to call the image."""


class Since(_Closed):
    since: Name | None = None
    """The revision that the diff starts from. By default, the one that this one was made from."""


class Holder(_Closed):
    holder: str = Field(pattern="^[0-9a-f]{8,32}$")


class Vouch(Stamped):
    patch: Patch


class NewLimits(_Closed):
    profile: Profile


class CloudsWanted(_Closed):
    seconds: float = Field(gt=0, le=5)


class Page(_Closed):
    limit: int = Field(default=20, ge=1, le=200)
    before: MissionId | None = None
    """The last id of the page before."""


class Following(_Closed):
    through_pauses: bool = False
    """Go on until the mission has ended. Otherwise a pause or a latch gives the result `stopped`."""


class Topics(_Closed):
    topics: _Text = ""
    """With commas between them. By default, all."""

    @property
    def wanted(self) -> frozenset[str]:
        return frozenset(filter(None, map(str.strip, self.topics.split(","))))


class ApprovalsWanted(_Closed):
    state: ApprovalState | None = None


class Grounds(_Closed):
    reason: str = Field(default="", max_length=500)
    """The planner is told it."""


class NewRemark(_Closed):
    text: str


class Utterance(_Closed):
    text: str


class NewToken(_Closed):
    name: str
    """Up to 64 ASCII letters, digits, dots, dashes and underscores."""
    role: TokenRole
    days: Annotated[float, Field(gt=0, le=3650)] | None = None
    """How long it lasts. By default, until it is revoked."""
    replace: bool = False
    """Revoke the token of that name, if there is one."""
