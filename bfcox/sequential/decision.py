"""The one route from a rule, a history of looks and their evidence to a decision."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bfcox.priors.distributions import Prior
from bfcox.sequential.boundaries import Boundary, log_threshold
from bfcox.sequential.error_control import Basis, ErrorControl, assess_error_control
from bfcox.sequential.prior_transfer import solve_for_prior
from bfcox.sequential.stopping import DECISIONS, INCONCLUSIVE, StoppingRule

H1, CONTINUE, H0, HARM = 1, 0, -1, -2  # the keys of DECISIONS


@dataclass(frozen=True)
class LookHistory:
    """The `past` looks, whose boundaries are fixed, and the `new` ones, which are to be solved.

    A new look gives its `events` and `efficiency`, and whether it is `final` or for `safety`. With
    neither kind, the rule's own boundaries stand. The last look's upper threshold is at least
    `min_upper`. With `can_overrule`, a stop for H0 that another look follows was overruled.
    `deviation` is a departure from the plan that bears on the type I error.
    """

    past: Sequence[Boundary] = ()
    new: Sequence[Boundary] = ()
    min_upper: float = 0.0
    can_overrule: bool = False
    deviation: Basis | None = None


class LookEvidence(NamedTuple):
    """Arrays that broadcast to (rows, looks), where a row is a prior or a simulated trial.

    NaN passes no threshold. `log_e` is needed if the rule `needs_e_value`.
    """

    events: np.ndarray
    log_bf10: np.ndarray
    log_e: np.ndarray | None = None
    log_bf_harm: np.ndarray | None = None


@dataclass(frozen=True)
class LogThresholds:
    """The logs of the thresholds, each of shape (rules, looks)."""

    lower: np.ndarray
    upper: np.ndarray
    harm: np.ndarray
    min_events: int = 0
    needs_e_value: bool = False

    @classmethod
    def from_rules(cls, rules: Sequence[StoppingRule]) -> Self:
        values = [
            [(*look.log_bounds, log_threshold(look.harm)) for look in rule.boundaries]
            for rule in rules
        ]
        lower, upper, harm = np.reshape(values, (len(rules), -1, 3)).transpose(2, 0, 1)
        return cls(lower, upper, harm, rules[0].min_events, rules[0].needs_e_value)

    def select_looks(self, looks: slice) -> Self:
        return replace(
            self, lower=self.lower[:, looks], upper=self.upper[:, looks], harm=self.harm[:, looks]
        )

    def classify_looks(self, evidence: LookEvidence) -> np.ndarray:
        """What each look decides by itself, (rows, looks). Harm comes first, and then H1."""
        statistic = evidence.log_bf10
        if self.needs_e_value:
            assert evidence.log_e is not None
            statistic = np.minimum(statistic, evidence.log_e)
        is_low = evidence.log_bf10 <= self.lower
        codes = np.where(statistic >= self.upper, H1, np.where(is_low, H0, CONTINUE))
        codes = codes * (evidence.events >= self.min_events)
        if evidence.log_bf_harm is None:
            return codes
        return np.where(evidence.log_bf_harm >= self.harm, HARM, codes)


@dataclass(frozen=True)
class TrialDecision:
    """The solved `rules`, one for each prior, and what they decide in each row of the evidence.

    `codes` holds keys of DECISIONS and `stop_indices` their looks, both (rows,) and both 0 where no
    look stops. `is_overruled`, (rows, looks), marks the stops for H0 that were not obeyed.
    """

    rules: tuple[StoppingRule, ...]
    codes: np.ndarray
    stop_indices: np.ndarray
    is_overruled: np.ndarray
    deviation: Basis | None

    @property
    def rule(self) -> StoppingRule:
        """The rule under the first prior, which decides."""
        return self.rules[0]

    @property
    def decisions(self) -> list[str]:
        """Each row's decision: "H1", "H0", "harm", "continue" or "inconclusive"."""
        has_ended = any(look.final for look in self.rule.boundaries)
        return [
            INCONCLUSIVE if code == CONTINUE and has_ended else DECISIONS[code]
            for code in self.codes.tolist()
        ]

    @cached_property
    def error_control(self) -> ErrorControl:
        """The type I error of the first row's decision."""
        is_overruled = bool(self.is_overruled[0].any())
        return assess_error_control(self.rule, self.deviation, is_overruled=is_overruled)


def decide_trial(
    rule: StoppingRule,
    history: LookHistory,
    evaluate: LookEvidence | Callable[[LogThresholds], LookEvidence],
    priors: Sequence[Prior] = (),
) -> TrialDecision:
    """Solve the thresholds at the looks of `history`, and apply them to the evidence.

    `evaluate` is the evidence at all the looks, or a function that computes it as accurately as
    the thresholds require. With several `priors`, of which the first is the rule's own, each has a
    row of evidence and thresholds of its own.
    """
    rule = solve_history(rule, history)
    rules = (rule, *(solve_for_prior(rule, prior) for prior in priors[1:]))
    thresholds = LogThresholds.from_rules(rules)
    codes = thresholds.classify_looks(evaluate(thresholds) if callable(evaluate) else evaluate)
    is_overruled = np.zeros(codes.shape, dtype=bool)
    if history.can_overrule:
        is_overruled = _find_overruled_stops(rule, codes)
        codes = np.where(is_overruled, CONTINUE, codes)
    final_codes, stop_indices = find_first_stops(codes)
    is_overruled &= (final_codes == CONTINUE)[:, None] | (
        np.arange(codes.shape[1]) < stop_indices[:, None]
    )
    return TrialDecision(rules, final_codes, stop_indices, is_overruled, history.deviation)


def solve_history(rule: StoppingRule, history: LookHistory) -> StoppingRule:
    """The rule with a boundary for each look of `history`."""
    if not history.new:
        return replace(rule, boundaries=tuple(history.past)) if history.past else rule
    looks = [*history.past, *history.new]
    rule = rule.solve_boundaries(
        [look.events for look in looks],
        final=looks[-1].final,
        safety=[look.safety for look in looks],
        used=history.past,
        efficiency=[look.efficiency for look in looks],
    )
    *earlier, last = rule.boundaries
    if last.upper >= history.min_upper:
        return rule
    raised = last.with_thresholds(history.min_upper, last.lower, last.harm)
    return replace(rule, boundaries=(*earlier, raised))


def find_first_stops(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first code other than CONTINUE, and its look index; (CONTINUE, 0) if none."""
    if not codes.shape[1]:
        return np.full(len(codes), CONTINUE), np.zeros(len(codes), dtype=np.intp)
    indices = (codes != CONTINUE).argmax(axis=1)
    return codes[np.arange(len(codes)), indices], indices


def _find_overruled_stops(rule: StoppingRule, codes: np.ndarray) -> np.ndarray:
    """Stops for H0 before a look that is not for safety, or before one that shows harm."""
    goes_on = np.array([not look.safety for look in rule.boundaries], dtype=bool) | (codes == HARM)
    later_count = goes_on[:, ::-1].cumsum(axis=1)[:, ::-1] - goes_on
    return np.asarray((codes == H0) & (later_count > 0))
