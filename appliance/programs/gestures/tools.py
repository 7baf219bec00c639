"""The planner's tools for gestures and speech."""

from typing import Annotated

from pydantic import Field, ValidationError

from appliance.mission.settings import MissionSettings
from appliance.mission.task import Task
from appliance.mission.threads import Job, Reply
from appliance.mission.tools import Refusal, Tool, Words
from appliance.programs.equipment import Equipped
from appliance.programs.gestures import playing, speech
from appliance.programs.gestures.gesture import LONGEST_S, MOST_POSES, Angle, Gesture, flaw
from firmware_bridge.bodies import BUILDS
from firmware_bridge.limbs import ARM_JOINTS, G1_JOINTS, LINKS, MAX_JOINT_ACCELERATION, MAX_JOINT_SPEED

_MOST_JOINTS = len(G1_JOINTS)
_RANGES = "; ".join(f"{name} {LINKS[name].limits[0]:.2f} to {LINKS[name].limits[1]:.2f}" for name in ARM_JOINTS)
_REPERTOIRES = " ".join(
    f"On a {model}: {', '.join(build.built_in) or 'none'}." for model, build in sorted(BUILDS.items())
)

GUIDANCE = f"""\
Gestures, on a G1. The joints and their ranges in radians: {_RANGES}. Waist and legs cannot be moved.
With all at zero, the upper arms hang and the forearms point ahead. Negative shoulder pitch lifts an arm forwards. \
Shoulder roll lifts it sideways: positive on the left, negative on the right; keep it at least 0.2 that way, clear of \
the torso. An elbow is straight at 1.57, and folds as it goes negative. An arm with no joint named stays as it is; in \
the other, an unnamed shoulder roll goes 0.35 out and other unnamed joints to zero. A smooth curve joins the poses, \
and the way from rest and back is added. \
No joint may exceed {MAX_JOINT_SPEED:g} rad/s or {MAX_JOINT_ACCELERATION:g} rad/s²: allow 0.6 s for each radian."""


class _WithPoses(Tool):
    joint_names: list[str] = Field(min_length=1, max_length=_MOST_JOINTS)
    times_s: list[Annotated[float, Field(ge=0, le=LONGEST_S)]] = Field(
        min_length=1, max_length=MOST_POSES, description="Rising. A few key poses are enough."
    )
    positions_rad: list[Annotated[list[Angle], Field(min_length=1, max_length=_MOST_JOINTS)]] = Field(
        min_length=1, max_length=MOST_POSES, description="A row for each time, with an angle for each joint."
    )

    def gesture(self) -> Gesture:
        try:
            return Gesture(joint_names=self.joint_names, times_s=self.times_s, positions_rad=self.positions_rad)
        except ValidationError as error:
            raise Refusal(f"That is not a gesture: {flaw(error)}.") from None


class CheckGesture(_WithPoses):
    """Check a gesture of a G1's arms without playing it. Returns what it violates, and a picture of its poses."""

    tool_name = "check_gesture"


class PlayGesture(_WithPoses):
    """Check a gesture of a G1's arms, wait for the operator to approve it, and play it. If it fails the check, the
    violated constraints come back for repair. The robot must stand with room all round. Costs no steps.
    """

    tool_name = "play_gesture"
    moves = True

    name: Words = Field(description="A few words for the operator, such as 'wave goodbye'.")


class PlayBuiltInGesture(Tool):
    """Wait for the operator's approval, and play one of the robot's own gestures. The robot must stand with room all
    round. Costs no steps.
    """

    tool_name = "play_built_in_gesture"
    moves = True

    name: str = Field(description=_REPERTOIRES)


class Say(Tool):
    """Speak aloud, in English or Chinese, if the robot has a voice. Costs no steps."""

    tool_name = "say"

    text: Words = Field(description=f"At most {speech.MOST_CHARACTERS} characters.")


class Gestures(Equipped):
    @classmethod
    def tools(cls, settings: MissionSettings) -> tuple[type[Tool], ...]:
        return (CheckGesture, PlayGesture, PlayBuiltInGesture, Say) if settings.bundle == "asena" else ()

    def guidance(self) -> str:
        return GUIDANCE

    def run(self, call: Tool, task: Task) -> Job[Reply]:
        situation, equipment = task.situation, self.equipment
        match call:
            case PlayGesture():
                return (yield from task.move(playing.play(situation, equipment, call.gesture(), call.name)))
            case CheckGesture():
                return playing.verdict(playing.examine(situation, equipment, call.gesture()))
            case PlayBuiltInGesture():
                return (yield from task.move(playing.play_built_in(situation, equipment, call.name)))
            case Say():
                return (yield from speech.say(situation, equipment, call.text))
        raise AssertionError(f"{call.tool_name} is not a tool for gestures.")
