"""Checks of the computer that navd runs on."""

import contextlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from appliance.field.doctor.check import Blocks, Check, failed, passed
from appliance.recording.settings import RecordingSettings
from firmware_bridge.bodies import Body

THERMAL_ZONES = Path("/sys/class/thermal")
HOT_C = 90.0


def scheduling(lateness_ns: Sequence[int], realtime: bool, body: Body) -> Check:
    worst_s = max(lateness_ns, default=0) / 1e9
    figures = f"The latest of the last {len(lateness_ns)} control ticks was {worst_s * 1e3:.1f} ms late."
    if worst_s > body.reaction_s:
        message = f"{figures} The stop zone allows {body.reaction_s * 1e3:.0f} ms to react."
        return failed("jitter", message, "End other heavy programs, and give navd CAP_SYS_NICE.", Blocks.ARM)
    if not realtime:
        message = f"navd runs at normal priority, so stops are slower. {figures}"
        remedy = "Run it as the installed service, which has CAP_SYS_NICE, on a kernel without CONFIG_RT_GROUP_SCHED."
        return failed("jitter", message, remedy)
    return passed("jitter", f"Under SCHED_FIFO. {figures}")


def disk(recordings: Path, settings: RecordingSettings) -> Check:
    """The recorder deletes its oldest files to stay above its reserve, so being below it means that none are left."""
    existing = next(folder for folder in (recordings, *recordings.parents) if folder.exists())
    free_gb = shutil.disk_usage(existing).free / 1e9
    if free_gb < 0.9 * settings.keep_free_gb:
        message = f"Only {free_gb:.1f} GB are free, so a mission could not be recorded."
        return failed(
            "disk", message, f"Free more than {settings.keep_free_gb:g} GB for {recordings}.", Blocks.MISSIONS
        )
    return passed("disk", f"{free_gb:,.1f} GB are free.")


def heat(zones: Path = THERMAL_ZONES) -> Check:
    readings_c = []
    for file in zones.glob("thermal_zone*/temp"):
        with contextlib.suppress(OSError, ValueError, TypeError):  # An unpowered zone cannot be read.
            readings_c.append(int(file.read_bytes()) / 1000)
    if not readings_c:
        return passed("heat", "This computer reports no temperature.")
    message = f"The computer is at {max(readings_c):.0f} °C."
    if max(readings_c) >= HOT_C:
        return failed("heat", f"{message} It will slow itself down.", "Clear its fan, or lower its power mode.")
    return passed("heat", message)
