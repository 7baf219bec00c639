"""What a user chooses among. It imports nothing heavy, so the command line takes its lists from here."""

from typing import Literal

Device = Literal["cpu", "cuda"]
Precision = Literal["fp32", "fp16", "bf16", "fp8"]
Runtime = Literal["tensorrt", "onnxruntime"]
Sampling = Literal["reservoir", "random", "latest"]
Mode = Literal["exact", "fast"]
Head = Literal["action", "tokens"]

NATIVE_PRECISION: dict[Device, Precision] = {"cpu": "fp32", "cuda": "bf16"}
