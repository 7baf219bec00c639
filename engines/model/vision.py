"""Qwen3-VL's vision tower, for a batch of images that share a grid.

The grid arrives as data, so one exported graph serves every size. Activations are kept flat, one row a patch:
each linear layer then exports as one Gemm on the weight as published, with no transposed copy.
Attribute names are those of the published tensors.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from engines.architecture import MERGE, PATCH_VALUES, TIME_COPIES, PixelConfig, VisionConfig
from engines.model.rotary import Rotation, frequencies

NORM_EPSILON = 1e-6
ROTARY_BASE = 10_000.0


class Attention(nn.Module):
    def __init__(self, config: VisionConfig) -> None:
        super().__init__()
        self.heads = config.num_heads
        self.qkv = nn.Linear(config.hidden_size, 3 * config.hidden_size)
        self.proj = nn.Linear(config.hidden_size, config.hidden_size)

    def forward(self, hidden: Tensor, rotation: Rotation, images: int) -> Tensor:
        patches, head_size = rotation.cos.shape
        query, key, value = self.qkv(hidden).reshape(images, patches, 3, self.heads, head_size).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(rotation.apply(query), rotation.apply(key), value)
        mixed: Tensor = self.proj(attended.transpose(1, 2).reshape(hidden.shape))
        return mixed


class FeedForward(nn.Module):
    def __init__(self, width: int, inner_width: int, output_width: int, approximate: str) -> None:
        super().__init__()
        self.approximate = approximate
        self.linear_fc1 = nn.Linear(width, inner_width)
        self.linear_fc2 = nn.Linear(inner_width, output_width)

    def forward(self, hidden: Tensor) -> Tensor:
        output: Tensor = self.linear_fc2(functional.gelu(self.linear_fc1(hidden), approximate=self.approximate))
        return output


class Block(nn.Module):
    def __init__(self, config: VisionConfig) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(config.hidden_size, NORM_EPSILON)
        self.attn = Attention(config)
        self.norm2 = nn.LayerNorm(config.hidden_size, NORM_EPSILON)
        self.mlp = FeedForward(config.hidden_size, config.intermediate_size, config.hidden_size, approximate="tanh")

    def forward(self, hidden: Tensor, rotation: Rotation, images: int) -> Tensor:
        hidden = hidden + self.attn(self.norm1(hidden), rotation, images)
        output: Tensor = hidden + self.mlp(self.norm2(hidden))
        return output


class Merger(FeedForward):
    """Joins the four patches of a token into one vector of the language model's width."""

    def __init__(self, config: VisionConfig, *, join_first: bool) -> None:
        joined = MERGE**2 * config.hidden_size
        super().__init__(joined, joined, config.out_hidden_size, approximate="none")
        self.norm = nn.LayerNorm(joined if join_first else config.hidden_size, NORM_EPSILON)

    def forward(self, hidden: Tensor) -> Tensor:
        normalised = self.norm(hidden.reshape(-1, *self.norm.normalized_shape))
        return super().forward(normalised.reshape(-1, self.linear_fc1.in_features))


class VisionTower(nn.Module):
    def __init__(self, config: VisionConfig, pixels: PixelConfig) -> None:
        super().__init__()
        self.config = config
        self.pixels = pixels
        # Published as a convolution whose kernel is one whole patch, which is a linear layer.
        self.patch_embed = nn.ModuleDict({"proj": nn.Linear(TIME_COPIES * PATCH_VALUES, config.hidden_size)})
        self.pos_embed = nn.Embedding(config.num_position_embeddings, config.hidden_size)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.depth))
        self.merger = Merger(config, join_first=False)
        self.deepstack_merger_list = nn.ModuleList(
            Merger(config, join_first=True) for _ in config.deepstack_visual_indexes
        )

    def forward(self, pixels: Tensor, places: Tensor) -> Tensor:
        """From bytes as [image, patch, value], and each patch's row and column, to [token, level, width].

        The first level is the token's embedding, and the others are its deepstack features.
        """
        images, width = pixels.shape[0], self.config.hidden_size
        dtype = self.pos_embed.weight.dtype
        hidden = self.patch_embed["proj"](self._normalise(pixels, dtype))
        hidden = (hidden.reshape(images, -1, width) + self._place_embeddings(places).to(dtype)).reshape(-1, width)

        rates = frequencies(width // self.config.num_heads // 4, ROTARY_BASE, places.device)
        rotation = Rotation.by((places[:, :, None].float() * rates).flatten(1))
        taps = dict(zip(self.config.deepstack_visual_indexes, self.deepstack_merger_list, strict=True))
        deepstack = []
        for index, block in enumerate(self.blocks):
            hidden = block(hidden, rotation, images)
            if index in taps:
                deepstack.append(taps[index](hidden))
        return torch.stack([self.merger(hidden), *deepstack], dim=1)

    def _normalise(self, pixels: Tensor, dtype: torch.dtype) -> Tensor:
        """From row, column, channel to the order of the published kernel: channel, time, row, column."""
        channels = pixels.float().reshape(-1, PATCH_VALUES // 3, 3).transpose(1, 2).unbind(1)
        statistics = zip(channels, self.pixels.image_mean, self.pixels.image_std, strict=True)
        planes = [((values / 255 - mean) / deviation).to(dtype) for values, mean, deviation in statistics]
        return torch.cat([plane for plane in planes for _ in range(TIME_COPIES)], dim=1)

    def _place_embeddings(self, places: Tensor) -> Tensor:
        """The square table of learnt positions, stretched bilinearly so that its corners meet the image's."""
        side = math.isqrt(self.config.num_position_embeddings)
        exact = places.float() * (side - 1) / places[-1].float()
        low = exact.floor()
        cells = torch.stack([low, (low + 1).clamp(max=side - 1)], dim=1).long()  # [patch, neighbour, axis]
        shares = torch.stack([1 - (exact - low), exact - low], dim=1)
        corners: Tensor = self.pos_embed((cells[:, :, None, 0] * side + cells[:, None, :, 1]).flatten(1))
        weights = (shares[:, :, None, 0] * shares[:, None, :, 1]).flatten(1)
        return (corners.float() * weights[:, :, None]).sum(dim=1)
