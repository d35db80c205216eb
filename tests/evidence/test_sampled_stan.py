"""stan/survival.stan, with real CmdStan."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bfcox
from bfcox.data.table import Covariate
from bfcox.models.posterior import sample_posterior
from bfcox.sampling.coordinates import Target
from bfcox.sampling.laplace.lattice import Lattice
from bfcox.sampling.model import Regression, build_regression
from bfcox.sampling.stan.nuts import compute_stan_log_density
from tests.oracle import COLUMNS, simulate_trial
from tests.regressions import estimate_evidence, resolve_settings, simulate_table

MIXTURE = "0.5 * normal(-1, 0.05) + 0.5 * t(0.2, 0.05, 30)"


@pytest.mark.parametrize("model", ["cox", "breslow", "weibull", "gamma-process"])
@pytest.mark.parametrize(
    ("shape", "options", "fixed"),
    [
        ({"covariates": 0}, {}, False),
        ({"covariates": 0, "strata": 2, "grid": 40, "late": True, "groups": 3}, {}, False),
        ({"strata": 9, "grid": 40, "groups": 5}, {"frailty_prior": "gamma(2, 0.5)"}, False),
        ({"strata": 2, "grid": 40, "late": True}, {"covariate_prior": "t(1, 2, 3)"}, True),
        ({"late": True, "groups": 4}, {"frailty_prior": "half-cauchy(0, 2)"}, True),
    ],
)
def test_stan_and_numpy_have_the_same_density(model, shape, options, fixed):
    ties, model = ("breslow", "cox") if model == "breslow" else ("efron", model)
    settings, prior = resolve_settings({"model": model, **options}), bfcox.prior(MIXTURE)
    model = build_regression(simulate_table(1, **shape), ties, settings)
    target = Target(Lattice(model), prior, *((0.4, 0.4) if fixed else (-5, np.inf)))
    points = np.random.default_rng(0).normal(0, 0.5, (model.size, 4))
    points[0, 0], points[model.covariates, 0] = 3000, -900  # far past the range of exp
    if fixed:
        points[0] = 0.4
    expected = model.compute_log_density(points) + (0 if fixed else prior.logpdf(points[0]))
    assert compute_stan_log_density(target, points) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(
    ("shape", "prior"), [({"covariates": 0}, "t(0, 1, 3)"), ({"groups": 4}, "normal(0, 1)")]
)
def test_a_wrong_numpy_likelihood_does_not_bias_stans_result(shape, prior, monkeypatch):
    table = simulate_table(4, 40, **shape)
    reference, original = estimate_evidence(table, prior), Regression.compute_log_density

    def compute_wrong_density(model, points):
        return original(model, points) - 5 * points[0] ** 2 + points[1] / 2

    monkeypatch.setattr(Regression, "compute_log_density", compute_wrong_density)
    assert abs(estimate_evidence(table, prior).log_bf10 - reference.log_bf10) > 0.2
    result = estimate_evidence(table, prior, sampler="stan")
    assert (
        abs(result.log_bf10 - reference.log_bf10)
        < 4 * np.hypot(result.error, reference.error)
        < 0.05
    )


@pytest.mark.parametrize(
    "options",
    [
        {"prior": MIXTURE},
        {"prior": "cauchy(0, 0.7)", "equivalence": "0.7,1.4"},
        {"alternative": "greater", "null": 5},
    ],
)
def test_stan_agrees_with_quadrature(options):
    trial, options = simulate_trial(1, hr=0.7), {**COLUMNS, **options}
    exact = bfcox.bayes_factor(trial, **options)
    result = bfcox.bayes_factor(trial, method="bridge", sampler="stan", **options)
    assert result.sampler == "stan"
    assert abs(result.log_bf10 - exact.log_bf10) < 4 * result.log_bf10_error < 0.01
    for name in ("lower", "upper"):
        expected = getattr(exact.posterior, name)
        assert getattr(result.posterior, name) == pytest.approx(expected, rel=0.06)


def test_the_reference_values(shared):
    for row in pd.read_csv(shared / "reference" / "adjusted.csv").to_dict("records"):
        file, expected = shared / "data" / "survival" / row.pop("file"), row.pop("log_bf10")
        result = bfcox.bayes_factor(file, sampler="stan", **row)
        assert abs(result.log_bf10 - expected) < min(0.02, 4 * result.log_bf10_error)


@pytest.mark.parametrize("model", ["cox", "weibull", "gamma-process"])
def test_the_samplers_agree(model):
    table = simulate_table(2, groups=8, late=True, grid=10)
    builtin_result, stan_result = (
        estimate_evidence(table, model=model, sampler=name) for name in ("builtin", "stan")
    )
    assert abs(builtin_result.log_bf10 - stan_result.log_bf10) < 4 * np.hypot(
        builtin_result.error, stan_result.error
    )
    first, second = (
        sample_posterior(
            table, bfcox.prior(), resolve_settings({"model": model, "sampler": name}), ties="efron"
        ).points
        for name in ("builtin", "stan")
    )
    differences = (first.mean(axis=(1, 2)) - second.mean(axis=(1, 2))) / first.std(axis=(1, 2))
    assert np.abs(differences).max() < 0.12


def test_stans_chains_do_not_depend_on_row_order_units_or_labels():
    table = simulate_table(3, 40, groups=6, grid=40)
    other = table.take(np.arange(40)[::-1])
    (x,) = other.covariates
    other = replace(other, group=7 - other.group, covariates=(Covariate("x", x.values * 2.54),))
    assert (
        estimate_evidence(table, sampler="stan").log_bf10
        == estimate_evidence(other, sampler="stan").log_bf10
    )


def test_auto_moves_to_stan_when_the_built_in_sampler_fails():
    """Under a wide prior, 18 covariates separate 20 patients: the posterior is a cone."""
    table, wide = simulate_table(0, 20, covariates=18), {"covariate_prior": "normal(0, 10)"}
    with pytest.raises(bfcox.EstimationError, match="Use `--sampler stan`"):
        estimate_evidence(table, **wide)
    result = estimate_evidence(table, sampler="auto", **wide)
    assert result.sampler == "stan"
    assert result.error <= 0.01


def test_it_is_an_error_when_stan_fails_too():
    table = simulate_table(0, 4, covariates=6)
    with pytest.raises(bfcox.EstimationError, match=r"(?s)built-in sampler failed.*Stan.*Try"):
        estimate_evidence(table, sampler="auto", covariate_prior="t(0, 1, 0.2)")
