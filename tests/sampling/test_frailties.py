"""The approximation that keeps the cost of a frailty linear in its groups."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bfcox.sampling import groups, metropolis
from bfcox.sampling.laplace.skew import SkewTransform
from bfcox.sampling.model import build_regression
from tests.regressions import estimate_evidence, resolve_settings, simulate_table, tables


@given(st.floats(0, 1e4), st.floats(-12, 7))
def test_the_skew_map_is_increasing_and_invertible(events, log_sd):
    skew = SkewTransform(np.array([events]), 1 / (events + np.exp([-2 * log_sd])))
    scores = np.sinh(np.linspace(-6, 6, 201))
    values, slope = skew(scores)
    assert slope.min() > 0.3
    assert skew.solve_scores(values) == pytest.approx(scores, abs=1e-9)
    assert (skew(scores + 1e-6)[0] - values) / 1e-6 == pytest.approx(slope, abs=1e-5)


@pytest.mark.parametrize("events", [4.0, 25.0, 400.0])
def test_under_a_flat_prior_the_skew_map_is_log_gamma_to_second_order(events):
    scores, gamma, sd = np.linspace(-2.5, 2.5, 11), stats.loggamma(events), events**-0.5
    values, _ = SkewTransform(np.array([events]), np.array([sd**2]))(scores)
    expected = (gamma.ppf(stats.norm.cdf(scores)) - gamma.mean()) / sd
    assert values == pytest.approx(expected, abs=sd**3 / 2)


@settings(max_examples=30)
@given(tables, st.sampled_from(["cox", "weibull", "gamma-process"]), st.booleans())
def test_the_groups_information_is_exact_or_by_periods_overstated(table, name, merged):
    model = build_regression(
        replace(table, group=np.arange(len(table)) % 5), "efron", resolve_settings({"model": name})
    )
    point = np.random.default_rng(0).normal(0, 0.4, model.size - 1)
    eta_variance = np.zeros(model.row_count)
    with pytest.MonkeyPatch.context() as patch:
        if merged:
            patch.setattr(groups, "_EXACT_CELLS", 0)
            patch.setattr(groups, "_LATE_EXACT_CELLS", 0)
        quadratic = model.compute_quadratic(point, eta_variance)

    def compute_gradient(step):
        return model.compute_quadratic(point + step, eta_variance).gradient

    steps = 1e-5 * np.eye(len(point))[model.frailties]
    expected = np.array([compute_gradient(-step) - compute_gradient(step) for step in steps]) / 2e-5
    assert quadratic.cross == pytest.approx(expected[:, : model.fixed.stop], abs=1e-5)
    excess = (
        np.diag(quadratic.events)
        - quadratic.shared_factors @ quadratic.shared_factors.T
        - expected[:, model.frailties]
    )
    assert np.linalg.eigvalsh(excess).min() > -1e-5
    assert merged or np.abs(excess).max() < 1e-5


def test_a_thousand_pairs_need_no_stan():
    result = estimate_evidence(simulate_table(1, 2000, groups=1000, sd=0.6))
    assert result.error <= 0.01
    assert result.diagnostics["efficiency"] > 0.4


def test_a_frailty_that_the_strata_absorb_changes_nothing():
    table = simulate_table(2, 1200, groups=150)
    table = replace(table, stratum=table.group)
    result, without = estimate_evidence(table), estimate_evidence(replace(table, group=None))
    assert abs(result.log_bf10 - without.log_bf10) < 4 * np.hypot(result.error, without.error)


def test_groups_at_risk_one_after_another_are_strata():
    table = simulate_table(3, 400, groups=8)
    start = table.group * (table.time.max() + 1)
    result = estimate_evidence(replace(table, start=start, time=start + table.time))
    strata = estimate_evidence(replace(table, group=None, stratum=table.group))
    assert abs(result.log_bf10 - strata.log_bf10) < 4 * np.hypot(result.error, strata.error)


@pytest.mark.slow
def test_the_short_batches_of_large_tables_state_an_honest_error(monkeypatch):
    monkeypatch.setattr(metropolis, "_LARGE_ROW_COUNT", 0)
    table = simulate_table(0, 1500, groups=150, sd=0.5)
    runs = [estimate_evidence(table, seed=seed) for seed in range(80)]
    empirical_sd = np.std([run.log_bf10 for run in runs], ddof=1)
    assert 1 / 1.3 < empirical_sd / np.mean([run.error for run in runs]) < 1.3
