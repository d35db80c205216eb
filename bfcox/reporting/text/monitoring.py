"""The text of a `Monitoring` result."""

import math

from bfcox.base import formats
from bfcox.base.errors import format_list
from bfcox.base.formats import format_count, format_table
from bfcox.base.presentation import register_formatter
from bfcox.base.results import ALL_ROWS_HINT
from bfcox.monitoring.looks import Look
from bfcox.monitoring.results import IndeterminateLookNote, Monitoring
from bfcox.reporting.tables.boundaries import build_boundary_table
from bfcox.reporting.tables.looks import (
    build_decision_table,
    build_look_table,
    format_look_date,
    select_printed_looks,
)
from bfcox.reporting.text.evidence import list_laplace_notes
from bfcox.reporting.text.verdict import format_direction
from bfcox.sequential.prior_transfer import is_prior_independent
from bfcox.sequential.spec import build_harm_hypotheses
from bfcox.sequential.stopping import INCONCLUSIVE

_MAX_WEAK_BAYES_FACTOR = 3.0
_REPLAY_WARNING = (
    "This is a replay, not an interim analysis: patients are added one by one with their complete"
    " follow-up. Give --enrolled for looks in calendar time."
)


@register_formatter(Look)
def format_look(look: Look) -> str:
    return (
        f"look {look.number:,}, {format_look_time(look)}, at {format_count(look.events, 'event')}"
    )


def format_look_time(look: Look) -> str:
    """As in "on 1989-05-17", "at time 12.5" or, in a replay, "after 20 patients"."""
    if look.date is None:
        return f"after {format_count(look.n, 'patient')}"
    preposition = "at time" if isinstance(look.date, float) else "on"
    return f"{preposition} {format_look_date(look)}"


@register_formatter(IndeterminateLookNote)
def format_indeterminate_look(note: IndeterminateLookNote) -> str:
    return f"Look {note.number} is too close to a threshold to call: within its numerical error."


@register_formatter(Monitoring, "headline")
def format_headline(result: Monitoring) -> str:
    if not result.looks:
        if result.mode == "log":  # a planned look may be due without having been logged
            return "Continue: no look has been logged."
        return "Continue: no planned look has been reached."
    look, hypotheses = result.deciding_look, result.hypotheses
    if result.decision == "harm" and look.log_bf_harm is not None:
        return (
            f"Stop for harm ({build_harm_hypotheses(hypotheses).h1_text}): its Bayes factor is"
            f" {formats.format_ratio(look.log_bf_harm)} at {look}."
        )
    evidence = _format_evidence(result, look)
    if is_futility_stop(result):
        return f"Stop for futility: {evidence}"
    if result.stopped_at:
        region = hypotheses.h1_text if result.decision == "H1" else hypotheses.h0_text
        return f"Stop for {result.decision} ({region}): {evidence}"
    if result.decision == INCONCLUSIVE:
        end = "the maximum number of events" if result.at_maximum else "the final look"
        return f"Inconclusive at {end}: {evidence}"
    if look.kind == "safety":
        return f"Continue: the safety look shows no harm past its threshold. {evidence}"
    if result.rule.has_alpha_spending and look.events >= (result.rule.target_events or math.inf):
        return (
            "Continue only for harm or futility: the events expected in all have been reached and"
            f" alpha is spent, so no later look can stop for H1. {evidence}"
        )
    return f"Continue: no threshold is passed. {evidence}"


def is_futility_stop(result: Monitoring) -> bool:
    """Whether a stop for H0 says only that success is unlikely, and not that H0 is supported."""
    if result.decision != "H0" or not result.stopped_at:
        return False
    is_weak = result.stopped_at.log_bf10 > -math.log(_MAX_WEAK_BAYES_FACTOR)
    return bool(result.rule.futility) or is_weak


def _format_evidence(result: Monitoring, look: Look) -> str:
    # A log's analysis is of its latest look, which may come after the stop.
    is_analysed = result.mode != "log" or look.number == len(result.looks)
    direction = format_direction(result.analysis) if result.analysis and is_analysed else ""
    evidence = f"BF10 = {formats.format_ratio(look.log_bf10)}"
    if result.rule.needs_e_value and look.log_e is not None:
        evidence += f" and E = {formats.format_ratio(look.log_e)}"
    return f"{evidence} at {look}. {direction}".rstrip()


@register_formatter(Monitoring)
def format_monitoring(result: Monitoring) -> str:
    blocks = [f"{result.headline}\nRule: {result.rule}.\n{result.error_control}"]
    if result.looks:
        blocks += [_format_looks(result), _format_boundaries(result)]
    if len(result.trajectories) > 1:
        blocks.append(format_table(*build_decision_table(result.trajectories)))
    if result.analysis:
        look = result.looks[-1] if result.mode == "log" else result.deciding_look
        blocks.append(f"At look {look.number:,}, {format_look_time(look)}: {result.analysis}")
    if result.adjusted:
        blocks.append(f"Allowing for the looks: {result.adjusted}.")
    blocks.append("\n".join(list_monitoring_notes(result)))
    return "\n\n".join(filter(None, blocks))


def _format_looks(result: Monitoring) -> str:
    header, rows = build_look_table(result)
    text = format_table(header, rows)
    if len(rows) < len(result.looks):
        text += f"\n({len(rows)} of {len(result.looks):,} looks; {ALL_ROWS_HINT})"
    return text


def _format_boundaries(result: Monitoring) -> str:
    """The boundaries of the printed looks; empty if the thresholds are constant."""
    if result.rule.is_constant or not result.boundaries:
        return ""
    numbers = [look.number for look in select_printed_looks(result)]
    boundaries = [result.boundaries[number - 1] for number in numbers]
    header, rows = build_boundary_table(boundaries, numbers)
    if not rows:
        return ""
    allocation = f"{result.rule.z_scale.treated_fraction:.0%} of the patients treated"
    return f"Boundaries, for {allocation}:\n{format_table(header, rows)}"


def list_monitoring_notes(result: Monitoring) -> list[str]:
    """The notes that follow from the result's fields, and then its own `notes`."""
    notes = [_REPLAY_WARNING] if result.mode == "replay" else []
    if result.not_reached:
        looks = [
            f"{look:,} events" if isinstance(look, int) else look for look in result.not_reached
        ]
        state = "Planned" if result.mode == "log" and not result.looks else "Not reached"
        notes.append(f"{state}: {format_list(looks)}.")
    if result.overruled:
        notes.append(f"The stop for H0 at look {format_list(result.overruled)} was overruled.")
    if _stops_on_weak_evidence(result):
        notes.append("The boundary is crossed, but as evidence for H1 this BF10 is weak.")
    if is_futility_stop(result):
        notes.append("Futility means that success is unlikely. It does not show that H0 is true.")
    if result.rule.nominal_alpha and len(result.trajectories) > 1:
        notes.append(_format_prior_note(result))
    if efficiencies := {look.efficiency for look in result.rule.boundaries[-1:]} - {1}:
        notes.append(
            f"This analysis has {efficiencies.pop():.0%} of the information of two plain groups in"
            " the planned ratio. Solved thresholds and intervals allow for that."
        )
    notes += list_laplace_notes([look.method for look in result.looks], "looks")
    return [*notes, *result.notes]


def _format_prior_note(result: Monitoring) -> str:
    if not result.rule.has_formula:
        return "The design's simulation holds alpha under the first prior only."
    if is_prior_independent(result.rule):
        return (
            "Each prior has thresholds of its own, which amount to the same z. So a stop for H1"
            " does not depend on the prior; the strength of the evidence does."
        )
    return "Each prior has thresholds of its own, solved for the same alpha."


def _stops_on_weak_evidence(result: Monitoring) -> bool:
    """A threshold that is solved for an error rate can be close to BF10 = 1."""
    if result.rule.is_constant or not result.stopped_at or result.decision != "H1":
        return False
    return result.stopped_at.log_bf10 < math.log(_MAX_WEAK_BAYES_FACTOR)
