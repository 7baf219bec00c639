"""Speech. It moves nothing, so it needs no grant, no approval and no arming."""

from typing import TYPE_CHECKING

from appliance.ipc.answers import Spoken
from appliance.mission.threads import Job, Reply
from appliance.mission.tools import Refusal

if TYPE_CHECKING:  # The console speaks too, and has no use for a mission's libraries.
    from appliance.mission.situation import Situation
    from appliance.programs.equipment import Equipment

MOST_CHARACTERS = 500
PATIENCE_S = 5.0
LENGTH = f"Speech takes 1 to {MOST_CHARACTERS} characters at a time."
NO_VOICE = "This robot has no voice."


def speakable(text: str) -> str:
    """On one line; empty if it is too long."""
    line = " ".join(text.split())
    return line if len(line) <= MOST_CHARACTERS else ""


def outcome(answer: str | None) -> Spoken:
    if answer is None:
        return {"spoken": False, "why": "The robot's audio service did not answer. It may yet speak."}
    return {"spoken": False, "why": f"The robot did not speak: {answer}."} if answer else {"spoken": True}


def say(situation: "Situation", equipment: "Equipment", text: str) -> Job[Reply]:
    """It returns once the robot has taken the text, and does not wait for the end of the speech."""
    robot, stage = situation.robot, equipment.stage
    if not (text := speakable(text)):
        raise Refusal(LENGTH)
    if not robot.body.build.has_voice or stage is None or situation.shadow:
        why = "No speech reaches the robot in this mission." if robot.body.build.has_voice else NO_VOICE
        return Reply({"spoken": False, "why": f"{why} Put it in the mission's report instead."})
    ticket = robot.now_ns()
    stage.say(ticket, text)
    yield  # Also so that the next one has another ticket.
    while stage.answer(ticket) is None and robot.now_ns() - ticket < PATIENCE_S * 1e9:
        yield
    return Reply(dict(outcome(stage.answer(ticket))))
