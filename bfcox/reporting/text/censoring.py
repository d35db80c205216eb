"""The text of the sensitivity analysis for patients lost to follow-up."""

from bfcox.base import formats
from bfcox.base.errors import escape_unprintable, format_list
from bfcox.base.formats import format_count
from bfcox.base.presentation import register_formatter
from bfcox.monitoring.single_cut import CutLook
from bfcox.reporting.tables.sensitivity import tabulate_censoring
from bfcox.reporting.text.section import Section
from bfcox.reporting.text.thresholds import format_conclusion, format_evidence
from bfcox.robustness.censoring.results import (
    Censoring,
    CompetingEventsNotImputed,
    CoxImputation,
    LossCondition,
    LossDefinition,
    LostArm,
    NoImputableEvent,
)


@register_formatter(Censoring)
def format_censoring(result: Censoring) -> str:
    return str(build_censoring_section(result))


def build_censoring_section(result: Censoring) -> Section:
    counts = "; ".join(f"{arm.name}, {arm.lost:,} of {arm.censored:,}" for arm in result.arms)
    notes = [f"Lost, of the censored patients: {counts}.", *result.notes]
    if result.has_scenarios:
        notes.append(
            "One arm is varied at a time. Errors are Monte Carlo standard errors, from"
            f" {result.imputations:,} imputations with seed {result.seed}."
        )
    title = "Patients lost to follow-up"
    return Section(result, title, result.headline, tabulate_censoring(result), notes)


@register_formatter(Censoring, "headline")
def format_headline(result: Censoring) -> str:
    if not any(arm.lost for arm in result.arms):
        return "No patient counts as lost to follow-up."
    evidence, look = format_evidence(result.log_bf10, result.log_e), result.thresholds
    if result.conclusion is None:
        return f"{evidence}. The thresholds were solved for another shape, and do not apply."
    summary = f"With {evidence}, the evidence is {format_conclusion(result.conclusion, look)}."
    return " ".join([summary, *(_format_arm(arm, look) for arm in result.arms)])


def _format_arm(arm: LostArm, look: CutLook) -> str:
    if not arm.lost:
        return f"No {arm.role} patient was lost."
    patients = f"the {format_count(arm.lost, f'{arm.role} patient')} lost"
    if not arm.scenarios:
        return f"The hazard ratio has no finite estimate, so {patients} cannot be imputed."
    if not arm.tipping_points:
        return f"The conclusion holds whatever the hazard of {patients}."
    first, *others = (
        f"{format_conclusion(point.becomes, look)} at {point.factor:.3g}"
        f" (+- {formats.format_number(point.error, '.2g')})"
        for point in arm.tipping_points
    )
    changes = ", and ".join([f"{first} times that of like patients who stayed", *others])
    return f"As the hazard of {patients} changes, the evidence becomes {changes}."


@register_formatter(LossDefinition)
def format_loss_definition(note: LossDefinition) -> str:
    unit = note.time_unit or "units of follow-up"
    limits, criteria = [], []
    if note.end_date is not None:
        limits.append(f"the {'cutoff' if note.has_cutoff else 'end of the data'} ({note.end_date})")
        gap = f"more than {note.lost_after:g} {unit} " if note.lost_after else ""
        criteria.append(f"{gap}before {limits[-1]}")
    if note.planned_follow_up:
        limits.append(f"the planned {note.planned_follow_up:g} {unit}")
        criteria.append(f"before {limits[-1]}")
    if note.conditions:
        criteria = [f"with {' or '.join(map(_format_condition, note.conditions))}"]
    limit = " or ".join(limits) or "the last event in the data"
    if len(limits) > 1:
        limit += ", whichever is first"
    return f"Lost means censored {' and '.join(criteria)}. Follow-up is imputed up to {limit}."


def _format_condition(condition: LossCondition) -> str:
    absent = [
        f"{escape_unprintable(value)} (which no row holds)" for value in condition.absent_values
    ]
    others = f" (not {format_list(condition.other_values)})" if condition.other_values else ""
    return f"{condition.column} = {format_list([*condition.values, *absent], 12)}{others}"


@register_formatter(CoxImputation)
def format_cox_imputation(note: CoxImputation) -> str:
    return "The imputations come from Cox's model, with no frailty."


@register_formatter(CompetingEventsNotImputed)
def format_competing_events(note: CompetingEventsNotImputed) -> str:
    return "No competing event is imputed, and a patient who had one is not lost."


@register_formatter(NoImputableEvent)
def format_no_imputable_event(note: NoImputableEvent) -> str:
    scope = " in their stratum" if note.is_stratified else ""
    return (
        f"For {format_count(note.patient_count, 'lost patient')} no event can be imputed, as none"
        f" was seen{scope} in the follow-up that they missed."
    )
