"""The full analysis of the deciding look reuses that look's bridge sampling."""

from collections import Counter

import pytest

import bfcox
from bfcox.evidence.bridge import posteriors
from bfcox.sampling.draws import Sampler

CGD = {
    "data": bfcox.example("cgd"),
    "enrolled": "enrolled",
    "end": "ended",
    "event": "infection",
    "arm": "arm",
    "control": "placebo",
    "covariates": "age",
}
UNREACHABLE_THRESHOLDS = {"upper": 1e9, "lower": 1e-9}


@pytest.fixture
def run_counts(monkeypatch):
    """The numbers of samplers created and of bridges run."""
    counts = Counter()

    def count_calls(owner, attribute, key):
        original = getattr(owner, attribute)

        def call(*args):
            counts[key] += 1
            return original(*args)

        monkeypatch.setattr(owner, attribute, call)

    count_calls(Sampler, "__init__", "samplers")
    count_calls(posteriors, "_sample_bridge", "bridges")
    return counts


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"samplers": 2, "bridges": 1}),  # H1's sampler also gives the posterior
        ({"alternative": "less"}, {"samplers": 3, "bridges": 1}),
        ({"shape": "averaged", "changes": 100}, {"samplers": 6, "bridges": 3}),
        ({"shape": "delayed", "changes": 100}, {"samplers": 4, "bridges": 2}),
    ],
)
def test_monitor_runs_as_many_samplers_as_one_test(run_counts, options, expected):
    result = bfcox.monitor(**CGD, **UNREACHABLE_THRESHOLDS, **options, looks="30,44")
    assert [look.method for look in result.looks] == ["laplace", "bridge"]
    assert result.analysis.log_bf10 == result.looks[-1].log_bf10
    assert run_counts == expected

    run_counts.clear()
    bfcox.bayes_factor(**CGD, **options)
    assert run_counts == expected


def test_an_early_stop_is_bridged_once_and_equals_the_test_at_its_date(run_counts):
    options = CGD | {"model": "weibull", "method": "bridge"}
    result = bfcox.monitor(**options, looks="30,44", upper=3, lower=1e-9)
    assert result.stopped_at.number == 1
    assert run_counts["bridges"] == 2

    expected = bfcox.bayes_factor(**options, cutoff=result.stopped_at.date)
    assert result.analysis.log_bf10 == pytest.approx(expected.log_bf10, abs=1e-6)
    assert result.analysis.posterior.median == pytest.approx(expected.posterior.median, rel=1e-6)
