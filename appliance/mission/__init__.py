"""Threads, the tool table, route memory and pictures for the planner."""
