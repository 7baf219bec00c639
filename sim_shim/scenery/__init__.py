"""Worlds made of boxes: how they are built, touched, scanned and drawn."""
