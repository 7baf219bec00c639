"""What the operator API answers. The client's types and the OpenAPI file's schemas are both these.

They are plain dictionaries, so a client loads no validation library. Version 1 may gain keys, and loses none.
"""

from typing import Any, Literal, NotRequired, final

from typing_extensions import TypedDict  # Before Python 3.12, pydantic can read no other.

State = Literal["starting", "disarmed", "armed", "running", "paused", "latched"]
Outcome = Literal["completed", "cancelled", "stopped", "failed"]
TokenRole = Literal["viewer", "scheduler", "operator"]
ApprovalKind = Literal["program", "gesture"]
ApprovalState = Literal["pending", "approved", "declined", "revoked"]


class Problem(TypedDict):
    """What happened, what the robot is doing, and what to do next."""

    error: str
    robot: str
    remedy: str


class Pose(TypedDict):
    """In the odometry frame: x forward and y left in metres, yaw anticlockwise."""

    x: float
    y: float
    yaw_deg: float


class Fault(TypedDict):
    code: str
    kind: Literal["latched", "protective", "handback", "advisory"]
    message: str
    remedy: str


class Authority(TypedDict):
    holder: str | None
    version: int


class Robot(TypedDict):
    model: str
    bridge: str
    can_sit: bool


class Twist(TypedDict):
    vx: float
    vy: float
    yaw_rate: float


class Gate(TypedDict):
    sent: Twist
    reason: str


class Planner(TypedDict):
    name: str
    trouble: str


class Budget(TypedDict):
    mission_cap_usd: float | None
    today_usd: float
    day_cap_usd: float | None


class Line(TypedDict):
    """Of the planner's transcript."""

    number: int
    at_s: float
    kind: str
    thread: str
    name: str
    text: str


class CitedPicture(TypedDict):
    """It was taken at `xy`, in metres from the start. Both that and the bearing are null after a reset of odometry."""

    name: str
    xy: tuple[float, float] | None
    bearing_deg: int | None
    path: str | None


class Answer(TypedDict):
    """A model's words. The `choice` is a letter, if the question listed options."""

    text: str
    choice: str | None
    pictures: list[CitedPicture]


class _Mission(TypedDict):
    id: str
    instruction: str
    shadow: bool
    walked_m: float
    policy_steps: int
    tokens: dict[str, int]
    # A result that an older release stored lacks these five.
    tool_calls: NotRequired[int]
    cost_usd: NotRequired[float | None]
    budget: NotRequired[Budget | None]
    guest: NotRequired[str | None]
    corrected: NotRequired[bool]
    workspace: NotRequired[str | None]  # The id of the revision that it read.
    ask: NotRequired[Literal["quality", "efficient"] | None]  # Null unless it is a question.
    transcript: NotRequired[list[Line]]  # When one mission is looked up.
    repeated: NotRequired[bool]  # An earlier request of the same id started it.


@final
class Progress(_Mission):
    """An open mission."""

    activity: str
    note: str
    ending: bool


@final
class Result(_Mission):
    """A mission that has ended; or, with the outcome `stopped`, one that was paused. The paths are the robot's."""

    outcome: Outcome
    reason: str
    report: str
    pose: Pose | None
    planner: str
    policy: str | None
    recording: str
    map: str | None
    final_views: str | None
    answer: NotRequired[Answer | None]  # Of a question. It stands even if the walk back then failed.


Mission = Progress | Result  # Only a result has an `outcome`.


class Missions(TypedDict):
    missions: list[Mission]


class Remark(TypedDict):
    text: str
    by: str
    at: str


class Feedback(TypedDict):
    id: str
    feedback: list[Remark]


class Approval(TypedDict):
    """The digest is of the kind, the source and the skills. The name is its author's, and the summary navd's."""

    digest: str
    kind: ApprovalKind
    state: ApprovalState
    name: str
    summary: str
    source: str
    skills: dict[str, str]
    has_picture: bool
    mission_id: str
    asked_at: str
    by: str | None
    decided_at: str | None
    reason: str
    once: NotRequired[bool]  # An approval is of one playing only. An older release lacks it.


class Approvals(TypedDict):
    approvals: list[Approval]


class Event(TypedDict):
    """The time is the robot's, since 1970. The data of `status` is a status, and that of `mission_result` a result."""

    topic: str
    time_s: float
    data: dict[str, Any]


class StoredSite(TypedDict):
    id: str
    name: str
    places: int
    routes: int
    zones: int
    revision: int  # Rises at every change.
    map_revision: int  # Rises when the map is saved.


class DamagedSite(TypedDict):
    id: str
    reason: str


class Sites(TypedDict):
    """`present` is the site that the robot is sure to be in, and `chosen` the only one that it may look in."""

    present: str | None
    chosen: str | None
    sure: bool
    reason: str
    pose: Pose | None  # In the map frame.
    sites: list[StoredSite]
    damaged: list[DamagedSite]
    id: NotRequired[str | None]  # Of the site that the request was about.


class SitePicture(TypedDict):
    map_revision: int
    origin: tuple[float, float]  # The low corner, in the map frame.
    resolution_m: float
    width: int
    height: int
    png: str  # In base64.


class RosMap(TypedDict):
    yaml: str
    pgm: str  # In base64.


class Location(TypedDict):
    """Where the robot is on the map, whose frame does not drift. With no site, the map is one that it draws itself."""

    site: str | None
    sure: bool
    doubt: str
    pose: Pose  # In the map frame.
    map_frame: int  # Names that frame. A point of one means nothing in another.


class Status(TypedDict):
    state: State
    faults: list[Fault]
    authority: Authority
    pose: Pose | None
    location: NotRequired[Location | None]  # An older release lacks it.
    processes: dict[str, int]
    waiting_for: list[str]
    failures: dict[str, str]
    realtime: bool
    robot: Robot
    stance: str | None
    battery: float | None
    gate: Gate | None
    planner: Planner
    policy: str | None
    mission: Progress | None
    stamp: tuple[int, int] | None
    release: str
    config_sha256: str
    blind_ring_m: NotRequired[float]  # After `arm`.
    repeated: NotRequired[bool]  # An earlier request of the same id did it.


class Stopped(TypedDict):
    """All that is told to a caller with no token."""

    state: Literal["latched"]


class RevisionEntry(TypedDict):
    """Of the workspace. An `outdated` one was proposed on top of a revision that is no longer in force."""

    id: str
    parent: str | None
    state: Literal["kept", "proposed", "outdated", "rejected"]
    in_force: bool
    time: str
    author: str
    summary: str
    round: str | None  # Of `navd workspace improve`, if one made it.
    objections: list[str]  # Why its checks rejected it.
    origins: dict[str, list[str]]  # Who wrote each changed file.
    scores: dict[str, Any] | None  # On the held-out episodes, `before` and `after`.


class Revisions(TypedDict):
    revisions: list[RevisionEntry]


class RevisionShown(TypedDict):
    revision: RevisionEntry
    diff: str
    files: dict[str, str] | None  # None if a person committed one that a workspace cannot hold.


class Reflection(TypedDict):
    missions: list[str]  # The newest that have a result.
    settings: dict[str, str]  # For `navd eval --set`, to simulate this robot.


class DossierPicture(TypedDict):
    caption: str
    base64: str  # Of a JPEG or a PNG.


class Dossier(TypedDict):
    id: str
    facts: dict[str, Any]  # Its instruction, how it ended, and `operator_feedback`.
    lines: list[str]
    pictures: list[DossierPicture]


class Check(TypedDict):
    name: str
    ok: bool
    message: str
    remedy: str
    blocks: str


class Checks(TypedDict):
    checks: list[Check]


class Limits(TypedDict):
    profile: str
    max_forward_mps: float
    max_backward_mps: float
    max_sideways_mps: float
    max_yaw_rate: float
    braking: float
    yaw_braking: float
    reaction_s: float
    length_m: float
    width_m: float


class Terrain(TypedDict):
    """The newest grid, in base64 of navd's own encoding."""

    grid: str | None


class Views(TypedDict):
    """The views in base64 of navd's own encoding, and by camera why one gives no picture."""

    views: str | None
    troubles: dict[str, str]


class Offer(TypedDict):
    patch: dict[str, Any]
    ahead_m: list[float]
    left_m: list[float]
    picture: list[str]


class Spoken(TypedDict):
    spoken: bool
    why: NotRequired[str]


class Vouched(TypedDict):
    vouched_m2: float


class InForce(TypedDict):
    calibration: dict[str, Any]
    digest: str
    trouble: str


class Clouds(TypedDict):
    """Each in base64 of navd's own encoding."""

    clouds: list[str]


class Ticks(TypedDict):
    """Each is its stamp, the twist sent, and the pose with its yaw in radians."""

    ticks: list[tuple[int, list[float], list[float]]]


class Access(TypedDict):
    """Who the caller is, and where the TCP door is, if there is one."""

    name: str
    role: Literal[TokenRole, "local"]
    url: str | None
    pin: str | None


class Token(TypedDict):
    name: str
    role: TokenRole
    made_at: str
    expires_at: NotRequired[str | None]  # An older release lacks it.


class Tokens(TypedDict):
    tokens: list[Token]


class Login(TypedDict):
    """The only time that the token is told."""

    name: str
    role: TokenRole
    token: str
    link: str
    pin: str | None


class Place(TypedDict):
    """In the site's map frame. A place with a heading is faced that way on arrival."""

    name: str
    x: float
    y: float
    yaw_deg: float | None
    caption: str
    proposed: bool  # By a planner. The robot is not sent there until an operator has accepted it.
    has_picture: bool


class TaughtRoute(TypedDict):
    name: str
    length_m: float
    points: list[tuple[float, float]]


class Teaching(TypedDict):
    """The route that is being recorded."""

    name: str
    length_m: float


class Zone(TypedDict):
    name: str
    corners: list[tuple[float, float]]


class _InSite(TypedDict):
    site: str | None
    sure: bool  # Whether the robot knows where in the site it is.
    reason: str  # Why it does not.
    pose: Pose | None  # In the site's map frame, while it is sure.


class Places(_InSite):
    places: list[Place]


class Routes(_InSite):
    routes: list[TaughtRoute]
    recording: Teaching | None


class Zones(_InSite):
    zones: list[Zone]
