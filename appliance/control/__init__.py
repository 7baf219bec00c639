"""The waypoint follower and the core of one control tick. Pure: time is an argument."""
