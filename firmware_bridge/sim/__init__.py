"""The link to a simulated robot: its protocol, and the bridge that speaks it."""
