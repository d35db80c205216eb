"""Frequentist subgroup analysis: Cox estimates by level, and likelihood-ratio interaction tests."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bfcox.cox.classical.proportionality import ChiSquare
from bfcox.cox.classical.regressors import find_absorbed_covariates
from bfcox.cox.classical.wald import Coefficient
from bfcox.cox.likelihood.partial import MaximumLikelihoodFit, maximize_likelihood
from bfcox.cox.likelihood.risk_sets import build_risk_sets
from bfcox.data.table import SurvivalTable
from bfcox.evidence.periods import CoxEstimate
from bfcox.evidence.spec import AnalysisSpec
from bfcox.robustness.refitting import build_refit_likelihood
from bfcox.robustness.subgroups.results import InteractionModel


def fit_level(table: SurvivalTable, settings: AnalysisSpec) -> CoxEstimate | None:
    """Fit Cox's model to one level's rows. Returns None if the likelihood has no maximum."""
    covariates = _drop_covariates(table, find_absorbed_covariates(table)).build_design_matrix()[0]
    columns = np.array([table.arm, *covariates.T], dtype=float)
    fit = maximize_likelihood(
        *build_refit_likelihood(build_risk_sets(table), columns.T, settings.ties)
    )
    if fit is None:
        return None
    se = float(np.sqrt(fit.covariance[0, 0]))
    return CoxEstimate.from_log(float(fit.coefficients[0]), se, settings.level)


def compute_stratified_test(table: SurvivalTable, level: np.ndarray, ties: str) -> ChiSquare | None:
    """Test level-specific effects against a common one, with a baseline hazard for each level.

    `level` holds each row's level index, from 0. Returns None if a fit has no maximum.
    """
    count = level.max() + 1
    stratum = level if table.stratum is None else table.stratum * count + level
    table = replace(table, stratum=stratum)
    fit_and_test = _test_products(
        _drop_covariates(table, find_absorbed_covariates(table)), level, ties, []
    )
    return fit_and_test and fit_and_test[1]


def fit_interaction_model(
    table: SurvivalTable, level: np.ndarray, names: Sequence[str], ties: str
) -> InteractionModel | None:
    """Fit arm * level with one baseline hazard, and test it against arm + level.

    The first level is the reference. Returns None if a fit has no maximum, or the strata are nested
    in the levels.
    """
    table = _drop_covariates(table, find_absorbed_covariates(replace(table, stratum=level)))
    if table.stratum is not None and _is_nested(table.stratum, level):
        return (
            None  # the strata already give each level a baseline: that is `compute_stratified_test`
        )
    fit_and_test = _test_products(table, level, ties, range(1, len(names)))
    if fit_and_test is None:
        return None
    fit, test = fit_and_test
    terms = ["arm", *(f"[{name}]" for name in names[1:]), *(f"arm:[{name}]" for name in names[1:])]
    errors = np.sqrt(np.diag(fit.covariance))
    coefficients = {
        term: Coefficient.from_estimate(float(estimate), float(se))
        for term, estimate, se in zip(terms, fit.coefficients, errors, strict=False)
    }
    return InteractionModel(coefficients, fit.log_likelihood, test)


def _test_products(
    table: SurvivalTable, level: np.ndarray, ties: str, main_effects: Sequence[int]
) -> tuple[MaximumLikelihoodFit, ChiSquare] | None:
    """Fit the model with arm-by-level products, and test them by the likelihood ratio.

    The coefficients are ordered: arm, the levels in `main_effects`, the products for each level but
    the first, covariates. The test has (levels - 1) degrees of freedom.
    """
    arm, count = table.arm, level.max() + 1
    products = [arm & (level == index) for index in range(1, count)]
    main = [arm, *(level == index for index in main_effects)]
    columns = np.array([*main, *products, *table.build_design_matrix()[0].T], dtype=float)
    likelihood, design = build_refit_likelihood(build_risk_sets(table), columns.T, ties)
    full = maximize_likelihood(likelihood, design)
    reduced_design = np.delete(design.T, slice(len(main), len(main) + len(products)), axis=0).T
    reduced = full and maximize_likelihood(likelihood, reduced_design)
    if full is None or reduced is None:
        return None
    return full, ChiSquare.from_statistic(
        2 * (full.log_likelihood - reduced.log_likelihood), int(count) - 1
    )


def _drop_covariates(table: SurvivalTable, names: Sequence[str]) -> SurvivalTable:
    return replace(table, covariates=tuple(c for c in table.covariates if c.name not in names))


def _is_nested(stratum: np.ndarray, level: np.ndarray) -> bool:
    """Whether each stratum lies within one level."""
    stratum_levels = np.zeros(stratum.max() + 1, dtype=np.intp)
    stratum_levels[stratum] = level
    return bool((stratum_levels[stratum] == level).all())
