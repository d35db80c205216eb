"""The exact Bayes factor against algebra, a second implementation and invariances."""

import json
import math
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bfcox
from bfcox.base.keywords import translate_flags
from tests import oracle
from tests.oracle import COLUMNS, simulate_trial, trials

SIDES = st.sampled_from(["two-sided", "less", "greater"])
LOCS = st.sampled_from([0, 0, -0.3, 2.0])
SCALES = st.sampled_from([1e-3, 0.05, 0.7, 3, 1e3, 1e6])
PRIORS = st.one_of(
    st.tuples(st.just("normal"), LOCS, SCALES),
    st.tuples(st.just("t"), LOCS, SCALES, st.sampled_from([0.5, 1, 2, 30])),
)


def compute_bayes_factor(trial, **options):
    return bfcox.bayes_factor(trial, **COLUMNS, **options)


@settings(max_examples=120)
@given(trials, PRIORS, SIDES, st.sampled_from(["efron", "breslow"]), st.booleans(), st.booleans())
def test_agrees_with_a_second_implementation(trial, prior, side, ties, stratified, delayed):
    structure = {"ties": ties, "strata": "site" if stratified else None}
    structure["start"] = "start" if delayed else None
    result = compute_bayes_factor(
        trial, prior=oracle.format_prior_spec(prior), alternative=side, **structure
    )
    expected = oracle.compute_log_bf10(oracle.build_log_likelihood(trial, **structure), prior, side)
    assert result.log_bf10 == pytest.approx(expected, abs=1e-7)
    assert result.log_bf10_error < 1e-6


@pytest.mark.parametrize("side", ["two-sided", "less", "greater"])
@pytest.mark.parametrize(
    "prior", [("normal", 0, 1), ("normal", 1, 0.01), ("normal", 0, 1e-7), ("t", 0.5, 1e-4, 3)]
)
def test_overwhelming_evidence_and_priors_far_from_it(prior, side):
    trial = simulate_trial(1, n=6000, hr=0.1, grid=5)
    result = compute_bayes_factor(trial, prior=oracle.format_prior_spec(prior), alternative=side)
    expected = oracle.compute_log_bf10(oracle.build_log_likelihood(trial), prior, side)
    assert result.log_bf10 == pytest.approx(expected, abs=1e-6)
    assert "inf" not in str(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["log_bf10"] == result.log_bf10


def test_the_six_patients_of_survivals_validation_suite():
    trial = {"time": [1, 1, 6, 6, 8, 9], "event": [1, 0, 1, 1, 0, 1], "arm": [1, 1, 1, 0, 0, 0]}
    assert compute_bayes_factor(trial, ties="breslow").cox.log_hr == pytest.approx(
        math.log((3 + 33**0.5) / 2)
    )
    assert compute_bayes_factor(trial).cox.log_hr == pytest.approx(1.676857, abs=1e-6)
    at_maximum = compute_bayes_factor(trial, prior="normal(1.676857, 1e-8)")
    assert at_maximum.log_bf10 == pytest.approx(4.276666 - 3.358975, abs=2e-6)


@pytest.mark.parametrize("prior", ["normal(0, 1)", "cauchy(0, 5000)", "t(0, 0.001, 0.3)"])
def test_one_event_between_two_patients_says_nothing_under_a_symmetric_prior(prior):
    # L(b) / L(0) = 2 / (1 + exp(-b)), and this plus its mirror image is 2.
    result = compute_bayes_factor({"time": [1, 2], "event": [1, 0], "arm": [1, 0]}, prior=prior)
    assert result.log_bf10 == pytest.approx(0, abs=1e-9)


def test_an_arm_without_events_has_a_bayes_factor_but_no_wald_figures():
    trial = simulate_trial(2).eval("event = event * (1 - arm)")
    for prior in [("normal", 0, 1), ("t", 0, 0.707, 1), ("normal", 0, 1e4)]:
        result = compute_bayes_factor(trial, prior=oracle.format_prior_spec(prior))
        expected = oracle.compute_log_bf10(oracle.build_log_likelihood(trial), prior)
        assert result.log_bf10 == pytest.approx(expected, abs=1e-7)
        assert result.cox is None
        assert "does not exist" in str(result)
        assert "95% CI" not in str(result)


def test_without_events_the_posterior_is_the_prior():
    result = compute_bayes_factor(
        simulate_trial(3).assign(event=0), prior="t(0.2, 0.5, 3)", alternative="less"
    )
    assert result.log_bf10 == 0
    posterior = result.posterior
    expected = stats.t(3, 0.2, 0.5).ppf([0.025, 0.5, 0.975])
    assert np.log([posterior.lower, posterior.median, posterior.upper]) == pytest.approx(expected)


@settings(max_examples=25)
@given(trials, st.sampled_from([("normal", 0, 1), ("t", -0.3, 0.1, 2), ("t", 0, 0.7, 1)]), SIDES)
def test_posterior_uses_the_whole_prior(trial, prior, side):
    posterior = compute_bayes_factor(
        trial, prior=oracle.format_prior_spec(prior), alternative=side, below="0.8,1"
    ).posterior
    likelihood = oracle.build_log_likelihood(trial)
    whole = oracle.compute_log_integral(likelihood, *prior)
    claims = {posterior.lower: 0.025, posterior.median: 0.5, **posterior.below}
    for hr, probability in claims.items():
        if hr > math.exp(-6):
            below = oracle.compute_log_integral(likelihood, *prior, upper=math.log(hr))
            assert math.exp(below - whole) == pytest.approx(probability, abs=1e-7)


@given(trials)
def test_swapping_the_arms_mirrors_the_result(trial):
    one = compute_bayes_factor(trial, prior="t(-0.2, 0.5, 4)", alternative="less")
    other = compute_bayes_factor(trial, prior="t(0.2, 0.5, 4)", alternative="greater", control=1)
    assert other.log_bf10 == pytest.approx(one.log_bf10, abs=1e-9)
    assert other.posterior.upper == pytest.approx(1 / one.posterior.lower, rel=1e-6)


@given(trials, st.sampled_from([np.sqrt, np.log1p, lambda t: t / 365.25, lambda t: t**3 * 1e9]))
def test_row_order_and_monotone_changes_of_time_change_nothing(trial, change):
    options = {"strata": "site", "start": "start"}
    moved = trial.assign(time=change(trial.time), start=change(trial.start))
    result = compute_bayes_factor(moved.sample(frac=1, random_state=0), **options)
    assert result.log_bf10 == pytest.approx(
        compute_bayes_factor(trial, **options).log_bf10, abs=1e-10
    )


@given(trials, st.sampled_from(["normal(0, 1)", "cauchy(0, 0.707)", "t(0, 0.13, 2)"]))
def test_one_sided_bayes_factors_average_to_the_two_sided(trial, prior):
    less, greater = (
        compute_bayes_factor(trial, prior=prior, alternative=s).log_bf10
        for s in ("less", "greater")
    )
    assert oracle.log_mean_exp(less, greater) == pytest.approx(
        compute_bayes_factor(trial, prior=prior).log_bf10, abs=1e-9
    )


@given(trials)
def test_a_mixture_averages_the_bayes_factors_of_its_parts(trial):
    parts = ["normal(-1.5, 0.0001)", "cauchy(0.4, 0.2)", "normal(0, 2)"]
    expected = oracle.log_mean_exp(
        *(compute_bayes_factor(trial, prior=part).log_bf10 for part in parts)
    )
    assert compute_bayes_factor(trial, prior=" + ".join(parts)).log_bf10 == pytest.approx(
        expected, abs=1e-8
    )


def test_regions_truncate_the_prior_without_moving_it():
    trial, prior = simulate_trial(4), ("t", 0.1, 0.5, 3)
    likelihood, frozen = oracle.build_log_likelihood(trial), oracle.build_scipy_prior(*prior)
    low, high = math.log(0.8), math.log(1.3)
    parts = [(-math.inf, low), (low, high), (high, math.inf)]
    integrals = np.exp([oracle.compute_log_integral(likelihood, *prior, *part) for part in parts])
    masses = np.array([frozen.cdf(b) - frozen.cdf(a) for a, b in parts])

    def compute_log_marginal(*indices):
        return math.log(integrals[list(indices)].sum() / masses[list(indices)].sum())

    for options, expected in [
        ({"equivalence": (0.8, 1.3)}, compute_log_marginal(1) - compute_log_marginal(0, 2)),
        ({"null_interval": "0.8,1.3"}, compute_log_marginal(0, 2) - compute_log_marginal(1)),
        (
            {"null_interval": "0.8,1.3", "alternative": "greater"},
            compute_log_marginal(2) - compute_log_marginal(1),
        ),
        ({"noninferiority": 1.3}, compute_log_marginal(0, 1) - compute_log_marginal(2)),
        ({"noninferiority": 0.8}, compute_log_marginal(1, 2) - compute_log_marginal(0)),
        ({"null": 1.3, "alternative": "less"}, compute_log_marginal(0, 1) - likelihood(high)),
    ]:
        result = compute_bayes_factor(
            trial, prior=oracle.format_prior_spec(prior), prior_odds=0.25, **options
        )
        assert result.log_bf10 == pytest.approx(expected, abs=1e-8)
        assert result.p_h1 == pytest.approx(result.bf10 / (result.bf10 + 4))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noninferiority": 1}, "other than 1"),
        ({"noninferiority": 1.3, "alternative": "greater"}, "implies `--alternative less`"),
        ({"equivalence": "1.3,0.8"}, "lower one first"),
        ({"null": 1.1, "equivalence": "0.8,1.3"}, "only one of --null and --equivalence"),
        ({"null": -0.2}, "--null must be a number above"),
        ({"alternative": "both"}, "two-sided, less, greater"),
        ({"covariates": "entry", "method": "quadrature"}, "without covariates"),
        ({"prior": ["normal(0, 1)", "normal(0, 2)"]}, "one prior"),
        ({"prior": "normal(-1, 1e-6)", "alternative": "greater"}, "rules out one hypothesis"),
        ({"alternativ": "less"}, "Did you mean 'alternative'"),
        ({"frailty_prior": "gamma(1, 1)"}, "--frailty-prior has no use"),
        ({"hr": 0.8}, "Give one kind"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(bfcox.InputError, match=translate_flags(message)):
        compute_bayes_factor(simulate_trial(5), **options)


def test_the_conflict_check_is_the_prior_predictive_tail():
    trial = simulate_trial(6, n=400)
    result = compute_bayes_factor(trial, prior="normal(0.3, 0.1) + normal(0.5, 0.2)")
    tails = [
        stats.norm(m, math.hypot(s, result.cox.se)).cdf(result.cox.log_hr)
        for m, s in [(0.3, 0.1), (0.5, 0.2)]
    ]
    assert result.prior_conflict_p == pytest.approx(sum(tails), rel=1e-6)
    assert "CONFLICT" in str(result)
    single = compute_bayes_factor(trial, prior="normal(0.3, 0.1)")
    assert single.prior_conflict_p == pytest.approx(2 * tails[0])


def test_estimate_and_log_rank_agree_with_r(rscript, tmp_path):
    trial = simulate_trial(7, n=300, grid=20)
    trial.to_csv(tmp_path / "trial.csv")
    printed = rscript(
        f'library(survival); d <- read.csv("{tmp_path}/trial.csv");'
        "f <- coxph(Surv(start, time, event) ~ arm + strata(site), d, eps = 1e-11);"
        "s <- survdiff(Surv(time, event) ~ arm + strata(site), d);"
        "cat(format(c(coef(f), sqrt(vcov(f)), s$chisq), digits = 14))"
    )
    cox, test = (
        compute_bayes_factor(trial, strata="site", start="start").cox,
        compute_bayes_factor(trial, strata="site").log_rank,
    )
    assert [cox.log_hr, cox.se, test.chi_square] == pytest.approx([*map(float, printed.split())])


EXAMPLE_COLUMNS = {
    "freireich": {"time": "weeks", "event": "relapse", "arm": "arm", "control": "placebo"},
    "lung": {"time": "time", "event": "status", "event_value": 2, "arm": "sex", "control": 1},
    "cgd": {"time": "days", "event": "infection", "arm": "arm", "control": "placebo"},
}


# log BF10 for two-sided, less and greater, from an independent program that integrates on dense
# Gauss-Legendre panels. In R, with the prior's density restricted to (lower, upper):
# log_l <- Vectorize(function(b)
#   coxph(Surv(time, event) ~ treated, ties = ties, init = b, iter.max = 0)$loglik[1])
# log(integrate(function(b) exp(log_l(b) - log_l(0)) * density(b), lower, upper)$value)
@pytest.mark.parametrize(
    ("name", "prior", "ties", "strata", "expected"),
    [
        ("freireich", "normal(0, 1)", "efron", None, [6.1259158013, 6.8189851055, -2.6413635144]),
        (
            "freireich",
            "normal(-0.3, 0.15)",
            "efron",
            None,
            [3.5133816008, 3.5359781082, -0.4875018543],
        ),
        ("freireich", "t(0, 0.13, 2)", "efron", None, [3.3127385436, 3.9991783262, -1.0020102877]),
        (
            "freireich",
            "cauchy(0, 0.707)",
            "efron",
            None,
            [5.7439258526, 6.4369466246, -2.5389813846],
        ),
        ("freireich", "normal(0, 1)", "breslow", None, [5.6327795487, 6.3257957301, -2.6144584119]),
        ("lung", "normal(0, 1)", "efron", None, [3.3763827142, 4.0689155446, -3.3257227972]),
        ("lung", "normal(-0.3, 0.15)", "efron", None, [4.4793112137, 4.5022107632, -0.8225040278]),
        ("lung", "t(0, 0.13, 2)", "efron", None, [2.6343749168, 3.3195834413, -1.5124558919]),
        ("lung", "cauchy(0, 0.707)", "efron", None, [3.2089484454, 3.9012798312, -3.2096600568]),
        ("lung", "normal(0, 1)", "breslow", None, [3.3637562829, 4.0562806192, -3.3246219708]),
        ("cgd", "normal(0, 1)", "efron", None, [4.201984252, 4.8946323816, -2.7079204886]),
        ("cgd", "normal(-0.3, 0.15)", "efron", None, [3.3123498726, 3.3348652563, -0.5105781773]),
        ("cgd", "t(0, 0.13, 2)", "efron", None, [2.1453338712, 2.8176384382, -1.0426778156]),
        ("cgd", "cauchy(0, 0.707)", "efron", None, [3.7982436274, 4.490560608, -2.6028681655]),
        ("cgd", "normal(0, 1)", "breslow", None, [4.2015208509, 4.8941687303, -2.7078828506]),
        ("cgd", "normal(0, 1)", "efron", "center", [4.4194327289, 5.1121764321, -2.7030122251]),
    ],
)
def test_reference_bayes_factors_of_the_examples(name, prior, ties, strata, expected):
    options = EXAMPLE_COLUMNS[name] | {"prior": prior, "ties": ties, "strata": strata}
    log_bf10 = [
        bfcox.bayes_factor(bfcox.example(name), **options, alternative=alternative).log_bf10
        for alternative in ("two-sided", "less", "greater")
    ]
    assert log_bf10 == pytest.approx(expected, abs=1e-8)


def test_reference_two_group(shared):
    for row in pd.read_csv(shared / "reference/two_group.csv").to_dict("records"):
        expected, path = row.pop("log_bf10"), shared / "data/survival" / row.pop("file")
        result = bfcox.bayes_factor(path, **{k: v for k, v in row.items() if pd.notna(v)})
        assert result.log_bf10 == pytest.approx(expected, abs=1e-8), (path, row)


def test_reference_hypotheses(shared, cli):
    for row in pd.read_csv(shared / "reference/hypotheses.csv").itertuples():
        columns = ["--time", row.time, "--event", row.event, "--arm", row.arm]
        flags = [*columns, "--control", row.control, *shlex.split(row.flags), "--json"]
        output = cli("test", shared / "data/survival" / row.file, *flags).json
        assert output["log_bf10"] == pytest.approx(row.log_bf10, abs=1e-8)
