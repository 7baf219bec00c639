"""The protocol between the robot and its planner."""
