"""What the body process does with the arms, given control's newest cue.

    FREE --cue--> PLAYING --end--> FREE <--either end-- LOWERING
                     '--no cue--> FROZEN <--no cue--' ^
                                     '--cue to lower--'

Its whole state is a place on a checked track, so the arms are only ever sent along that track. Frozen arms go on or
back to whichever end is nearer. A gesture is played once: no later cue resumes it.

Frozen arms are held, unless somebody else is in charge, by the hand remote or by another program: then nothing is sent.
"""

from collections import deque
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from appliance.control.track import SAMPLE_S, Track
from appliance.safety.cues import AT_EASE, Activity, Cue, Limbs
from firmware_bridge.interfaces import Condition, Expression, Stance
from firmware_bridge.limbs import UPPER, BuiltIn

LOWERING_SPEED = 0.5  # In rad/s, as in Unitree's own example.
START_WITHIN = 0.1  # In radians, like the next.
STRAYED = 0.3  # Gravity alone pulls an arm a tenth of a radian from its command.
LAG_S = 0.5  # Of a measured angle behind its command, at most.
LONGEST_STEP_S = 2 * SAMPLE_S  # A process that was held up earns no leap.
LONGEST_BUILT_IN_S = 25.0
BACK_FOR_S = 1.0  # Arms may pass their first pose in the midst of a gesture.
RIVAL_NS = 500_000_000  # A program that has the arms commands them far more often.

_PERIOD_NS = round(0.9 * SAMPLE_S * 1e9)
_MOVING = (Activity.PLAYING, Activity.LOWERING)
_OUT = (*_MOVING, Activity.FROZEN)

Angles = NDArray[np.float64]


class Performer:
    def __init__(self, repertoire: Mapping[str, BuiltIn], left_out: Track | None = None) -> None:
        """`left_out` is a track on which an earlier process may have left the arms. Nothing is sent until a cue."""
        self.limbs = Limbs(Activity.FROZEN, left_out.ticket, left_out.reach) if left_out else AT_EASE
        self._repertoire = repertoire
        self._track = self._offered = left_out
        self._sample: float | None = None
        self._goal = 0
        self._recent: deque[NDArray[np.float32]] = deque(maxlen=round(LAG_S / SAMPLE_S))
        self._sent_ns = self._began_ns = 0
        self._performed: BuiltIn | None = None
        self._began_at = np.zeros(0)
        self._away_s = 0.0  # How far into a built-in gesture the robot was last out of its pose.
        self._was_cued = True

    @property
    def is_busy(self) -> bool:
        return self.limbs.activity is not Activity.FREE

    def offer(self, track: Track) -> None:
        self._offered = track

    def step(self, robot: Expression, cue: Cue | None, condition: Condition | None, now_ns: int) -> tuple[float, ...]:
        """`cue` is None once it has expired. Returns the angles that it sent, if it sent any."""
        is_new, self._was_cued = not self._was_cued, cue is not None
        if condition is None or not (cue or self.is_busy):
            return ()
        measured, (activity, ticket, *_) = np.array(condition.joints[UPPER]), self.limbs
        if activity is Activity.FREE and cue and not cue.lowering and cue.ticket != ticket:
            self._begin(robot, cue, condition, now_ns)
        elif activity is Activity.BUILT_IN:
            self._await_built_in(condition.stance, measured, (now_ns - self._began_ns) / 1e9)
        elif activity is Activity.FROZEN and cue == Cue(ticket, lowering=True) and is_new and measured.size:
            self._begin_lowering(measured, now_ns)
        elif activity in _MOVING and cue != Cue(ticket, lowering=activity is Activity.LOWERING):
            self._become(Activity.FROZEN)
        if self._track and self.limbs.activity in _OUT:
            self._give_way(robot, condition, self._track, now_ns)
        if not self._track or self._sample is None or now_ns - self._sent_ns < _PERIOD_NS:
            return ()
        step_s, self._sent_ns = min((now_ns - self._sent_ns) / 1e9, LONGEST_STEP_S), now_ns
        *angles, share = self._advance(self._track, self._sample, measured, step_s).tolist()
        robot.hold_arms(tuple(angles), share)
        return tuple(angles)

    def _give_way(self, robot: Expression, condition: Condition, track: Track, now_ns: int) -> None:
        if condition.stance is Stance.DAMPED:  # Somebody wants it limp, and the arms must not leap when it next stands.
            robot.hold_arms(tuple(track.rows[0, :-1].tolist()), 0.0)
            self._sample = None
            self._become(Activity.FREE, "The robot was damped.")
        elif self._sample is not None and (trouble := _who_took_over(condition, self._began_ns, now_ns)):
            self._sample = None
            self._become(Activity.FROZEN, trouble)

    def _begin(self, robot: Expression, cue: Cue, condition: Condition, now_ns: int) -> None:
        track, built_in = self._offered, self._repertoire.get(cue.built_in)
        measured = np.array(condition.joints[UPPER])
        if trouble := _who_took_over(condition, now_ns, now_ns):
            self.limbs = Limbs(ticket=cue.ticket, trouble=trouble)
        elif built_in:
            self.limbs = Limbs(Activity.BUILT_IN, cue.ticket, built_in.reach)
            self._performed, self._began_ns, self._began_at, self._away_s = built_in, now_ns, measured, 0.0
            robot.perform(cue.ticket, built_in)
        elif not (track and track.ticket == cue.ticket and track.is_sound() and measured.size):
            self.limbs = Limbs(ticket=cue.ticket, trouble="The body process was not given a sound gesture.")
        elif not np.abs(track.rows[0, :-1] - measured).max() <= START_WITHIN:
            self.limbs = Limbs(ticket=cue.ticket, trouble="The arms moved after the gesture was checked.")
        else:
            self.limbs = Limbs(Activity.PLAYING, cue.ticket, track.reach)
            self._set_out(track, 0, track.last, now_ns)

    def _await_built_in(self, stance: Stance, measured: Angles, seconds: float) -> None:
        """It is over when a Go2 is ready again, or a G1's arms are back, and have stayed so."""
        assert self._performed
        is_back = stance is not Stance.BUSY and bool((np.abs(measured - self._began_at) < STRAYED).all())
        self._away_s = self._away_s if is_back else seconds
        if seconds > (max(self._performed.seconds, self._away_s + BACK_FOR_S) if is_back else LONGEST_BUILT_IN_S):
            self._become(Activity.FREE, "" if is_back else "The robot did not come back to how it stood.")

    def _begin_lowering(self, measured: Angles, now_ns: int) -> None:
        assert self._track
        track, sample = self._track, self._sample
        if sample is None or _distances(track.at(sample), measured) > STRAYED:
            sample = _nearest(track, measured, 0, track.last)
        if _distances(track.at(sample), measured) > STRAYED:  # Others have moved them, so they are only let go of.
            track = Track.of(track.ticket, measured, track.reach)
            sample = track.last // 2
        lengths = np.abs(np.diff(track.rows, axis=0)).max(axis=1)
        is_past_halfway = lengths[: int(sample)].sum() > lengths.sum() / 2
        self._become(Activity.LOWERING)
        self._set_out(track, sample, track.last * int(is_past_halfway), now_ns)

    def _set_out(self, track: Track, sample: float, goal: int, now_ns: int) -> None:
        self._track, self._sample, self._goal, self._sent_ns = track, sample, goal, now_ns - _PERIOD_NS
        self._began_ns = now_ns
        self._recent.clear()
        self._recent.append(track.at(sample)[:-1])

    def _advance(self, track: Track, sample: float, measured: Angles, step_s: float) -> NDArray[np.float32]:
        if self.limbs.activity in _MOVING and track.at(sample)[-1] == 1 and self._has_strayed(measured):
            behind = round(2 * LAG_S / SAMPLE_S) * (1 if self._goal else -1)
            sample = _nearest(track, measured, *sorted((int(sample), int(sample) - behind)))  # So as not to push.
            self._become(Activity.FROZEN, "The arms did not follow: something holds them, or the robot ignores navd.")
        elif self.limbs.activity is Activity.PLAYING:
            sample = min(sample + step_s / SAMPLE_S, track.last)
        elif self.limbs.activity is Activity.LOWERING:
            sample = _creep(track, sample, self._goal, LOWERING_SPEED * step_s)
        self._sample, row = sample, track.at(sample)
        self._recent.append(row[:-1])
        if self.limbs.activity in _MOVING and sample == self._goal:
            self._sample = None
            self._become(Activity.FREE, "It was cut short." if self.limbs.activity is Activity.LOWERING else "")
        return row

    def _has_strayed(self, measured: Angles) -> bool:
        low, high = np.min(self._recent, axis=0) - STRAYED, np.max(self._recent, axis=0) + STRAYED
        return not ((low <= measured) & (measured <= high)).all()

    def _become(self, activity: Activity, trouble: str = "") -> None:
        self.limbs = self.limbs._replace(activity=activity, trouble=trouble)


def _who_took_over(condition: Condition, since_ns: int, now_ns: int) -> str:
    if condition.stick_ns > since_ns:
        return "A stick of the hand remote moved."
    is_contested = condition.arms_rival_ns and now_ns - condition.arms_rival_ns < RIVAL_NS
    return "Another program is commanding the arms. End it." if is_contested else ""


def _distances(rows: NDArray[np.float32], angles: Angles) -> NDArray[np.float64]:
    return np.asarray(np.abs(rows[..., :-1] - angles).max(axis=-1))


def _nearest(track: Track, angles: Angles, first: int, last: int) -> int:
    """Of several that are as near, one at which navd has the arms wholly."""
    rows = track.rows[(first := max(first, 0)) : last + 1]
    return first + int(np.argmin(_distances(rows, angles) - 1e-3 * rows[:, -1]))


def _creep(track: Track, sample: float, goal: int, radians: float) -> float:
    """Towards an end, until some joint has turned this far. A pause in the gesture takes no time."""
    while sample != goal:
        following = int(sample) + 1 if goal else int(np.ceil(sample)) - 1
        needed = float(np.abs(track.rows[following] - track.at(sample)).max())
        if needed > radians:
            return sample + (following - sample) * radians / needed
        sample, radians = following, radians - needed
    return sample
