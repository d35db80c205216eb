"""The frailty block of the information matrix, stored in size linear in the group count."""

import numpy as np

from bfcox.cox.likelihood.risk_sets import Floats, Indices
from bfcox.cox.likelihood.risk_sums import build_label_sums
from bfcox.sampling.likelihoods import StepHazard, Weibull

_MAX_PERIODS, _MAX_TOTAL_PERIODS = 8, 200
_EXACT_CELLS = 100_000  # rows * groups
# With late entry, groups may be at risk at quite different times.
_LATE_MAX_PERIODS, _LATE_EXACT_CELLS = 40, 5_000_000


class GroupInformation:
    """Information of the frailties: diag(expected events) - sum_k power_k * f_k @ f_k.T.

    f_k holds each group's fraction of the risk in term k. It changes slowly with k, so in a large
    table adjacent terms are merged into a few periods. Merging can only overstate the information,
    which therefore stays positive.
    """

    def __init__(
        self,
        likelihood: StepHazard | Weibull,
        group: Indices,
        stratum: Indices,
        *,
        has_late_entry: bool,
    ) -> None:
        self._likelihood, self._members = likelihood, build_label_sums(group, int(group.max()) + 1)
        self._periods = None
        if len(group) * (group.max() + 1) > (_LATE_EXACT_CELLS if has_late_entry else _EXACT_CELLS):
            self._periods = _Periods(
                likelihood, group, stratum, _LATE_MAX_PERIODS if has_late_entry else _MAX_PERIODS
            )

    def __call__(
        self, eta: Floats, log_shape: Floats, design: Floats, expected: Floats
    ) -> tuple[Floats, Floats]:
        """The cross information (groups, columns), and sqrt(power) * f by term or period."""
        risk = self._likelihood.risk
        eta, design = self._likelihood.linearise_predictor(eta, log_shape, design)
        centred = expected[:, None] * design - risk.compute_weighted_expected(
            eta, risk.compute_risk_means(eta, design)
        )
        if self._periods:
            shared_factors = self._periods.sum_by_group(
                risk.compute_weighted_expected(eta, self._periods.weights)
            )
        else:
            shared_factors = risk.compute_risk_means(eta, self._members.toarray().T).T * np.sqrt(
                risk.power
            )
        return self._members @ centred, shared_factors


class _Periods:
    """Consecutive terms of each stratum, merged into periods of about equal total power.

    `weights` (terms, periods per stratum) holds 1 / sqrt(the period's power) in the column of each
    term's period. No row is in two strata, so all strata use the same columns.
    """

    def __init__(
        self, likelihood: StepHazard | Weibull, group: Indices, stratum: Indices, max_periods: int
    ) -> None:
        power = likelihood.risk.power
        term_stratum = likelihood.stratum
        stratum_count = stratum.max() + 1
        period_count = int(np.clip(_MAX_TOTAL_PERIODS // stratum_count, 1, max_periods))
        preceding_power = np.cumsum(power) - power
        power_fraction = (
            preceding_power - preceding_power[np.searchsorted(term_stratum, term_stratum)]
        ) / np.bincount(term_stratum, power)[term_stratum]
        period = np.minimum(power_fraction * period_count, period_count - 1).astype(np.intp)
        key = term_stratum * period_count + period
        self.weights = np.zeros((len(power), period_count))
        self.weights[np.arange(len(power)), period] = np.bincount(key, power)[key] ** -0.5
        self._cells, cell = np.unique(group * stratum_count + stratum, return_inverse=True)
        self._members = build_label_sums(cell, len(self._cells))
        self._shape = (group.max() + 1, stratum_count)

    def sum_by_group(self, by_row: Floats) -> Floats:
        """Sum `by_row` (rows, periods) into the shape (groups, strata * periods)."""
        groups, stratum_count = self._shape
        sums = np.zeros((groups * stratum_count, by_row.shape[1]))
        sums[self._cells] = self._members @ by_row
        return sums.reshape(groups, -1)
