"""The posterior predictive distribution of the remainder of a running trial."""

from dataclasses import dataclass, replace

import numpy as np

from bfcox.base.errors import InputError
from bfcox.base.presentation import Note
from bfcox.base.values import format_flag
from bfcox.data.table import Calendar, Covariate, SurvivalTable
from bfcox.evidence.spec import AnalysisSpec
from bfcox.monitoring.schedule import find_cutoff_time
from bfcox.planning.assumptions import Assumptions, build_assumptions
from bfcox.planning.rates import PiecewiseRate, split_exposure
from bfcox.prediction.effect_posterior import build_risk_sets
from bfcox.prediction.follow_up import infer_follow_up
from bfcox.prediction.notes import (
    EnrolmentComplete,
    EnrolmentModel,
    FollowUpCounts,
    FutureEnrolment,
    TimeOrigin,
)
from bfcox.prediction.spec import ForecastSpec

_EVENTS_PER_INTERVAL, _MAX_INTERVALS = 20, 5
_FIELDS_WITH_TIME_UNIT = (
    "accrual",
    "accrual_rates",
    "dropout",
    "delay",
    "effect_breaks",
    "lost_after",
)


@dataclass(frozen=True)
class RunningTrial:
    """Each run draws a log HR uniformly from `log_hr`, then the baseline hazard given that value.

    The baseline is constant between quantiles of the event times. With d events and an exposure E
    (time weighted by the HR and by each patient's `risk`) in an interval, its rate is Gamma(d, E).
    Times are in the unit of follow-up, from the first enrolment.
    """

    table: SurvivalTable
    assumptions: Assumptions
    enrolled: np.ndarray
    followed: np.ndarray  # no event yet, and not lost
    now: float
    future_enrolment: Assumptions  # gives the enrolment times after `now`
    breaks: np.ndarray
    risk: np.ndarray
    log_hr: np.ndarray

    @property
    def n(self) -> int:
        return self.assumptions.n

    def draw_trials(self, rng: np.random.Generator, runs: int) -> tuple[SurvivalTable, np.ndarray]:
        """See `Population`. New patients' strata and covariates are resampled from the enrolled."""
        table, new_count = self.table, self.n - len(self.table)
        source_rows = np.append(np.arange(len(table)), rng.integers(len(table), size=new_count))
        beta = rng.choice(self.log_hr, runs)
        control = self._draw_control_hazard(rng, beta)
        treated = np.append(table.arm, self.assumptions.assign_arms(new_count))
        time = np.tile(np.append(table.time, np.zeros(new_count)), (runs, 1))
        event = np.tile(np.append(table.event, np.zeros(new_count, dtype=bool)), (runs, 1))
        is_at_risk = np.append(self.followed, np.ones(new_count, dtype=bool))
        hazards = control, self.assumptions.compute_treated_hazard(control, beta)
        for rows, hazard in zip(
            (is_at_risk & ~treated, is_at_risk & treated), hazards, strict=True
        ):
            survived = time[0, rows]
            hazard_increment = (
                rng.standard_exponential((runs, len(survived))) / self.risk[source_rows[rows]]
            )
            residual_time = (
                hazard.invert_integral(hazard.integrate(survived) + hazard_increment) - survived
            )
            residual_time, event[:, rows] = self.assumptions.apply_dropout(
                rng, np.maximum(residual_time, 0)
            )
            time[:, rows] = survived + residual_time

        enrolment_times = self.future_enrolment.draw_enrolment_times(
            rng, (runs, new_count), after=self.now
        )
        enrolled = np.hstack([np.broadcast_to(self.enrolled, (runs, len(table))), enrolment_times])
        design, names = table.build_design_matrix()
        drawn = SurvivalTable(
            time,
            event,
            treated,
            stratum=None if table.stratum is None else table.stratum[source_rows],
            covariates=tuple(map(Covariate, names, design[source_rows].T[:, None], strict=False)),
            calendar=Calendar(enrolled, enrolled, dated=False),
        )
        return drawn, beta

    def _draw_control_hazard(self, rng: np.random.Generator, beta: np.ndarray) -> PiecewiseRate:
        table, interval_count = self.table, len(self.breaks) + 1
        unit = PiecewiseRate(np.ones((1, interval_count)), self.breaks)
        effect = self.assumptions.compute_treated_hazard(unit, beta)
        exposure = split_exposure(table.time, effect.breaks) * self.risk
        at_risk = exposure @ ~table.arm + effect.rates * (exposure @ table.arm)
        _, interval_index, _ = self.assumptions.split_periods(self.breaks)
        events = np.bincount(self.breaks.searchsorted(table.time[table.event]))
        return PiecewiseRate(
            rng.gamma(events, 1 / (at_risk @ np.eye(interval_count)[interval_index])), self.breaks
        )


def build_running_assumptions(table: SurvivalTable, spec: ForecastSpec) -> Assumptions:
    """The planned assumptions. Without a planned size, enrolment is taken to be complete."""
    planned = spec.assumptions
    timed = [format_flag(name) for name in _FIELDS_WITH_TIME_UNIT if getattr(planned, name)]
    if timed and table.calendar and table.calendar.dated and not spec.has_time_unit:
        raise InputError(f"The data hold dates, so state the unit of {timed[0]} with --time-unit.")
    has_size = planned.n or (planned.accrual_rates and planned.accrual)
    return build_assumptions(
        planned, with_hazard=False, n=None if has_size else table.count_patients()
    )


def build_running_trial(
    table: SurvivalTable, spec: ForecastSpec
) -> tuple[RunningTrial, list[Note]]:
    """The trial with no effect of the arm or of covariates, and notes on its assumptions."""
    calendar = table.calendar
    if calendar is None or table.start is not None:
        raise InputError("Simulating the rest of a trial needs --enrolled, and no --start.")
    planned = spec.assumptions
    assumptions = build_running_assumptions(table, spec)
    if spec.is_size_strict and assumptions.n < len(table):
        raise InputError(f"--n is {assumptions.n:,}, but {len(table):,} patients are enrolled.")
    assumptions = replace(assumptions, n=max(assumptions.n, len(table)))
    times = np.sort(table.time[table.event & (table.time > 0)])
    if not len(times):
        raise InputError("The interim data hold no event yet, so their event rate is unknown.")
    first = calendar.origin.min()
    enrolled = (calendar.origin - first) / calendar.per_time_unit
    now = (find_cutoff_time(table) - first) / calendar.per_time_unit

    status = infer_follow_up(table, (now - enrolled - table.time).clip(0), planned.lost_after)
    table, followed = replace(table, time=status.time), status.is_followed
    dropout_rate = (planned.dropout or status.dropout_rate) + status.competing_rate
    assumptions = replace(assumptions, dropout_rate=dropout_rate)
    lost_count = int((~followed & ~table.event).sum())
    time_unit = table.labels.time_unit
    notes: list[Note] = [
        TimeOrigin(now, time_unit),
        FollowUpCounts(int(followed.sum()), lost_count, bool(lost_count and not planned.dropout)),
    ]
    future_enrolment, model = _project_enrolment(assumptions, len(table), now)
    if assumptions.n > len(table):
        notes.append(FutureEnrolment(model, assumptions.n, future_enrolment.accrual, time_unit))
    else:
        notes.append(EnrolmentComplete())
    interval_count = min(_MAX_INTERVALS, len(times) // _EVENTS_PER_INTERVAL)
    breaks = np.unique(
        [times[len(times) * index // interval_count] for index in range(1, interval_count)]
    )
    trial = RunningTrial(
        table,
        assumptions,
        enrolled,
        followed,
        now,
        future_enrolment,
        breaks[breaks < times[-1]],
        risk=np.ones(len(table)),
        log_hr=np.zeros(1),
    )
    return trial, notes


def _project_enrolment(
    assumptions: Assumptions, enrolled: int, now: float
) -> tuple[Assumptions, EnrolmentModel]:
    if assumptions.fixed_rates:
        planned_count = assumptions.enrolment_rate.integrate(np.array([now])).item()
        extended = assumptions.with_patients(planned_count + assumptions.n - enrolled)
        return extended, EnrolmentModel.PLANNED_RATES
    if assumptions.accrual > now:
        return assumptions, EnrolmentModel.PLANNED_END
    extrapolated = Assumptions(
        assumptions.n, now * assumptions.n / enrolled, assumptions.allocation
    )
    return extrapolated, EnrolmentModel.OBSERVED_RATE


def with_risks(trial: RunningTrial, settings: AnalysisSpec) -> RunningTrial:
    """Set each patient's relative risk: exp(linear predictor) times a stratum factor.

    The factor is (observed events + 1) / (expected events + 1), which shrinks it towards 1.
    """
    table, risk = trial.table, trial.risk
    design, _ = table.build_design_matrix()
    if design.size:
        coefficients = build_risk_sets(table).fit(settings.sampling.covariate_prior).mode[0, 1:]
        risk = np.exp((design - design.mean(axis=0)) @ coefficients)
    if table.stratum is not None:
        exposure = split_exposure(table.time, trial.breaks) * risk
        rates = np.bincount(trial.breaks.searchsorted(table.time[table.event])) / exposure.sum(1)
        observed, expected = (
            np.bincount(table.stratum, x) for x in (table.event, rates @ exposure)
        )
        risk = risk * ((observed + 1) / (expected + 1))[table.stratum]
    return replace(trial, risk=risk)
