"""Gestures and speech between the daemon's processes: mission offers, body plays, and lidar overlooks the arms.

A track is on disk for as long as the arms may be out on it. So a body process or a daemon that starts after a kill
knows that they are, and by which way they can go back.
"""

import contextlib
import time
from pathlib import Path

from appliance.config import Config
from appliance.control.performer import Performer
from appliance.control.track import Track
from appliance.daemon.child import Child
from appliance.safety.cues import AT_EASE, Activity, Cue, Limbs
from appliance.storage import write_atomically
from appliance.topics import channels
from appliance.topics.messages import Answer
from appliance.topics.mouthpiece import Mouthpiece
from firmware_bridge.interfaces import Condition, Expression
from firmware_bridge.limbs import ARMS_LENGTH, UPPER_JOINTS

OFFER_LIFETIME_NS = 10_000_000_000  # Longer than a holder waits for its gesture to begin.


def track_file(config: Config) -> Path:
    return config.state_dir / "arms.track"


def left_out(config: Config) -> Track | None:
    """Where the file is damaged the way is lost, and the arms are let go of where they are."""
    if not config.robot.body.build.has_arms or config.robot.entry.why_no_gestures or not track_file(config).exists():
        return None
    with contextlib.suppress(OSError, ValueError):
        if (track := Track.from_bytes(track_file(config).read_bytes())).is_sound():
            return track
    return Track.of(1, [0.0] * len(UPPER_JOINTS), ARMS_LENGTH)


class DaemonStage(Mouthpiece):
    """The mission process's end."""

    def __init__(self, child: Child) -> None:
        super().__init__(child.bus, channels.SPEECH)
        self.hindrance = child.config.robot.entry.why_no_gestures
        self._file = track_file(child.config)
        self._tracks = child.bus.writer(channels.TRACK)
        self._limbs = child.bus.reader(channels.LIMBS)
        self._on_disk = left_out(child.config)
        self._offered_ns = time.monotonic_ns()

    def limbs(self) -> Limbs:
        return self._limbs.latest() or AT_EASE

    def offer(self, track: Track) -> None:
        write_atomically(self._file, track.to_bytes(), durable=True)
        self._on_disk, self._offered_ns = track, time.monotonic_ns()
        self._tracks.send(track)

    def tidy(self) -> None:
        """Call on every turn of the loop, with or without a mission."""
        if not ((track := self._on_disk) and (limbs := self._limbs.latest()) and limbs.activity is Activity.FREE):
            return
        if limbs.ticket == track.ticket or time.monotonic_ns() - self._offered_ns > OFFER_LIFETIME_NS:
            self._on_disk = None
            with contextlib.suppress(OSError):
                self._file.unlink()


class Stagehand:
    """The body process's end. Nothing in `step` waits."""

    def __init__(self, child: Child) -> None:
        bus = child.bus
        self.performer = Performer(child.body.build.built_in, left_out(child.config))
        self._tracks = bus.reader(channels.TRACK).skip_backlog()
        self._speakers = [bus.reader(channel).skip_backlog() for channel in (channels.SPEECH, channels.ANNOUNCEMENT)]
        self._limbs = bus.writer(channels.LIMBS)
        self._arms = bus.writer(channels.ARMS)
        self._answers = bus.writer(channels.ANSWERS)
        self._told: Limbs | None = None
        channels.SPEECH.codec.warm_up()
        channels.ANNOUNCEMENT.codec.warm_up()

    def step(self, expression: Expression, cue: Cue | None, condition: Condition | None) -> None:
        performer, now_ns = self.performer, time.monotonic_ns()
        if track := self._tracks.news():
            performer.offer(track)
        if commanded := performer.step(expression, cue, condition, now_ns):
            self._arms.send(commanded)
        if performer.limbs != self._told:
            self._told = performer.limbs
            self._limbs.send(performer.limbs)
        for speaker in self._speakers:
            if (speech := speaker.news()) and now_ns < speech.expires_ns:
                expression.say(speech.ticket, speech.text)
        for answer in expression.answers():
            self._answers.send(Answer(*answer))
