"""Cox's partial likelihood with a low setup cost, for analyses that refit many times."""

from typing import Any

import numpy as np

from bfcox.cox.likelihood.partial import RiskLikelihood, build_partial_likelihood
from bfcox.cox.likelihood.risk_sets import RiskSets
from bfcox.cox.likelihood.running_sums import RunningSums, sort_latest_first

_MAX_STRATA = 1000  # above this, sparse sums are faster despite their setup cost


def build_refit_likelihood(
    sets: RiskSets, design: np.ndarray, ties: str
) -> tuple[RiskLikelihood, np.ndarray]:
    """Return the likelihood, and `design` (rows, coefficients) in the row order that it expects.

    Running sums are used unless there is delayed entry or there are many strata.
    """
    starts = np.flatnonzero(np.diff(sets.stratum, prepend=-1))
    is_start = np.zeros(len(sets) + 1, dtype=bool)
    is_start[starts] = True
    has_delayed_entry = (~is_start[sets.first] & (sets.first < sets.stop)).any()
    if has_delayed_entry or not 0 < len(starts) <= min(_MAX_STRATA, 5 + len(design) // 100):
        return build_partial_likelihood(sets, ties), design
    rows, sets = sort_latest_first(sets)
    sums: Any = _VectorSums(sets, ties)
    likelihood = RiskLikelihood(sets.event, sums, np.ones(sets.events.sum()))
    return likelihood, design.T.take(rows, axis=1).T


class _VectorSums(RunningSums):
    """Running sums that also accept a one-dimensional array, as `RiskSums` does."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        sums = super().__call__(values.reshape(len(values), -1))
        return sums[:, 0] if values.ndim == 1 else sums

    def transposed(self, values: np.ndarray) -> np.ndarray:
        return super().transposed(values[:, None])[:, 0]
