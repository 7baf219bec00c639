"""What a field engineer does on site: pre-flight, calibration, drills, install and rollback."""
