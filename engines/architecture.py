"""The sizes of a NavGPT-3 model, under the names that a bundle's JSON files give them.

Keys that do not change the arithmetic are ignored. Those that do are pinned to what is implemented here,
so that another kind of model is refused rather than run wrongly.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Final, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

PATCH_PIXELS: Final = 16
MERGE: Final = 2
"""A visual token stands for MERGE x MERGE patches."""
TIME_COPIES: Final = 2
"""The tower was made for video, so it takes each still image twice."""
PATCH_VALUES: Final = PATCH_PIXELS**2 * 3
WAYPOINTS: Final = 8
RETAINED_STEPS: Final = 16

Size = Annotated[int, Field(ge=1, le=1 << 20)]
Depth = Annotated[int, Field(ge=1, le=256)]
Waypoints = Annotated[list[tuple[float, float, float]], Field(min_length=WAYPOINTS, max_length=WAYPOINTS)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class VisionConfig(_Section):
    depth: Depth
    hidden_size: Size
    intermediate_size: Size
    num_heads: Size
    out_hidden_size: Size
    num_position_embeddings: Size
    deepstack_visual_indexes: tuple[NonNegativeInt, ...]
    hidden_act: Literal["gelu_pytorch_tanh"] = "gelu_pytorch_tanh"
    in_channels: Literal[3] = 3
    patch_size: Literal[16] = PATCH_PIXELS
    spatial_merge_size: Literal[2] = MERGE
    temporal_patch_size: Literal[2] = TIME_COPIES

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.hidden_size % (4 * self.num_heads):
            raise ValueError("hidden_size must be a multiple of 4 x num_heads")
        if math.isqrt(self.num_position_embeddings) ** 2 != self.num_position_embeddings:
            raise ValueError("num_position_embeddings must be a square")
        taps = list(self.deepstack_visual_indexes)
        if taps != sorted(set(taps)) or any(tap >= self.depth for tap in taps):
            raise ValueError("deepstack_visual_indexes must rise and stay below depth")
        return self


class RopeConfig(_Section):
    rope_theta: PositiveFloat
    mrope_section: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt]
    mrope_interleaved: Literal[True] = True
    rope_type: Literal["default"] = "default"


class TextConfig(_Section):
    num_hidden_layers: Depth
    hidden_size: Size
    intermediate_size: Size
    num_attention_heads: Size
    num_key_value_heads: Size
    head_dim: Size
    vocab_size: Size
    rms_norm_eps: PositiveFloat = 1e-6
    rope_parameters: RopeConfig
    hidden_act: Literal["silu"] = "silu"
    attention_bias: Literal[False] = False

    @model_validator(mode="before")
    @classmethod
    def _accept_older_rope_keys(cls, config: Any) -> Any:
        """Before version 5, transformers wrote `rope_scaling` and kept `rope_theta` beside it."""
        if isinstance(config, dict):
            rope = config.get("rope_parameters") or config.get("rope_scaling")
            if isinstance(rope, dict):
                return config | {"rope_parameters": {"rope_theta": config.get("rope_theta")} | rope}
        return config

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.num_attention_heads % self.num_key_value_heads:
            raise ValueError("num_attention_heads must be a multiple of num_key_value_heads")
        if 2 * sum(self.rope_parameters.mrope_section) != self.head_dim:
            raise ValueError("mrope_section must add up to half of head_dim")
        return self


class _OurSection(_Section):
    model_config = ConfigDict(extra="forbid")  # A key that we do not know may be a limit on where the model drives.


class CodecConfig(_OurSection):
    """The fields of `engines.codec.Codec` that a model may have been trained with other values of."""

    token_budget: Annotated[int, Field(ge=1, le=3072)]
    min_image_tokens: Annotated[int, Field(ge=1, le=196)]
    max_image_tokens: Annotated[int, Field(ge=1, le=196)]
    temporal_decay: Annotated[float, Field(ge=0, le=100)]
    weigh_change: bool = True


class Bins(_OurSection):
    """Consecutive tokens that stand for evenly spaced values of one axis."""

    first_token_id: NonNegativeInt
    count: Annotated[int, Field(ge=2, le=4096)]
    first: float
    step: PositiveFloat

    @property
    def token_ids(self) -> range:
        return range(self.first_token_id, self.first_token_id + self.count)


class TokenHeadConfig(_OurSection):
    """The model spells its waypoints as tokens, and sees only the front camera."""

    x_m: Bins
    y_m: Bins
    theta_rad: Bins
    end_token_id: NonNegativeInt
    reduced_vocabulary: bool = True
    """Whether the head scores only the tokens above."""

    @property
    def axes(self) -> tuple[Bins, Bins, Bins]:
        return self.x_m, self.y_m, self.theta_rad

    @property
    def token_ids(self) -> list[int]:
        return sorted([self.end_token_id, *(token for bins in self.axes for token in bins.token_ids)])


class Declaration(_OurSection):
    """The `navd` key of `config.json`: how a model that `navd train` made differs from the published ones."""

    version: Literal[1] = 1
    simulator_only: bool
    codec: CodecConfig | None = None
    retained_steps: Annotated[int, Field(ge=3, le=RETAINED_STEPS)] = RETAINED_STEPS
    token_head: TokenHeadConfig | None = None


PUBLISHED = Declaration(simulator_only=False)


class ModelConfig(_Section):
    """`config.json`."""

    model_type: Literal["navgpt3"]
    architectures: tuple[Literal["NavGPT3ForConditionalGeneration"]]
    vision_config: VisionConfig
    text_config: TextConfig
    image_token_id: NonNegativeInt
    action_hidden_size: Size = 512
    action_num_layers: Depth = 2
    action_dim: Literal[24] = 24
    navd: Declaration = PUBLISHED

    @model_serializer(mode="wrap")
    def _as_published(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """With nothing to declare there is no key, so a published model's engine keeps its digest."""
        return {key: value for key, value in serialise(self).items() if key != "navd" or self.navd != PUBLISHED}

    @model_validator(mode="before")
    @classmethod
    def _refuse_remote_code(cls, config: Any) -> Any:
        if isinstance(config, dict) and "auto_map" in config:
            raise ValueError("auto_map asks to run code from the bundle, which navd never does")
        return config

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.vision_config.out_hidden_size != self.text_config.hidden_size:
            raise ValueError("vision_config.out_hidden_size must equal text_config.hidden_size")
        if len(self.vision_config.deepstack_visual_indexes) >= self.text_config.num_hidden_layers:
            raise ValueError("there must be more language layers than deepstack_visual_indexes")
        if head := self.navd.token_head:
            tokens = head.token_ids
            if len(set(tokens)) < len(tokens) or tokens[-1] >= self.text_config.vocab_size:
                raise ValueError("the tokens of navd.token_head must be distinct, and below vocab_size")
            if self.image_token_id in tokens:
                raise ValueError("the tokens of navd.token_head must not include image_token_id")
        return self

    @property
    def scored_tokens(self) -> Sequence[int]:
        """The tokens that a token head gives a score each, in that order."""
        head = self.navd.token_head
        return head.token_ids if head and head.reduced_vocabulary else range(self.text_config.vocab_size)

    @property
    def head_width(self) -> int:
        return len(self.scored_tokens) if self.navd.token_head else self.action_dim

    @property
    def feature_shape(self) -> tuple[int, int]:
        """What the vision tower makes of one token: its embedding, then one vector for each deepstack tap."""
        return (1 + len(self.vision_config.deepstack_visual_indexes), self.text_config.hidden_size)


class AreaLimits(_Section):
    shortest_edge: Annotated[int, Field(ge=1, le=1 << 18)]
    """Despite its name, the area in pixels that a small image is enlarged to."""


class PixelConfig(_Section):
    """`preprocessor_config.json`."""

    size: AreaLimits
    image_mean: tuple[float, float, float]
    image_std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class Architecture(_Section):
    model: ModelConfig
    pixels: PixelConfig

    def with_vocabulary(self, *, reduced: bool) -> "Architecture":
        """The same weights, with a token head that scores fewer tokens or all."""
        document = self.model_dump()
        if self.model.navd.token_head:
            document["model"]["navd"]["token_head"]["reduced_vocabulary"] = reduced
        return Architecture.model_validate(document)
