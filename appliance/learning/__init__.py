"""Data for training and calibration, taken from recorded missions."""
