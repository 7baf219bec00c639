"""The one table of tools: names, arguments and permissions, for the prompt, the providers and the docs.

A description never names another tool, since a bundle may leave that one out.
"""

import functools
import inspect
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic.json_schema import SkipJsonSchema

from appliance.link.messages import PlannerThread, ToolSpec
from appliance.mission.arguments import complaint, schema_of
from appliance.mission.instructions import instruction_flaw
from appliance.mission.settings import Bundle, MissionSettings

MAX_MOVE_M = 50.0


class Refusal(Exception):
    """The call was not run and changed nothing. The message says why, and what would be valid."""


def _plain_text(text: str) -> str:
    if text.strip() and (flaw := instruction_flaw(text)):
        raise ValueError(f"the text {flaw}")
    return text


Words = Annotated[str, AfterValidator(_plain_text)]
Coordinates = Annotated[list[float], Field(min_length=2, max_length=2)]
Corners = Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=4, max_length=4)]
PictureName = Annotated[Words, Field(description='Its view number and its side, such as "7 front".')]
_BOX = "[left, top, right, bottom], from 0 to 1 across the scene itself, leaving out any margins with labels."


class Tool(BaseModel):
    """A class is a row of the table, with its docstring as the description. An instance is one checked call."""

    # Strict, because a model that sends `true` or "NaN" for a distance has not asked for any distance.
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    tool_name: ClassVar[str]
    moves: ClassVar[bool] = False
    thread: ClassVar[PlannerThread] = "task"

    @classmethod
    @functools.cache
    def spec(cls) -> ToolSpec:
        description = " ".join(inspect.cleandoc(cls.__doc__ or "").split())
        return ToolSpec(
            name=cls.tool_name, description=description, parameters=schema_of(cls), moves=cls.moves, thread=cls.thread
        )


class ObserveForward(Tool):
    """Look ahead: one full-size picture, for reading signs and recognising objects. Costs no steps."""

    tool_name = "observe_forward"


class ObservePanorama(Tool):
    """Look all round: front, right, back and left views, each with the metres that can be walked that way over
    ground seen so far; unseen ground may open up once the robot faces it. Costs no steps. Every move already returns
    these views.
    """

    tool_name = "observe_panorama"

    # For a planner that words the surroundings itself: eight sectors in place of four views. No model is told of it.
    sectors: SkipJsonSchema[bool] = False


class ObserveMap(Tool):
    """Draw the map of what has been seen, with the route walked (blue at the start, red now), the robot (red arrow)
    and the nodes (amber badges), and list the nodes. Unseen space is a dark checker. Costs no steps.
    """

    tool_name = "observe_map"


class ObserveNode(Tool):
    """Show the views stored at a node, without going there. Costs no steps."""

    tool_name = "observe_node"

    place: int | Words = Field(description="A node's id or name.")


class NavigateByInstruction(Tool):
    """Let the VLA drive a route given in words, until it suggests arrival, gets stuck or spends its budget. Returns
    keyframes of the walk and the views at its end. Its suggestion of arrival is a claim, and errs both ways.
    """

    tool_name = "navigate_by_instruction"
    moves = True

    instruction: Words = Field(
        default="",
        description="A self-contained route from here. Leave empty to go on with a paused route or, if there is "
        "none, to hand over the mission's whole instruction.",
    )


class NavigateRelative(Tool):
    """Turn on the spot, then walk. The robot steps round a small obstacle and stops short of a large one. Turning is
    free; walking costs a step per 0.25 m.
    """

    tool_name = "navigate_relative"
    moves = True

    turn_deg: float = Field(ge=-360, le=360, description="From the present heading. Positive is left, negative right.")
    distance_m: float = Field(ge=0, le=MAX_MOVE_M, description="Metres to walk after the turn; 0 only turns.")
    backwards: bool = Field(default=False, description="Step backwards instead of forwards, without turning round.")


class NavigatePrimitive(Tool):
    """Run a short sequence of actions, each costing one step. It ends early if one is blocked."""

    tool_name = "navigate_primitive"
    moves = True

    actions: list[Annotated[int, Field(ge=0, le=3)]] = Field(
        min_length=1,
        max_length=64,
        description="1 walks forward 0.25 m, 2 turns left 15 degrees, 3 turns right 15 degrees. 0, allowed only "
        "last, declares the goal reached and ends the mission for good.",
    )


class NavigateToNode(Tool):
    """Go back to somewhere already visited, along ground already walked. Costs a step per 0.25 m."""

    tool_name = "navigate_to_node"
    moves = True

    target: int | Words | Coordinates = Field(
        description='A node\'s id (0 is the start) or name, [x, y] within 2.5 m of a node, or "wp N" for keyframe N '
        "of the VLA's latest walk."
    )


class AnnotateNode(Tool):
    """Name a node, so that it can be found again. It creates no node and costs no steps."""

    tool_name = "annotate_node"

    name: Words = Field(description="Cut to 60 characters.")
    caption: Words = Field(default="", description="What is here. Cut to 140 characters.")
    place: int | Words | None = Field(default=None, description="A node's id or name; by default the node here.")
    clause: int | None = Field(
        default=None, ge=0, le=1000, description="The number of the instruction's clause that is fulfilled here."
    )


class InspectView(Tool):
    """Enlarge a part of any picture shown so far, and get where in the world its middle lies, by the LiDAR. The part
    becomes a picture with a name of its own. It has no more pixels than the camera gave. Costs no steps.
    """

    tool_name = "inspect_view"

    picture: PictureName
    box: Corners = Field(description=_BOX)


class ObserveUnseen(Tool):
    """List the lookouts, best first, and mark them on the map as green squares: the places that can be reached from
    which the most is in sight that no picture has yet shown from close by. Costs no steps.
    """

    tool_name = "observe_unseen"


class SearchOnward(Tool):
    """Walk to a lookout, or up to a point, round corners and through doors, by a way that the LiDAR has seen. Returns
    the views from there and the new lookouts. Costs a step per 0.25 m.
    """

    tool_name = "search_onward"
    moves = True

    target: Words | Coordinates = Field(
        default="",
        description="A letter from the latest list of lookouts; or [x, y], to stand as near to that as there is room "
        "and face it; or empty for the best lookout.",
    )


class RememberSighting(Tool):
    """Note what a picture shows, with the picture and the place. With a box, the note has the thing's own position,
    and says which earlier notes may be of the same thing. Costs no steps.
    """

    tool_name = "remember_sighting"

    what: Words = Field(description="Cut to 140 characters.")
    picture: PictureName
    box: Corners | None = Field(default=None, description=_BOX)


class RecallSightings(Tool):
    """List what has been noted, newest first, with where it is, and show pictures again. Costs no steps."""

    tool_name = "recall_sightings"

    words: Words = Field(default="", description="Only notes with one of these words, with their pictures.")
    pictures: list[Words] = Field(default=[], min_length=0, max_length=4, description="Names of pictures to see again.")


class GiveAnswer(Tool):
    """Answer the question, and end the mission for good. If somebody is waiting at the start, the robot first walks
    back there.
    """

    tool_name = "give_answer"
    moves = True

    text: Words = Field(description="The answer itself first, then in a sentence what it rests on and any doubt.")
    choice: Literal["", "A", "B", "C", "D", "E", "F", "G", "H"] = Field(
        default="", description="If the question lists options, the letter of one."
    )
    pictures: list[Words] = Field(min_length=0, max_length=6, description="The names of the pictures that show it.")
    stay_here: bool = Field(
        default=False, description="True only if the question says not to come back, or the way back has failed."
    )


class TerminateEpisode(Tool):
    """End the mission for good, whether it was achieved or must be given up."""

    tool_name = "terminate_episode"
    moves = True

    where: int | Words = Field(
        default="here",
        description='"here" or, if nodes have been listed, a node\'s id or name to walk back to first. If that walk '
        "falls short, the mission goes on.",
    )
    achieved: bool = Field(description="True only if the instruction was carried out; false to give up.")
    report: Words = Field(default="", description="A sentence or two for the operator: what was done, or why not.")


class JudgeRoute(Tool):
    """Give the verdict on a route review. The robot has walked on since the review's pictures were taken."""

    tool_name = "judge_route"
    thread = "review"

    review_id: int = Field(ge=0, lt=2**31)
    verdict: Literal["continue", "revise", "end"] = Field(
        description="continue leaves the VLA alone, revise gives it a new instruction, end halts it and hands back "
        "to the task."
    )
    instruction: Words = Field(default="", description="With revise: the rest of the route, self-contained.")
    reason: Words = Field(default="", description="The evidence, in a sentence.")


_BASE = (ObserveForward, ObservePanorama, TerminateEpisode)
_MEMORY = (ObserveMap, NavigateToNode, AnnotateNode)
LOOKING = (InspectView, ObserveUnseen, SearchOnward, RememberSighting, RecallSightings)

BUNDLES: dict[Bundle, tuple[type[Tool], ...]] = {
    "full": (NavigateByInstruction, NavigateRelative, *_MEMORY, *_BASE),
    "asena": (NavigateByInstruction, NavigateRelative, *_MEMORY, *LOOKING, *_BASE),  # And those of its extensions.
    "search": (NavigateByInstruction, NavigateRelative, *_MEMORY, *LOOKING, *_BASE),
    "spatial_memory": (NavigateByInstruction, *_MEMORY, *_BASE),
    "core": (NavigateByInstruction, *_BASE),
    "primitive_memory": (NavigatePrimitive, ObserveNode, *_MEMORY, *_BASE),
    "primitive": (NavigatePrimitive, *_BASE),
    # NavGPT-3's three sets without a VLA.
    "no_vla_places": (NavigatePrimitive, NavigateRelative, ObserveNode, *_MEMORY, *_BASE),
    "no_vla": (NavigatePrimitive, NavigateRelative, ObserveMap, *_BASE),
    "forward_only": (NavigatePrimitive, ObserveForward),
}


def offered_tools(settings: MissionSettings, has_policy: bool) -> dict[str, type[Tool]]:
    """The tools that exist in a mission, by name."""
    tools = [tool for tool in BUNDLES[settings.bundle] if has_policy or tool is not NavigateByInstruction]
    if NavigateByInstruction in tools and settings.reviews_while_walking:
        tools.append(JudgeRoute)
    if settings.asking:
        tools.append(GiveAnswer)
    return {tool.tool_name: tool for tool in tools}


def tool_specs(settings: MissionSettings, has_policy: bool) -> tuple[ToolSpec, ...]:
    return tuple(tool.spec() for tool in offered_tools(settings, has_policy).values())


def checked(tool: type[Tool], arguments: Mapping[str, Any]) -> Tool:
    try:
        return tool.model_validate(arguments)
    except ValidationError as error:
        raise Refusal(complaint(error, tool.spec())) from None
