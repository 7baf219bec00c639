"""`navd mission`."""

import sys
from pathlib import Path

import click

from appliance.cli import stop
from appliance.cli.common import config_option, emit, json_option
from appliance.mission.instructions import check_instruction, means_stop


@click.command()
@click.argument("text")
@click.option("--no-wait", is_flag=True, help="Return once the mission is accepted, and leave it running.")
@click.option("--shadow", is_flag=True, help="Stay disarmed while a person drives, and record what navd would send.")
@config_option
@json_option
def command(text: str, no_wait: bool, shadow: bool, config_path: Path | None, as_json: bool) -> None:
    """Walk a plain-language instruction. Ctrl-C halts the robot and cancels the mission."""
    if means_stop(text):
        return stop.stop(config_path, as_json)
    check_instruction(text)

    from appliance.cli.attending import attend, describe_result
    from appliance.cli.operating import connect

    client = connect(config_path)
    if no_wait:
        mission = client.start_mission(text, shadow)
        return emit(as_json, mission, f"Mission {mission['id']} has started. `navd status` shows how it goes.")
    result = attend(client, text, shadow)
    emit(as_json, result, describe_result(result))
    sys.exit(result["outcome"] != "completed")
