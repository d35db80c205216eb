"""The operating characteristics of a design, from simulated runs or by the Normal formula."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bfcox.planning.expectation import compute_expected_events, compute_expected_patients
from bfcox.planning.results import PlannedLook, Scenario
from bfcox.planning.simulation import SimulatedRuns
from bfcox.planning.sized_design import EffectScenario, SizedDesign
from bfcox.sequential.crossing import normal_tail
from bfcox.sequential.decision import CONTINUE, H0, H1


def summarise_runs(
    name: str,
    hr: float | None,
    runs: SimulatedRuns,
    looks: Sequence[float],
    has_constant_effect: bool,
) -> Scenario:
    """Means over `runs` with their Monte Carlo errors. Bias and coverage need a constant effect."""
    run_indices = (runs.last_look >= 0).nonzero()[0]
    final_indices = run_indices, runs.last_look[run_indices]
    median, lower, upper = runs.quantiles[run_indices].T
    truth = runs.log_hr[run_indices] if has_constant_effect else np.full(len(run_indices), np.nan)
    outcomes = {"p_h1": runs.decision == H1, "p_h0": runs.decision == H0, "p_harm": runs.is_harm}
    samples = {
        **outcomes,
        "p_benefit": runs.is_benefit,
        "p_inconclusive": runs.decision == CONTINUE,
        "mean_events": runs.events[final_indices],
        "mean_patients": runs.patients[final_indices],
        "mean_duration": runs.calendar_time[final_indices],
        "bias": median - truth,
        "coverage": np.where(np.isnan(truth), np.nan, (lower <= truth) & (truth <= upper)),
    }
    stops = [np.bincount(runs.last_look[mask], minlength=len(looks)) for mask in outcomes.values()]
    reached = np.isfinite(runs.calendar_time).T
    times, patients = (
        [_compute_mean(column[mask]) for column, mask in zip(values.T, reached, strict=True)]
        for values in (runs.calendar_time, runs.patients)
    )
    probabilities = np.array(stops) / len(runs.decision)
    by_look = _build_planned_looks(
        np.array(looks), probabilities, runs.is_reached.mean(axis=0), times, patients
    )
    means = {key: _compute_mean(values) for key, values in samples.items()}
    errors = {key: _compute_standard_error(values) for key, values in samples.items()}
    return Scenario(name, hr, **means, errors=errors, looks=by_look)


def integrate_scenario(sized_design: SizedDesign, scenario: EffectScenario) -> Scenario:
    """By numerical integration, assuming that each look is reached at its expected time."""
    look_count = len(sized_design.events)
    probabilities, by_look, at_end = (
        np.zeros((4, look_count)),
        np.zeros((4, look_count)),
        np.zeros(3),
    )
    for log_hr, weight in scenario.nodes:
        stops = np.array(sized_design.compute_stop_probabilities(log_hr))
        end_probabilities = stops[1:].sum(axis=0)  # H1 is part of benefit and harm
        end_probabilities[-1] = max(1 - end_probabilities[:-1].sum(), 0)
        times = sized_design.compute_look_times(log_hr)
        patients = compute_expected_patients(sized_design.assumptions, times)
        expectations = np.array([sized_design.compute_look_events(log_hr), patients, times])
        expectations[np.isinf(expectations)] = np.nan
        probabilities += weight * stops
        by_look += weight * np.vstack(
            [expectations, _compute_reach_probabilities(sized_design, log_hr)]
        )
        at_end += weight * (expectations @ end_probabilities)
    events, patients, times, reachable = by_look
    p_h1, p_h0, p_harm, p_benefit = probabilities.sum(axis=1).tolist()
    values = {
        "p_h1": p_h1,
        "p_h0": p_h0,
        "p_harm": p_harm,
        "p_benefit": p_benefit,
        "p_inconclusive": max(1 - p_benefit - p_h0 - p_harm, 0.0),
        "mean_events": float(at_end[0]),
        "mean_patients": float(at_end[1]),
        "mean_duration": float(at_end[2]),
        "bias": math.nan,
        "coverage": math.nan,
    }
    return Scenario(
        scenario.name,
        scenario.hr,
        **values,
        errors=dict.fromkeys(values, 0.0),
        looks=_build_planned_looks(
            events, probabilities[:3], reachable, times.tolist(), patients.tolist()
        ),
    )


def without_calendar(scenario: Scenario) -> Scenario:
    """A copy with NaN times and patient counts, for a design with placeholder assumptions."""
    unknown = {"mean_patients": math.nan, "mean_duration": math.nan}
    looks = tuple(
        replace(look, mean_time=math.nan, mean_patients=math.nan) for look in scenario.looks
    )
    errors = scenario.errors | unknown
    return replace(
        scenario, mean_patients=math.nan, mean_duration=math.nan, errors=errors, looks=looks
    )


def _compute_reach_probabilities(sized_design: SizedDesign, log_hr: float) -> list[float]:
    """The probability of reaching each look's events in time, by a Normal approximation."""
    if sized_design.times:
        return [1.0] * len(sized_design.times)
    mean = compute_expected_events(sized_design.assumptions, log_hr, [sized_design.end_time]).item()
    sd = math.sqrt(max(mean * (1 - mean / sized_design.assumptions.n), 1e-9))
    return [normal_tail((events - 0.5 - mean) / sd) for events in sized_design.events]


def _build_planned_looks(
    events: np.ndarray,
    probabilities: np.ndarray,
    reachable: np.ndarray,
    times: Sequence[float],
    patients: Sequence[float],
) -> tuple[PlannedLook, ...]:
    """`probabilities` is (3, looks): stopping for H1, for H0 and for harm."""
    h1, h0, harm = probabilities.tolist()
    cumulative_h1, cumulative_h0, cumulative_harm = probabilities.cumsum(axis=1).tolist()
    return tuple(
        PlannedLook(
            events=round(count),
            p_h1=h1[index],
            p_h0=h0[index],
            p_harm=harm[index],
            cumulative_p_h1=cumulative_h1[index],
            cumulative_p_h0=cumulative_h0[index],
            cumulative_p_harm=cumulative_harm[index],
            p_reachable=float(reachable[index]),
            mean_time=float(times[index]),
            mean_patients=float(patients[index]),
        )
        for index, count in enumerate(events.tolist())
    )


def _compute_mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else math.nan


def _compute_standard_error(values: np.ndarray) -> float:
    """The standard error of the mean; for a proportion, at least 1 / len(values)."""
    if len(values) < 2 or not np.isfinite(values).all():
        return math.nan
    floor = 1 / len(values) if values.dtype == bool else 0
    return max(float(values.std(ddof=1)) / math.sqrt(len(values)), floor)
