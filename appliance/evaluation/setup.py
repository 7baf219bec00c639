"""Everything that decides a run's result. It is stored with the run, and `--set KEY=VALUE` reaches every field."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, model_validator

from appliance.evaluation.lending import Lent
from appliance.mission.settings import AskingProfile, MissionSettings
from appliance.planner.navgpt.settings import Captioner
from engines.codec import Codec
from engines.errors import BadInput
from engines.settings import PolicySettings
from firmware_bridge.bodies import BodyName


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Data(Table):
    """Where a suite that is a file finds the rest of its data."""

    scenes: Path | None = None
    """The folder that an R2R-CE or RxR-CE episode's `scene_id` starts at."""
    ground_truth: Path | None = None
    """Their dense paths. Unset, it is the `_gt` file beside the episodes."""
    languages: tuple[str, ...] = ("en-US", "en-IN")
    """Of RxR's instructions."""
    graphs: Path | None = None
    """The folder of an R2R file's connectivity graphs."""
    observations: Path | None = None
    """The folder of NavGPT's stored observations, for playing it on those graphs."""
    world: Path | None = None
    """A ROS occupancy map in the graph's frame. With it, R2R episodes are walked there and not on the graph."""
    site: Path | None = None
    """A file from `navd site export`. Each episode boots with a copy of it. Without it, no episode knows any site."""
    start_poses: Path | None = None
    """Of a table of questions. Unset, it is `scene_init_poses.csv` beside that."""


class Questions(Table):
    """The defaults are Explore-EQA's."""

    profile: AskingProfile = "quality"
    budget_ratio: float = Field(default=3.0, gt=0, le=100)
    """The step budget is this many times the root of the scene's area."""
    step_m: float = Field(default=3.0, ge=0.25, le=50)
    """The farthest that one step goes."""
    floor: int | None = None
    """Start on this floor, whichever a question names."""


class JudgeChoice(Table):
    """Who marks the answers to open questions."""

    provider: str | None = None
    model: str | None = None
    base_url: str | None = None
    effort: str | None = "low"
    deadline_s: float = Field(default=60.0, gt=0, le=3600)


class PlannerChoice(Table):
    name: str = "offline"
    """A provider, `offline`, `navgpt`, or `none` for the VLA alone. On a graph: `navgpt`, `shortest` or `random`."""
    model: str | None = None
    base_url: str | None = None
    effort: str | None = "medium"
    deadline_s: float = Field(default=180.0, gt=0, le=3600)
    picture_budget: int | None = Field(default=None, ge=1, le=600)
    max_tokens: int | None = Field(default=None, ge=1, le=1_000_000)
    """In one reply of a local model."""
    provider: str | None = None
    """Of NavGPT's model."""
    captions: Captioner = Captioner()
    """Who describes a robot's views to NavGPT."""
    replies: int = Field(default=10, ge=1, le=200)
    """The most that NavGPT may give on a graph. Ten is its paper's."""


class CodecChanges(Table):
    """What is unset stays as the model was trained."""

    token_budget: int | None = Field(default=None, ge=1, le=100_000)
    camera_weights: tuple[float, ...] | None = None
    temporal_decay: float | None = Field(default=None, ge=-100, le=100)
    min_image_tokens: int | None = None
    max_image_tokens: int | None = Field(default=None, le=100_000)
    weigh_change: bool | None = None

    @model_validator(mode="after")
    def _suits_some_codec(self) -> Self:
        try:
            self.made_to(Codec(min_image_tokens=1))
        except BadInput as error:
            raise ValueError(error.message.rstrip(".")) from None
        return self

    def made_to(self, codec: Codec) -> Codec:
        return replace(codec, **self.model_dump(exclude_none=True))


class VirtualTime(Table):
    vla_s: float = Field(default=0.3, ge=0, le=10)
    """How long one prediction takes on the robot's clock, however long it takes this machine."""
    planner_s: float = Field(default=0.0, ge=0, le=120)
    """The same for one reply of the planner."""
    stop_to_think: bool = False
    """The robot stands while the VLA thinks, and then walks one step, as the step protocol does."""


class StepProtocol(Table):
    """The defaults are those of NavGPT-3's release."""

    turn_deg: float = Field(default=15.0, gt=0, le=90)
    sliding: bool = True
    waypoint: int = Field(default=1, ge=0, le=7)
    """Which of the VLA's eight waypoints is executed."""
    view_px: int = Field(default=512, ge=32, le=1024)
    camera_height_m: float = Field(default=1.25, gt=0, le=2)


class InTheLoop(Table):
    """For a daemon on another machine. Without `daemon`, the run starts one of its own."""

    daemon: str | None = None
    """Its name, as `navd robot add` gave it."""
    key_file: Path | None = None
    """The sim link's key, from `navd sim key`."""
    planner_keys: Path | None = None
    """The `--state-dir` with which `navd pair planner` paired that daemon."""
    sim_listen: str = "tcp://0.0.0.0:7451"
    planner_listen: str = "tcp://0.0.0.0:7461"


class WorkspaceChoice(Table):
    """The notes, skills and harness that the planner is given. It cannot write to them."""

    folder: Path | None = None
    revision: str | None = None
    """Unset, it is the one in force."""


class Setup(Table):
    suite: str
    """A built-in suite's name, or a file."""
    preset: str | None = None
    seed: int = Field(default=0, ge=0, lt=2**32)
    episodes: int | None = Field(default=None, ge=1, le=100_000)
    """How many, from the suite's first."""
    way: str = "virtual"
    robot: BodyName = "go2"
    control: Literal["none", "other_instruction", "blank_frames"] = "none"
    """Takes something away that a navigator needs, to show how much of a score does not depend on it."""
    data: Data = Data()
    planner: PlannerChoice = PlannerChoice()
    policy: PolicySettings = PolicySettings()
    codec: CodecChanges = CodecChanges()
    mission: MissionSettings = MissionSettings()
    virtual: VirtualTime = VirtualTime()
    steps: StepProtocol = StepProtocol()
    loop: InTheLoop = InTheLoop()
    questions: Questions = Questions()
    judge: JudgeChoice = JudgeChoice()
    workspace: WorkspaceChoice = WorkspaceChoice()
    lent: InstanceOf[Lent] = Field(default=Lent(), exclude=True, repr=False)


def flattened(setup: Setup) -> dict[str, object]:
    """By the dotted keys that `--set` takes."""

    def leaves(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, object]]:
        for name, value in table.items():
            yield from leaves(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]

    return dict(leaves(setup.model_dump(mode="json"), ""))


def nested(settings: Mapping[str, object]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for key, value in settings.items():
        *tables, name = key.split(".")
        reduce(lambda table, inner: table.setdefault(inner, {}), tables, document)[name] = value
    return document


def differences(one: Mapping[str, object], other: Mapping[str, object]) -> dict[str, tuple[object, object]]:
    return {key: (value, other[key]) for key, value in one.items() if key in other and other[key] != value}
