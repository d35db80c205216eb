"""Populations from which simulated trials are drawn."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bfcox.data.table import Calendar, Covariate, SurvivalTable
from bfcox.planning.assumptions import Assumptions
from bfcox.planning.rates import PiecewiseRate
from bfcox.priors.distributions import MAX_LOG_HR, Prior


class Population(Protocol):
    """A source of trials with `n` patients. No look is made before the calendar time `now`."""

    @property
    def n(self) -> int: ...
    @property
    def now(self) -> float: ...

    def draw_trials(self, rng: np.random.Generator, runs: int) -> tuple[SurvivalTable, np.ndarray]:
        """A table whose times, calendar and covariates are (runs, n), and each run's log HR."""


@dataclass(frozen=True)
class PlannedTrial:
    """A trial before enrolment. `effect` is its log HR, or a prior sampled once in each run."""

    assumptions: Assumptions
    effect: float | Prior
    now: float = 0.0

    @property
    def n(self) -> int:
        return self.assumptions.n

    def draw_trials(self, rng: np.random.Generator, runs: int) -> tuple[SurvivalTable, np.ndarray]:
        assumptions, effect = self.assumptions, self.effect
        beta = effect.sample(rng, runs) if isinstance(effect, Prior) else np.full(runs, effect)
        beta = beta.clip(-MAX_LOG_HR, MAX_LOG_HR)
        treated = assumptions.assign_arms(assumptions.n)
        treated_count = int(treated.sum())
        # Inverse transform sampling: the arm's cumulative hazard at each patient's event.
        exposure = rng.standard_exponential((runs, assumptions.n))
        stratum, covariates = None, []
        if len(assumptions.stratum_hrs) > 1:
            stratum = np.append(
                assumptions.assign_strata(treated_count),
                assumptions.assign_strata(assumptions.n - treated_count),
            )
            exposure /= np.array(assumptions.stratum_hrs)[stratum]
        if assumptions.covariate_hr:
            covariates.append(Covariate("covariate", rng.standard_normal(exposure.shape)))
            exposure *= np.exp(-math.log(assumptions.covariate_hr) * covariates[0].values)
        control = PiecewiseRate(np.array([assumptions.hazards]), np.array(assumptions.breaks))
        treated_time = assumptions.compute_treated_hazard(control, beta).invert_integral(
            exposure[:, :treated_count]
        )
        time, event = assumptions.apply_dropout(
            rng, np.hstack([treated_time, control.invert_integral(exposure[:, treated_count:])])
        )
        enrolled = assumptions.draw_enrolment_times(rng, (runs, assumptions.n))
        table = SurvivalTable(
            time,
            event,
            treated,
            stratum=stratum,
            covariates=tuple(covariates),
            calendar=Calendar(enrolled, enrolled, dated=False),
        )
        return table, beta
