"""`navd clear`."""

from appliance.cli.operating import action

command = action("clear", "Clear a latch. The robot stays disarmed. Refused while the cause lasts.")
