"""Which look a single data cut is, and what the thresholds of that look decide."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bfcox.base.presentation import Presentable, TextAttribute
from bfcox.data.table import SurvivalTable
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.e_values import combine_edge_tests, list_edge_tests
from bfcox.evidence.evaluation import Evidence
from bfcox.evidence.hypotheses import HARM_PRIOR, Hypotheses
from bfcox.monitoring.information import measure_information, needs_information
from bfcox.monitoring.results import Monitoring
from bfcox.monitoring.rule import build_rule
from bfcox.monitoring.schedule import find_cutoff_time, list_planned_looks, plan_looks
from bfcox.monitoring.spec import ComparisonSpec
from bfcox.monitoring.trajectories import build_schedule_curve
from bfcox.priors.distributions import Prior
from bfcox.sequential.boundaries import Boundary
from bfcox.sequential.decision import (
    LookEvidence,
    LookHistory,
    TrialDecision,
    decide_trial,
    solve_history,
)
from bfcox.sequential.error_control import Basis, ErrorControl, assess_error_control
from bfcox.sequential.stopping import INCONCLUSIVE, StoppingRule


@dataclass(frozen=True)
class CutLook(Presentable):
    """The look that a data cut is: the last boundary of `rule`, with `upper` and `lower`.

    `is_solved` says that a threshold is derived from an error rate, and so belongs to one prior and
    one model. `log_bf_harm` is the cut's evidence for harm, if the rule tests it. `look` names the
    look in words, and is None if the thresholds are the same at every look.
    """

    rule: StoppingRule = field(repr=False)
    error_control: ErrorControl = field(repr=False)
    is_solved: bool = False
    is_logged: bool = False
    log_bf_harm: float | None = None

    json_keys = "upper lower look"
    text_module = "thresholds"
    look = TextAttribute[str | None]()

    @classmethod
    def from_log(cls, monitoring: Monitoring, comparison: ComparisonSpec) -> Self:
        """The latest look of `monitoring`, with the boundaries that were logged."""
        harm = monitoring.looks[-1].log_bf_harm
        is_solved = _has_solved_thresholds(comparison)
        return cls(monitoring.rule, monitoring.error_control, is_solved, True, harm)

    @property
    def boundary(self) -> Boundary:
        return self.rule.boundaries[-1]

    @property
    def upper(self) -> float:
        return self.boundary.upper

    @property
    def lower(self) -> float:
        return self.boundary.lower

    @property
    def is_solved_by_simulation(self) -> bool:
        """Whether only a design's simulation could solve the thresholds for another prior."""
        return self.is_solved and not self.rule.has_formula

    def decide(
        self,
        log_bf10: ArrayLike,
        log_e: ArrayLike | None = None,
        priors: Sequence[Prior] = (),
        *,
        with_harm: bool = True,
    ) -> TrialDecision:
        """Decide this look alone, for one value of the evidence or one for each of `priors`."""
        is_current = np.arange(len(self.rule.boundaries)) == len(self.rule.boundaries) - 1

        def pad_earlier_looks(values: ArrayLike | None) -> np.ndarray:
            column = np.reshape(math.nan if values is None else values, (-1, 1))
            return np.where(is_current, column, math.nan)

        harm = self.log_bf_harm if with_harm else None
        events = np.array(math.inf)  # the boundaries already apply `min_events`
        evidence = LookEvidence(events, *map(pad_earlier_looks, (log_bf10, log_e, harm)))
        return decide_trial(self.rule, LookHistory(), evidence, priors)

    def classify_evidence(self, log_bf10: float, log_e: float | None = None) -> str:
        """The conclusion from evidence under the rule's own prior, without regard to harm."""
        return list_conclusions(self.decide(log_bf10, log_e, with_harm=False))[0]


def list_conclusions(decision: TrialDecision) -> list[str]:
    """Each row's decision, with "inconclusive" for "continue"."""
    return [INCONCLUSIVE if name == "continue" else name for name in decision.decisions]


def estimate_log_e(
    curve: LogLikelihoodCurve, priors: Sequence[Prior], hypotheses: Hypotheses
) -> np.ndarray:
    """log E under each of `priors`, by sampling where the one-look `curve` is too inaccurate."""
    tests = [Evidence(curve, priors, test).log_bf10 for test in list_edge_tests(hypotheses)]
    return combine_edge_tests(hypotheses, tests)[:, 0]


def identify_table_look(
    table: SurvivalTable, curve: LogLikelihoodCurve, comparison: ComparisonSpec
) -> CutLook:
    """The look that all of `table` is, if the earlier planned looks were made.

    The data replace the nearest planned event count, or are the look of the last date reached.
    `curve` is the likelihood of `table`.
    """
    rule, events = build_rule(comparison, table), int(table.event.sum())
    if rule.is_constant and not comparison.schedule.dates:
        looks = [Boundary(events)]
    elif table.calendar:
        looks = _list_calendar_looks(table, comparison, rule)
    else:
        counts = rule.planned or list_planned_looks(table, comparison.schedule)[0]
        (efficiency,) = measure_information(
            curve, lambda _: table, np.array([events]), comparison.analysis, rule
        ).efficiency
        looks = _list_count_looks(counts, events, rule, efficiency)
    return _solve_look(rule, LookHistory(new=looks), curve, comparison)


def identify_published_look(
    events: int | None, se: float, curve: LogLikelihoodCurve, comparison: ComparisonSpec
) -> CutLook:
    """As `identify_table_look`. Without `events`, or planned event counts, it is the last look."""
    rule = build_rule(comparison)
    count = events or rule.target_events or max(round(4 / se**2), rule.min_events, 1)
    looks = _list_count_looks(() if rule.is_constant else rule.planned, count, rule)
    if not (events and rule.target_events):
        looks[-1] = replace(looks[-1], final=True)
    has_unknown_looks = not (rule.planned or rule.is_constant)
    history = LookHistory(new=looks, deviation=Basis.UNBOUNDED if has_unknown_looks else None)
    return _solve_look(rule, history, curve, comparison)


def _solve_look(
    rule: StoppingRule, history: LookHistory, curve: LogLikelihoodCurve, comparison: ComparisonSpec
) -> CutLook:
    rule, log_bf_harm = solve_history(rule, history), None
    if rule.harm_hypotheses:
        log_bf_harm = Evidence(curve.constant, [HARM_PRIOR], rule.harm_hypotheses).log_bf10.item()
    error_control = assess_error_control(rule, history.deviation)
    return CutLook(rule, error_control, _has_solved_thresholds(comparison), False, log_bf_harm)


def _has_solved_thresholds(comparison: ComparisonSpec) -> bool:
    return bool(comparison.alpha or comparison.stopping.futility)


def _list_count_looks(
    counts: Sequence[float], events: float, rule: StoppingRule, efficiency: float = 1.0
) -> list[Boundary]:
    """The planned `counts` before the one nearest to `events`, and then a look at `events`."""
    reached = [count for count in counts if count <= events]
    earlier = reached[: _count_earlier_looks(reached, counts, events)]
    is_final = events >= (rule.target_events or math.inf)
    looks = [Boundary(count, efficiency=efficiency) for count in earlier]
    return [*looks, Boundary(events, final=is_final, efficiency=efficiency)]


def _list_calendar_looks(
    table: SurvivalTable, comparison: ComparisonSpec, rule: StoppingRule
) -> list[Boundary]:
    """The earlier looks as `monitor` finds them, and then a look at all of `table`."""
    spec, settings = comparison.schedule, comparison.analysis
    schedule = plan_looks(table, spec, rule)
    reached = [int(schedule.cut_table(index).event.sum()) for index in range(len(schedule.times))]
    events = int(table.event.sum())
    counts = spec.list_counts_to_end(events + 1) if spec.list_counts(events) else []
    earlier_count = _count_earlier_looks(reached, counts, events)
    reached = [*reached[:earlier_count], events]
    efficiencies = [1.0] * len(reached)
    if needs_information(rule, table):
        times = np.append(schedule.times[:earlier_count], find_cutoff_time(table))
        schedule = replace(schedule, times=times)
        curve = build_schedule_curve(schedule, settings, thorough=True).curve
        efficiencies = measure_information(
            curve, schedule.cut_table, np.array(reached), settings, rule
        ).efficiency
    looks = [
        Boundary(count, efficiency=efficiency)
        for count, efficiency in zip(reached, efficiencies, strict=True)
    ]
    looks[-1] = replace(looks[-1], final=spec.ends_at_last_date and not schedule.not_reached)
    return looks


def _count_earlier_looks(reached: Sequence[float], counts: Sequence[float], events: float) -> int:
    """Data with `events` replace the last look `reached`, unless the next of `counts` is nearer."""
    if not reached:
        return 0
    next_count = min((count for count in counts if count > events), default=math.inf)
    return len(reached) - (events - reached[-1] <= next_count - events)
