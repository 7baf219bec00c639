"""A strict stand-in for pycuda. It has only the names that navd uses."""
