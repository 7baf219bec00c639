"""Checks of the robot and its senses. Control's monitors give the verdicts; these add the figures behind them."""

import math
from collections.abc import Collection, Sequence

from appliance.field.doctor.check import Blocks, Check, failed, passed, unless
from appliance.safety.faults import Code
from firmware_bridge.bodies import Body
from firmware_bridge.interfaces import BodyState, Cloud, Condition

SLOWEST_LIDAR = 0.7  # Of its own rate.


def lidar(clouds: Sequence[Cloud], body: Body, present: Collection[Code], now_ns: int) -> Check:
    figures, rate_hz = _flow([cloud.stamp_ns for cloud in clouds], now_ns)
    if clouds:
        changing = len({cloud.fingerprint for cloud in clouds}) == len(clouds)
        figures += f" It has {len(clouds[-1].points):,} points. Clouds {'change' if changing else 'repeat'}."
    check = unless("lidar", figures, present, {Code.LIDAR_STALE: Blocks.ARM})
    if check.ok and rate_hz < SLOWEST_LIDAR * body.lidar_rate_hz:
        message = f"The LiDAR should give {body.lidar_rate_hz:g} Hz, so stops are later than they could be. {figures}"
        return failed("lidar", message, "Look for a bad cable or an overloaded CPU.")
    return check


def odometry(states: Sequence[BodyState], present: Collection[Code], now_ns: int) -> Check:
    figures, _ = _flow([state.stamp_ns for state in states], now_ns)
    if states:
        figures += f" The pose {'changes' if len({state.pose for state in states}) > 1 else 'is constant'}."
    return unless("odometry", figures, present, dict.fromkeys((Code.ODOMETRY_STALE, Code.ODOMETRY_FROZEN), Blocks.ARM))


def mode(state: BodyState | None, condition: Condition | None, present: Collection[Code]) -> Check:
    words = f"Its stance is {stance_text(condition)}." if condition else ""
    if state:
        words += f" It leans {math.degrees(max(abs(state.roll), abs(state.pitch))):.0f}°."
    causes = (Code.FALL, Code.UNRESPONSIVE, Code.WRONG_MODE, Code.TILT)
    return unless("mode", words.strip(), present, dict.fromkeys(causes, Blocks.ARM))


def stance_text(condition: Condition) -> str:
    return f"{condition.stance} ({condition.mode})" if condition.mode else condition.stance


def remote(condition: Condition | None, present: Collection[Code]) -> Check:
    if Code.TAKEOVER in present:
        return failed("remote", "A stick of the hand remote is off centre.", "Let go of the sticks.", Blocks.ARM)
    if condition and condition.remote_seen:
        return passed("remote", "The hand remote has been heard.")
    return failed("remote", "The hand remote has not been heard.", "Switch it on, move a stick, and keep it in hand.")


def rivals(present: Collection[Code]) -> Check:
    check = unless("rival_writers", "", present, {Code.RIVAL_WRITER: Blocks.ARM})
    return check._replace(remedy="End that program.") if not check.ok else check._replace(message="None is heard.")


def battery(state: BodyState | None, present: Collection[Code]) -> Check:
    if state is None or state.battery is None:
        return failed("battery", "The robot has not reported its charge.", "Watch the battery's own lights.")
    causes = {
        Code.BATTERY_CRITICAL: Blocks.ARM,
        Code.BATTERY_RESERVE: Blocks.MISSIONS,
        Code.BATTERY_LOW: Blocks.NOTHING,
    }
    return unless("battery", f"Its charge is {state.battery:.0%}.", present, causes)


def motors(condition: Condition | None, present: Collection[Code]) -> Check:
    hottest_c = condition.hottest_motor_c if condition else None
    message = "No temperature is reported." if hottest_c is None else f"The hottest is at {hottest_c:.0f} °C."
    return unless("motor_heat", message, present, {Code.MOTOR_HOT: Blocks.ARM, Code.MOTOR_WARM: Blocks.NOTHING})


def wired_estop(present: Collection[Code]) -> Check:
    check = unless("wired_estop", "", present, {Code.WIRED_ESTOP: Blocks.ARM})
    return check._replace(message=check.message or "Its loop is closed.")


def _flow(stamps_ns: Sequence[int], now_ns: int) -> tuple[str, float]:
    if len(stamps_ns) < 2 or stamps_ns[-1] <= stamps_ns[0]:
        return "Nothing has arrived.", 0.0
    rate_hz = (len(stamps_ns) - 1) * 1e9 / (stamps_ns[-1] - stamps_ns[0])
    return f"{rate_hz:.0f} Hz; the newest is {(now_ns - stamps_ns[-1]) / 1e6:,.0f} ms old.", rate_hz
