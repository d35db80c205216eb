"""The text of a subgroup analysis."""

import math

from bfcox.base import formats
from bfcox.base.errors import format_list
from bfcox.base.formats import format_count
from bfcox.base.presentation import register_formatter
from bfcox.reporting.tables.sensitivity import tabulate_subgroups
from bfcox.reporting.text.evidence import (
    format_grade,
)
from bfcox.reporting.text.section import Section
from bfcox.robustness.subgroups.results import (
    EventlessLevels,
    ImpreciseInteraction,
    MissingLevel,
    SingleArmLevels,
    Subgroup,
    Subgroups,
    TooFewLevels,
)

_MIN_INFORMATIVE_LOG_BF = math.log(3)
_NO_ESTIMATE = "BF10 is 1, and there is no estimate."


@register_formatter(Subgroups)
def format_subgroups(result: Subgroups) -> str:
    return str(build_subgroups_section(result))


def build_subgroups_section(result: Subgroups) -> Section:
    notes = []
    for subgroup in result.columns:
        notes += [_format_interaction(subgroup), *subgroup.notes]
    notes += [
        *result.notes,
        f"Counts are events/patients, and intervals are {100 * result.level:g}%. A shrunk HR also"
        f" draws on the other levels, with {result.heterogeneity} on the SD between them.",
    ]
    return Section(result, "Subgroups", result.headline, tabulate_subgroups(result), notes)


@register_formatter(Subgroups, "headline")
def format_headline(result: Subgroups) -> str:
    log_bfs = {
        subgroup.column: subgroup.log_bf_interaction
        for subgroup in result.columns
        if subgroup.log_bf_interaction is not None
    }
    if not log_bfs:
        return "No Bayes factor for an interaction could be computed."
    column = max(log_bfs, key=log_bfs.__getitem__)
    largest = log_bfs[column]
    text = f"The Bayes factor for an interaction with {column} is {formats.format_ratio(largest)}"
    if len(log_bfs) > 1:
        text += f", the largest of {len(log_bfs)}"
    if abs(largest) < _MIN_INFORMATIVE_LOG_BF:
        return f"{text}: too near 1 to tell whether the effect differs."
    claim = "differs between its levels" if largest > 0 else "is the same in its levels"
    return f"{text}: {format_grade(largest)} evidence that the effect {claim}."


def format_interaction_bayes_factor(subgroup: Subgroup) -> str:
    log_bf, error = subgroup.log_bf_interaction, subgroup.log_bf_interaction_error
    text = "not computed" if log_bf is None else formats.format_ratio(log_bf)
    return f"{text} (+- {error:.3f} in its log)" if error and error >= 0.001 else text


def _format_interaction(subgroup: Subgroup) -> str:
    tests = {
        "with a baseline for each level": subgroup.stratified_test,
        "with one baseline": subgroup.interaction_model and subgroup.interaction_model.test,
    }
    p_values = ", ".join(
        f"p {formats.format_p_value(test.p, '= ')} {model}" for model, test in tests.items() if test
    )
    bayes_factor = format_interaction_bayes_factor(subgroup)
    text = f"Interaction with {subgroup.column}: Bayes factor {bayes_factor}"
    return f"{text}; likelihood ratio {p_values}." if p_values else f"{text}."


@register_formatter(SingleArmLevels)
def format_single_arm_levels(note: SingleArmLevels) -> str:
    levels = format_list(note.levels, 12)
    return f"Where {note.column} is {levels}, there is one arm only: {_NO_ESTIMATE}"


@register_formatter(EventlessLevels)
def format_eventless_levels(note: EventlessLevels) -> str:
    return (
        f"Where {note.column} is {format_list(note.levels, 12)}, there is no event: {_NO_ESTIMATE}"
    )


@register_formatter(MissingLevel)
def format_missing_level(note: MissingLevel) -> str:
    return (
        f"{note.column} is missing for {format_count(note.patient_count, 'patient')} with"
        f" {format_count(note.event_count, 'event')}, who are in none of its levels."
    )


@register_formatter(ImpreciseInteraction)
def format_imprecise_interaction(note: ImpreciseInteraction) -> str:
    return (
        f"The levels of {note.column} have too few events for this model to give the interaction"
        " or shrunk estimates. Merge levels, or adjust for less."
    )


@register_formatter(TooFewLevels)
def format_too_few_levels(note: TooFewLevels) -> str:
    return f"{note.column} has fewer than two levels in which the arms can be compared."
