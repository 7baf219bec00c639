"""Documents that are nearly right, which get further into a reader than random ones."""

import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

EXAMPLES = int(os.environ.get("NAVD_FUZZ_EXAMPLES", "60"))
QUICK = settings(
    max_examples=EXAMPLES, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
_ODD = [None, True, 0, -1, 0.5, 10**400, 1e308, float("nan"), "", "a", "7", "\0", "\ud800", "../x", "x" * 300]
_VALUES = st.sampled_from([*_ODD, [], [[]], [0, 0, 0], ["a"], [{}], {}, {"a": 0}])


@st.composite
def mutations(draw, document, keeps_keys=False):
    """The document with one part, at any depth, replaced or left out."""
    if not (isinstance(document, dict | list) and document) or (not keeps_keys and draw(st.integers(0, 5)) == 5):
        return draw(_VALUES)
    changed = document.copy()
    key = draw(st.sampled_from(list(document) if isinstance(document, dict) else range(len(document))))
    if not keeps_keys and draw(st.integers(0, 7)) == 7:
        del changed[key]
    else:
        changed[key] = draw(mutations(document[key]))
    return changed
