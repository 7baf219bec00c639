"""What the mission process surrounds a mission with: its ports, its guests and errands, and its files."""
