"""The type I error that a trial's rule and history assure, and the basis of that claim."""

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from bfcox.base.presentation import Presentable, TextAttribute
from bfcox.sequential.calibration import (
    ALPHA_TOLERANCE,
    MAX_SOLVED_LOOKS,
    append_remaining_looks,
    compute_total_alpha,
)
from bfcox.sequential.stopping import StoppingRule


class Basis(Enum):
    """Why a type I error holds, or why none is assured."""

    NO_UPPER = auto()  # the rule never stops for H1
    E_VALUE = auto()  # 1 / threshold, by Ville's inequality
    SOLVED = auto()  # the thresholds are solved from alpha
    SIMULATED = auto()  # as SOLVED, at a level that a design's simulation set
    LIMITED = auto()  # a plan's thresholds, raised where they would exceed its alpha
    STATED = auto()  # what stated thresholds spend at these looks
    SEALED = auto()  # what the sealed rule of a running trial spends, which exceeds its claim
    OVERRULED = auto()  # what the thresholds spend once binding futility is overruled
    UNBOUNDED = auto()  # stated thresholds at looks that are not known in advance
    AMENDED = auto()  # the analysis, the data or the thresholds changed after an unblinded look
    RESCHEDULED = auto()  # the looks changed after an unblinded look
    ENDED_EARLY = auto()  # the remaining alpha was spent early, after an unblinded look
    CORRECTED = auto()  # a correction removed a chance to stop, and so freed its alpha
    PROMPTED = auto()  # an unplanned look stopped for H1 on data that a safety look had shown
    MISSPECIFIED = auto()  # logged thresholds assumed more information than the analysis has


@dataclass(frozen=True)
class ErrorControl(Presentable):
    """`alpha` is the type I error that holds, or None if none is assured; `reason` says why.

    `nominal_alpha` is the rate that the rule states, if any.
    """

    alpha: float | None
    basis: Basis
    nominal_alpha: float | None = None

    text_module = "error_control"
    reason = TextAttribute[str]()
    json_keys = "alpha reason"


def assess_error_control(
    rule: StoppingRule, deviation: Basis | None = None, *, is_overruled: bool = False
) -> ErrorControl:
    """The claim for `rule` at its boundaries and its remaining planned looks.

    `deviation` is a departure from the plan. `is_overruled` says that a stop for H0 was not obeyed.
    """
    alpha, basis = _assess_rule(rule, is_overruled=is_overruled and rule.binding)
    is_timing_free = basis in (Basis.E_VALUE, Basis.NO_UPPER)
    if deviation is Basis.AMENDED or (deviation and not is_timing_free):
        alpha, basis = None, deviation
    return ErrorControl(alpha, basis, rule.nominal_alpha)


def _assess_rule(rule: StoppingRule, *, is_overruled: bool) -> tuple[float | None, Basis]:
    nominal = rule.nominal_alpha
    if nominal is None:
        return _assess_stated_thresholds(rule, is_overruled=is_overruled)
    if is_overruled:
        return _project_alpha(rule, is_overruled=True), Basis.OVERRULED
    if rule.is_sealed and not rule.has_alpha_spending and rule.has_formula:
        alpha = _project_alpha(rule)
        if alpha is None or alpha > nominal * ALPHA_TOLERANCE:
            return alpha, Basis.SEALED
    if rule.stated_alpha:
        return nominal, Basis.LIMITED
    return nominal, Basis.SOLVED if rule.has_formula else Basis.SIMULATED


def _assess_stated_thresholds(
    rule: StoppingRule, *, is_overruled: bool
) -> tuple[float | None, Basis]:
    thresholds = [*np.ravel(rule.upper).tolist(), *(look.upper for look in rule.boundaries)]
    lowest = min(thresholds)
    if lowest == math.inf:
        return 0.0, Basis.NO_UPPER
    is_e_value = rule.needs_e_value or rule.z_scale.hypotheses.point_null is not None
    if isinstance(rule.upper, tuple) or not is_e_value:
        alpha = _project_alpha(rule, is_overruled=is_overruled)
        if alpha is not None or not is_e_value:
            return alpha, Basis.STATED if is_e_value else Basis.SEALED
    return (1 / lowest, Basis.E_VALUE) if lowest > 1 else (None, Basis.UNBOUNDED)


def _project_alpha(rule: StoppingRule, *, is_overruled: bool = False) -> float | None:
    """The type I error by the Normal formula; None unless all the looks are known."""
    looks = append_remaining_looks(rule, rule.boundaries)
    is_complete = any(look.final for look in looks)
    if not (rule.has_formula and is_complete) or len(looks) > MAX_SOLVED_LOOKS:
        return None
    alpha = compute_total_alpha(rule, looks, len(rule.boundaries), is_overruled=is_overruled)
    return float(f"{alpha:.3g}")
