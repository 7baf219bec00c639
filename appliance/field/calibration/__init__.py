"""Measuring one robot's LiDAR mount, outline, braking and cameras. Only `procedure` and `stored` do any I/O."""
