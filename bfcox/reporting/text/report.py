"""The text of `Report`, and the sentences that open its pages."""

from bfcox.base import formats
from bfcox.base.errors import escape_unprintable, format_list
from bfcox.base.formats import format_count
from bfcox.base.presentation import register_formatter
from bfcox.committee.closed_report import ComparisonSection
from bfcox.committee.notes import ForecastWithheld, HorizonNotReached, SparseLooks
from bfcox.committee.open_report import Endpoint, PooledSection
from bfcox.committee.results import Report, TotalErrorControl
from bfcox.evidence.hypotheses import Hypotheses
from bfcox.evidence.results import Arm, BayesFactor
from bfcox.monitoring.results import Monitoring
from bfcox.reporting.text.bayes_factor import (
    format_comparison,
    format_posterior_caveat,
)
from bfcox.reporting.text.monitoring import format_look_time
from bfcox.reporting.text.prediction import format_forecast_sentences
from bfcox.reporting.text.thresholds import format_conclusion_label, format_evidence
from bfcox.reporting.text.verdict import format_direction


@register_formatter(Report)
def format_report(report: Report) -> str:
    lines = [f"{comparison.name}: {comparison.headline}" for comparison in report.comparisons]
    error_control = [str(report.error_control)] if report.error_control else []
    lines = [*(lines or [report.headline]), *error_control, f"Rows: {report.flow}."]
    if report.output:
        lines.append(f"The report is in {report.output}.")
    return "\n".join(lines)


@register_formatter(TotalErrorControl, "reason")
def format_total_reason(total: TotalErrorControl) -> str:
    names = [part.name for part in total.comparisons if part.error_control.alpha is None]
    if names:
        return f"None is assured for {format_list(names)}."
    rates = (f"{part.error_control.alpha:.3g} for {part.name}" for part in total.comparisons)
    return f"It is the sum over the comparisons: {', '.join(rates)}."


@register_formatter(TotalErrorControl)
def format_total_error_control(total: TotalErrorControl) -> str:
    rate = "not assured" if total.alpha is None else f"at most {total.alpha:.3g}"
    return f"Type I error of all the comparisons together: {rate}. {total.reason}"


def format_error_claim(section: ComparisonSection) -> str:
    """What page 1 and the Methods paragraph say about the type I error."""
    if not section.final_reason:
        return str(section.error_control)
    reason = escape_unprintable(section.final_reason)
    return f'{section.error_control} The trial was declared ended. Reason given: "{reason}".'


def format_open_headline(section: PooledSection) -> str:
    progress = section.progress
    counts = (
        f"{format_count(progress.patients, 'patient')}, {format_count(progress.events, 'event')}."
    )
    return " ".join([counts, *format_forecast_sentences(progress.forecast)])


def format_closed_headline(section: ComparisonSection) -> str:
    if section.monitoring and section.monitoring.mode != "replay":
        return section.monitoring.headline
    assert section.findings
    analysis, outcome = section.findings.analysis, "No threshold is passed"
    if section.decision == "inconclusive":
        outcome = "Inconclusive at the final look"
    elif section.decision != "continue":
        label = format_conclusion_label(section.decision, section.findings.sensitivity.thresholds)
        outcome = f"The threshold for {label} is passed"
    log_e = section.findings.sensitivity.chosen.log_e
    evidence = f"{format_evidence(analysis.log_bf10, log_e)} on all the data."
    return f"{outcome}: {evidence} {format_direction(analysis)}".rstrip()


def format_boundary_status(
    decision: str, hypotheses: Hypotheses, monitoring: Monitoring | None
) -> str:
    """State which boundary was crossed and, unless the looks are a replay, at which look."""
    if decision == "continue":
        if monitoring and monitoring.overruled:
            return "No boundary is crossed now. The futility boundary was crossed, and overruled."
        return "No boundary has been crossed."
    if decision == "inconclusive":
        return "The trial has ended without crossing a boundary."
    look = monitoring.stopped_at if monitoring and monitoring.mode != "replay" else None
    when = f" at look {look.number}, {format_look_time(look)}" if look else ""
    return f"The {_format_boundary_name(decision, hypotheses)} was crossed{when}."


def _format_boundary_name(decision: str, hypotheses: Hypotheses) -> str:
    if decision == "harm":
        return "boundary for harm"
    if decision == "H0":
        return "futility boundary"
    if hypotheses.is_two_sided:
        return "boundary for a difference between the arms"
    if len(hypotheses.h0) == 2:
        return "boundary for equivalence"
    if any(lower < 0 < upper for lower, upper in hypotheses.h1):
        return "boundary for non-inferiority"
    return "efficacy boundary"


def list_key_facts(analysis: BayesFactor) -> list[tuple[str, str]]:
    """The (label, text) pairs of the summary on the closed report's first page."""
    kind = "Cause-specific hazard ratio" if analysis.competing else "Hazard ratio"
    arms = [_format_arm(arm) for arm in (analysis.treated, analysis.control) if arm]
    estimate = str(analysis.cox or "cannot be estimated yet")
    if analysis.cox and "covariates" in analysis.adjustment:
        estimate += ", adjusted for the covariates"
    if analysis.cox and "frailty" in analysis.adjustment:
        estimate += ", without the frailty"
    e_value = []
    if analysis.hypotheses.point_null is None:
        e_value = [("E-value at the margin", formats.format_ratio(analysis.log_e))]
    harm = []
    if analysis.log_bf_harm is not None and analysis.log_bf_harm > 0:
        harm = [("Bayes factor for harm", formats.format_ratio(analysis.log_bf_harm))]
    return [
        (f"{kind}, {format_comparison(analysis)}", estimate),
        (f"With the prior{format_posterior_caveat(analysis)}", str(analysis.posterior)),
        (
            f"Bayes factor for {analysis.hypotheses.h1_text}",
            formats.format_ratio(analysis.log_bf10),
        ),
        *e_value,
        *harm,
        ("Events", "; ".join(arms)),
    ]


def _format_arm(arm: Arm) -> str:
    return f"{arm.name}: {arm.events:,} in {format_count(arm.n or 0, 'patient')}"


@register_formatter(Endpoint)
def format_endpoint(endpoint: Endpoint) -> str:
    outcome = endpoint.column
    if endpoint.event_values:
        outcome += f" = {format_list(endpoint.event_values)}"
    conditions = [f"{column} = {format_list(values)}" for column, values in endpoint.conditions]
    return f"{outcome}, where {' and '.join(conditions)}" if conditions else outcome


@register_formatter(SparseLooks)
def format_sparse_looks(note: SparseLooks) -> str:
    return (
        f"No looks were planned, so the trial is looked at after every {note.every:,} events."
        " `monitor` looks after each one, and so may stop sooner."
    )


@register_formatter(HorizonNotReached)
def format_horizon_not_reached(note: HorizonNotReached) -> str:
    horizon = f"{note.horizon:g} {note.time_unit or ''}".rstrip()
    return f"Follow-up has not yet reached the horizon of {horizon} in both arms."


@register_formatter(ForecastWithheld)
def format_forecast_withheld(note: ForecastWithheld) -> str:
    return "The looks go by counts that would unblind, so their dates are not forecast here."
