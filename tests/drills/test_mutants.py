"""Keeps the table of mutants in step with the source. `scripts/mutants` is what runs them."""

import pytest

from appliance.field.drills.catalogue import DRILLS
from tests.drills.mutants import MUTANTS
from tests.drills.mutating import ROOT, mutated


@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda mutant: mutant.rule)
def test_the_edit_applies_and_its_check_exists(mutant):
    source = (ROOT / mutant.file).read_text("utf-8")
    assert mutated(source, mutant) != source
    if mutant.check.startswith("drill "):
        assert mutant.check.removeprefix("drill ") in DRILLS
    else:
        file, test = mutant.check.split("::")
        assert f"def {test}(" in (ROOT / file).read_text("utf-8")
