import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from PIL import Image

from engines.resample import Picture

SIDES = st.sampled_from([32, 400, 480, 640, 720, 1280, 4096]) | st.integers(32, 900)
NEW_SIDES = st.integers(1, 20).map(lambda tokens: 32 * tokens)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(SIDES, SIDES, NEW_SIDES, NEW_SIDES, st.sampled_from(["bilinear", "bicubic"]), st.booleans())
def test_it_equals_pillow_to_the_byte(height, width, new_height, new_width, kind, saturated):
    assume(height * width < 3e6)
    pixels = np.random.default_rng(height * width).integers(0, 256, (height, width, 3), np.uint8)
    pixels = (pixels // 128 * 255 if saturated else pixels)[:, ::-1]  # Overshoot is clipped, and any strides will do.
    expected = Image.fromarray(pixels).resize((new_width, new_height), Image.Resampling[kind.upper()])
    assert np.array_equal(Picture(pixels).resized(new_height, new_width, kind), expected)
