"""Absolute effects at a horizon: risks, the number needed to treat and restricted means."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bfcox.base.errors import InputError
from bfcox.base.normal import Z_95
from bfcox.base.presentation import Presentable
from bfcox.cox.classical.incidence import Incidence, compute_risk_limits, estimate_incidences
from bfcox.data.table import EVENT, TIE_TOLERANCE, SurvivalTable


@dataclass(frozen=True)
class Risk:
    """The cumulative incidence of one `cause` in one `arm` at the horizon, with a 95% interval."""

    arm: str
    cause: str
    competing: bool
    estimate: float
    se: float
    lower: float
    upper: float

    json_keys = "arm cause competing estimate se lower upper"


@dataclass(frozen=True)
class AbsoluteContrast:
    """Unadjusted differences, treated minus control, at the `horizon`, with 95% Wald intervals.

    The restricted mean (`rmst_*`) is the horizon minus the area under the cumulative incidence.
    `nnt` = 1 / |risk_difference| is the number of patients treated per event prevented (or caused,
    if the difference is positive). `nnt_upper` is infinite if the difference's interval contains 0.
    """

    treated: str
    control: str
    horizon: float
    risk_treated: float
    risk_control: float
    risk_difference: float
    risk_se: float
    risk_lower: float
    risk_upper: float
    nnt: float
    nnt_lower: float
    nnt_upper: float
    rmst_treated: float
    rmst_control: float
    rmst_difference: float
    rmst_se: float
    rmst_lower: float
    rmst_upper: float

    json_keys = """
        treated control horizon risk_treated risk_control risk_difference risk_se risk_lower
        risk_upper nnt nnt_lower nnt_upper rmst_treated rmst_control rmst_difference rmst_se
        rmst_lower rmst_upper
    """


@dataclass(frozen=True)
class AbsoluteEffects(Presentable):
    """The risk of each cause in each group, and the contrast of each arm with the control."""

    horizon: float
    time_label: str
    column: str | None  # the name of the grouping column
    risks: tuple[Risk, ...]
    contrasts: tuple[AbsoluteContrast, ...]

    text_module = "descriptives"


def estimate_absolute_effects(
    table: SurvivalTable,
    masks: Mapping[str, np.ndarray],
    horizon: float,
    time_label: str,
    *,
    column: str | None,
    are_arms: bool,
) -> AbsoluteEffects:
    """Estimate the risks by `horizon` in each group, given a row mask for each group's name.

    If `are_arms`, the first group is the control and every other group is contrasted with it.
    """
    causes = _get_cause_names(table)
    group_incidences = dict(
        zip(masks, estimate_incidences(table, [*masks.values()], [*causes]), strict=True)
    )
    for name, mask in masks.items():
        last_time = table.time[mask].max()
        if (
            horizon > last_time * (1 + TIE_TOLERANCE)
            and group_incidences[name][0].event_free.min(initial=1) > 0
        ):
            raise InputError(
                f"--horizon {horizon:g} is beyond the follow-up of '{name}',"
                f" which is {last_time:g}."
            )
    risks = []
    for name, cause_incidences in group_incidences.items():
        for cause, incidence in zip(causes, cause_incidences, strict=True):
            estimate, se = incidence.estimate_risk(horizon)
            limits = compute_risk_limits(
                np.array(estimate), np.array(se), competing=len(causes) > 1
            )
            lower, upper = limits.tolist()
            risks.append(Risk(name, causes[cause], cause != EVENT, estimate, se, lower, upper))
    control, *others = group_incidences
    contrasts = tuple(
        _compute_contrast(
            name, control, group_incidences[name][0], group_incidences[control][0], horizon
        )
        for name in (others if are_arms else ())
    )
    return AbsoluteEffects(horizon, time_label, column, tuple(risks), contrasts)


def _get_cause_names(table: SurvivalTable) -> dict[int, str]:
    """Map each cause's code to its label in the table, with the event of interest first."""
    events = [value.name for value in table.labels.outcomes if value.cause == EVENT]
    competing = dict(list(enumerate(table.labels.causes))[EVENT + 1 :])
    return {EVENT: ", ".join(events) or "event", **competing}


def _compute_contrast(
    name: str, control_name: str, treated: Incidence, control: Incidence, horizon: float
) -> AbsoluteContrast:
    risks, risk_errors = zip(
        treated.estimate_risk(horizon), control.estimate_risk(horizon), strict=True
    )
    time_lost, time_lost_errors = zip(
        treated.estimate_time_lost(horizon), control.estimate_time_lost(horizon), strict=True
    )
    risk_difference, risk_se = risks[0] - risks[1], math.hypot(*risk_errors)
    rmst_difference, rmst_se = time_lost[1] - time_lost[0], math.hypot(*time_lost_errors)
    return AbsoluteContrast(
        treated=name,
        control=control_name,
        horizon=horizon,
        risk_treated=risks[0],
        risk_control=risks[1],
        risk_difference=risk_difference,
        risk_se=risk_se,
        risk_lower=risk_difference - Z_95 * risk_se,
        risk_upper=risk_difference + Z_95 * risk_se,
        nnt=_invert_risk_difference(abs(risk_difference)),
        nnt_lower=_invert_risk_difference(abs(risk_difference) + Z_95 * risk_se),
        nnt_upper=_invert_risk_difference(abs(risk_difference) - Z_95 * risk_se),
        rmst_treated=horizon - time_lost[0],
        rmst_control=horizon - time_lost[1],
        rmst_difference=rmst_difference,
        rmst_se=rmst_se,
        rmst_lower=rmst_difference - Z_95 * rmst_se,
        rmst_upper=rmst_difference + Z_95 * rmst_se,
    )


def _invert_risk_difference(value: float) -> float:
    return 1 / value if value > 1e-12 else math.inf
