"""Sound messages, spoilt a little: noise alone would seldom get past a parser's first check."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

fuzzed = settings(max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)

NUMBERS = st.integers(-(2**63), 2**64 - 1) | st.floats()
ANYTHING = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=5,
)


@st.composite
def with_other_bytes(draw, sound):
    data = bytearray(sound)
    for _ in range(draw(st.integers(1, 3))):
        at, new = draw(st.integers(0, len(data))), draw(st.binary(max_size=4))
        data[at : at + draw(st.sampled_from([len(new), len(new), 0, len(data)]))] = new
    return bytes(data)


@st.composite
def with_another_value(draw, sound):
    """Somewhere in nested lists and dictionaries. A number most often becomes another number."""
    if isinstance(sound, list | tuple | dict) and sound and draw(st.integers(0, 9)):
        spoilt = dict(sound) if isinstance(sound, dict) else list(sound)
        key = draw(st.sampled_from(list(sound) if isinstance(sound, dict) else range(len(sound))))
        spoilt[key] = draw(with_another_value(sound[key]))
        return spoilt
    return draw(NUMBERS | NUMBERS | ANYTHING if isinstance(sound, int | float) else ANYTHING)
