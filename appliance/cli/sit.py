"""`navd sit`."""

from appliance.cli.operating import action

command = action("sit", "Have the robot get down under control. It must be disarmed.", lambda _: "The robot is down.")
