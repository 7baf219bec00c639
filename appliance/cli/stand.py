"""`navd stand`."""

from appliance.cli.operating import action

command = action("stand", "Stand the robot up, ready to walk. It must be disarmed, with room around it.")
