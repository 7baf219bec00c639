"""The `navd` entry point."""

import contextlib
import os
import sys

from appliance.errors import NavdError
from appliance.mission.instructions import means_stop


def main() -> None:
    arguments = sys.argv[1:]
    try:
        if arguments[:1] == ["stop"] or (arguments[:1] == ["mission"] and means_stop("".join(arguments[1:2]))):
            # A stop must not wait for the CLI library to load, nor fail with it, nor queue for a busy CPU.
            with contextlib.suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
            from appliance.cli import stop

            stop.run(arguments[1:])
        else:
            from appliance.cli.commands import navd

            navd(arguments, prog_name="navd")
    except NavdError as error:
        if "--json" in arguments:
            import json

            print(json.dumps(error.document()))
        print(f"navd: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
