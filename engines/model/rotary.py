"""Rotary position embedding. Angles are always FP32: in 16 bits, neighbouring positions would share one."""

from typing import NamedTuple

import torch
from torch import Tensor


def frequencies(count: int, base: float, device: torch.device) -> Tensor:
    return 1.0 / torch.pow(base, torch.arange(count, dtype=torch.float32, device=device) / count)


class Rotation(NamedTuple):
    cos: Tensor
    sin: Tensor

    @classmethod
    def by(cls, angles: Tensor) -> "Rotation":
        """From [..., head size / 2]. Value i of a head turns together with value i + head size / 2."""
        cos, sin = angles.cos(), angles.sin()
        return cls(torch.cat([cos, cos], dim=-1), torch.cat([-sin, sin], dim=-1))

    def apply(self, heads: Tensor) -> Tensor:
        """Turn [..., head size], over which the angles must broadcast."""
        values = heads.float()
        half = values.shape[-1] // 2
        partners = torch.cat([values[..., half:], values[..., :half]], dim=-1)
        return (values * self.cos + partners * self.sin).to(heads.dtype)
