"""Solving the BF10 thresholds at each look from the specification of a stopping rule."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bfcox.base import formats
from bfcox.base.errors import InputError
from bfcox.evidence.hypotheses import HARM_PRIOR
from bfcox.sequential.boundaries import (
    Boundary,
    compute_critical_values,
    log_threshold,
    with_critical_values,
)
from bfcox.sequential.crossing import find_root, probit
from bfcox.sequential.scale import MAX_Z, ZScale
from bfcox.sequential.spec import StoppingRuleSpec, make_crossing_error
from bfcox.sequential.spending import (
    SpendingSolution,
    Stage,
    compute_alpha_spent,
    compute_error_spent,
    solve_stages,
)

MAX_SOLVED_LOOKS = 1000
MAX_PLANNED_LOOKS = 50  # with more looks, fixed thresholds count as continuous monitoring
ALPHA_TOLERANCE = 1.02  # a relative excess of alpha within the accuracy of the Normal formula
_MAX_LOG_FACTOR = 60.0
_MAX_LOG_THRESHOLD = 500.0
_ROUNDING_TOLERANCE = 1.005  # a lower threshold copied from the upper may have been rounded up


def solve_rule_parameters(spec: StoppingRuleSpec) -> dict[str, Any]:
    """Solve the parameters that depend on the planned looks only, and not on the observed ones.

    Returns new values for fields of the spec: a constant `upper` (infinite if alpha is spent look
    by look) and, with futility, `lower` and `solved_futility_hr`.
    """
    if not spec.has_error_spending:
        return {}
    if not spec.target_events:
        raise InputError("Solved thresholds need the planned number of events: give --max-events.")
    is_constant = spec.alpha and (spec.spending is None or spec.spending.is_constant)
    if not (is_constant or spec.futility):
        return {"upper": math.inf}
    needs_looks = is_constant or not (spec.futility_hr and _has_beta_spending(spec))
    if needs_looks and not spec.planned:
        raise InputError(
            f"{'A constant threshold for --alpha' if is_constant else '--futility'} is solved for"
            " the planned looks. Give them as event counts, with --looks, --fractions or --every"
            f"{', or choose a --spending function.' if is_constant else '.'}"
        )
    _validate_look_count(len(spec.planned))
    if not is_constant:
        return _solve_futility(replace(spec, upper=math.inf) if spec.alpha else spec)

    scale, target_probit = spec.z_scale, probit(spec.formula_alpha or spec.alpha or 0)

    def compute_alpha_margin(log_upper: float) -> float:
        candidate = replace(spec, alpha=None, upper=math.exp(log_upper))
        if spec.binding:
            candidate = replace(candidate, **_solve_futility(candidate))
        else:
            candidate = replace(candidate, futility=None, lower=0.0)
        stages = _solve_stages(candidate, _build_planned_looks(candidate), 0)
        return target_probit - probit(compute_alpha_spent(scale, stages, binding=spec.binding)[-1])

    start = float(scale.to_log_bf10(-target_probit, spec.planned).max())
    upper = math.exp(
        find_root(compute_alpha_margin, -_MAX_LOG_THRESHOLD, _MAX_LOG_THRESHOLD, start, 1e-6)
    )
    return _solve_futility(replace(spec, alpha=None, upper=upper))


def solve_thresholds(
    spec: StoppingRuleSpec, looks: Sequence[Boundary], fixed_count: int
) -> tuple[Boundary, ...]:
    """Fill in the thresholds of all `looks` but the first `fixed_count`, which are unchanged.

    `spec` must include the result of `solve_rule_parameters`. If the observed events bring an upper
    threshold below the lower one, the lower is reduced to equal it.
    """
    looks = _with_fixed_thresholds(spec, looks, fixed_count)
    if _needs_alpha_limit(spec, looks):
        for index in range(fixed_count, len(looks)):
            looks[index] = _limit_alpha(spec, looks[: index + 1], fixed_count)
    if spec.has_error_spending:
        _validate_look_count(len(looks))
        stages = _solve_stages(spec, looks, fixed_count)[fixed_count:]
        new_looks = looks[fixed_count:]
        uppers, lowers = convert_to_thresholds(spec.z_scale, stages)
        for index, look in enumerate(new_looks):
            upper = uppers[index] if spec.has_alpha_spending else look.upper
            lower = min(upper, lowers[index] if _has_beta_spending(spec) else look.lower)
            new_looks[index] = look.with_thresholds(upper, lower, look.harm)
        looks[fixed_count:] = with_critical_values(spec.z_scale, new_looks, stages)
    return tuple(looks)


def append_remaining_looks(spec: StoppingRuleSpec, looks: Sequence[Boundary]) -> list[Boundary]:
    """`looks`, and the planned looks after them, at the efficiency of the last of `looks`."""
    if any(look.final for look in looks):
        return list(looks)
    completed = [look.events for look in looks if not look.safety]
    remaining = [
        Boundary(count, final=count == spec.target_events, efficiency=get_last_efficiency(looks))
        for count in spec.planned[min(len(completed), len(spec.planned) - 1) :]
        if count > max(completed, default=0)
    ]
    return _with_fixed_thresholds(spec, [*looks, *remaining], len(looks))


def get_last_efficiency(looks: Sequence[Boundary]) -> float:
    return looks[-1].efficiency if looks else 1.0


def compute_total_alpha(
    spec: StoppingRuleSpec,
    looks: Sequence[Boundary],
    fixed_count: int,
    *,
    is_overruled: bool = False,
) -> float:
    """The type I error of all `looks`, of which the first `fixed_count` are fully solved.

    With `is_overruled`, no stop for H0 is counted on, even if it was to bind.
    """
    if not spec.binding:
        spec = replace(spec, futility=None)
    stages = _solve_stages(spec, looks, fixed_count)
    binding = spec.binding and not is_overruled
    return float(compute_alpha_spent(spec.z_scale, stages, binding=binding)[-1])


def _needs_alpha_limit(spec: StoppingRuleSpec, looks: Sequence[Boundary]) -> bool:
    """Whether thresholds that were solved in advance may spend more than alpha at these `looks`."""
    if not spec.nominal_alpha or spec.has_alpha_spending or spec.is_sealed:
        return False
    counts = tuple(look.effective_events for look in looks if not look.safety)
    if max(len(counts), len(spec.planned)) > MAX_PLANNED_LOOKS:
        return False
    return bool(spec.stated_alpha) or counts != spec.planned[: len(counts)]


def _limit_alpha(spec: StoppingRuleSpec, looks: Sequence[Boundary], fixed_count: int) -> Boundary:
    """The last of `looks`, with its upper threshold raised if the trial would exceed its alpha.

    The factor is the one that holds alpha if the remaining planned thresholds are raised alike.
    """
    index, look = len(looks) - 1, looks[-1]
    limit = spec.formula_alpha or spec.nominal_alpha or 0
    projected = append_remaining_looks(spec, looks)

    def raise_upper(boundary: Boundary, log_factor: float) -> Boundary:
        return replace(boundary, upper=boundary.upper * math.exp(log_factor))

    def compute_alpha(log_factor: float) -> float:
        raised = [raise_upper(boundary, log_factor) for boundary in projected[index:]]
        return compute_total_alpha(spec, [*projected[:index], *raised], fixed_count)

    if look.upper == math.inf or compute_alpha(0.0) <= limit * ALPHA_TOLERANCE:
        return look
    log_factor = find_root(
        lambda x: probit(limit) - probit(compute_alpha(x)), 0.0, _MAX_LOG_FACTOR, 0.1, 1e-6
    )
    return raise_upper(look, log_factor if log_factor < _MAX_LOG_FACTOR else math.inf)


def validate_threshold_order(spec: StoppingRuleSpec) -> None:
    """Raise if a lower threshold exceeds the solved upper threshold at a planned look."""
    if spec.futility_hr and spec.planned:
        for index, solved in enumerate(solve_thresholds(spec, _build_planned_looks(spec), 0)):
            if solved.lower >= solved.upper:
                raise InputError(
                    f"The boundaries meet at look {index + 1}, so no trial would go on. Give a"
                    " --futility-hr nearer to H0, or leave it out."
                )
    if spec.alpha and spec.lower and spec.planned and not spec.futility:
        planned_looks = _build_planned_looks(spec)
        for index, solved in enumerate(solve_thresholds(spec, planned_looks, 0)):
            if planned_looks[index].lower > solved.upper * _ROUNDING_TOLERANCE:
                raise make_crossing_error(index + 1, planned_looks[index].lower, solved.upper)


def build_stages(
    spec: StoppingRuleSpec, looks: Sequence[Boundary], with_harm: bool = False
) -> list[Stage]:
    """Convert the BF10 thresholds of `looks` to critical z values."""
    scale, events = spec.z_scale, [look.effective_events for look in looks]
    uppers = compute_critical_values(spec.upper_scale, looks, "upper")
    lowers = compute_critical_values(scale, looks, "lower")
    stages = [
        Stage(look.effective_events, upper, lower, efficiency=look.efficiency)
        for look, upper, lower in zip(looks, uppers, lowers, strict=True)
    ]
    if with_harm and spec.harm_hypotheses:
        harm_scale = ZScale(HARM_PRIOR, spec.harm_hypotheses, scale.treated_fraction)
        harm_values = harm_scale.solve_critical_values(
            [log_threshold(look.harm) for look in looks], events
        )
        for index, (count, critical) in enumerate(zip(events, harm_values, strict=True)):
            if critical.z < math.inf:
                z = float(scale.to_z(harm_scale.to_log_hr(critical.z, count), count))
                stages[index] = replace(stages[index], harm=[(-math.inf, z)])
    return stages


def solve_log_hr_for_power(
    spec: StoppingRuleSpec, power: float, power_excess: Callable[[float], float]
) -> float:
    """Solve for the log hazard ratio, on the side of z > 0, that gives the target `power`.

    `power_excess` maps a log hazard ratio to a value that increases with the power and is 0 at the
    target. In an equivalence test the search ends at the midpoint of the margins.
    """
    scale, events = spec.z_scale, spec.target_events or math.nan
    max_drift = 2 * MAX_Z
    if scale.is_equivalence:
        max_drift = float(scale.to_z(np.mean(scale.null_edges), events))
    start = 1.05 * (probit(power) - probit(spec.alpha or 0.005))
    drift = find_root(
        lambda z: power_excess(float(scale.to_log_hr(z, events))), 0.0, max_drift, start, 1e-7
    )
    if drift == max_drift:
        raise InputError(
            f"With {events:,.0f} events, no hazard ratio gives a power of {power:g}. Plan more"
            " events, or lower --power."
        )
    return float(scale.to_log_hr(drift, events))


def _solve_futility(spec: StoppingRuleSpec) -> dict[str, Any]:
    """Solve the hazard ratio at which beta is spent and, for constant futility, the threshold."""
    if not (spec.futility and spec.power):
        return {"upper": spec.upper}
    scale, power = spec.z_scale, spec.power
    stages = _build_unsolved_stages(spec, _build_planned_looks(replace(spec, lower=0.0)), 0)
    if not spec.binding:
        stages = solve_stages(scale, stages, binding=False).stages

    def solve_at_effect(log_hr: float) -> SpendingSolution:
        if _has_beta_spending(spec):
            return solve_stages(scale, stages, binding=spec.binding, log_hr=log_hr)
        return _solve_constant_futility(spec, stages, log_hr)[1]

    def compute_beta_margin(log_hr: float) -> float:
        """Return the beta left for the last look minus P(failing there), on the probit scale."""
        _, h1, h0 = solve_at_effect(log_hr)
        return probit(1 - power - h0) - probit(max(1 - h1 - h0, 1e-12))

    if spec.futility_hr:
        log_hr = math.log(spec.futility_hr)
        is_in_h1 = any(low < log_hr < high for low, high in scale.hypotheses.h1)
        if not is_in_h1 or log_hr in scale.null_edges:
            raise InputError(f"--futility-hr must lie in H1 ({scale.hypotheses.h1_text}).")
    else:
        log_hr = solve_log_hr_for_power(spec, power, compute_beta_margin)
    lower = 0.0 if _has_beta_spending(spec) else _solve_constant_futility(spec, stages, log_hr)[0]
    return {"upper": spec.upper, "lower": lower, "solved_futility_hr": math.exp(log_hr)}


def _solve_constant_futility(
    spec: StoppingRuleSpec, stages: list[Stage], log_hr: float
) -> tuple[float, SpendingSolution]:
    """Solve one lower BF10 threshold for all interim looks, and return it with the solved stages.

    At `log_hr`, the interim looks together spend beta times the event fraction of the last of them.
    """
    scale = spec.z_scale
    interim_events = [stage.events for stage in stages[:-1] if stage.events >= spec.min_events]

    def solve_at_threshold(log_lower: float) -> SpendingSolution:
        lower_by_events = dict(
            zip(
                interim_events,
                scale.solve_critical_values([log_lower] * len(interim_events), interim_events),
                strict=True,
            )
        )
        candidate_stages = [
            replace(stage, lower=lower_by_events.get(stage.events, stage.lower)) for stage in stages
        ]
        return solve_stages(scale, candidate_stages, binding=spec.binding, log_hr=log_hr)

    log_lower = -math.inf
    if interim_events:
        target_probit = probit((1 - (spec.power or 0)) * interim_events[-1] / stages[-1].events)
        limit = _MAX_LOG_THRESHOLD
        log_lower = find_root(
            lambda x: probit(solve_at_threshold(x).h0) - target_probit, -limit, limit, -1.0, 1e-6
        )
    return math.exp(log_lower), solve_at_threshold(log_lower)


def _build_planned_looks(spec: StoppingRuleSpec) -> list[Boundary]:
    looks = [Boundary(events, final=events == spec.target_events) for events in spec.planned]
    return _with_fixed_thresholds(spec, looks, 0)


def _with_fixed_thresholds(
    spec: StoppingRuleSpec, looks: Sequence[Boundary], fixed_count: int
) -> list[Boundary]:
    """Set the thresholds that are not solved look by look, after the first `fixed_count` looks.

    From a tuple of thresholds, a look takes that of the last planned event count that it has
    reached. Without planned counts, the thresholds are taken in order. A final look takes the last.
    """
    filled, efficacy_count = (
        list(looks[:fixed_count]),
        sum(not look.safety for look in looks[:fixed_count]),
    )
    for look in looks[fixed_count:]:
        index = (
            max(bisect_right(spec.planned, look.events) - 1, 0) if spec.planned else efficacy_count
        )
        efficacy_count += not look.safety
        upper, lower = math.inf, 0.0
        if not look.safety and look.events >= spec.min_events:
            upper = _select_threshold("--upper", spec.upper, -1 if look.final else index)
            if not (spec.futility and look.final):
                lower = _select_threshold("--lower", spec.lower, -1 if look.final else index)
        harm = spec.harm or math.inf
        filled.append(look.with_thresholds(upper, lower, harm))
    return filled


def _select_threshold(name: str, thresholds: float | tuple[float, ...], index: int) -> float:
    if not isinstance(thresholds, tuple):
        return thresholds
    if index >= len(thresholds):
        raise InputError(
            f"{name} has {len(thresholds)} thresholds, but there are more looks. Give one for each"
            " look, or one for all."
        )
    return thresholds[index]


def _solve_stages(
    spec: StoppingRuleSpec, looks: Sequence[Boundary], fixed_count: int
) -> list[Stage]:
    log_hr = math.log(spec.solved_futility_hr or 1) if _has_beta_spending(spec) else None
    stages = _build_unsolved_stages(spec, looks, fixed_count)
    return solve_stages(spec.z_scale, stages, binding=spec.binding, log_hr=log_hr).stages


def _build_unsolved_stages(
    spec: StoppingRuleSpec, looks: Sequence[Boundary], fixed_count: int
) -> list[Stage]:
    """Build stages with the cumulative alpha and beta to spend by each new look.

    Each side of a two-sided test spends half of alpha.
    """
    stages, previous_events, has_ended = build_stages(spec, looks), 0.0, False
    sides = 2 if spec.z_scale.hypotheses.is_two_sided else 1
    for index, look in enumerate(looks):
        has_new_information = look.events > previous_events or (look.final and look.events > 0)
        can_stop = not (look.safety or has_ended) and look.events >= spec.min_events
        if index >= fixed_count and has_new_information and can_stop:
            time = 1.0 if look.final else look.events / (spec.target_events or math.nan)
            alpha = beta = None
            if spec.spending and spec.has_alpha_spending:
                total = spec.formula_alpha or spec.alpha or 0
                alpha = sides * compute_error_spent(spec.spending, total / sides, time)
            if spec.futility and _has_beta_spending(spec) and not look.final:
                beta = compute_error_spent(spec.futility, 1 - (spec.power or 0), time)
            stages[index] = replace(stages[index], alpha=alpha, beta=beta)
        previous_events, has_ended = (
            previous_events if look.safety else look.events,
            has_ended or look.final,
        )
    return stages


def convert_to_thresholds(
    scale: ZScale, stages: Sequence[Stage]
) -> tuple[list[float], list[float]]:
    """Return the upper and the lower BF10 thresholds at the critical z values of `stages`."""
    critical_values = np.reshape([(stage.upper, stage.lower) for stage in stages], (-1, 2, 2))
    z = np.where(
        np.isfinite(critical_values[:, :, 0]), critical_values[:, :, 0], critical_values[:, :, 1]
    )
    is_finite = np.isfinite(z)
    log_thresholds = np.where(is_finite, 0, [math.inf, -math.inf])
    events = np.array([stage.events for stage in stages])
    log_thresholds[is_finite] = scale.to_log_bf10(z[is_finite], events[np.nonzero(is_finite)[0]])
    uppers, lowers = (list(map(formats.safe_exp, side)) for side in log_thresholds.T.tolist())
    return uppers, lowers


def _has_beta_spending(spec: StoppingRuleSpec) -> bool:
    return bool(spec.futility and not spec.futility.is_constant)


def _validate_look_count(look_count: int) -> None:
    if look_count > MAX_SOLVED_LOOKS:
        raise InputError(
            f"Thresholds are solved for at most {MAX_SOLVED_LOOKS:,} looks, not {look_count:,}."
            " Look less often, with --looks or --every."
        )
