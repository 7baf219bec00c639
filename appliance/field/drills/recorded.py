"""A trial as its own recording tells it, for where nothing outside the daemon can."""

from pathlib import Path

from appliance.field.drills.stage import Mishap
from appliance.field.drills.track import Fix, Track, Word
from appliance.recording import entries
from appliance.recording.reader import Recorded, read_messages
from appliance.recording.sensors import decode_pose
from appliance.safety.faults import Code

_HALT, _PROCESS_LOST = "/halt", "/process_lost"
_TOPICS = (entries.TICK, entries.POSE, entries.BODY, entries.CONDITION, _HALT, _PROCESS_LOST)
_LOSS_NOTED_WITHIN_NS = 100_000_000  # The watchdog brakes first, and notes the loss afterwards.


class Recording:
    def __init__(self, path: Path) -> None:
        self._messages: dict[str, list[Recorded]] = {topic: [] for topic in _TOPICS}
        for message in read_messages(path, _TOPICS):
            self._messages[message.topic].append(message)

    def track(self) -> Track:
        return Track("recording", self._words(), self._fixes())

    def onset_ns(self, mishap: Mishap, asked_ns: int, zero_ns: int) -> int | None:
        """When a person's act first showed, or for a silence, the last thing heard. The act itself is earlier."""
        ticks = [tick for tick in self._messages[entries.TICK] if asked_ns <= tick.stamp_ns <= zero_ns]
        if mishap is Mishap.WIRE:
            signs = [tick.stamp_ns for tick in ticks if Code.WIRED_ESTOP in tick.content["inputs"]["stops"]]
        elif mishap is Mishap.STICK:
            signs = [condition.content["stick_ns"] for condition in self._messages[entries.CONDITION]]
            signs = [stamp_ns for stamp_ns in signs if stamp_ns >= asked_ns]
        elif mishap is Mishap.PLANNER_LINK:
            orders = [(tick.stamp_ns, (tick.content["inputs"]["mandate"] or {}).get("order")) for tick in ticks]
            signs = [stamp_ns - round(order["unheard_s"] * 1e9) for stamp_ns, order in orders if order][-1:]
        elif mishap is Mishap.ROBOT_LINK:
            signs = [state.stamp_ns for state in self._messages[entries.BODY] if state.stamp_ns <= zero_ns][-1:]
        else:  # The sweep that the gate was going by when it gave zero.
            zeros = [tick for tick in ticks if not _moves(tick)]
            signs = [tick.content["grid_ns"] for tick in (zeros or ticks)[-1:]]
        return min(signs, default=None)

    def _words(self) -> list[Word]:
        """Motion is what control asked for. A zero counts only once the body process or the watchdog has sent it."""
        zeros_ns = [halt.content["zero_sent_ns"] for halt in self._messages[_HALT]]
        words = [Word(zero_ns, False) for zero_ns in zeros_ns]
        deaths_ns = [
            max((ns for ns in zeros_ns if 0 <= lost.stamp_ns - ns < _LOSS_NOTED_WITHIN_NS), default=lost.stamp_ns)
            for lost in self._messages[_PROCESS_LOST]
            if lost.content["process"] == "body"
        ]
        for tick in self._messages[entries.TICK]:
            if not _moves(tick):
                deaths_ns = [death_ns for death_ns in deaths_ns if death_ns > tick.stamp_ns]
            elif all(death_ns > tick.stamp_ns for death_ns in deaths_ns):  # Otherwise nobody is there to send it.
                words.append(Word(tick.stamp_ns, True))
        return words

    def _fixes(self) -> list[Fix]:
        speeds = {state.stamp_ns: state.content["vx"] for state in self._messages[entries.BODY]}
        poses = [
            (pose.stamp_ns, decode_pose(pose.content))
            for pose in self._messages[entries.POSE]
            if pose.stamp_ns in speeds
        ]
        return [Fix(stamp_ns, poses[0][1].relative(pose).x, speeds[stamp_ns]) for stamp_ns, pose in poses]


def _moves(tick: Recorded) -> bool:
    return any((tick.content["outputs"]["twist"] or {}).values())
