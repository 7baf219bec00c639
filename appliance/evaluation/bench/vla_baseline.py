"""The authors' method: stock transformers Qwen3-VL with the action head, one full pass a step.

Preprocessing is that of their `on_demand` mode, the cheaper of their two: each retained frame is shrunk for its change
score, and resized and normalised by the stock processor, at every step.
"""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from tokenizers import Tokenizer
from transformers import Qwen3VLConfig, Qwen3VLModel
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import Qwen2VLImageProcessorPil
from transformers.utils import logging

from appliance.evaluation.bench.vla_timing import Clock, Timing, language_operations, vision_operations
from engines.architecture import MERGE, PATCH_PIXELS, WAYPOINTS
from engines.bundle import Bundle
from engines.codec import THUMBNAIL_SIZE, TOKEN_PIXELS, Codec, change_scores
from engines.frames import CAMERAS
from engines.heads import WAYPOINT_SCALE
from engines.manifest import TOKENIZER
from engines.model.vla import outline, read_parameter
from engines.options import Device, Precision
from engines.policy import Frames
from engines.prompt import OPENING, TASK


class AuthorsMethod:
    def __init__(self, bundle: Bundle, precision: Precision, device: Device, threads: int, clock: Clock) -> None:
        torch.set_num_threads(threads)
        logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        self._architecture, self._device, self._clock = bundle.architecture, device, clock
        shapes = outline(bundle.architecture, precision)
        config = Qwen3VLConfig(**bundle.architecture.model.model_dump(mode="json", exclude={"model_type"}))
        self._model: Any = Qwen3VLModel.from_pretrained(bundle.folder, config=config, dtype=shapes.dtype)
        self._model.to(device).eval()
        self._head = shapes.language.head
        weights = {
            name: read_parameter(bundle, f"language.head.{name}", like).to(device)
            for name, like in self._head.named_parameters()
        }
        self._head.load_state_dict(weights, assign=True)
        self._tokenizer = Tokenizer.from_file(str(bundle.folder / TOKENIZER))
        pixels = bundle.architecture.pixels
        self._processor = Qwen2VLImageProcessorPil(
            patch_size=PATCH_PIXELS, image_mean=list(pixels.image_mean), image_std=list(pixels.image_std)
        )
        self._seen_at = 0.0
        self._model.visual.register_forward_hook(self._note_vision)

    def step(self, retained: Mapping[int, Frames], instruction: str) -> tuple[Timing, NDArray[np.float64]]:
        steps = {number: [Image.fromarray(frame) for frame in frames] for number, frames in retained.items()}
        began, began_cpu = self._clock(), time.thread_time()
        inputs = self._preprocess(steps, instruction)
        prepared, host_s = self._clock(), time.thread_time() - began_cpu
        with torch.inference_mode():
            on_device = {name: tensor.to(self._device) for name, tensor in inputs.items()}
            state = self._model(**on_device, use_cache=False).last_hidden_state[0, -1]
            actions = self._head(state).float().cpu().numpy()
        ended = self._clock()

        config = self._architecture.model
        operations = sum(vision_operations(config, patches) for patches in inputs["image_grid_thw"].prod(1).tolist())
        operations += language_operations(config, inputs["input_ids"].shape[1], 0, config.text_config.num_hidden_layers)
        timing = Timing(ended - began, host_s, operations=operations)
        timing.graph_s = {"vision": self._seen_at - prepared, "language": ended - self._seen_at}
        return timing, actions.reshape(WAYPOINTS, 3) * WAYPOINT_SCALE

    def _preprocess(self, steps: Mapping[int, list[Image.Image]], instruction: str) -> dict[str, torch.Tensor]:
        thumbnails = [
            [np.asarray(image.resize(THUMBNAIL_SIZE, Image.Resampling.BILINEAR)) for image in images]
            for images in steps.values()
        ]
        limits = Codec().allocate(change_scores(thumbnails)).tolist()
        min_area = self._architecture.pixels.size.shortest_edge
        text, processed = f"<|im_start|>{OPENING}", []
        for (number, images), step_limits in zip(steps.items(), limits, strict=True):
            text += f"Time step {number} "
            for camera, image, limit in zip(CAMERAS, images, step_limits, strict=True):
                size = {"shortest_edge": min_area, "longest_edge": limit * TOKEN_PIXELS**2}
                processed.append(self._processor(image, size=size, return_tensors="pt"))
                pads = "<|image_pad|>" * (len(processed[-1]["pixel_values"]) // MERGE**2)
                text += f"{camera.title()} View<|vision_start|>{pads}<|vision_end|>\n "
        text += f"{TASK.format(instruction)}<|im_end|>\n<|im_start|>assistant\n"
        ids = torch.tensor([self._tokenizer.encode(text, add_special_tokens=False).ids])
        inputs = {name: torch.cat([image[name] for image in processed]) for name in ("pixel_values", "image_grid_thw")}
        kinds = (ids == self._architecture.model.image_token_id).int()
        positions, _ = self._model.get_rope_index(ids, mm_token_type_ids=kinds, image_grid_thw=inputs["image_grid_thw"])
        return {**inputs, "input_ids": ids, "position_ids": positions}

    def _note_vision(self, *_: object) -> None:
        if self._device == "cuda":
            torch.cuda.synchronize()
        self._seen_at = self._clock()
