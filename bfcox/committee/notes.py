"""The typed notes of a committee's reports."""

from dataclasses import dataclass

from bfcox.base.presentation import Note


class ReportNote(Note):
    text_module = "report"


@dataclass(frozen=True)
class SparseLooks(ReportNote):
    """To save time, unplanned looks were made `every` so many events and not at each event."""

    every: int


@dataclass(frozen=True)
class HorizonNotReached(ReportNote):
    """Follow-up is too short for absolute effects at the `horizon`."""

    horizon: float
    time_unit: str | None


@dataclass(frozen=True)
class ForecastWithheld(ReportNote):
    """The dates of the looks are not forecast, because their event counts would unblind."""
