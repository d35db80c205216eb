"""The maximum-likelihood Cox model, with its concordance and proportional-hazards test."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.results import Result
from bfcox.cox.classical.concordance import Concordance, compute_concordance
from bfcox.cox.classical.proportionality import (
    ChiSquare,
    ProportionalHazards,
    compute_proportionality_test,
)
from bfcox.cox.classical.regressors import build_regressors
from bfcox.cox.classical.wald import Coefficient
from bfcox.cox.likelihood.partial import (
    RiskLikelihood,
    build_partial_likelihood,
    maximize_likelihood,
)
from bfcox.cox.likelihood.risk_sets import RiskSets, build_risk_sets
from bfcox.cox.likelihood.risk_sums import RiskSums, compute_efron_fractions
from bfcox.data.table import SurvivalTable

# Up to this many rows times events, a dense matrix is faster than building the sparse ones.
_MAX_DENSE_CELLS = 100_000


@dataclass(frozen=True, repr=False)
class CoxRegression(Result):
    """A fitted Cox model. `proportional_hazards` is None if there are too few events to test it."""

    coefficients: dict[str, Coefficient]
    ties: str
    log_likelihood: float
    likelihood_ratio: ChiSquare
    concordance: Concordance
    proportional_hazards: ProportionalHazards | None

    text_module = "descriptives"
    json_keys = "coefficients ties log_likelihood likelihood_ratio concordance proportional_hazards"

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "term": name,
                "estimate": coefficient.estimate,
                "se": coefficient.se,
                "z": coefficient.z,
                "p": coefficient.p,
                "hr": coefficient.hr,
                "lower": coefficient.lower,
                "upper": coefficient.upper,
            }
            for name, coefficient in self.coefficients.items()
        )


def cox_regression(table: SurvivalTable, ties: str = "efron") -> CoxRegression | None:
    """Regress on the arm and the covariates. None if the likelihood has no finite maximum."""
    sets, columns = build_risk_sets(table), build_regressors(table)
    if not len(sets) or not columns.names:
        return None
    is_small = len(table) * sets.events.sum() <= _MAX_DENSE_CELLS
    likelihood = (
        _build_dense_likelihood(sets, ties) if is_small else build_partial_likelihood(sets, ties)
    )
    estimate = maximize_likelihood(likelihood, columns.matrix)
    if estimate is None:
        return None
    standard_errors = np.sqrt(np.diag(estimate.covariance))
    log_likelihood_ratio = estimate.log_likelihood - likelihood(np.zeros((len(table), 1)))[0]
    return CoxRegression(
        coefficients={
            name: Coefficient.from_estimate(float(value), float(se))
            for name, value, se in zip(
                columns.names, estimate.coefficients, standard_errors, strict=True
            )
        },
        ties=ties,
        log_likelihood=estimate.log_likelihood,
        likelihood_ratio=ChiSquare.from_statistic(2 * log_likelihood_ratio, len(standard_errors)),
        concordance=compute_concordance(
            sets, columns.compute_linear_predictor(estimate.coefficients), table.patient
        ),
        proportional_hazards=compute_proportionality_test(
            table, sets, likelihood, columns, estimate
        ),
    )


class _DenseSums(RiskSums):
    @property
    def transposed(self) -> RiskSums:
        return RiskSums((self.stages[0].T,))


def _build_dense_likelihood(sets: RiskSets, ties: str) -> RiskLikelihood:
    """The partial likelihood with one term per event, on a dense (events, rows) weight matrix."""
    event_set, fraction = compute_efron_fractions(sets)
    weights: Any = ((sets.first <= event_set[:, None]) & (event_set[:, None] < sets.stop)).astype(
        float
    )
    if ties == "efron":
        term, row = np.nonzero(event_set[:, None] == np.where(sets.event, sets.stop - 1, -1))
        weights[term, row] = fraction[term]
    return RiskLikelihood(sets.event, _DenseSums((weights,)), np.ones(len(event_set)))
