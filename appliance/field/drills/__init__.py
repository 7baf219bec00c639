"""Drills: set the robot walking, cause a fault, time the stop, and walk through recovery.

`catalogue` names the drills, `trial` conducts one on a `stage`, `judgement` scores it, and `series` keeps the evidence.
"""
