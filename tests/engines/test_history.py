from collections import Counter

import pytest

from engines import history as history_module
from engines.errors import BadInput
from engines.frames import Frame
from engines.history import History, Step
from tests.engines.support import random_frames


def walk(history, steps):
    """The step numbers that each prediction sees before its own."""
    for _ in range(steps):
        yield [step.number for step in history.before_next()]
        history.add(Step(history.length, ()), predicted=True)


@pytest.mark.parametrize("sampling", ["reservoir", "random", "latest"])
def test_a_short_history_is_seen_whole(sampling):
    assert list(walk(History(sampling), 16)) == [list(range(n)) for n in range(16)]


def test_the_reservoir_is_bounded_keeps_the_first_step_and_changes_slowly():
    history = History("reservoir", seed=1)
    previous = set()
    for number, seen in enumerate(walk(history, 2000)):
        assert seen == sorted(set(seen)) and len(seen) == min(number, 15)
        assert number == 0 or seen[0] == 0
        assert set(seen) - previous <= {number - 1}
        assert len(history.kept) <= 15
        previous = set(seen)


@pytest.mark.parametrize("length", [17, 44])
def test_the_reservoir_favours_no_step(length):
    trials = 2000
    counts = Counter()
    for history in (History("reservoir", seed) for seed in range(trials)):
        for number in range(length - 1):
            history.add(Step(number, ()), predicted=True)
        counts.update(step.number for step in history.before_next())
    for number in range(1, length - 1):
        assert counts[number] / trials == pytest.approx(14 / (length - 2), abs=0.04)


@pytest.mark.parametrize("sampling", ["reservoir", "random"])
def test_the_seed_decides_and_looking_ahead_does_not(sampling):
    plain, peeked = History(sampling, seed=5), History(sampling, seed=5)
    for expected, seen in zip(walk(plain, 60), walk(peeked, 60), strict=True):
        peeked.before_next()
        assert seen == expected
    assert list(walk(History(sampling, seed=6), 60))[-1] != expected


def test_random_sampling_refuses_to_grow_without_bound(monkeypatch):
    monkeypatch.setattr(history_module, "MAX_KEPT_PIXELS", 2 * 256 * 256)
    frames = (Frame.copy_of(random_frames(0)[0]),)
    history = History("random")
    for number in range(2):
        history.add(Step(number, frames), predicted=False)
    with pytest.raises(BadInput, match="full after 2 steps"):
        history.add(Step(2, frames), predicted=False)
    assert history.length == 2
