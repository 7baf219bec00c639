"""NavGPT-3 as two graphs, and how its parameters relate to a bundle's tensors."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from engines.architecture import PATCH_PIXELS, TIME_COPIES, Architecture, ModelConfig
from engines.bundle import REMEDY, Bundle
from engines.errors import BadInput
from engines.layout import ACTIVATIONS
from engines.model.language import Decoder
from engines.model.vision import VisionTower
from engines.options import Precision

PUBLISHED_PREFIXES = {
    "vision.": "model.visual.",
    "language.decoder.": "model.language_model.",
    "language.head.weight": "lm_head.weight",
    "language.head.": "action_head.",
}
TOKEN_SCORES = "lm_head.weight"  # A published bundle holds it too, but only a token head uses it.


class LanguageGraph(nn.Module):
    """The decoder, and the head that reads waypoints, or the scores of the next token, off its last token."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.decoder = Decoder(config.text_config, config.image_token_id)
        self.head = _head(config)

    def forward(
        self, token_ids: Tensor, positions: Tensor, feature_rows: Tensor, features: Tensor, *memory: Tensor
    ) -> tuple[Tensor, ...]:
        """The arguments and results are those that `engines.layout` lists."""
        state, added = self.decoder(token_ids, positions, features.index_select(0, feature_rows), memory)
        return self.head(state).float(), *added


def _head(config: ModelConfig) -> nn.Module:
    if config.navd.token_head:
        return nn.Linear(config.text_config.hidden_size, config.head_width, bias=False)
    inner_widths = [config.action_hidden_size] * (config.action_num_layers - 1)
    widths = [config.text_config.hidden_size, *inner_widths, config.head_width]
    layers = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.GELU())]
    return nn.Sequential(*layers[:-1])


class NavigationModel(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.vision = VisionTower(architecture.model.vision_config, architecture.pixels)
        self.language = LanguageGraph(architecture.model)

    @property
    def dtype(self) -> torch.dtype:
        return self.vision.pos_embed.weight.dtype

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def published_shapes(self) -> dict[str, tuple[int, ...]]:
        """The tensors that a bundle of this model holds."""
        shapes = {published_name(name): tuple(parameter.shape) for name, parameter in self.named_parameters()}
        kernel = (self.vision.config.hidden_size, 3, TIME_COPIES, PATCH_PIXELS, PATCH_PIXELS)
        if TOKEN_SCORES in shapes:  # For the whole vocabulary, however much of it the head scores.
            shapes[TOKEN_SCORES] = tuple(self.language.decoder.embed_tokens.weight.shape)
        return shapes | {"model.visual.patch_embed.proj.weight": kernel}


def published_name(parameter: str) -> str:
    prefix = next(prefix for prefix in PUBLISHED_PREFIXES if parameter.startswith(prefix))
    return PUBLISHED_PREFIXES[prefix] + parameter.removeprefix(prefix)


def outline(architecture: Architecture, precision: Precision) -> NavigationModel:
    """The model with shapes and no weights. It takes no memory, whatever its size."""
    with torch.device("meta"):
        return NavigationModel(architecture).to(getattr(torch, ACTIVATIONS[precision])).eval().requires_grad_(False)


def check_tensors(model: NavigationModel, bundle: Bundle) -> None:
    """Refuse a bundle whose tensors are not exactly those that its config describes."""
    expected = model.published_shapes()
    found = {name: tensor.shape for name, tensor in bundle.tensors.items() if name != TOKEN_SCORES or name in expected}
    for name in sorted(expected.keys() | found.keys()):
        if name not in found:
            raise BadInput(f"The weights in {bundle.folder} lack the tensor {name}.", REMEDY)
        if name not in expected:
            raise BadInput(f"The weights in {bundle.folder} hold {name}, which config.json has no use for.", REMEDY)
        if found[name] != expected[name]:
            raise BadInput(
                f"{name} in {bundle.folder} has the shape {found[name]}, but config.json implies {expected[name]}.",
                REMEDY,
            )


def read_parameter(bundle: Bundle, name: str, like: Tensor) -> Tensor:
    stored = bundle.read(published_name(name))
    if published_name(name) == TOKEN_SCORES:
        stored = stored[list(bundle.architecture.model.scored_tokens)]
    return stored.reshape(like.shape).to(like.dtype)


def load(bundle: Bundle, precision: Precision, device: str) -> NavigationModel:
    model = outline(bundle.architecture, precision)
    check_tensors(model, bundle)
    weights = {name: read_parameter(bundle, name, like).to(device) for name, like in model.named_parameters()}
    model.load_state_dict(weights, assign=True)
    return model


def stream(bundle: Bundle, device: str) -> NavigationModel:
    """The FP32 model, each layer reading its weights when called and dropping them after: slow, but it fits."""
    model = outline(bundle.architecture, "fp32")
    check_tensors(model, bundle)
    for path, module in model.named_modules():
        if empty := dict(module.named_parameters(recurse=False)):
            fetch, drop = _weight_hooks(bundle, path, empty, device)
            module.register_forward_pre_hook(fetch)
            module.register_forward_hook(drop)
    return model


def _weight_hooks(
    bundle: Bundle, path: str, empty: dict[str, nn.Parameter], device: str
) -> tuple[Callable[..., None], Callable[..., None]]:
    def fetch(module: nn.Module, *_: object) -> None:
        weights = {name: read_parameter(bundle, f"{path}.{name}", like).to(device) for name, like in empty.items()}
        module.load_state_dict(weights, assign=True)

    def drop(module: nn.Module, *_: object) -> None:
        module.load_state_dict(empty, assign=True)

    return fetch, drop
