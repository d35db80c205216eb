"""Tables of the absolute effects at a horizon."""

import math

from bfcox.base.formats import (
    TextTable,
    format_estimate,
    format_level_names,
    format_number,
    format_with_interval,
)
from bfcox.cox.classical.absolute import AbsoluteContrast, AbsoluteEffects


def tabulate_absolute_effects(effects: AbsoluteEffects) -> list[TextTable]:
    """The table of risks, followed by one table for each contrast."""
    has_competing = any(risk.competing for risk in effects.risks)
    contrast_tables = [
        _tabulate_contrast(contrast, effects.column, has_competing)
        for contrast in effects.contrasts
    ]
    return [_tabulate_risks(effects), *contrast_tables]


def _tabulate_risks(effects: AbsoluteEffects) -> TextTable:
    heading = f"By {effects.time_label} = {format_number(effects.horizon)}"
    rows = [
        [
            *format_level_names(effects.column, risk.arm),
            f"{risk.cause} (competing)" if risk.competing else risk.cause,
            format_with_interval(risk.estimate, risk.lower, risk.upper, ".3f"),
        ]
        for risk in effects.risks
    ]
    return TextTable([heading, "outcome", "risk (95% CI)"], rows)


def _tabulate_contrast(
    contrast: AbsoluteContrast, column: str | None, has_competing: bool
) -> TextTable:
    heading = " minus ".join(format_level_names(column, contrast.treated, contrast.control))
    risk = format_with_interval(
        contrast.risk_difference, contrast.risk_lower, contrast.risk_upper, ".3f"
    )
    direction = "fewer" if contrast.risk_difference <= 0 else "more"
    mean_label = "Time not lost to the event" if has_competing else "Restricted mean survival"
    means = f"{format_number(contrast.rmst_treated)} against {format_number(contrast.rmst_control)}"
    rows = [
        ["Risk of the event", risk],
        [f"Number needed to treat, for one event {direction}", _format_nnt(contrast)],
        [
            f"{mean_label}, {means}",
            format_estimate(contrast.rmst_difference, contrast.rmst_lower, contrast.rmst_upper),
        ],
    ]
    return TextTable([heading, "estimate (95% CI)"], rows)


def _format_nnt(contrast: AbsoluteContrast) -> str:
    if math.isinf(contrast.nnt):
        return "none: the risks are equal"
    if math.isinf(contrast.nnt_upper):
        lower = format_number(contrast.nnt_lower, "#.3g")
        return f"{format_number(contrast.nnt, '#.3g')} ({lower} to no effect or the opposite)"
    return format_estimate(contrast.nnt, contrast.nnt_lower, contrast.nnt_upper)
