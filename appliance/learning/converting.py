"""From a recorded mission to a walk. Who drove makes no difference: a planner, the VLA, or a person in shadow mode."""

from collections.abc import Sequence
from pathlib import Path

from appliance.errors import InputError, NavdError
from appliance.learning.walks import MOST_STEPS, SUFFIX, Stored, Walk, pack
from appliance.mission.history import is_a_step
from appliance.mission.instructions import check_instruction
from appliance.recording.footage import Still, read_footage
from appliance.recording.reader import read_messages
from appliance.storage import write_atomically
from engines import policy

INSTRUCTION_TOPICS = ("/mission", "/correction")
LONGEST_STRIDE_M = 1.0
NOT_CONVERTED = "It was not converted, nor were those after it."


def convert_recordings(recordings: Sequence[Path], folder: Path, instruction: str | None) -> list[Stored]:
    """Each walk is named after its recording. One that is there already must be the same."""
    if instruction is not None:
        check_instruction(instruction, "Nothing was converted.")
    return [_convert(recording, folder / f"{recording.stem}{SUFFIX}", instruction) for recording in recordings]


def _convert(recording: Path, file: Path, instruction: str | None) -> Stored:
    steps = _steps(recording)
    policy.check_instruction(instruction := instruction or _instruction(recording))
    walk = Walk(instruction=instruction, cameras=len(steps[0].jpegs), poses=[step.pose for step in steps])
    content = pack(walk, [step.jpegs for step in steps])
    try:
        if file.exists() and file.read_bytes() != content:
            raise InputError(f"{file} holds another walk.", NOT_CONVERTED, "Remove it, or give --out another folder.")
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, content)
    except OSError as error:
        raise NavdError(f"Cannot write {file}: {error.strerror}.", NOT_CONVERTED) from error
    return Stored(file, walk)


def _steps(recording: Path) -> list[Still]:
    """As the VLA's history would have taken them, and then the last frame, where the robot stopped."""
    steps, last = list[Still](), None
    for still in read_footage(recording):
        if last and len(still.jpegs) != len(last.jpegs):
            raise InputError(f"{recording} loses or gains cameras on the way.", NOT_CONVERTED)
        if last and last.pose.distance_to(still.pose) > LONGEST_STRIDE_M:
            raise InputError(f"{recording} has a gap of over {LONGEST_STRIDE_M:g} m between frames.", NOT_CONVERTED)
        if not steps or is_a_step(steps[-1].pose, still.pose):
            steps.append(still)
        if len(steps) >= MOST_STEPS:
            raise InputError(f"{recording} has over {MOST_STEPS:,} steps.", NOT_CONVERTED, "Record shorter walks.")
        last = still
    if last is None or len(steps) < 2:
        raise InputError(f"{recording} shows no walk: it has no pictures, or the robot stood still.", NOT_CONVERTED)
    return steps if last is steps[-1] else [*steps, last]


def _instruction(recording: Path) -> str:
    told = {str(message.content["instruction"]) for message in read_messages(recording, INSTRUCTION_TOPICS)}
    if len(told) != 1:
        remedy = "Say what the walk did with --instruction."
        raise InputError(f"{recording} holds {len(told)} instructions, not one.", NOT_CONVERTED, remedy)
    return told.pop()
