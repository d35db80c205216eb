"""Predicting how a running trial will end, by simulating the rest of it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bfcox.audit_log.append import load_monitoring
from bfcox.audit_log.spec import LogSpec
from bfcox.base.errors import InputError
from bfcox.base.presentation import Note
from bfcox.base.results import WithNotes
from bfcox.data.table import SurvivalTable
from bfcox.evidence.patients import analyse_table
from bfcox.monitoring.monitor import monitor_table
from bfcox.monitoring.results import Monitoring
from bfcox.monitoring.spec import ComparisonSpec
from bfcox.planning.assumptions import Assumptions
from bfcox.planning.notes import list_unreached_look_notes
from bfcox.planning.operating_characteristics import summarise_runs
from bfcox.planning.simulation import SimulatedRuns, Simulator
from bfcox.prediction.effect_posterior import build_effect_curve, compute_effect_quantiles
from bfcox.prediction.notes import (
    InterimEvidence,
    ScenarioLegend,
    TimeVaryingEffect,
)
from bfcox.prediction.posterior_predictive import (
    build_running_trial,
    with_risks,
)
from bfcox.prediction.remaining_looks import has_ended, plan_remaining_looks
from bfcox.prediction.results import InterimPrediction
from bfcox.prediction.spec import ForecastSpec
from bfcox.sequential.stopping import StoppingRule

_QUANTILES = 2000


@dataclass(frozen=True)
class RemainderSimulation(WithNotes):
    """Each scenario's (name, fixed HR or None, runs), under the `rule` of the remaining looks."""

    scenarios: list[tuple[str, float | None, SimulatedRuns]]
    looks: tuple[int, ...]
    rule: StoppingRule
    assumptions: Assumptions
    typed_notes: tuple[Note, ...]


def simulate_remaining_trial(
    table: SurvivalTable,
    comparison: ComparisonSpec,
    spec: ForecastSpec,
    simulator: Simulator,
    log: LogSpec | None,
) -> RemainderSimulation:
    """The first scenario draws the log HR from its posterior; each other fixes a planned HR."""
    settings, planned = comparison.analysis, spec.assumptions
    _validate_prediction_inputs(table, comparison, spec)
    trial, assumption_notes = build_running_trial(table, spec)
    monitoring = _load_completed_looks(table, comparison, log)
    looks, rule, notes = plan_remaining_looks(table, comparison, spec, monitoring, trial.n)
    if not looks:
        raise InputError(f"The data hold {table.event.sum():,} events: no planned look is left.")
    if looks[-1] > trial.n:
        raise InputError(
            f"A look at {looks[-1]:,} events is never reached with {trial.n:,} patients."
        )

    probabilities = ((np.arange(_QUANTILES) + 0.5) / _QUANTILES).tolist()
    posterior = compute_effect_quantiles(
        build_effect_curve(table, settings, trial.assumptions), settings, probabilities
    )
    effects: list[tuple[str, float | None, np.ndarray]] = [("predicted", None, posterior)]
    effects += [(f"HR {hr:g}", hr, np.array([math.log(hr)])) for hr in planned.hr]
    treated_fraction = rule.z_scale.treated_fraction  # as planned, or else as so far
    assumptions = replace(trial.assumptions, allocation=treated_fraction / (1 - treated_fraction))
    trial = with_risks(replace(trial, assumptions=assumptions), settings)
    scenarios = [
        (name, hr, simulator(replace(trial, log_hr=log_hr), looks, rule))
        for name, hr, log_hr in effects
    ]
    interim = analyse_table(table, settings)
    assert interim.events is not None  # None only for a reported estimate
    notes = [
        InterimEvidence(interim.events, interim.log_bf10),
        *notes,
        ScenarioLegend(bool(planned.hr), settings.hypotheses.is_two_sided),
    ]
    if not trial.assumptions.has_constant_effect:
        notes.append(TimeVaryingEffect(trial.assumptions))
    return RemainderSimulation(
        scenarios, looks, rule, trial.assumptions, (*notes, *assumption_notes)
    )


def _validate_prediction_inputs(
    table: SurvivalTable, comparison: ComparisonSpec, spec: ForecastSpec
) -> None:
    schedule, planned = comparison.schedule, spec.assumptions
    if table.group is not None or table.start is not None or table.calendar is None:
        raise InputError(
            "Simulating the rest of a trial needs --enrolled, and neither --frailty nor --start."
            " `bfcox report` gives the outlook of any analysis, by formula."
        )
    if not (planned.n or (planned.accrual_rates and planned.accrual)):
        raise InputError("A prediction needs --n, the patients in all.")
    if not (schedule.is_explicit or schedule.max_events):
        raise InputError("Give the looks as event counts: --looks 100,200 or --every 50.")


def _load_completed_looks(
    table: SurvivalTable, comparison: ComparisonSpec, log: LogSpec | None
) -> Monitoring:
    """The looks in `log` or, without one, those replayed from `table`. Raise if the trial ended."""
    monitoring: Monitoring
    if log:
        monitoring, hint = load_monitoring(log, comparison), ""
    else:
        schedule = comparison.schedule
        if schedule.max_events and not schedule.is_explicit:
            schedule = replace(schedule, counts=(schedule.max_events,))
        monitoring = monitor_table(table, replace(comparison, schedule=schedule))
        hint = " If the real looks were at other times, give their --log."
    if has_ended(monitoring):
        raise InputError(f"There is nothing left to predict. {monitoring.headline}{hint}")
    return monitoring


def predict_trial(
    table: SurvivalTable,
    comparison: ComparisonSpec,
    spec: ForecastSpec,
    simulator: Simulator,
    log: LogSpec | None,
) -> InterimPrediction:
    """Simulate the remainder of the trial in `table`, and summarise each scenario."""
    simulation = simulate_remaining_trial(table, comparison, spec, simulator, log)
    settings, is_constant = comparison.analysis, simulation.assumptions.has_constant_effect
    # A given HR holds only from now on, so it is not the truth that the whole trial estimates.
    scenarios = tuple(
        summarise_runs(name, hr, runs, simulation.looks, is_constant and hr is None)
        for name, hr, runs in simulation.scenarios
    )
    return InterimPrediction(
        scenarios=scenarios,
        looks=simulation.looks,
        rule=simulation.rule,
        prior=settings.prior,
        hypotheses=settings.hypotheses,
        ties=settings.ties,
        assumptions=simulation.assumptions,
        runs=simulator.runs,
        seed=simulator.seed,
        typed_notes=(
            *simulation.typed_notes,
            *list_unreached_look_notes(scenarios, is_simulated=True),
        ),
        flow=table.flow,
    )
