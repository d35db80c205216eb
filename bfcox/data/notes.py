"""Typed notes on how a table was read, and the reasons for which rows are excluded."""

from dataclasses import dataclass

from bfcox.base.presentation import Note


class DataNote(Note):
    """Base of the notes in this module. Their strings are free of control characters."""

    text_module = "data"


@dataclass(frozen=True)
class UnselectedValue(DataNote):
    """The rows hold a `value` of `column` that was not selected; None pools many such values."""

    column: str
    value: str | None = None


@dataclass(frozen=True)
class MissingValue(DataNote):
    """The rows have no value in `column`."""

    column: str


@dataclass(frozen=True)
class BlankFlag(DataNote):
    """The rows are blank in a CDISC flag `column`, which holds Y or nothing."""

    column: str


@dataclass(frozen=True)
class SummaryRow(DataNote):
    """The rows hold totals or units."""


@dataclass(frozen=True)
class EmptyInterval(DataNote):
    """The rows are censored at their start time."""


@dataclass(frozen=True)
class NotYetReached(DataNote):
    """The rows are outside a subset, such as the patients of an earlier look."""


@dataclass(frozen=True)
class AfterCutoff(DataNote):
    """The rows were not enrolled by `cutoff` or, with delayed entry, were not yet at risk."""

    cutoff: str
    has_delayed_entry: bool


@dataclass(frozen=True)
class DataCutoff(DataNote):
    """The table holds the data as known at `cutoff`."""

    cutoff: str


@dataclass(frozen=True)
class SingletonStrata(DataNote):
    """The strata `names` have one row each, so they contribute nothing to the likelihood."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class NumericEnrolment(DataNote):
    """The enrolment `column` was read as day numbers, or else in the `unit` of follow-up."""

    column: str
    unit: str | None
    is_day_numbers: bool


@dataclass(frozen=True)
class FirstDayIsOne(DataNote):
    """CDISC's AVAL was read as counting the day of enrolment as day 1."""
