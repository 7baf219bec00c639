"""The `sonic` bridge: a G1 under NVIDIA's SONIC whole-body controller, steered over ZeroMQ and sensed over DDS."""
