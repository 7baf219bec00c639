"""What the daemon's processes tell each other, and the channel that each message travels on."""
