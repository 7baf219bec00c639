"""`navd resume`."""

from appliance.cli.operating import action

command = action("resume", "Continue the paused mission.")
