"""Missions and measurements against a simulator."""
