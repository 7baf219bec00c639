"""`navd cancel`."""

from appliance.cli.operating import action

command = action("cancel", "Halt and end the open mission. It sets no latch.")
