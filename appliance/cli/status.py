"""`navd status`."""

from pathlib import Path

import click

from appliance.cli.common import config_option, emit, json_option
from appliance.cli.operating import connect, pose_text, state_line, table
from appliance.ipc.client import Document


@click.command()
@config_option
@json_option
def command(config_path: Path | None, as_json: bool) -> None:
    """Show the state, the faults and who is driving."""
    status = connect(config_path).status()
    emit(as_json, status, _describe(status))


def _describe(status: Document) -> str:
    robot, mission, authority, planner = (status[key] for key in ("robot", "mission", "authority", "planner"))
    stance = f", {status['stance']}" if status["stance"] else ""
    battery = "" if status["battery"] is None else f", battery {status['battery']:.0%}"
    return table(
        [
            ("State", state_line(status)),
            *(("Fault", f"{fault['code']}: {fault['message']} {fault['remedy']}") for fault in status["faults"]),
            ("Waiting for", ", ".join(status["waiting_for"])),
            *(("Failure", failure) for failure in status["failures"].values()),
            ("Mission", mission and f"{mission['id']}{' (shadow)' * mission['shadow']}: {mission['instruction']}"),
            ("Doing", mission and mission["activity"]),
            ("Authority", f"{authority['holder'] or 'nobody'} (version {authority['version']})"),
            (
                "Robot",
                f"{'simulated ' * (robot['bridge'] == 'sim')}{robot['model']}{stance}{battery}",
            ),
            ("Pose", pose_text(status["pose"])),
            ("Planner", planner["trouble"] or planner["name"]),
            ("Policy", status["policy"] or "none"),
            ("Scheduling", "SCHED_FIFO" if status["realtime"] else "normal priority, so stops are slower"),
        ]
    )
