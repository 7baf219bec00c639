"""The daemon, and all that an operator touches."""
