"""MCAP files: what is written, and how long it is kept."""
