"""`navd disarm`."""

from appliance.cli.operating import action

command = action("disarm", "Halt, pause the open mission and forbid motion. It sets no latch.")
