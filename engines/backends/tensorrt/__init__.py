"""The `tensorrt` back end, on pycuda. It keeps to the calls that TensorRT 10.13, 10.16 and 11 have in common."""
