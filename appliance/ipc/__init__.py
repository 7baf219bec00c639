"""Messages, sockets and shared memory between the daemon's processes."""
