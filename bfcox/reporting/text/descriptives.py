"""Text of a `Description` and its parts: curves, absolute effects and the Cox model."""

import math

from bfcox.base.errors import format_list
from bfcox.base.formats import (
    format_estimate,
    format_number,
    format_p_value,
    format_survival,
    format_table,
    format_with_interval,
)
from bfcox.base.presentation import register_formatter
from bfcox.cox.classical.absolute import AbsoluteEffects
from bfcox.cox.classical.description import (
    AbsorbedCovariatesNote,
    CauseSpecificNote,
    Description,
    NoMaximumNote,
    UnadjustedRisksNote,
)
from bfcox.cox.classical.kaplan_meier import KaplanMeier
from bfcox.cox.classical.proportionality import ProportionalHazards
from bfcox.cox.classical.regression import CoxRegression
from bfcox.cox.classical.regressors import ReferenceLevelsNote
from bfcox.reporting.tables.descriptives import tabulate_absolute_effects


@register_formatter(Description)
def format_description(result: Description) -> str:
    notes = [f"Rows: {result.flow}.", *result.notes]
    if not math.isnan(result.median_follow_up):
        median = format_number(result.median_follow_up)
        notes.insert(0, f"Median follow-up (reverse Kaplan-Meier): {median}.")
    sections = [result.kaplan_meier, result.at_horizon, result.cox, "\n".join(notes)]
    return "\n\n".join(str(section) for section in sections if section)


@register_formatter(KaplanMeier)
def format_kaplan_meier(result: KaplanMeier) -> str:
    sections = [_format_medians(result), _format_curve_points(result), format_log_rank_test(result)]
    return "\n\n".join(filter(None, sections))


def get_curve_quantity(result: KaplanMeier) -> str:
    return "cumulative incidence" if result.competing else "survival"


def format_log_rank_test(result: KaplanMeier) -> str:
    """Empty if there is no test, or if it has no degrees of freedom."""
    test = result.log_rank
    if test is None or not test.df:
        return ""
    strata = f", stratified by {', '.join(result.strata)}" if result.strata else ""
    name = "Cause-specific log-rank" if result.competing else "Log-rank"
    return (
        f"{name} test{strata}: chi-square {test.chi_square:.2f} on {test.df} df,"
        f" p {format_p_value(test.p, '= ')}"
    )


def _format_medians(result: KaplanMeier) -> str:
    estimator = "Aalen-Johansen" if result.competing else "Kaplan-Meier"
    rows = [
        [
            curve.name,
            curve.n,
            curve.events,
            format_with_interval(curve.median, curve.median_lower, curve.median_upper),
        ]
        for curve in result.curves
    ]
    return format_table([estimator, "patients", "events", "median (95% CI)"], rows)


def _format_curve_points(result: KaplanMeier) -> str:
    rows = []
    for curve in result.curves:
        points = curve.at_times
        columns = points.time, points.at_risk, *result.get_display_values(points)
        for index, (time, at_risk, *values) in enumerate(zip(*columns, strict=True)):
            name = curve.name if index == 0 else ""
            rows.append([name, format_number(time), at_risk, format_survival(*values)])
    header = ["", result.time_label, "at risk", f"{get_curve_quantity(result)} (95% CI)"]
    return format_table(header, rows)


@register_formatter(AbsoluteEffects)
def format_absolute_effects(effects: AbsoluteEffects) -> str:
    tables = tabulate_absolute_effects(effects)
    return "\n\n".join(format_table(header, rows) for header, rows in tables)


@register_formatter(CoxRegression)
def format_cox_regression(result: CoxRegression) -> str:
    estimates = format_table(
        [f"Cox model ({result.ties.title()} ties)", "log HR", "SE", "z", "p", "HR (95% CI)"],
        [
            [
                name,
                format_number(coefficient.estimate, "#.4g"),
                format_number(coefficient.se, "#.4g"),
                f"{coefficient.z:.3f}",
                format_p_value(coefficient.p),
                format_estimate(coefficient.hr, coefficient.lower, coefficient.upper),
            ]
            for name, coefficient in result.coefficients.items()
        ],
    )
    test, concordance = result.likelihood_ratio, result.concordance
    summary = (
        f"Likelihood ratio: chi-square {test.chi_square:.2f} on {test.df} df,"
        f" p {format_p_value(test.p, '= ')}."
        f" Harrell's C: {concordance.c_index:.3f} (SE {concordance.se:.3f})"
    )
    check = result.proportional_hazards or "The events are too few to test proportional hazards."
    return f"{estimates}\n{summary}\n\n{check}"


@register_formatter(ProportionalHazards)
def format_proportional_hazards(result: ProportionalHazards) -> str:
    rows = [
        [name, f"{test.chi_square:.2f}", test.df, format_p_value(test.p)]
        for name, test in result.named_tests
    ]
    return format_table(["Proportional hazards", "chi-square", "df", "p"], rows)


@register_formatter(ReferenceLevelsNote)
def format_reference_levels(note: ReferenceLevelsNote) -> str:
    comparisons = [f"{name}: over {level}" for name, level in note.references]
    if note.arm:
        column, treated, control = note.arm
        comparisons.insert(0, f"{column}: {treated} over {control}")
    return f"Hazard ratios of {'; '.join(comparisons)}."


@register_formatter(CauseSpecificNote)
def format_cause_specific(note: CauseSpecificNote) -> str:
    return "The Cox model is cause-specific: it censors the competing events."


@register_formatter(UnadjustedRisksNote)
def format_unadjusted_risks(note: UnadjustedRisksNote) -> str:
    return "The risks and restricted means are not adjusted for strata or covariates."


@register_formatter(AbsorbedCovariatesNote)
def format_absorbed_covariates(note: AbsorbedCovariatesNote) -> str:
    return f"Not estimable, being constant within each stratum: {format_list(note.names)}."


@register_formatter(NoMaximumNote)
def format_no_maximum(note: NoMaximumNote) -> str:
    return (
        "The maximum-likelihood hazard ratios do not exist: a group has no events, or a"
        " column orders the events perfectly or is constant within the strata."
        " `bfcox fit` estimates them with a prior."
    )
