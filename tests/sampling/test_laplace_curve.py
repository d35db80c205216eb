from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bfcox.data.table import Covariate
from bfcox.sampling.laplace.curve import LaplaceCurve
from bfcox.sampling.laplace.lattice import Lattice
from bfcox.sampling.model import build_regression
from tests.regressions import (
    compute_cox_log_likelihood,
    integrate_log_grid,
    resolve_settings,
    simulate_table,
    standardise_covariates,
)

LOG_HRS = np.array([-1.0, 0.3, 1.2])


def build_curve(table, **options):
    return LaplaceCurve(Lattice(build_regression(table, "efron", resolve_settings(options))))


def assert_curve_matches(table, log_likelihood):
    expected = np.array([log_likelihood(b) for b in LOG_HRS]) - log_likelihood(0)
    actual, error = build_curve(table)(LOG_HRS)
    assert (error < 0.02).all()
    assert (np.abs(actual - expected) < 4 * error + 1e-4).all()


def test_a_covariate_against_a_grid():
    table = simulate_table(2, 20, strata=2, late=True, grid=40)

    def compute_log_density(b, slope):
        eta = b * table.treated[:, None] + np.outer(standardise_covariates(table), slope)
        return compute_cox_log_likelihood(table, eta) + stats.norm.logpdf(slope)

    slopes = np.linspace(-6, 6, 121)
    assert_curve_matches(
        table, lambda b: integrate_log_grid(lambda x: compute_log_density(b, x), slopes)
    )


def test_a_frailty_of_two_groups_against_a_grid():
    table = simulate_table(4, 30, covariates=0, groups=2)

    def compute_log_density(b, z, sd):
        eta = b * table.treated[:, None] + np.outer(table.group, z * sd * np.sqrt(2))
        return compute_cox_log_likelihood(table, eta) + stats.norm.logpdf([z, sd]).sum(axis=0)

    axes = np.linspace(-5, 5, 81), np.arange(0.1, 5, 0.2)
    assert_curve_matches(
        table, lambda b: integrate_log_grid(lambda *x: compute_log_density(b, *x), *axes)
    )


@pytest.mark.parametrize("model", ["cox", "weibull", "gamma-process"])
def test_the_stated_error_covers_the_spread_over_seeds(model):
    table = simulate_table(5, covariates=2, groups=6)
    runs = np.array([build_curve(table, model=model, seed=seed)(LOG_HRS) for seed in range(20)])
    assert (runs[:, 0].std(axis=0, ddof=1) < 1.5 * runs[:, 1].mean(axis=0)).all()


def test_the_stated_error_covers_rare_categories_without_events():
    table, row = simulate_table(11, 30), np.arange(30)
    rare = tuple(Covariate(f"x{k}", (row // 2 == k).astype(float)) for k in range(3))
    table = replace(table, covariates=rare, event=table.event & (row >= 4))
    runs = np.array([build_curve(table, seed=seed)(LOG_HRS) for seed in range(40)])
    assert np.sqrt(np.mean(((runs[:, 0] - runs[:, 0].mean(axis=0)) / runs[:, 1]) ** 2)) < 1.2
