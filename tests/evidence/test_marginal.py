"""Marginal likelihoods known in closed form."""

import math
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import bfcox
from bfcox.evidence.bridge.estimator import estimate_log_ratio
from bfcox.sampling.stan.bridgestan_source import build_library, find_source
from bfcox.sampling.stan.toolchain import compile_program

PROGRAM = Path(__file__).with_name("conjugate.stan")
DATA = {"counts": [4, 0, 9], "events": 7, "exposure": 3.0}
# Dirichlet(2, 2, 2) with a sequence of categories, and Gamma(2, 1) with a Poisson count.
STAN_LOG_MARGINAL = (
    special.gammaln([6, 2, 11]).sum()
    - special.gammaln(19)
    + special.gammaln(6)
    + stats.nbinom.logpmf(7, 2, 1 / 4)
)


def assert_close(result, expected, max_error=0.02):
    assert result.error < max_error
    assert abs(result.log_marginal - expected) < 4 * result.error


def test_linear_regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 6)) * [1, 1, 1, 10, 1e3, 1e-2]
    y = x[:, 0] + rng.normal(size=40)
    covariance = np.linalg.inv(x.T @ x + np.eye(6))
    draws = rng.multivariate_normal(covariance @ x.T @ y, covariance, (4, 1000))

    def compute_log_density(beta):
        return -(np.sum((y - x @ beta) ** 2) + beta @ beta + 46 * math.log(2 * math.pi)) / 2

    expected = stats.multivariate_normal(cov=x @ x.T + np.eye(40)).logpdf(y)
    result = bfcox.marginal_likelihood(draws, compute_log_density)
    assert_close(result, expected)
    assert result == bfcox.marginal_likelihood(draws, compute_log_density, seed=0)
    assert f"{result.log_marginal:.4f}" in str(result)


def test_every_kind_of_bound():
    rng = np.random.default_rng(1)
    parts = [stats.beta(3, 9, 2, 5), stats.gamma(0.7, 1), stats.weibull_max(2, 4), stats.t(5)]
    draws = np.column_stack([part.rvs(8000, random_state=rng) for part in parts])
    result = bfcox.marginal_likelihood(
        draws,
        lambda rows: 5000 + sum(part.logpdf(x) for part, x in zip(parts, rows.T, strict=True)),
        lower=[2, 1, None, -np.inf],
        upper=[7, None, 4, None],
        vectorized=True,
    )
    assert_close(result, 5000)


def test_one_parameter_is_passed_as_a_number():
    draws = np.random.default_rng(2).beta(3, 9, 4000)
    result = bfcox.marginal_likelihood(
        draws, lambda p: math.log(45 * p**2 * (1 - p) ** 8), lower=0, upper=1
    )
    assert_close(result, -math.log(11))


def test_the_error_allows_for_autocorrelation():
    rng, rho = np.random.default_rng(3), 0.9
    chains = rng.normal(size=(100, 2, 4, 1000))
    for step in range(1, 1000):
        chains[..., step] = rho * chains[..., step - 1] + math.sqrt(1 - rho**2) * chains[..., step]
    # Unnormalised normal(1, 2) over normal(0, 1): the constants' ratio is 2.
    estimates = [
        estimate_log_ratio(*((x**2 - (x - 1) ** 2 / 4) / 2 for x in (1 + 2 * one, zero)))
        for one, zero in chains
    ]
    errors = np.array([estimate.log_ratio for estimate in estimates]) - math.log(2)
    assert (
        0.8
        < np.sqrt(np.mean(errors**2)) / np.mean([estimate.error for estimate in estimates])
        < 1.25
    )


def test_densities_that_do_not_overlap_are_rejected():
    near, far = np.random.default_rng(4).normal(size=(2, 1, 1000))
    with pytest.raises(bfcox.EstimationError, match="barely overlap"):
        estimate_log_ratio(8 * (8 + far) - 32, 8 * near - 32)


def compute_normal_log_kernel(x):
    return -np.sum(np.square(x)) / 2


DRAWS = np.random.default_rng(5).normal(size=(4, 1000, 2))


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        (DRAWS + np.arange(4)[:, None, None], "R-hat"),
        (DRAWS * 1.3, "do not follow"),
        (DRAWS + 0.4, "do not follow"),
    ],
)
def test_bad_draws_are_rejected(draws, message):
    with pytest.raises(bfcox.EstimationError, match=message):
        bfcox.marginal_likelihood(draws, compute_normal_log_kernel)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((DRAWS[..., 0], compute_normal_log_kernel), {}, "too few"),
        ((DRAWS * np.nan, compute_normal_log_kernel), {}, "finite numbers"),
        (("text", compute_normal_log_kernel), {}, "array of numbers"),
        ((DRAWS,), {}, "need a log density"),
        ((DRAWS[..., [0, 0]], compute_normal_log_kernel), {}, "linear in the others"),
        ((DRAWS, compute_normal_log_kernel), {"lower": 0}, "strictly between"),
        ((DRAWS, compute_normal_log_kernel), {"lower": [0, 0, 0]}, "one for each"),
        ((DRAWS, np.square), {}, "one number"),
        ((DRAWS, lambda x: None), {}, "one number"),
        ((compute_normal_log_kernel, DRAWS), {}, "draws come first"),
        ((DRAWS, compute_normal_log_kernel), {"data": DATA}, "for a Stan fit"),
        ((DRAWS * [1, 0], compute_normal_log_kernel), {}, "Parameter 2 never changes"),
        (
            (abs(DRAWS), lambda x: compute_normal_log_kernel(x) if min(x) > 0 else np.nan),
            {},
            "Give `lower`",
        ),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(bfcox.InputError, match=message):
        bfcox.marginal_likelihood(*arguments, **options)


def test_an_error_in_the_log_density_says_how_it_was_called():
    with pytest.raises(IndexError, match="vectorized=True"):
        bfcox.marginal_likelihood(DRAWS, lambda rows: -(rows[:, 0] ** 2), seed=None)


@pytest.fixture(scope="module")
def model():
    import cmdstanpy

    return cmdstanpy.CmdStanModel(exe_file=compile_program(PROGRAM))


@pytest.mark.parametrize("saved", [{"sig_figs": 17}, {"sig_figs": 4}, {"save_diagnostics": True}])
def test_a_cmdstanpy_fit_with_a_simplex(model, saved):
    fit = model.sample(DATA, seed=1, show_progress=False, **saved)
    assert_close(bfcox.marginal_likelihood(fit, PROGRAM, data=DATA), STAN_LOG_MARGINAL)


def test_a_fit_needs_its_data_and_its_constants(model, tmp_path, monkeypatch):
    monkeypatch.setattr("bfcox.evidence.bridge.stan_sources.find_source", lambda: None)
    fit = model.sample(DATA, seed=1, show_progress=False)
    with pytest.raises(bfcox.InputError, match="Pass it again"):
        bfcox.marginal_likelihood(fit, PROGRAM)
    (tmp_path / "tilde.stan").write_text("parameters { real x; } model {\n#include part.stan\n}")
    (tmp_path / "part.stan").write_text("x ~ normal(0, 1);")
    with pytest.raises(bfcox.InputError, match="drops constants"):
        bfcox.marginal_likelihood(fit, tmp_path / "tilde.stan", data=DATA)


@pytest.mark.skipif(not find_source(), reason="needs `bfcox setup-stan --bridgestan`")
def test_a_bridgestan_model(model):
    """A library built by conda's compiler needs its C++ runtime loaded first (LD_PRELOAD)."""
    import bridgestan

    fit = model.sample(DATA, seed=1, sig_figs=17, show_progress=False)
    density = bridgestan.StanModel(build_library(PROGRAM, find_source()), DATA, warn=False)
    columns = np.column_stack([fit.stan_variable("shares"), fit.stan_variable("rate")])
    for draws in (fit, columns):
        assert_close(bfcox.marginal_likelihood(draws, density), STAN_LOG_MARGINAL)
