"""Text of a `Flow`, and of the notes on how a table was read."""

from collections.abc import Sequence
from itertools import groupby

from bfcox.base.errors import format_list
from bfcox.base.formats import format_count
from bfcox.base.presentation import register_formatter
from bfcox.data import notes
from bfcox.data.flow import Flow, LeftOut, Outcome

_ROLE_TEXTS = {"event": "event", "censored": "censored", "competing": "competing, so censored"}
_MAX_LISTED_VALUES = 8


@register_formatter(Flow)
def format_flow(flow: Flow) -> str:
    parts = [f"{flow.rows:,} read, {flow.analysed:,} analysed"]
    if flow.left_out:
        by_column = groupby(flow.left_out, key=lambda entry: entry.column)
        reasons = [_format_reasons(list(entries)) for _, entries in by_column]
        parts.append(f"Left out: {'; '.join(reasons)}")
    roles = []
    for role, text in _ROLE_TEXTS.items():
        values = [_format_outcome(outcome) for outcome in flow.outcomes if outcome.role == role]
        if values:
            roles.append(f"{text}: {format_list(values, _MAX_LISTED_VALUES)}")
    if roles:
        parts.append(f"Read as {'; '.join(roles)}")
    return ". ".join(parts)


def _format_reasons(entries: Sequence[LeftOut]) -> str:
    """List the exclusions of one column, pooling those beyond the first few."""
    texts = [f"{entry.reason} ({entry.rows:,})" for entry in entries[:_MAX_LISTED_VALUES]]
    if unlisted_rows := sum(entry.rows for entry in entries[_MAX_LISTED_VALUES:]):
        texts.append(f"other values of {entries[0].column} ({unlisted_rows:,})")
    return "; ".join(texts)


def _format_outcome(outcome: Outcome) -> str:
    value = "still followed" if outcome.value is None else outcome.value
    return f"{value} ({format_count(outcome.rows, 'row')})"


@register_formatter(notes.UnselectedValue)
def format_unselected_value(note: notes.UnselectedValue) -> str:
    if note.value is None:
        return f"other values of {note.column}"
    return f"{note.column} = {note.value}"


@register_formatter(notes.MissingValue)
def format_missing_value(note: notes.MissingValue) -> str:
    return f"missing {note.column}"


@register_formatter(notes.BlankFlag)
def format_blank_flag(note: notes.BlankFlag) -> str:
    return f"{note.column} is blank"


@register_formatter(notes.SummaryRow)
def format_summary_row(note: notes.SummaryRow) -> str:
    return "no patient, but totals or units"


@register_formatter(notes.EmptyInterval)
def format_empty_interval(note: notes.EmptyInterval) -> str:
    return "censored in an empty interval"


@register_formatter(notes.NotYetReached)
def format_not_yet_reached(note: notes.NotYetReached) -> str:
    return "not yet reached"


@register_formatter(notes.AfterCutoff)
def format_after_cutoff(note: notes.AfterCutoff) -> str:
    if note.has_delayed_entry:
        return f"not at risk by {note.cutoff}"
    return f"enrolled after {note.cutoff}"


@register_formatter(notes.DataCutoff)
def format_data_cutoff(note: notes.DataCutoff) -> str:
    return f"Data as known on {note.cutoff}."


@register_formatter(notes.SingletonStrata)
def format_singleton_strata(note: notes.SingletonStrata) -> str:
    return f"Strata of one row, which add nothing: {format_list(note.names, 4)}."


@register_formatter(notes.NumericEnrolment)
def format_numeric_enrolment(note: notes.NumericEnrolment) -> str:
    unit = note.unit or "the same unit"
    reading = "as days" if note.is_day_numbers else f"in {unit}, like follow-up"
    return f"'{note.column}' holds numbers, read {reading}."


@register_formatter(notes.FirstDayIsOne)
def format_first_day(note: notes.FirstDayIsOne) -> str:
    return "AVAL counts the day of enrolment as day 1."
