"""What a bridge raises."""


class BridgeError(Exception):
    """A robot, or a simulator standing in for one, cannot be reached as asked."""
