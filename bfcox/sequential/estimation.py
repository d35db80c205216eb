"""Estimates adjusted for sequential testing (Jennison and Turnbull, 2000, chapters 8 and 9)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bfcox.base import formats
from bfcox.base.presentation import Presentable
from bfcox.evidence.hypotheses import Hypotheses
from bfcox.evidence.periods import CoxEstimate
from bfcox.sequential.calibration import MAX_PLANNED_LOOKS
from bfcox.sequential.crossing import find_root, probit
from bfcox.sequential.scale import CriticalValues, ZScale
from bfcox.sequential.spending import (
    Stage,
    compute_alpha_spent,
    compute_error_spent,
    compute_stopping_probabilities,
    solve_stages,
)
from bfcox.sequential.stopping import StoppingRule

_MAX_DRIFT = 60.0
_EDGE_GAP = 1e-9  # in log HR, so that a limit lies strictly on one side of the edge


@dataclass(frozen=True)
class AdjustedEstimate(Presentable):
    """The median-unbiased hazard ratio, its confidence interval and p, after a trial has ended.

    Outcomes are ordered stage-wise: an earlier stop for benefit is more extreme than any later one.
    `sides` is 1 or 2, as in the test.
    """

    hr: float
    lower: float
    upper: float
    level: float
    p: float
    sides: int

    json_keys = "hr lower upper level p sides"
    text_module = "stopping_rule"


def is_group_sequential(rule: StoppingRule) -> bool:
    """Whether the rule is a group-sequential test, the only kind that this module supports."""
    has_upper = any(boundary.upper < math.inf for boundary in rule.boundaries)
    is_planned = has_upper and 1 < len(rule.planned) <= MAX_PLANNED_LOOKS
    return rule.has_formula and bool(rule.nominal_alpha or is_planned)


def compute_matching_level(alpha: float, hypotheses: Hypotheses) -> float:
    """The confidence level whose intervals exclude H0 where a test at `alpha` rejects it."""
    is_split = hypotheses.is_two_sided and hypotheses.point_null is not None
    return max(round(1 - alpha * (1 if is_split else 2), 12), 0.5)


def compute_repeated_intervals(
    rule: StoppingRule,
    estimates: Sequence[CoxEstimate | None],
    level: float,
    log_bf10: Sequence[float],
) -> list[tuple[float, float] | None]:
    """Return each look's repeated confidence interval for the hazard ratio, or None.

    At the level that matches the rule's alpha, the intervals invert the boundaries themselves.
    """
    scale, alpha = rule.z_scale, rule.nominal_alpha
    is_inversion = bool(alpha and compute_matching_level(alpha, scale.hypotheses) == level) and (
        scale.is_one_sided or scale.hypotheses.point_null is not None
    )
    if not is_inversion:
        offsets = [(-width, width) for width in compute_repeated_half_widths(rule, level)]
    elif scale.is_one_sided:
        offsets = [(-stage.upper.z, stage.upper.z) for stage in rule.stages]
    else:
        offsets = [(stage.upper.other, stage.upper.z) for stage in rule.stages]
    intervals: list[tuple[float, float] | None] = []
    for look, estimate, offset, log_bf in zip(
        rule.boundaries, estimates, offsets, log_bf10, strict=True
    ):
        if estimate is None or not -math.inf < offset[0] < offset[1] < math.inf:
            intervals.append(None)
            continue
        lower, upper = (estimate.log_hr + z * estimate.se for z in offset)
        if is_inversion:
            lower, upper = _align_with_test(scale, lower, upper, log_bf >= look.log_bounds[1])
        intervals.append((formats.safe_exp(lower), formats.safe_exp(upper)))
    return intervals


def _align_with_test(
    scale: ZScale, lower: float, upper: float, is_crossed: bool
) -> tuple[float, float]:
    """Move a Wald limit to the edge of H0 where, in a close call, the exact test disagrees."""
    edge = scale.edge
    is_below = scale.sign < 0 if scale.is_one_sided else lower + upper < 2 * edge
    if is_below:
        return lower, min(upper, edge - _EDGE_GAP) if is_crossed else max(upper, edge + _EDGE_GAP)
    return max(lower, edge + _EDGE_GAP) if is_crossed else min(lower, edge - _EDGE_GAP), upper


def compute_repeated_half_widths(rule: StoppingRule, level: float) -> list[float]:
    """Return each look's half-width, in standard errors, of repeated confidence intervals.

    The intervals have simultaneous coverage `level`. Each side spends (1 - level) / 2 in the same
    proportions as the rule spends alpha. The half-width is infinite at a look that spends nothing.
    """
    looks, scale, tail_alpha = rule.boundaries, rule.z_scale.one_sided, (1 - level) / 2
    max_events = rule.target_events or math.nan
    events = [max_events if look.final else look.events for look in looks]
    if rule.spending and not rule.spending.is_constant:
        spent = [
            compute_error_spent(rule.spending, tail_alpha, count / max_events) for count in events
        ]
    elif not rule.planned:  # stated thresholds at dates
        spent_alpha = compute_alpha_spent(rule.z_scale, rule.stages, binding=False)
        spent = (tail_alpha * np.minimum(spent_alpha / (rule.nominal_alpha or 1), 1)).tolist()
    else:
        planned = StoppingRule(rule.upper, 0.0, rule.min_events, scale=rule.scale)
        planned = planned.solve_planned_boundaries(rule.planned)
        spent_fractions = compute_alpha_spent(rule.z_scale, planned.stages, binding=False)
        spent_fractions = (
            spent_fractions / spent_fractions[-1] if spent_fractions[-1] else spent_fractions
        )
        spent = (tail_alpha * np.interp(events, [0, *rule.planned], [0, *spent_fractions])).tolist()
    stages = [
        Stage(
            look.effective_events,
            scale.infinite_threshold,
            scale.zero_threshold,
            alpha if look.upper < math.inf else None,
            efficiency=look.efficiency,
        )
        for look, alpha in zip(looks, spent, strict=True)
    ]
    return [stage.upper.z for stage in solve_stages(scale, stages, binding=False).stages]


def estimate_after_stopping(
    rule: StoppingRule, look_index: int, log_hr: float, se: float, level: float
) -> AdjustedEstimate | None:
    """Adjust the estimate `log_hr`, with standard error `se`, of the look that ended the trial.

    `look_index` is zero-based. Returns None for an equivalence test, whose outcomes have no
    stage-wise ordering.
    """
    test_scale, scale = rule.z_scale, rule.z_scale.one_sided
    if test_scale.is_equivalence:
        return None
    sides = 1 if test_scale.is_one_sided else 2
    z, last = test_scale.sign * (log_hr - test_scale.edge) / se, rule.stages[look_index]
    events = last.events
    stages = [_convert_to_one_sided(rule, stage) for stage in rule.stages[:look_index]]
    stages.append(
        replace(last, upper=CriticalValues(z, -math.inf), lower=scale.zero_threshold, harm=())
    )

    def compute_tail_probability(drift: float) -> float:
        return float(
            compute_stopping_probabilities(scale, stages, scale.to_log_hr(drift, events)).h1.sum()
        )

    def solve_hr(probability: float) -> float:
        target_probit = probit(probability)
        drift = find_root(
            lambda d: probit(compute_tail_probability(d)) - target_probit,
            -_MAX_DRIFT,
            _MAX_DRIFT,
            z + target_probit,
        )
        return formats.safe_exp(test_scale.edge + test_scale.sign * drift * se)

    lower, upper = sorted(
        solve_hr(probability) for probability in ((1 - level) / 2, (1 + level) / 2)
    )
    p = compute_tail_probability(0.0)
    if sides == 2:  # each direction is tested at its own edge of H0
        other_edge = (test_scale.edge - test_scale.null_edges[-1]) / se
        p = 2 * min(p, 1 - compute_tail_probability(other_edge))
    return AdjustedEstimate(solve_hr(0.5), lower, upper, level, min(max(p, 0.0), 1.0), sides)


def _convert_to_one_sided(rule: StoppingRule, stage: Stage) -> Stage:
    """Recast a stage for the stage-wise ordering.

    Stops that are more extreme than continuing become `upper`, and less extreme ones `lower`.
    """
    lower = stage.upper.other
    if rule.binding and rule.z_scale.is_one_sided:
        lower = stage.lower.z
    upper = CriticalValues(stage.upper.z, -math.inf)
    return replace(stage, upper=upper, lower=CriticalValues(lower, -math.inf), harm=())
