"""Monitoring simulated trials with the same Bayes factor and stopping code as real ones."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bfcox.base.errors import InputError
from bfcox.base.tasks import limit_blas_threads, run_in_threads, run_tasks, track_progress
from bfcox.evidence.curves.patients import build_two_group_curve, join_curves
from bfcox.evidence.e_values import compute_log_e
from bfcox.evidence.hypotheses import HARM_PRIOR
from bfcox.evidence.inference import compute_inference, compute_log_bayes_factors
from bfcox.evidence.spec import AnalysisSpec
from bfcox.planning.data_cuts import CalendarLooks as CalendarLooks
from bfcox.planning.data_cuts import CountsOrTimes, TimeLimitedLooks, cut_trials
from bfcox.planning.populations import Population
from bfcox.planning.run_decisions import NO_LOOK, PILOT_RUNS, GroupedRule
from bfcox.sequential.decision import H1, HARM, LookEvidence
from bfcox.sequential.stopping import StoppingRule

MAX_RUNS_TIMES_LOOKS = 5e7
MAX_WORK = 2e11  # runs times looks times patients
_CELLS_PER_DRAW = 2**17  # patients in all the runs of one draw: their arrays stay in the cache
_DRAWS_PER_TASK = 4
_MIN_CELLS_FOR_PROCESSES = 1e8  # below this, threads are faster


@dataclass(frozen=True)
class SimulatedRuns:
    """Simulated trials. The first four arrays are (runs, looks); log BF10 is NaN if unreached.

    `last_look` is the index of the look that ended a run (-1 if it reached none), `decision` is 1
    for H1, -1 for H0, -2 for harm or 0, and `quantiles` (runs, 3) is the posterior median and 95%
    interval of the log HR at that look. Later looks hold the values had the run continued.
    `is_above_null` marks the runs of a two-sided test whose median is above H0. `is_reached`,
    (runs, looks), is false where a run has too few events for a look. `histories` are the event
    counts at which each run's thresholds are solved, or None if they are the planned ones.
    """

    log_bf10: np.ndarray
    events: np.ndarray
    patients: np.ndarray
    calendar_time: np.ndarray
    log_hr: np.ndarray
    decision: np.ndarray
    last_look: np.ndarray
    quantiles: np.ndarray
    is_above_null: np.ndarray
    is_reached: np.ndarray
    histories: np.ndarray | None = None
    log_e: np.ndarray | None = None  # by look, if the rule needs it
    log_bf_harm: np.ndarray | None = None  # by look, if the rule has a boundary for harm

    @property
    def is_benefit(self) -> np.ndarray:
        return np.asarray((self.decision == H1) & ~self.is_above_null)

    @property
    def is_harm(self) -> np.ndarray:
        """A stop for harm, or a two-sided stop for H1 above H0."""
        return np.asarray((self.decision == HARM) | ((self.decision == H1) & self.is_above_null))


@dataclass
class Simulator:
    """Simulates `runs` trials in fixed, separately seeded tasks, so `workers` changes no result."""

    settings: AnalysisSpec
    runs: int
    seed: int
    workers: int | None
    scheduler: str | None
    _total_cells: int = 0

    def __call__(
        self,
        population: Population,
        looks: CountsOrTimes,
        rule: StoppingRule | None,
        stream: int = 0,
    ) -> SimulatedRuns:
        """Without a `rule`, no run stops and `quantiles` is NaN. Each `stream` is independent."""
        cells = self.runs * len(looks) * population.n
        if cells > MAX_WORK or self.runs * len(looks) > MAX_RUNS_TIMES_LOOKS:
            raise InputError(
                f"{self.runs:,} runs of {len(looks):,} looks at {population.n:,} patients are past"
                f" the limit of {MAX_RUNS_TIMES_LOOKS:.0e} looks in all, or {MAX_WORK:.0e} with"
                " their patients. Lower --runs."
            )
        runs_per_task = _DRAWS_PER_TASK * max(1, _CELLS_PER_DRAW // population.n)
        tasks = [
            (min(runs_per_task, self.runs - start), (self.seed, stream, start))
            for start in range(0, self.runs, runs_per_task)
        ]
        histories = None
        if rule and isinstance(looks, CalendarLooks | TimeLimitedLooks):
            pilot = min(self.runs, PILOT_RUNS), (self.seed, stream, 0)
            histories = _run_task(population, looks, self.settings, None, pilot).histories
        grouped_rule = GroupedRule.from_histories(rule, histories) if rule else None
        run_task = partial(_run_task, population, looks, self.settings, grouped_rule)
        self._total_cells += cells
        is_small = self._total_cells < _MIN_CELLS_FOR_PROCESSES
        if is_small and self.workers is None and self.scheduler is None:
            outcomes = run_in_threads(run_task, tasks)
        else:
            outcomes = run_tasks(run_task, tasks, self.workers, self.scheduler)
        return concatenate_runs(list(track_progress(outcomes, len(tasks), "simulating")))


def _run_task(
    population: Population,
    looks: CountsOrTimes,
    settings: AnalysisSpec,
    grouped_rule: GroupedRule | None,
    task: tuple[int, tuple[int, ...]],
) -> SimulatedRuns:
    runs, seed = task
    rng = np.random.default_rng(seed)
    runs_per_draw = max(1, _CELLS_PER_DRAW // population.n)
    prior, hypotheses = settings.prior, settings.hypotheses
    with limit_blas_threads():
        draws = [
            _simulate_looks(population, looks, settings, rng, min(runs_per_draw, runs - start))
            for start in range(0, runs, runs_per_draw)
        ]
        by_draw, *arrays = zip(*draws, strict=True)
        events, patients, calendar_time, log_hr = map(np.concatenate, arrays)
        # Ordered by look, so that likelihoods of similar width share their quadrature panels.
        curve = join_curves([part for look in zip(*by_draw, strict=True) for part in look])

        def arrange_by_run(values: np.ndarray) -> np.ndarray:
            return np.where(np.isnan(calendar_time), np.nan, values.reshape(-1, runs).T)

        has_look = np.isfinite(calendar_time)
        is_reached, histories = has_look, None
        if isinstance(looks, CalendarLooks):
            histories = events
        elif isinstance(looks, TimeLimitedLooks):
            is_reached = has_look & (events >= looks.counts)
            histories = np.where(has_look, np.minimum(events, looks.counts), NO_LOOK)
        undecided = SimulatedRuns(
            log_bf10=arrange_by_run(compute_log_bayes_factors(curve, [prior], hypotheses)[0]),
            events=events,
            patients=patients,
            calendar_time=calendar_time,
            log_hr=log_hr,
            decision=np.zeros(runs, dtype=int),
            last_look=has_look.sum(axis=1) - 1,
            quantiles=np.full((runs, 3), np.nan),
            is_above_null=np.zeros(runs, dtype=bool),
            is_reached=is_reached,
            histories=histories,
        )
        if grouped_rule is None:
            return undecided
        log_e = log_bf_harm = None
        if grouped_rule.rule.needs_e_value:
            log_e = arrange_by_run(compute_log_e(curve, [prior], hypotheses))
        if harm := grouped_rule.rule.harm_hypotheses:
            values, _ = compute_log_bayes_factors(curve.constant, [HARM_PRIOR], harm)
            log_bf_harm = arrange_by_run(values)
        evidence = LookEvidence(events, undecided.log_bf10, log_e, log_bf_harm)
        decision, stop_index = grouped_rule.decide_runs(evidence, histories)
        last_look = np.where(decision, stop_index, undecided.last_look)
        final_curve = curve.constant[np.maximum(last_look, 0) * runs + np.arange(runs)]
        quantiles = compute_inference(final_curve, prior, hypotheses).quantiles.T
    return replace(
        undecided,
        decision=decision,
        last_look=last_look,
        quantiles=quantiles,
        is_above_null=hypotheses.is_two_sided & (quantiles[:, 0] > sum(hypotheses.h0[0]) / 2),
        log_e=log_e,
        log_bf_harm=log_bf_harm,
    )


def _simulate_looks(
    population: Population,
    looks: CountsOrTimes,
    settings: AnalysisSpec,
    rng: np.random.Generator,
    runs: int,
) -> tuple[Any, ...]:
    """Draw trials. Returns their likelihoods by look, events, patients, look times and log HRs."""
    table, log_hr = population.draw_trials(rng, runs)
    likelihoods, *arrays = zip(
        *(
            (
                build_two_group_curve(cut.counts, settings),
                cut.events,
                cut.patients,
                cut.calendar_time,
            )
            for cut in cut_trials(table, looks, population.now, settings)
        ),
        strict=True,
    )
    return likelihoods, *map(np.transpose, arrays), log_hr


def concatenate_runs(parts: list[SimulatedRuns]) -> SimulatedRuns:
    names = [name for name, value in vars(parts[0]).items() if value is not None]
    return SimulatedRuns(
        **{name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    )
