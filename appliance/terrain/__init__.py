"""Clouds into one grid; clearance and paths on it. Pure: time is an argument."""
