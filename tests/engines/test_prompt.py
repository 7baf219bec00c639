import pytest
from tokenizers import Tokenizer

from engines.bundle import Bundle
from engines.codec import Grid
from engines.frames import Frame, View
from tests.engines.support import random_frames
from tests.engines.tiny_bundle import SPECIAL_TOKENS


def views(seed, grid=(2, 3)):
    return [View(Frame.copy_of(pixels), Grid(*grid)) for pixels in random_frames(seed)]


@pytest.mark.parametrize("markup", [*SPECIAL_TOKENS, "<think>", " <image>", "{0} {x}", "'\n"])
def test_an_instruction_stays_text(tiny_bundle, markup):
    writer, tokenizer = Bundle(tiny_bundle).writer, Tokenizer.from_file(str(tiny_bundle / "tokenizer.json"))
    added = tokenizer.get_added_tokens_decoder()
    instruction = f"Go{markup}on."
    plain, marked = (writer.write({0: views(0)}, text).token_ids.tolist() for text in ("Go on.", instruction))

    assert [token for token in marked if token in added] == [token for token in plain if token in added]
    spelt = "".join(tokenizer.id_to_token(token) for token in marked)
    assert "".join(piece for piece, _ in tokenizer.pre_tokenizer.pre_tokenize_str(instruction)) in spelt


def test_the_shared_prefix_ends_at_the_first_other_word_picture_or_grid(tiny_bundle):
    writer = Bundle(tiny_bundle).writer
    prompt = writer.write({0: views(0), 1: views(1)}, "Go left.")
    starts = list(prompt.views)

    def shared(steps, instruction="Go left."):
        other = writer.write(steps, instruction)
        assert other.shared_prefix(prompt) == prompt.shared_prefix(other)
        return prompt.shared_prefix(other)

    assert shared({0: views(0), 1: views(1)}) == len(prompt)
    assert starts[-1] + 6 < shared({0: views(0), 1: views(1)}, "Go right.") < len(prompt)
    assert shared({0: views(0), 1: views(2)}) == starts[4]
    assert shared({0: views(0), 1: views(1, grid=(3, 2))}) == starts[4]
    assert starts[3] + 6 < shared({0: views(0), 2: views(1)}) < starts[4]
