"""Monitors look at one thing each and name a fault. They can stop the robot, and can do nothing else."""
