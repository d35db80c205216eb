"""A design of fixed size, and its stopping probabilities by the Normal formula."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bfcox.evidence.hypotheses import Hypotheses
from bfcox.planning.assumptions import Assumptions
from bfcox.planning.data_cuts import CalendarLooks, CountsOrTimes, TimeLimitedLooks
from bfcox.planning.expectation import (
    compute_expected_events,
    compute_mean_log_hr,
    solve_event_times,
)
from bfcox.planning.populations import PlannedTrial
from bfcox.planning.run_decisions import solve_at_events
from bfcox.priors.distributions import MAX_LOG_HR, Prior
from bfcox.sequential.spending import compute_stopping_probabilities
from bfcox.sequential.stopping import StoppingRule

_PRIOR_NODES = 96
_SMALL_TRIAL_EVENTS = 200


class DecisionProbabilities(NamedTuple):
    """Probabilities by look. A two-sided stop for H1 above H0 is in `h1` and in `harm`."""

    h1: np.ndarray
    h0: np.ndarray
    harm: np.ndarray
    benefit: np.ndarray


@dataclass(frozen=True)
class EffectScenario:
    """A true effect: a log hazard ratio, or a prior from which each trial draws its own."""

    name: str
    effect: float | Prior
    hr: float | None = None

    @property
    def mean_log_hr(self) -> float:
        return self.effect.mean if isinstance(self.effect, Prior) else self.effect

    def is_above_null(self, hypotheses: Hypotheses) -> bool:
        """Whether this is a stated HR above the H0 of a two-sided test, whose side has power."""
        return bool(self.hr and hypotheses.is_two_sided and self.mean_log_hr > hypotheses.h0[0][1])

    @cached_property
    def nodes(self) -> list[tuple[float, float]]:
        """Quadrature (log HR, weight) pairs: for a prior, midpoints of equiprobable intervals."""
        if not isinstance(self.effect, Prior):
            return [(self.effect, 1.0)]
        midpoints = (np.arange(_PRIOR_NODES) + 0.5) / _PRIOR_NODES
        values = np.clip([self.effect.quantile(p) for p in midpoints], -MAX_LOG_HR, MAX_LOG_HR)
        return [(value, 1 / _PRIOR_NODES) for value in values.tolist()]


@dataclass(frozen=True)
class SizedDesign:
    """A design with looks at the counts `events` or, if `times` is set, at those calendar times.

    Calendar looks have expected `events`. A simulated trial that has not reached its counts by
    `end_time` has its final analysis then; the formula assumes that every count is reached.
    """

    assumptions: Assumptions
    events: tuple[float, ...]
    times: tuple[float, ...]
    rule: StoppingRule
    end_time: float = math.inf
    _probability_cache: dict[float, DecisionProbabilities] = field(
        default_factory=dict, init=False, repr=False
    )
    _time_cache: dict[float, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @property
    def looks(self) -> CountsOrTimes:
        if self.times:
            return CalendarLooks(self.times)
        counts = tuple(round(count) for count in self.events)
        may_fall_short = math.isfinite(self.end_time) or self.assumptions.dropout_rate
        return TimeLimitedLooks(counts, self.end_time) if may_fall_short else counts

    @property
    def is_small(self) -> bool:
        return self.events[-1] < _SMALL_TRIAL_EVENTS

    @property
    def is_small_or_unbalanced(self) -> bool:
        """Whether the Normal formula is likely to be inaccurate."""
        return self.is_small or self.assumptions.allocation != 1

    def compute_look_events(self, log_hr: float) -> np.ndarray:
        if self.times:
            return compute_expected_events(self.assumptions, log_hr, self.times)
        return np.array(self.events)

    def compute_look_times(self, log_hr: float) -> np.ndarray:
        if self.times:
            return np.array(self.times)
        if log_hr not in self._time_cache:
            self._time_cache[log_hr] = solve_event_times(self.assumptions, log_hr, self.events)
        return self._time_cache[log_hr]

    def solve_rule(self, log_hr: float) -> StoppingRule:
        """The rule at the events that are expected under `log_hr`."""
        if not self.times:
            return self.rule
        return solve_at_events(self.rule, self.compute_look_events(log_hr).tolist())

    def compute_stop_probabilities(self, log_hr: float) -> DecisionProbabilities:
        """The probability of each decision at each look. Cached."""
        if log_hr not in self._probability_cache:
            effective_log_hr = np.array(log_hr)
            if not self.assumptions.has_constant_effect:
                effective_log_hr = compute_mean_log_hr(
                    self.assumptions, log_hr, self.compute_look_times(log_hr)
                )
            self._probability_cache[log_hr] = _integrate_decisions(
                self.solve_rule(log_hr), effective_log_hr
            )
        return self._probability_cache[log_hr]

    def compute_power(self, scenario: EffectScenario) -> float:
        """The probability of H1 on the side of a stated HR or, for a prior, of benefit."""
        is_above_null, power = scenario.is_above_null(self.rule.z_scale.hypotheses), 0.0
        for log_hr, weight in scenario.nodes:
            stops = self.compute_stop_probabilities(log_hr)
            power += weight * (stops.h1 - stops.benefit if is_above_null else stops.benefit).sum()
        return float(power)

    def build_null_trial(self, edge: float) -> PlannedTrial:
        """A trial with the constant log HR `edge`, since H0 has no time-varying effect."""
        return PlannedTrial(self.assumptions.without_periods(), edge)


def _integrate_decisions(rule: StoppingRule, log_hr: np.ndarray) -> DecisionProbabilities:
    h1, h0, harm = rule.compute_stopping_probabilities(log_hr)
    if not rule.z_scale.hypotheses.is_two_sided:
        return DecisionProbabilities(h1, h0, harm, benefit=h1)
    stages = [
        replace(stage, harm=[(-math.inf, max([stage.upper.other, *(z for _, z in stage.harm)]))])
        for stage in rule.stages
    ]
    benefit, _, harm = compute_stopping_probabilities(rule.z_scale, stages, log_hr)
    return DecisionProbabilities(h1, h0, harm, benefit)


def is_under_h1(scenario: EffectScenario, hypotheses: Hypotheses) -> bool:
    """Whether H1 is true in the scenario. A prior counts as H1: its power is the assurance."""
    inside = any(lower < scenario.mean_log_hr < upper for lower, upper in hypotheses.h1)
    return scenario.hr is None or (inside and scenario.mean_log_hr != hypotheses.point_null)
