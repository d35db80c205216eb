"""Bayes factors by the built-in sampler. Those by Stan are in test_sampled_stan.py."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bfcox
from bfcox.api.options.analysis import HypothesisOptions
from bfcox.api.resolve.analysis import resolve_hypotheses
from bfcox.data.table import Covariate
from bfcox.evidence.bridge.posteriors import sample_evidence
from tests.oracle import COLUMNS, simulate_trial, trials
from tests.regressions import (
    compute_cox_log_likelihood,
    estimate_evidence,
    integrate_log_grid,
    resolve_settings,
    simulate_table,
    standardise_covariates,
    tables,
)

PRIORS = [
    "normal(0, 1)",
    "normal(0.5, 0.02)",
    "normal(0, 100)",
    "cauchy(0, 0.7)",
    "t(-0.3, 0.05, 3)",
    "0.5 * normal(-1, 0.1) + 0.5 * normal(0.4, 0.05)",
]
HYPOTHESES = [
    {},
    {"alternative": "less"},
    {"alternative": "greater", "null": 1.5},
    {"null": 0.02},
    {"null_interval": "0.8,1.25"},
    {"null_interval": "0.9,1.1", "alternative": "less"},
    {"noninferiority": 1.3},
    {"equivalence": "0.7,1.4"},
]
MODELS = ["cox", "weibull", "gamma-process"]


def assert_close(result, expected):
    assert result.error <= 0.01
    assert abs(result.log_bf10 - expected) < 4.5 * result.error + 1e-4


@settings(max_examples=150)
@given(trials, st.sampled_from(PRIORS), st.sampled_from(HYPOTHESES), st.booleans(), st.integers(0))
def test_bridge_agrees_with_quadrature(trial, prior, hypotheses, plain, seed):
    options = {**COLUMNS, **hypotheses, "prior": prior}
    options |= {} if plain else {"strata": "site", "start": "start", "ties": "breslow"}
    if trial.event.any():
        exact = bfcox.bayes_factor(trial, **options)
        result = bfcox.bayes_factor(trial, method="bridge", sampler="builtin", seed=seed, **options)
        assert abs(result.log_bf10 - exact.log_bf10) < 5 * result.log_bf10_error + 1e-4


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_overwhelming_data_and_the_posterior_under_the_whole_prior(alternative):
    trial, options = simulate_trial(1, 3000, hr=12), {**COLUMNS, "alternative": alternative}
    exact = bfcox.bayes_factor(trial, **options)
    result = bfcox.bayes_factor(trial, method="bridge", **options)
    assert (result.log_bf10 > 710) == (alternative != "less")
    assert abs(result.log_bf10 - exact.log_bf10) < 4 * result.log_bf10_error
    for name in ("median", "lower", "upper"):
        expected = getattr(exact.posterior, name)
        assert getattr(result.posterior, name) == pytest.approx(expected, rel=0.01)


def compute_grid_log_bf10(table, arm_prior, arms, covariate_prior=stats.norm, ties="efron"):
    x, slopes = standardise_covariates(table), np.linspace(-8, 8, 161)

    def evaluate_without_arm_prior(b, slope):
        eta = np.outer(table.treated, b) + np.outer(x, slope)
        return compute_cox_log_likelihood(table, eta, ties) + covariate_prior.logpdf(slope)

    def evaluate_in_asinh(u, slope):
        return (
            evaluate_without_arm_prior(np.sinh(u), slope)
            + arm_prior.logpdf(np.sinh(u))
            + np.log(np.cosh(u))
        )

    null = integrate_log_grid(lambda slope: evaluate_without_arm_prior(0 * slope, slope), slopes)
    return integrate_log_grid(evaluate_in_asinh, arms, slopes) - null


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_a_covariate_with_strata_ties_and_delayed_entry(ties):
    table = simulate_table(2, 50, strata=2, late=True, grid=40)
    expected = compute_grid_log_bf10(
        table, stats.norm, np.linspace(-2.5, 2.5, 60), stats.t(3, 0, 0.5), ties
    )
    assert_close(estimate_evidence(table, ties=ties, covariate_prior="t(0, 0.5, 3)"), expected)


def test_separation_under_a_cauchy_prior():
    table = simulate_table(3, 20)
    table = replace(table, event=table.event & table.treated)
    expected = compute_grid_log_bf10(table, stats.cauchy, np.linspace(-4, 14, 150))
    assert_close(estimate_evidence(table, "cauchy(0, 1)"), expected)


@pytest.mark.parametrize("clustered", [False, True])
def test_frailty_of_two_groups(clustered):
    """Only the difference matters, which is normal(0, SD * sqrt(2))."""
    table = simulate_table(4, 30, covariates=0, groups=2)
    if clustered:
        table = replace(table, group=table.treated.astype(int))

    def evaluate_without_arm_prior(b, z, sd):
        eta = np.outer(table.treated, b) + np.outer(table.group, z * sd * np.sqrt(2))
        return compute_cox_log_likelihood(table, eta) + stats.norm.logpdf([z, sd]).sum(axis=0)

    nuisance = np.linspace(-5, 5, 81), np.arange(0.1, 5, 0.2)
    expected = integrate_log_grid(
        lambda b, *rest: evaluate_without_arm_prior(b, *rest) + stats.norm.logpdf(b),
        np.linspace(-4.5, 4.5, 25),
        *nuisance,
    ) - integrate_log_grid(lambda z, sd: evaluate_without_arm_prior(0 * z, z, sd), *nuisance)
    assert_close(estimate_evidence(table), expected)


def test_the_reference_values(shared):
    for row in pd.read_csv(shared / "reference" / "adjusted.csv").to_dict("records"):
        file, expected = shared / "data" / "survival" / row.pop("file"), row.pop("log_bf10")
        result = bfcox.bayes_factor(file, **row)
        assert (result.method, result.sampler) == ("bridge", "builtin")
        assert abs(result.log_bf10 - expected) < min(0.02, 4 * result.log_bf10_error)


@pytest.mark.parametrize(
    ("table", "hypotheses"),
    [
        (simulate_table(5, covariates=0), {}),
        (simulate_table(5, covariates=4), {"null_interval": "0.8,1.25"}),
        (simulate_table(5, groups=8), {}),
    ],
    ids=["plain", "covariates", "frailty"],
)
def test_the_stated_error_is_the_spread_over_100_seeds(table, hypotheses):
    runs = [estimate_evidence(table, hypotheses=hypotheses, seed=seed) for seed in range(100)]
    empirical_sd = np.std([run.log_bf10 for run in runs], ddof=1)
    assert 1 / 1.5 < empirical_sd / np.mean([run.error for run in runs]) < 1.5


@pytest.mark.parametrize("prior", PRIORS)
def test_the_posterior_agrees_with_quadrature(prior):
    trial, options = simulate_trial(2, 30), {**COLUMNS, "prior": prior, "alternative": "greater"}
    exact = bfcox.bayes_factor(trial, **options).posterior
    result = bfcox.bayes_factor(trial, method="bridge", **options).posterior
    for name in ("median", "lower", "upper"):
        assert getattr(result, name) == pytest.approx(getattr(exact, name), rel=0.005)


def test_a_large_tables_posterior_is_as_exact_as_stated():
    trial = simulate_trial(3, 5000)
    exact = bfcox.bayes_factor(trial, **COLUMNS).posterior
    results = [bfcox.bayes_factor(trial, method="bridge", seed=s, **COLUMNS) for s in range(5)]
    limits = np.log([[result.posterior.lower, result.posterior.upper] for result in results])
    errors = (
        (limits - np.log([exact.lower, exact.upper])) / np.log(exact.upper / exact.lower) * 3.92
    )
    assert np.sqrt(np.mean(errors**2)) < 0.04


def test_more_is_drawn_for_a_smaller_error():
    table = simulate_table(5, groups=8)
    coarse, fine = estimate_evidence(table), estimate_evidence(table, target_error=0.001)
    assert fine.error <= 0.001 < coarse.error
    assert_close(coarse, fine.log_bf10)
    with pytest.raises(bfcox.EstimationError, match="would take"):
        estimate_evidence(table, target_error=1e-7)


@settings(max_examples=30)
@given(tables, st.sampled_from(MODELS))
def test_row_order_units_and_label_order_change_nothing(table, model):
    """These tables are as small as early looks: few events, and more parameters than rows."""
    other = table.take(np.random.default_rng(0).permutation(len(table)))
    other = replace(
        other,
        time=other.time / 365.25,
        start=None if other.start is None else other.start / 365.25,
        group=None if other.group is None else 9 - other.group,
        stratum=None if other.stratum is None else 30 - other.stratum,
        covariates=tuple(Covariate(x.name, 1e-7 * x.values + 3e-6) for x in other.covariates),
    )
    first, second = (estimate_evidence(variant, model=model) for variant in (table, other))
    assert first.log_bf10 == pytest.approx(second.log_bf10, abs=1e-8)


@pytest.mark.parametrize("model", MODELS)
def test_swapping_the_arms_mirrors_and_the_sides_average_to_the_whole(model):
    table = simulate_table(6, covariates=2, groups=5, late=True)
    whole, less, greater = (
        estimate_evidence(table, hypotheses={"alternative": side}, model=model)
        for side in ("two-sided", "less", "greater")
    )
    swapped = replace(table, treated=~table.treated)
    mirrored = estimate_evidence(swapped, hypotheses={"alternative": "less"}, model=model)
    assert abs(mirrored.log_bf10 - greater.log_bf10) < 4 * np.hypot(mirrored.error, greater.error)
    average = np.logaddexp(less.log_bf10, greater.log_bf10) - np.log(2)
    assert abs(average - whole.log_bf10) < 4 * np.hypot(whole.error, greater.error)


def test_collinear_columns_add_their_prior_variances_and_constants_are_dropped():
    table = simulate_table(7)
    (x,) = table.covariates
    padded = replace(
        table,
        covariates=(x, Covariate("twice", 2 * x.values), Covariate("same", np.ones(len(table)))),
        group=np.full(len(table), 3),
    )
    single = estimate_evidence(
        table, covariate_prior=f"normal(0, {0.1 * 2**0.5})", target_error=3e-4
    )
    assert_close(estimate_evidence(padded, covariate_prior="normal(0, 0.1)"), single.log_bf10)


def test_a_result_depends_on_the_seed_but_not_on_the_other_priors():
    table, priors = simulate_table(8, groups=4), [bfcox.prior(spec) for spec in PRIORS]
    results = sample_evidence(
        table, priors, resolve_hypotheses(HypothesisOptions()), resolve_settings({}), ties="efron"
    )
    assert [result.log_bf10 for result in results] == [
        estimate_evidence(table, p).log_bf10 for p in PRIORS
    ]
    assert estimate_evidence(table, seed=1).log_bf10 != results[0].log_bf10


def test_every_look_of_cgd_with_its_centres():
    columns = {"time": "days", "event": "infection", "arm": "arm", "control": "placebo"}
    columns |= {"covariates": "center", "categorical": "center", "sampler": "builtin"}
    trial = bfcox.example("cgd")
    looks = bfcox.monitor(trial, enrolled="enrolled", time_unit="days", **columns).to_frame()
    whole = bfcox.bayes_factor(trial, **columns)
    assert np.isfinite(looks.log_bf10).all()
    assert looks.log_bf10.iloc[-1] == pytest.approx(whole.log_bf10, abs=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "logistic"}, "--model must be"),
        ({"seed": -1}, "--seed must be"),
        ({"baseline_rate": 0.1}, "gamma-process` only"),
        ({"model": "gamma-process", "baseline_confidence": 0}, "above 0"),
        ({"covariate_prior": PRIORS[-1]}, "not a mixture"),
        ({"frailty_prior": "half-normal(1, 1)"}, "--frailty-prior must be"),
        ({"frailty_prior": "gamma(0, 1)"}, "--frailty-prior must be"),
        ({"frailty_prior": "half-normal(0, 0)"}, "scale must lie"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(bfcox.InputError, match=message):
        estimate_evidence(simulate_table(), **options)


@pytest.mark.parametrize(("option", "limit"), [("frailty", "2,000"), ("covariates", "200")])
def test_limits(option, limit):
    trial = pd.DataFrame({"time": range(1, 2002), "event": 1, "arm": np.arange(2001) % 2})
    trial["site"] = [f"site {row}" for row in trial.index]
    with pytest.raises(bfcox.InputError, match=rf"the limit is {limit}\."):
        bfcox.bayes_factor(trial, time="time", event="event", arm="arm", **{option: "site"})


def test_a_prior_that_rules_out_a_hypothesis_is_rejected_as_by_quadrature():
    for method in ("quadrature", "bridge"):
        with pytest.raises(bfcox.InputError, match="all but rules out"):
            bfcox.bayes_factor(
                bfcox.example("freireich"),
                time="weeks",
                event="relapse",
                arm="arm",
                control="6-MP",
                prior="normal(1, 0.0001)",
                alternative="less",
                method=method,
            )


def test_what_neither_data_nor_prior_bound_is_an_error():
    table = simulate_table(9, groups=3)
    with pytest.raises(bfcox.EstimationError, match="do not bound the frailty SD"):
        estimate_evidence(replace(table, stratum=table.group), frailty_prior="gamma(0.001, 0.001)")
    with pytest.raises(bfcox.EstimationError, match="do not bound the hazard ratio"):
        estimate_evidence(replace(table, event=table.event & table.treated), "t(0, 1, 0.1)")
