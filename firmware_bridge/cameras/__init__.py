"""From whatever cameras a robot carries to the four views that the VLA was trained on."""
