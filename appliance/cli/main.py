"""The `navd` entry point."""

import json
import sys

from appliance.errors import NavdError
from appliance.ipc.stopping import means_stop


def main() -> None:
    arguments = sys.argv[1:]
    try:
        if arguments[:1] == ["stop"] or (arguments[:1] == ["mission"] and means_stop("".join(arguments[1:2]))):
            # A stop must not wait for the CLI library to load, nor fail with it.
            from appliance.cli import stop

            stop.run(arguments[1:])
        else:
            from appliance.cli.commands import navd

            navd(arguments, prog_name="navd")
    except NavdError as error:
        if "--json" in arguments:
            print(json.dumps(error.document()))
        print(f"navd: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
