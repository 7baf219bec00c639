"""That the benchmarks compare like with like. How fast anything is, is for `navd bench` to say."""

import numpy as np
import pytest

from appliance.evaluation.bench import history, route, vla
from appliance.evaluation.bench.result import Options
from appliance.evaluation.bench.vla_timing import spread


def test_the_baseline_computes_our_waypoints_with_more_arithmetic(tiny_bundle, tiny_engine, tmp_path, monkeypatch):
    monkeypatch.setattr(vla, "STEPS", 22)
    monkeypatch.setattr(vla.os, "sched_getaffinity", lambda _: {0})
    options = Options(tmp_path, lambda _: None, trials=1, bundle=tiny_bundle, engine=tiny_engine, camera=(320, 256))
    rows = {row.name: row for row in vla.run(options)}
    assert rows["vla_agreement"].ours < 0.01 and rows["vla_exact_work"].ratio > 1
    assert all(rows[f"vla_{name}{part}"].ratio for name in ("host", "exact", "fast") for part in ("", "_early"))


def test_a_history_is_measured_short_and_long_both_directly_and_served(tiny_engine, tmp_path, monkeypatch):
    monkeypatch.setattr(history, "TIMED_STEPS", 1)
    monkeypatch.setattr(history, "apart", lambda job, *arguments: job(*arguments))
    rows = history.run(Options(tmp_path, lambda _: None, trials=10, engine=tiny_engine, camera=(256, 256)))
    parts = "host", "step", "peak_memory", "served_client", "served_step", "served_peak_memory"
    assert [row.name for row in rows if row.ours > 0] == [f"history_{part}_{n}" for part in parts for n in (1, 10)]


def test_a_sample_has_the_mean_of_the_whole():
    work = np.random.default_rng(0).choice([0.2, 0.5, 0.9], 150) + np.linspace(0, 0.1, 150)
    assert work[spread(range(16, 150), work, 24)].mean() == pytest.approx(work[16:].mean(), rel=0.03)
    assert sorted(spread(range(16), work, 150)) == list(range(16))


def test_walking_on_during_inference_is_over_two_and_a_half_times_faster(tmp_path, monkeypatch):
    monkeypatch.setattr(route, "LEGS", route.LEGS[:1])
    (row,) = route.run(Options(tmp_path, lambda _: None))  # In virtual time, so it is the same on any machine.
    assert row.ratio >= 2.5 and row.ours > (3 - 0.25) / 0.35
