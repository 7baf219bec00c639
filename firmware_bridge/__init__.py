"""Geometry, bodies, the sensor and drive interfaces, and one bridge per robot. Knows no mission."""
