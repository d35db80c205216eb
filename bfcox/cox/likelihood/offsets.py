"""Adjusted risk sets of many trials at once, with the covariates' coefficients held fixed.

With fixed coefficients the covariates are an offset that weights each patient, and the arm has a
two-group likelihood. The coefficients are fixed at their mode for a log HR midway between its
estimate and H0, so the loss of likelihood is equal at both and nearly cancels in the Bayes factor.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bfcox.cox.likelihood.counting import RiskCounts
from bfcox.data.table import TIE_TOLERANCE
from bfcox.priors.distributions import Component

_MAX_NEWTON_STEPS = 50
_TOLERANCE = 0.2  # range of a step in log hazard; the next is about its square
_ARM_PRECISION = 0.1  # keeps the estimate finite where one arm has no events
_MAX_LOG_WEIGHT = 15.0  # larger log weights would cancel other strata's digits in a cumsum


class PosteriorMode(NamedTuple):
    """The posterior mode (trials, 1 + covariates), the arm first, and the curvature there."""

    mode: np.ndarray
    curvature: np.ndarray

    def compute_conditional_mode(self, log_hr: np.ndarray) -> np.ndarray:
        """The mode of the covariates' coefficients at each log hazard ratio."""
        slope = np.linalg.solve(self.curvature[:, 1:, 1:], self.curvature[:, 1:, :1])[:, :, 0]
        return self.mode[:, 1:] + slope * (self.mode[:, :1] - log_hr[:, None])


class AdjustedRiskSets:
    """Risk sets from `time`, `event` (trials, rows) and `covariates` (trials or 1, columns, rows).

    A row with a negative time is absent. Rows are sorted by stratum and by decreasing time, so each
    risk set is a prefix of its stratum.
    """

    def __init__(
        self,
        time: np.ndarray,
        event: np.ndarray,
        treated: np.ndarray,
        stratum: np.ndarray | None,
        covariates: np.ndarray,
    ) -> None:
        trials, rows = time.shape
        order = np.argsort(-time * np.where(event, 1, 1 + TIE_TOLERANCE), axis=1)
        first_row = np.zeros(rows, dtype=np.intp)
        if stratum is not None:
            codes = stratum.astype(np.min_scalar_type(stratum.max()))
            order = np.take_along_axis(order, codes[order].argsort(axis=1, kind="stable"), 1)
            sizes = np.bincount(stratum)
            first_row = np.repeat(sizes.cumsum() - sizes, sizes)
        flat = order + np.arange(trials)[:, None] * rows
        time = time.take(flat)
        self._event, self._present = event.take(flat), time >= 0
        self._design = np.empty((1 + covariates.shape[1], trials, rows))
        self._design[0] = treated[order]
        for design_column, values in zip(
            self._design[1:], covariates.transpose(1, 0, 2), strict=True
        ):
            design_column[:] = values.take(flat if len(values) > 1 else order)
        count = np.maximum(self._present.sum(axis=1), 2)
        self._design[1:] -= (np.vecdot(self._design[1:], self._present) / count)[:, :, None]
        self._design *= self._present
        self._column_sd = np.sqrt(np.vecdot(self._design, self._design) / (count - 1)).T
        self._trial, row = self._event.nonzero()
        # Indices into cumulative sums that have a leading 0.
        self._stop_index = self._trial * (rows + 1) + row + 1
        self._start_index = self._trial * (rows + 1) + first_row[row]
        self._time = time[self._event]

    def fit(self, prior: Component, start: np.ndarray | None = None) -> PosteriorMode:
        """The mode by Newton's method, with ties broken and `prior` (per SD) taken as Normal."""
        design, columns = self._design.transpose(1, 0, 2), len(self._design)
        trials, _, rows = design.shape
        column_sd = np.where(self._column_sd > 0, self._column_sd, 1)
        precision, centre = (column_sd / prior.scale) ** 2, prior.loc / column_sd
        precision[:, 0], centre[:, 0] = _ARM_PRECISION, 0
        mode = np.zeros((trials, columns)) if start is None else start
        for _ in range(_MAX_NEWTON_STEPS):
            risk = _to_weights(mode[:, None] @ design)
            sums = self._sum_risk_sets(risk)
            means = np.zeros((columns, trials, rows))
            for mean, values in zip(means, self._design, strict=True):
                mean[self._event] = self._sum_risk_sets(risk * values) / sums
            jumps = np.bincount(self._start_index, 1 / sums, trials * (rows + 1)).astype(float)
            jumps[self._stop_index] -= 1 / sums
            expected = risk * jumps.reshape(trials, -1).cumsum(axis=1)[:, :-1]
            gradient = np.vecdot(design, (self._event - expected)[:, None])
            means = means.transpose(1, 0, 2)
            curvature = (design * expected[:, None]) @ design.mT - means @ means.mT
            curvature += precision[:, None] * np.eye(columns)
            gradient -= precision * (mode - centre)
            step = np.linalg.solve(curvature, gradient[:, :, None])[:, :, 0]
            step_range = np.ptp(step[:, None] @ design, axis=2)
            if step_range.max() < _TOLERANCE:
                return PosteriorMode(mode + step, curvature)
            mode = mode + step * np.minimum(1, 2 * np.log1p(step_range) / (step_range + 1e-12))
        return PosteriorMode(mode, curvature)

    def count_at_risk(self, coefficients: np.ndarray, ties: str) -> RiskCounts:
        """An entry for each event, whose weighted numbers at risk already allow for ties."""
        risk = _to_weights(coefficients[:, None] @ self._design[1:].transpose(1, 0, 2))
        arms = np.array([1 - self._design[0], self._design[0]])
        events = arms[:, self._event]
        at_risk = np.array([self._sum_risk_sets(risk * arm) for arm in arms])
        time = self._time
        is_first = np.ones(len(time), dtype=bool)
        is_first[1:] = (time[:-1] > time[1:] * (1 + TIE_TOLERANCE)) | (
            np.diff(self._start_index) != 0
        )
        if not is_first.all():
            first_indices, tie = is_first.nonzero()[0], is_first.cumsum() - 1
            sizes = np.bincount(tie)
            at_risk = at_risk[:, first_indices + sizes - 1][:, tie]
            if ties == "efron":
                tied = np.add.reduceat(events * risk[self._event], first_indices, axis=1)[:, tie]
                at_risk -= tied * (np.arange(len(tie)) - first_indices[tie]) / sizes[tie]
        return RiskCounts(len(risk), self._trial, at_risk, events, time)

    def _sum_risk_sets(self, values: np.ndarray) -> np.ndarray:
        """Sum `values` (trials, rows) over the risk set of each event."""
        totals = np.zeros((len(values), values.shape[1] + 1))
        values.cumsum(axis=1, out=totals[:, 1:])
        return totals.take(self._stop_index) - totals.take(self._start_index)


def compute_midpoint_coefficients(fit: PosteriorMode, null_edges: Sequence[float]) -> np.ndarray:
    """The coefficients at a log HR midway between its estimate and the nearest edge of H0."""
    estimate, edges = fit.mode[:, 0], np.array(null_edges)
    nearest = edges[np.abs(estimate[:, None] - edges).argmin(axis=1)]
    return fit.compute_conditional_mode((estimate + nearest) / 2)


def _to_weights(log_weights: np.ndarray) -> np.ndarray:
    return np.exp(log_weights[:, 0].clip(-_MAX_LOG_WEIGHT, _MAX_LOG_WEIGHT))
