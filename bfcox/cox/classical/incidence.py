"""The Aalen-Johansen estimator of cumulative incidence, with or without competing events."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bfcox.base.normal import Z_95
from bfcox.cox.likelihood.risk_sets import Floats, Indices, build_risk_sets
from bfcox.data.table import CENSORED, TIE_TOLERANCE, SurvivalTable


@dataclass(frozen=True)
class Incidence:
    """One cause in one group. Each array has an entry per time with an event of any cause.

    With n at risk, d events of any cause and e of this cause, the risk increases by S e / n, where
    S is the event-free probability just before. Without competing events it is 1 - Kaplan-Meier.
    """

    time: Floats
    at_risk: Indices
    all_cause_events: Indices  # d
    events: Indices  # e

    @property
    def event_free(self) -> Floats:
        """The event-free probability S just after each time."""
        return np.cumprod(1 - self.all_cause_events / self.at_risk, dtype=float)

    @property
    def increments(self) -> Floats:
        return np.append(1, self.event_free)[:-1] * self.events / self.at_risk

    def compute_variances(self) -> Floats:
        """The risk's variance at each time: the formula of `_sum_increments`, vectorised."""
        risk = self.increments.cumsum()
        tail_term, cross_term, increment_term = self._compute_variance_terms()
        constant = np.cumsum(tail_term * risk**2 + 2 * cross_term * risk + increment_term)
        linear = np.cumsum(tail_term * risk + cross_term)
        return np.maximum(tail_term.cumsum() * risk**2 - 2 * linear * risk + constant, 0)

    def estimate_risk(self, horizon: float) -> tuple[float, float]:
        """The risk by the horizon, and its standard error."""
        return self._sum_increments((self.time <= horizon * (1 + TIE_TOLERANCE)).astype(float))

    def estimate_time_lost(self, horizon: float) -> tuple[float, float]:
        """The area under the risk up to the horizon, and its standard error."""
        return self._sum_increments(np.maximum(horizon - self.time, 0))

    def _sum_increments(self, weights: Floats) -> tuple[float, float]:
        """The sum of the increments times `weights` w, and its standard error by the delta method.

        With R the part of that sum after each time, the variance is

            sum of  R^2 d / (n (n - d))  -  2 R w S e / n^2  +  w^2 S^2 e (n - e) / n^3,

        which reduces to Greenwood's formula if e = d.
        """
        terms = weights * self.increments
        tail_sums = terms.sum() - terms.cumsum()
        tail_term, cross_term, increment_term = self._compute_variance_terms()
        variance = np.sum(
            tail_term * tail_sums**2
            - 2 * cross_term * tail_sums * weights
            + increment_term * weights**2
        )
        return float(terms.sum()), math.sqrt(max(variance, 0))

    def _compute_variance_terms(self) -> tuple[Floats, Floats, Floats]:
        """The coefficients of R^2, of -2 R w and of w^2 in the variance, at each time."""
        n, increments = self.at_risk.astype(float), self.increments
        tail_term = self.all_cause_events / (
            n * np.where(n > self.all_cause_events, n - self.all_cause_events, np.inf)
        )
        return (
            tail_term,
            increments / n,
            increments**2 * (n - self.events) / (n * np.maximum(self.events, 1)),
        )


def estimate_incidences(
    table: SurvivalTable, masks: Sequence[np.ndarray], causes: Sequence[int]
) -> list[list[Incidence]]:
    """The incidences, indexed [group][cause], with a row mask per group. Strata are pooled."""
    cause = table.cause
    sets = build_risk_sets(replace(table, stratum=None, event=cause != CENSORED))
    group_incidences = []
    for rows in masks:
        all_cause_events = sets.count_events(rows)
        event_sets = all_cause_events.nonzero()[0]
        common_fields = (
            sets.time[event_sets],
            sets.count_at_risk(rows)[event_sets],
            all_cause_events[event_sets],
        )
        group_incidences.append(
            [
                Incidence(*common_fields, sets.count_events(rows & (cause == k))[event_sets])
                for k in causes
            ]
        )
    return group_incidences


def compute_risk_limits(risk: Floats, se: Floats, competing: bool) -> Floats:
    """The 95% limits (lower, upper), symmetric in log survival or, if `competing`, in log risk."""
    probability = risk if competing else 1 - risk
    factor = np.exp(
        Z_95 * se / np.where(probability > 1e-12, probability, 1 if competing else np.nan)
    )
    limits = np.array([probability / factor, np.minimum(probability * factor, 1)])
    return limits if competing else 1 - limits[::-1]
