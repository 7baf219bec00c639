"""`navd run`."""

from pathlib import Path

import click

from appliance.cli.common import config_option


@click.command()
@config_option
def command(config_path: Path | None) -> None:
    """Run the daemon in the foreground. It boots disarmed. SIGTERM or Ctrl-C stops the robot and exits."""
    from appliance.daemon.launch import run_daemon

    run_daemon(config_path)
