"""The `[mission]` table of the configuration. It imports only pydantic, so reading a configuration stays cheap."""

from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, model_validator

from appliance.link.messages import Profile

SNAPSHOT_LIFETIME_S = 30.0  # Of a route review. By then the robot may be 18 m from what the verdict is about.

Bundle = Literal[
    "full",
    "asena",
    "search",
    "spatial_memory",
    "core",
    "primitive_memory",
    "primitive",
    "no_vla_places",
    "no_vla",
    "forward_only",
]
AskingProfile = Literal["quality", "efficient"]
Display = Literal["bearings", "turns", "text", "standard", "small_labels", "heading_up"]

# The NavGPT-3 paper's. It gives a delegation no time limit of its own.
BENCHMARK_DEFAULTS = {
    "step_budget": 500,
    "turn_budget": 200,
    "time_budget_s": 2400.0,
    "delegation_steps": 200,
    "delegation_time_s": 2400.0,
    "review_every": 0,
}


class Asking(NamedTuple):
    """What makes a mission a question."""

    profile: AskingProfile = "quality"
    comes_back: bool = True
    step_m: float | None = None  # How far one step of the budget goes, if a benchmark has its own measure.
    letters: str = ""  # Of the options, if the answer must be one of them.


class MissionSettings(BaseModel):
    """How missions are run. The defaults are those of the `field` profile."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    profile: Profile = "field"
    """`benchmark` follows the NavGPT-3 paper: its rules, its cap on nodes and, unless set here, its budgets."""
    bundle: Bundle = "full"
    """Which tools the planner is offered."""
    display: Display = "bearings"
    """Directions are shown as absolute bearings or, in the others, as turns from the present heading."""
    step_budget: int = Field(default=2000, ge=1, le=100_000)
    """For the whole mission. A step is 0.25 m of walking or, while the VLA drives, 15 degrees of turning."""
    turn_budget: int = Field(default=200, ge=1, le=10_000)
    """Replies of the planner's task thread."""
    time_budget_s: float = Field(default=1800.0, gt=0, le=86_400)
    """For the whole mission, not counting pauses."""
    delegation_steps: int = Field(default=200, ge=1, le=100_000)
    """Steps that the VLA may take on one instruction."""
    delegation_time_s: float = Field(default=180.0, gt=0, le=86_400)
    """Time that the VLA may take on one instruction."""
    review_every: int = Field(default=32, ge=0, le=100_000)
    """Steps of the VLA between route reviews; 0 for none."""
    review_mode: Literal["overlapped", "sequential"] = "overlapped"
    """Whether the VLA walks on during a review, or halts and hands back to the task thread."""
    retreat_after_s: float | None = Field(default=None, ge=3, le=25)
    """Once the planner's link has been down this long, walk back to where it last worked. Unset, the robot waits."""
    places: bool | None = None
    """Whether the planner may use the site's stored places. Unset, it may in the `field` profile, if it has nodes."""

    _asking: Asking | None = PrivateAttr(None)  # It belongs to one mission, so no configuration can set it.

    @model_validator(mode="before")
    @classmethod
    def _profile_defaults(cls, table: object) -> object:
        if isinstance(table, dict) and table.get("profile") == "benchmark":
            return BENCHMARK_DEFAULTS | table
        return table

    def for_guest(self, bundle: Bundle | None = None) -> "MissionSettings":
        """A guest has one thread, so the VLA halts for its reviews. And no walk brings a lost guest back."""
        changes = {"bundle": bundle or self.bundle, "review_mode": "sequential", "retreat_after_s": None}
        return self.model_copy(update=changes)

    def for_question(self, asking: Asking) -> "MissionSettings":
        settings = self.model_copy(update={"bundle": self.bundle if self.searches else "search"})
        settings._asking = asking
        return settings

    @property
    def asking(self) -> Asking | None:
        return self._asking

    @property
    def searches(self) -> bool:
        return self.bundle in ("search", "asena")

    def for_errand(self) -> "MissionSettings":
        """For `navd go` and `navd route run`, whatever a planner is allowed."""
        bundle = "primitive" if self.bundle == "forward_only" else self.bundle  # That one cannot end a mission.
        return self.model_copy(update={"places": True, "bundle": bundle})

    @property
    def has_places(self) -> bool:
        return self.profile == "field" and self.has_nodes if self.places is None else self.places

    @property
    def node_cap(self) -> int | None:
        return 64 if self.profile == "benchmark" else None

    @property
    def reviews_while_walking(self) -> bool:
        return self.review_every > 0 and self.review_mode == "overlapped"

    @property
    def has_map(self) -> bool:
        return self.bundle not in ("core", "primitive", "forward_only")

    @property
    def has_nodes(self) -> bool:
        return self.has_map and self.bundle != "no_vla"
