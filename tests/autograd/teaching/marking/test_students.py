"""The marker against the benchmark's simulated students, on a smaller class."""

from collections import Counter
from importlib import import_module

import pytest


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "count"), [("Formula", 120), ("Network", 30)])
def test_honest_work_is_accepted_and_mistakes_are_found(kind, count, monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath / "benchmarks")
    benchmark = import_module("marking")
    tally = benchmark.measured(getattr(benchmark, kind), count, seed=11)
    total, whole = sum(tally.values(), Counter()), tally["all steps"]
    assert total["accepted"] == total["honest"] > 10 * count
    assert whole["located"] >= 0.98 * whole["planted"] > count
    assert whole["alone"] >= 0.9 * whole["planted"]
    assert total["named"] >= 0.9 * total["planted"]
    assert total["misnamed"] <= 0.02 * total["planted"]
