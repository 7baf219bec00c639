"""Shared memory and sockets between the daemon's processes, and the operator API's client."""
