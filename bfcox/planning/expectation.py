"""Expected patient and event counts over calendar time, in closed form."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from bfcox.planning.assumptions import Assumptions
from bfcox.planning.rates import PiecewiseRate, split_exposure

_COVARIATE_NODES = 40
_SEARCH_GRID = np.append(0, 2.0 ** np.arange(-10, 40))
_NEWTON_STEPS = 60
_NEGLIGIBLE_ACCRUAL = 1e-5  # accrual / time, below which all patients enrol at once
_MAX_TIME = 1e100


@dataclass(frozen=True)
class _Incidence:
    """The cumulative incidence of events in a mixture of piecewise exponential subgroups.

    F(t) = sum of `weights` * (1 - exp(-`rates` * time spent in the period by t)). Both arrays are
    (subgroups, periods). `rates` is the hazard of an event or drop-out, and `weights` the fraction
    of all patients who would have an event in the period if it were unbounded.
    """

    weights: np.ndarray
    rates: np.ndarray
    breaks: np.ndarray

    def __call__(self, follow_up: np.ndarray) -> np.ndarray:
        """The integral of F, F and its derivative at each `follow_up`, with shape (3, times)."""
        within = split_exposure(follow_up, self.breaks)
        elapsed = follow_up - np.append(0, self.breaks)[:, None]
        beyond, rates = np.maximum(elapsed, 0) - within, self.rates[:, :, None]
        exit_probability = -np.expm1(-rates * within)
        slope = rates * (1 - exit_probability) * ((elapsed >= 0) & (beyond <= 0))
        terms = np.array(
            [within - exit_probability / rates + beyond * exit_probability, exit_probability, slope]
        )
        return self.weights.ravel() @ terms.reshape(3, self.weights.size, len(follow_up))


def compute_expected_patients(assumptions: Assumptions, times: ArrayLike) -> np.ndarray:
    """The expected number enrolled by each of the calendar `times`, in their shape."""
    times = np.asarray(times, dtype=float)
    if not assumptions.accrual:
        return np.full(times.shape, float(assumptions.n))
    until = np.minimum(times.ravel(), assumptions.accrual)
    return assumptions.enrolment_rate.integrate(until).reshape(times.shape)


def compute_expected_events(
    assumptions: Assumptions, log_hr: float, times: ArrayLike
) -> np.ndarray:
    """The expected events by each calendar time: the enrolment rate convolved with incidence."""
    times = np.asarray(times, dtype=float)
    events, _ = _convolve_enrolment(
        assumptions, _build_incidence(assumptions, log_hr), times.ravel()
    )
    return events.reshape(times.shape)


def solve_event_times(assumptions: Assumptions, log_hr: float, counts: ArrayLike) -> np.ndarray:
    """The calendar time at which the expected events reach each count; infinite if never."""
    counts = np.asarray(counts, dtype=float)
    targets, incidence = counts.ravel(), _build_incidence(assumptions, log_hr)
    grid = _SEARCH_GRID * max(assumptions.accrual, 1 / max(assumptions.hazards))
    on_grid = np.maximum.accumulate(_convolve_enrolment(assumptions, incidence, grid)[0])
    reached = targets < on_grid[-1] * (1 - 1e-9)
    targets = targets[reached]
    upper_index = np.maximum(on_grid.searchsorted(targets), 1)
    lower, upper, time = grid[upper_index - 1], grid[upper_index], np.interp(targets, on_grid, grid)
    for _ in range(_NEWTON_STEPS):  # bisect when a step leaves the bracket
        events, event_rate = _convolve_enrolment(assumptions, incidence, time)
        if (np.abs(events - targets) <= 1e-10 * targets).all():
            break
        lower, upper = np.where(events < targets, [time, upper], [lower, time])
        time = time + (targets - events) / np.maximum(event_rate, 1e-200)
        time = np.where((lower <= time) & (time <= upper), time, (lower + upper) / 2)
    times = np.full(len(reached), np.inf)
    times[reached] = time
    return times.reshape(counts.shape)


def compute_mean_log_hr(assumptions: Assumptions, log_hr: float, times: ArrayLike) -> np.ndarray:
    """The mean of the periods' log HRs, weighted by their expected events by each calendar time.

    To first order, that is what a Cox model with one hazard ratio estimates.
    """
    times = np.asarray(times, dtype=float)
    if assumptions.has_constant_effect:
        return np.full(times.shape, log_hr)
    incidence = _build_incidence(assumptions, log_hr)
    _, _, fractions = assumptions.split_periods(np.array(assumptions.breaks))
    weighted = replace(incidence, weights=incidence.weights * fractions)
    weighted_events, events = (
        _convolve_enrolment(assumptions, curve, times.ravel())[0] for curve in (weighted, incidence)
    )
    return (log_hr * weighted_events / np.maximum(events, 1e-300)).reshape(times.shape)


def _convolve_enrolment(
    assumptions: Assumptions, incidence: _Incidence, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The expected events by each calendar time, and their derivative."""
    accrual, times = assumptions.accrual, np.minimum(times, _MAX_TIME)
    _, events, event_rate = assumptions.n * incidence(np.maximum(times - accrual / 2, 0))
    if not accrual:
        return events, event_rate
    # The enrolment rate is a sum of steps, each of which contributes the integral of incidence.
    starts = np.minimum([0, *assumptions.accrual_breaks, accrual], accrual)
    rate_steps = np.diff(assumptions.enrolment_rate.rates[0], prepend=0, append=0)
    follow_up = np.maximum(times - starts[:, None], 0)
    convolution = rate_steps @ incidence(follow_up.ravel()).reshape(3, *follow_up.shape)
    has_duration = accrual > _NEGLIGIBLE_ACCRUAL * times
    return np.where(has_duration, convolution[0], events), np.where(
        has_duration, convolution[1], event_rate
    )


def _build_incidence(assumptions: Assumptions, log_hr: float) -> _Incidence:
    """The subgroups are arms by strata by Gauss-Hermite nodes of the covariate."""
    risks, fractions = np.array(assumptions.stratum_hrs), np.array(assumptions.stratum_shares)
    if assumptions.covariate_hr:
        values, weights = _compute_normal_nodes()
        risks = np.outer(risks, assumptions.covariate_hr**values).ravel()
        fractions = np.outer(fractions, weights).ravel()
    control = PiecewiseRate(np.array([assumptions.hazards]), np.array(assumptions.breaks))
    arms = assumptions.compute_treated_hazard(control, np.array([0, log_hr]))
    hazards = (arms.rates[:, None] * risks[:, None]).reshape(2 * len(risks), -1)
    fractions = np.outer(
        [1 - assumptions.treated_fraction, assumptions.treated_fraction], fractions
    )
    exit_hazard = PiecewiseRate(hazards + assumptions.dropout_rate, arms.breaks)
    at_risk = fractions.reshape(-1, 1) * np.exp(-exit_hazard.integrate(np.append(0, arms.breaks)))
    return _Incidence(at_risk * hazards / exit_hazard.rates, exit_hazard.rates, arms.breaks)


@cache
def _compute_normal_nodes() -> tuple[np.ndarray, np.ndarray]:
    values, weights = np.polynomial.hermite_e.hermegauss(_COVARIATE_NODES)
    mask = weights > 1e-9
    return values[mask], weights[mask] / weights[mask].sum()
