"""The simulator behind a Go2's or a G1's own DDS topics and services, in a process of its own."""
