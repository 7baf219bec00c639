"""After the mission: what stopped the robot and when, one page about it all, and the gate run again."""
