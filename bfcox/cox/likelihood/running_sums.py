"""Sums over nested risk sets as cumulative sums, which need almost no setup."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from bfcox.cox.likelihood.risk_sets import Floats, Indices, RiskSets
from bfcox.cox.likelihood.risk_sums import compute_efron_fractions


class RunningSums:
    """As `RiskSums`, with a term for each event, where there are no late entries.

    The rows must be those of `sort_latest_first`. The sums are fastest where each column of
    `values` is contiguous, and the strata are few.
    """

    def __init__(self, sets: RiskSets, ties: str) -> None:
        set_index, fraction = compute_efron_fractions(sets)
        self._last_row = (-sets.stop).searchsorted(-set_index) - 1
        self._last_term = sets.events.cumsum()[sets.stop - 1] - 1
        self._row_runs = _find_runs(sets.first)
        self._term_runs = _find_runs(sets.stratum[set_index])
        # Efron's terms omit a fraction of the tied events, which are the last rows of their set.
        self._tied = np.flatnonzero((sets.events[set_index] > 1) & (ties == "efron"))
        self._tied_rows = np.flatnonzero(sets.event)[::-1][self._tied]
        self._omitted_fraction = 1 - fraction[self._tied]
        self._first_of_tie = np.flatnonzero(self._omitted_fraction == 0)
        self._tie = np.cumsum(self._omitted_fraction == 0) - 1

    def __call__(self, values: Floats) -> Floats:
        sums = _accumulate_runs(values.T, self._row_runs).take(self._last_row, axis=1)
        if len(self._tied):
            sums[:, self._tied] -= self._omitted_fraction * self._sum_over_ties(
                values.T[:, self._tied_rows]
            )
        return sums.T

    def transposed(self, values: Floats) -> Floats:
        sums = _accumulate_runs(values.T, self._term_runs).take(self._last_term, axis=1)
        if len(self._tied):
            sums[:, self._tied_rows] -= self._sum_over_ties(
                self._omitted_fraction * values.T[:, self._tied]
            )
        return sums.T

    def _sum_over_ties(self, values: Floats) -> Floats:
        """For each tied event, the total over those that it ties with."""
        return np.add.reduceat(values, self._first_of_tie, axis=1).take(self._tie, axis=1)


def sort_latest_first(sets: RiskSets) -> tuple[Indices, RiskSets]:
    """Indices of the rows ever at risk, latest first, and `sets` in that row order.

    Events follow the censorings that they tie with.
    """
    rows = np.argsort(sets.event - 2 * sets.stop, kind="stable")
    rows = rows[(sets.first < sets.stop)[rows]]
    return rows, replace(sets, first=sets.first[rows], stop=sets.stop[rows], event=sets.event[rows])


def _find_runs(labels: Indices) -> list[slice]:
    changes = (labels[1:] != labels[:-1]).nonzero()[0] + 1
    return [slice(*ends) for ends in pairwise([0, *changes.tolist(), len(labels)])]


def _accumulate_runs(values: Floats, runs: list[slice]) -> Floats:
    """Cumulative sums that restart at each run: subtracting earlier runs could lose all digits."""
    totals = np.empty(values.shape)
    for run in runs:
        values[:, run].cumsum(axis=1, out=totals[:, run])
    return totals
