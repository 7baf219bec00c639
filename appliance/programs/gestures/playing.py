"""Playing a gesture: check it from where the arms are, have it approved, and hold a grant while it plays."""

import secrets
from typing import TYPE_CHECKING

from appliance.control.orders import Budget
from appliance.link.messages import Picture
from appliance.mission import pictures
from appliance.mission.motion import Motion
from appliance.mission.outcomes import ARRIVED, Halt, Outcome
from appliance.mission.situation import Situation
from appliance.mission.threads import Job, Reply
from appliance.mission.tools import Refusal
from appliance.mission.walking import come_to_rest
from appliance.programs.approvals import Proposal
from appliance.programs.consent import Consent, NotApproved
from appliance.programs.equipment import Equipment
from appliance.programs.gestures.gesture import LOOK_UP, Gesture
from appliance.programs.gestures.stage import Stage
from appliance.safety.authority import Action
from appliance.safety.commands import Reason
from appliance.safety.cues import Act, Activity
from appliance.safety.faults import FAULTS
from appliance.safety.gestures import MARGIN_M
from appliance.safety.monitors.platform import CONDITION_LIFETIME_NS
from firmware_bridge.limbs import SHORT_WRISTS_LACK, Reach

if TYPE_CHECKING:
    from appliance.programs.gestures.check import Checked

START_PATIENCE_S = 5.0
SPARE_S = 30.0  # In a grant's budget, beyond the gesture itself. It covers the longest built-in one.

FROZEN = "The arms were frozen where they were, until the operator lowered them."
_ABANDONED = Halt(Outcome.INTERRUPTED, "The mission was corrected or ended.")
_IN_THE_WAY = {
    Reason.OBSTACLE: "Something is within the gesture's reach.",
    Reason.DROP: "The floor drops away within the gesture's reach.",
    Reason.STAIRS: "There are stairs within the gesture's reach.",
    Reason.UNSEEN_GROUND: "The LiDAR has not seen all of the floor within reach. Walking a metre forwards may help.",
    Reason.NOT_STILL: "The robot is not standing still.",
}


def examine(situation: Situation, equipment: Equipment, gesture: Gesture) -> "Checked":
    from appliance.programs.gestures.check import check  # MuJoCo is loaded only by a mission that gestures.

    if not situation.robot.body.build.has_arms:
        raise Refusal(f"Only a G1 has arms. This robot's built-in gestures are: {_repertoire(situation)}.")
    condition = equipment.senses.condition()
    if not (condition and condition.joints) or situation.robot.now_ns() - condition.stamp_ns > CONDITION_LIFETIME_NS:
        raise Refusal("The robot does not report its joints, so no gesture can start from where its arms are.")
    return check(gesture, condition.joints, SHORT_WRISTS_LACK if condition.short_wrists else ())


def verdict(checked: "Checked") -> Reply:
    return Reply(checked.document(), (_picture(checked),))


def play(situation: Situation, equipment: Equipment, gesture: Gesture, name: str) -> Job[Reply]:
    stage = _free_stage(situation, equipment)
    yield from come_to_rest(situation)
    checked = examine(situation, equipment, gesture)
    yield
    if not checked.ok:
        return Reply(_not_played("refused", "The gesture breaks these constraints. Repair it.")).then(verdict(checked))
    consent = _consent(situation, equipment, gesture.text(), name, was_overhead := checked.goes_overhead)
    try:
        yield from consent.obtain(checked.summary(), _picture(checked).jpeg)
    except NotApproved as why:
        return Reply(_not_played("not_approved", str(why)))

    checked = examine(situation, equipment, gesture)  # The arms may have moved during the wait.
    if not checked.ok:
        return Reply(_not_played("refused", "From where the arms now are, it breaks these.") | checked.document())
    if checked.goes_overhead and not was_overhead:
        return Reply(_not_played("refused", "From where the arms now are, it goes higher than was approved."))
    track = checked.track(ticket=situation.robot.now_ns())
    try:
        stage.offer(track)
    except OSError as error:
        raise Refusal(f"The gesture was not played: the arms' way back cannot be stored ({error.strerror}).") from None
    halt = yield from _perform(situation, stage, consent, Act(track.ticket, track.reach), checked.duration_s)
    return _reply(halt, track.reach).then(Reply({"duration_s": round(checked.duration_s, 2)}))


def play_built_in(situation: Situation, equipment: Equipment, name: str) -> Job[Reply]:
    stage, body = _free_stage(situation, equipment), situation.robot.body
    if (built_in := body.build.built_in.get(name)) is None:
        raise Refusal(f"This robot's built-in gestures are: {_repertoire(situation)}.")
    source = f"The {body.name}'s built-in gesture {name} ({built_in.code})."
    consent = _consent(situation, equipment, source, name, goes_overhead=body.build.has_arms)
    overhead = f" {LOOK_UP}" if body.build.has_arms else ""
    try:
        yield from consent.obtain(f"{built_in.description} navd cannot interrupt it, not even with a stop.{overhead}")
    except NotApproved as why:
        return Reply(_not_played("not_approved", str(why)))
    yield from come_to_rest(situation)
    act = Act(situation.robot.now_ns(), built_in.reach, name)
    halt = yield from _perform(situation, stage, consent, act, built_in.seconds)
    if halt.arrived and (refusal := stage.answer(act.ticket)) != "":
        return Reply(_not_played("refused", f"The robot did not take the gesture: {refusal or 'it never answered'}."))
    return _reply(halt, act.reach)


def _consent(situation: Situation, equipment: Equipment, source: str, name: str, goes_overhead: bool) -> Consent:
    """The LiDAR cannot see a lamp over the robot. Only the operator can, and only for where it stands now."""
    occasion = secrets.token_hex(8) if goes_overhead else ""
    return Consent(situation, equipment, Proposal(kind="gesture", source=source, occasion=occasion), name)


def _perform(situation: Situation, stage: Stage, consent: Consent, act: Act, seconds: float) -> Job[Halt]:
    motion = situation.take_hold("gesture", Budget(2 * seconds + SPARE_S, metres=1.0, radians=1.0))
    motion.permissions, motion.act = (Action.GESTURE,), act
    situation.journal("gesture", {"ticket": act.ticket, "digest": consent.digest, "reach": act.reach._asdict()})
    halt = _ABANDONED
    try:
        halt = yield from _watch(situation, stage, consent, act, motion)
        return halt
    finally:
        motion.release()
        if stage.limbs().activity in (Activity.PLAYING, Activity.FROZEN):
            situation.robot.hold()  # Nothing can walk until the operator has had the arms lowered.
            if not act.built_in:
                situation.journal("gesture_cut", {"ticket": act.ticket, "why": halt.why.removesuffix(f" {FROZEN}")})


def _watch(situation: Situation, stage: Stage, consent: Consent, act: Act, motion: Motion) -> Job[Halt]:
    robot = situation.robot
    start_by_ns, has_begun, cause = robot.now_ns() + START_PATIENCE_S * 1e9, False, None
    while consent.holds:
        halt, limbs, report = motion.poll(situation.unheard_s), stage.limbs(), robot.report()
        if has_begun := limbs.ticket == act.ticket:
            if limbs.activity is Activity.FREE:
                return Halt(Outcome.INTERRUPTED, limbs.trouble) if limbs.trouble else ARRIVED
            if report.faults or report.reason in _IN_THE_WAY:
                cause = FAULTS[report.faults[0]].message if report.faults else _IN_THE_WAY[report.reason]
            if limbs.activity is Activity.FROZEN or halt:
                why = limbs.trouble or cause or (halt.why if halt else "Its permission to move lapsed.")
                return Halt(Outcome.INTERRUPTED, why if act.built_in else f"{why} {FROZEN}")
        elif report.reason in _IN_THE_WAY and robot.now_ns() > start_by_ns:
            return Halt(Outcome.BLOCKED, _IN_THE_WAY[report.reason], report.reason.value)
        elif halt or robot.now_ns() > start_by_ns:
            why = " ".join(FAULTS[code].message for code in report.faults)
            return halt or Halt(Outcome.INTERRUPTED, f"The gesture did not begin. {why}".strip())
        yield
    return Halt(
        Outcome.INTERRUPTED, "The operator revoked the approval." + f" {FROZEN}" * (has_begun and not act.built_in)
    )


def _picture(checked: "Checked") -> Picture:
    from appliance.programs.gestures.picture import draw

    return pictures.encoded(draw(checked))


def _free_stage(situation: Situation, equipment: Equipment) -> Stage:
    if situation.shadow or (stage := equipment.stage) is None:
        raise Refusal("No gesture reaches the robot in this mission.")
    if stage.hindrance:
        raise Refusal(stage.hindrance)
    if stage.limbs().activity is not Activity.FREE:
        raise Refusal("The last gesture has yet to end.")
    return stage


def _repertoire(situation: Situation) -> str:
    return ", ".join(situation.robot.body.build.built_in) or "none"


def _not_played(outcome: str, why: str) -> dict[str, object]:
    return {"outcome": outcome, "played": False, "why": why}


def _reply(halt: Halt, reach: Reach) -> Reply:
    if halt.arrived:
        return Reply({"outcome": "played", "played": True})
    needed = {side: round(metres + MARGIN_M, 2) for side, metres in reach._asdict().items()}
    return Reply(halt.status() | {"played": False} | ({"room_needed": needed} if halt.blocked_by else {}))
