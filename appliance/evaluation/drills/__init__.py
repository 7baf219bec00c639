"""A simulated robot for drills, whose faults a program can cause and whose stops it can witness."""
