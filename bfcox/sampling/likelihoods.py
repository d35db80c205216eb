"""The Cox, gamma-process and Weibull likelihoods as functions of the linear predictor eta.

Cox's likelihood conditions out the baseline hazard. The other two integrate it against a gamma
prior, which gives the same form (see RiskLikelihood) and a gamma posterior for the baseline. These
two omit terms without a parameter, which cancel in every Bayes factor.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bfcox.cox.likelihood.partial import Derivatives, RiskLikelihood, build_partial_likelihood
from bfcox.cox.likelihood.risk_sets import Floats, Indices, RiskSets
from bfcox.cox.likelihood.risk_sums import (
    RiskSums,
    build_breslow_sums,
    build_label_sums,
    compute_efron_fractions,
)
from bfcox.data.table import SurvivalTable

# The shape of the gamma prior on each stratum's Weibull rate, in effective events.
WEIBULL_RATE_SHAPE = 0.01
# Beyond this |log k| the prior mass is 1e-50, and t^k would lose all precision.
MAX_LOG_SHAPE = 15.0


def round_to_grid(values: Floats | np.float64) -> Floats:
    """Round values of order 1 to 2^-30, so that a change of units gives identical Markov chains."""
    return np.round(np.asarray(values) * 2.0**30) / 2.0**30


@dataclass(frozen=True)
class StepHazard:
    """A likelihood whose baseline hazard has a jump for each term, at `time` in `stratum`."""

    risk: RiskLikelihood
    time: Floats
    stratum: Indices
    record: dict[str, Any]
    shape_count = 0

    def __call__(self, eta: Floats, log_shape: Floats) -> Floats:
        return self.risk(eta)

    def compute_derivatives(self, eta: Floats, log_shape: Floats, design: Floats) -> Derivatives:
        return self.risk.compute_derivatives(eta, design)

    def linearise_predictor(
        self, eta: Floats, log_shape: Floats, design: Floats
    ) -> tuple[Floats, Floats]:
        """The linear predictor to pass to `risk`, and its Jacobian (rows, parameters)."""
        return eta, design


def build_cox_likelihood(sets: RiskSets, ties: str) -> StepHazard:
    risk = build_partial_likelihood(sets, ties)
    set_index = (
        np.arange(len(sets)) if len(risk.power) == len(sets) else compute_efron_fractions(sets)[0]
    )
    return StepHazard(risk, sets.time[set_index], sets.stratum[set_index], {"ties": ties})


def build_gamma_process_likelihood(
    table: SurvivalTable, sets: RiskSets, confidence: float, rate: float | None
) -> StepHazard:
    """The counting-process model, with dN_ik ~ Poisson(exp(eta_i) * dL_k) for the rows at risk.

    dL_k ~ Gamma(c * r * w_k, c), where w_k is the time to the stratum's next event or, after its
    last, to the end of its follow-up. Integrating dL_k out leaves, for d_k events,
    (c + sum of exp(eta) at risk)^-(c * r * w_k + d_k).
    """
    if rate is None:
        follow_up = np.sum(table.time if table.start is None else table.time - table.start)
        rate = float(sets.events.sum() / follow_up) if follow_up else 1.0
    assert table.stratum is not None
    end = np.zeros(table.stratum.max() + 1)
    np.maximum.at(end, table.stratum, table.time)
    continues = np.diff(sets.stratum, append=-1) == 0
    widths = np.where(continues, np.roll(sets.time, -1), end[sets.stratum]) - sets.time
    power = sets.events + confidence * round_to_grid(rate * widths)
    risk = RiskLikelihood(sets.event, build_breslow_sums(sets), power, confidence)
    record = {"ties": "breslow", "baseline_confidence": confidence, "baseline_rate": rate}
    return StepHazard(risk, sets.time, sets.stratum, record)


@dataclass(frozen=True)
class Weibull:
    """Cumulative hazard rate * (t / unit)^k * exp(eta), with one shape k and a rate per stratum.

    `unit` is the geometric mean of the event times, and each rate has a gamma prior of shape a
    whose mean is the crude event rate in that unit. With t in that unit, and d events,
    log L = sum over events of (eta + log k + (k - 1) * log t)
            - sum over strata of (a + d) * log(prior rate + sum of exp(eta) * (t^k - start^k)).
    """

    risk: RiskLikelihood
    unit: float
    log_time: Floats
    late_rows: Indices  # the rows that enter after time 0
    log_span: Floats  # log(time / start) of those rows
    record: dict[str, Any]
    shape_count = 1

    @property
    def stratum(self) -> Indices:
        """The stratum of each term."""
        return np.arange(len(self.risk.power))

    def __call__(self, eta: Floats, log_shape: Floats) -> Floats:
        log_k = np.clip(log_shape[0], -MAX_LOG_SHAPE, MAX_LOG_SHAPE)
        event, k = self.risk.event, np.exp(log_k)
        events = event @ eta + event.sum() * log_k + self.log_time[event].sum() * (k - 1)
        log_terms = self.risk.compute_log_denominators(eta + self.compute_log_exposure(k))
        return np.where(log_k == log_shape[0], events - self.risk.power @ log_terms, -np.inf)

    def compute_log_exposure(self, k: Floats) -> Floats:
        """log(t^k - start^k), shaped (rows, points)."""
        logs = np.outer(self.log_time, k)
        logs[self.late_rows] += np.log(-np.expm1(-np.outer(self.log_span, k)))
        return logs

    def linearise_predictor(
        self, eta: Floats, log_shape: Floats, design: Floats
    ) -> tuple[Floats, Floats]:
        """The predictor to pass to `risk`, and its Jacobian, whose column 1 is for log k."""
        k, design = np.exp(log_shape), design.copy()
        design[:, 1] = k * self.log_time
        design[self.late_rows, 1] += _compute_late_entry_slope(k * self.log_span)
        return eta + self.compute_log_exposure(k)[:, 0], design

    def compute_derivatives(self, eta: Floats, log_shape: Floats, design: Floats) -> Derivatives:
        """The curvature in log k is that in k, rescaled: always positive, exact at the mode."""
        event, span = self.risk.event, np.exp(log_shape) * self.log_span
        late_slope = _compute_late_entry_slope(span)
        exposed, slopes = self.linearise_predictor(eta, log_shape, design)
        _, gradient, information, expected = self.risk.compute_derivatives(exposed, slopes)
        gradient[1] += event.sum() - late_slope[event[self.late_rows]].sum()
        information[1, 1] += event.sum() - expected[self.late_rows] @ (
            late_slope * (late_slope + span)
        )
        value = self(eta[:, None], log_shape[:, None])[0]
        return Derivatives(value, gradient, information, expected)


def _compute_late_entry_slope(span: Floats) -> Floats:
    """d/d(log k) of log(1 - (start / t)^k), where `span` = k * log(t / start)."""
    return span * np.exp(-span) / -np.expm1(-span)


def build_weibull_likelihood(table: SurvivalTable) -> Weibull:
    """An event at time 0 has no Weibull density, so it is moved to half the least positive time."""
    assert table.stratum is not None
    event, positive = table.event.astype(bool), table.time > 0
    time = np.where(positive, table.time, table.time[positive].min() / 2 if positive.any() else 1)
    start = np.zeros(len(time)) if table.start is None else np.maximum(table.start, 0)
    unit = float(np.exp(np.log(time[event] if event.any() else time).mean()))
    observed = positive | event
    late_rows = np.flatnonzero(start > 0)
    stratum_count = table.stratum.max() + 1
    members = build_label_sums(table.stratum, stratum_count).multiply(observed).tocsr()
    members.eliminate_zeros()
    time_per_event = np.sum((time - start)[observed]) / unit / max(event.sum(), 1)
    risk = RiskLikelihood(
        event,
        RiskSums((members,)),
        np.bincount(table.stratum[event], minlength=stratum_count).astype(float)
        + WEIBULL_RATE_SHAPE,
        WEIBULL_RATE_SHAPE * float(np.exp(round_to_grid(np.log(time_per_event or 1.0)))),
    )
    log_span = np.log1p((time - start)[late_rows] / start[late_rows])
    record = {"ties": None, "shape_prior": "lognormal(0, 1)"}
    return Weibull(
        risk,
        unit,
        round_to_grid(np.log(time / unit)),
        late_rows,
        np.exp(round_to_grid(np.log(log_span))),
        record,
    )
