"""The validated survival table that every analysis starts from, its subsets and its data cuts."""

import datetime
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bfcox.base.errors import InputError
from bfcox.base.presentation import Note
from bfcox.base.values import format_flag, parse_number
from bfcox.data.flow import Flow, LeftOut, Outcome, Role
from bfcox.data.notes import AfterCutoff, DataCutoff, NotYetReached
from bfcox.io.dates import is_date, parse_day_option, to_date

CalendarTime = datetime.date | float  # a date, or a number on the user's time scale

# Two times are tied when they differ by less than this fraction of their magnitude.
TIE_TOLERANCE = 1e-10
CENSORED, EVENT = 0, 1  # causes; competing events follow, from 2
_ROLES: dict[int, Role] = {CENSORED: "censored", EVENT: "event"}


@dataclass(frozen=True)
class OutcomeValue:
    """A value of the event column, and the cause that it stands for."""

    name: str
    cause: int


@dataclass(frozen=True)
class Covariate:
    """A numeric column, or (with `levels`) a categorical one whose values are codes."""

    name: str
    values: np.ndarray
    levels: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Calendar:
    """The calendar time of each row: days since 1970 if `dated`, else on the user's scale."""

    enrolled: np.ndarray
    origin: np.ndarray  # of follow-up: a day before `enrolled` if the first day counts as 1
    dated: bool
    per_time_unit: float = 1.0  # calendar units in one unit of follow-up
    numbered: bool = False  # `dated`, but in days since an unknown origin: there is no date to show
    cutoff: float | None = None  # the calendar time at which the data were cut, if they were

    def parse_time(self, name: str, value: Any) -> float:
        """Convert the `value` of the option `name` to a calendar time."""
        if (self.numbered or not self.dated) and is_date(value):
            raise InputError(
                f"{format_flag(name)} gives a date, but --enrolled holds plain numbers. If these"
                " are a spreadsheet's day numbers, format them as dates and save the file again."
            )
        return (
            parse_day_option(name, value)
            if self.dated and not self.numbered
            else parse_number(name, value)
        )

    def to_display_time(self, calendar_time: float) -> CalendarTime:
        """Convert a calendar time to a date if the data have dates; otherwise return it as is."""
        return to_date(calendar_time) if self.dated and not self.numbered else calendar_time

    def format_time(self, calendar_time: float) -> str:
        display_time = self.to_display_time(calendar_time)
        return f"{display_time:.10g}" if isinstance(display_time, float) else str(display_time)


@dataclass(frozen=True)
class ColumnLabels:
    """The user's names for the columns and their values, and notes on how they were read."""

    time: str = "time"
    time_unit: str | None = None
    arm: str | None = None
    control: str = "control"
    treated: str = "treated"
    strata: tuple[str, ...] = ()
    stratum_values: tuple[tuple[str, ...], ...] = ()  # of the strata columns, by code
    frailty: str | None = None
    groups: tuple[str, ...] = ()  # of the frailty column, by code
    outcomes: tuple[OutcomeValue, ...] = ()  # of the event column, by code
    notes: tuple[Note, ...] = ()

    @property
    def has_competing(self) -> bool:
        return any(value.cause > EVENT for value in self.outcomes)

    @property
    def causes(self) -> tuple[str, ...]:
        """The name of each cause: "censored", "event", and then the competing values."""
        competing = {value.cause: value.name for value in self.outcomes if value.cause > EVENT}
        return ("censored", "event", *(competing[cause] for cause in sorted(competing)))


@dataclass(frozen=True)
class SurvivalTable:
    """Arrays of shape (rows,). A row is at risk in (start, time], or in [0, time] without `start`.

    `stratum`, `group` (frailty) and `patient` are integer codes that follow the sorted labels;
    after a cut, some codes may not occur. `patient` is set only if a patient can have several rows.
    `ids` are the cells of the id column, and `rows` the positions in the source table. `outcome`
    holds indices into `labels.outcomes`, or -1 where a cut precedes the row's end.
    """

    time: np.ndarray
    event: np.ndarray
    treated: np.ndarray | None = None
    start: np.ndarray | None = None
    stratum: np.ndarray | None = None
    group: np.ndarray | None = None
    patient: np.ndarray | None = None
    ids: np.ndarray | None = None
    rows: np.ndarray | None = None
    covariates: tuple[Covariate, ...] = ()
    calendar: Calendar | None = None
    labels: ColumnLabels = field(default_factory=ColumnLabels)
    outcome: np.ndarray | None = None
    flow: Flow = field(default_factory=lambda: Flow(0, 0))

    def __len__(self) -> int:
        return len(self.time)

    @property
    def arm(self) -> np.ndarray:
        """`treated`, asserted not to be None."""
        assert self.treated is not None
        return self.treated

    @property
    def cause(self) -> np.ndarray:
        """How each row ends: 0 censored, 1 in the event, 2 or more in a competing event."""
        if self.outcome is None:
            return self.event.astype(np.intp)
        causes = [value.cause for value in self.labels.outcomes]
        competing = np.array(
            [*(cause if cause > EVENT else CENSORED for cause in causes), CENSORED]
        )
        return np.where(self.event, EVENT, competing[self.outcome])

    def count_patients(self, among: np.ndarray | None = None) -> int:
        """Count the patients, in all rows or in those where the mask `among` is true."""
        if self.patient is None:
            return len(self) if among is None else int(np.count_nonzero(among))
        return len(np.unique(self.patient if among is None else self.patient[among]))

    def build_design_matrix(self) -> tuple[np.ndarray, list[str]]:
        """Return the non-constant covariates, shape (rows, columns), and the columns' names.

        Values are in the user's units. A categorical covariate gives a 0/1 column `name[level]` for
        each level that occurs, except the first.
        """
        columns, names = [], []
        for covariate in self.covariates if len(self) else ():
            if covariate.levels is not None:
                for code in np.unique(covariate.values)[1:]:
                    columns.append(covariate.values == code)
                    names.append(f"{covariate.name}[{covariate.levels[code]}]")
            elif np.ptp(covariate.values) > TIE_TOLERANCE * np.abs(covariate.values).max():
                columns.append(covariate.values)
                names.append(covariate.name)
        return np.array(columns, dtype=float).reshape(len(names), len(self)).T, names

    def locate_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return the index of each of this table's rows in `rows`, ascending source positions."""
        assert self.rows is not None
        return rows.searchsorted(self.rows)

    def take(self, rows: np.ndarray | slice, reason: Note | None = None) -> SurvivalTable:
        """Select `rows` (a mask, indices or a slice). The flow counts the others under `reason`."""
        calendar = self.calendar and replace(
            self.calendar, enrolled=self.calendar.enrolled[rows], origin=self.calendar.origin[rows]
        )
        covariates = tuple(
            replace(column, values=column.values[rows]) for column in self.covariates
        )
        arrays: dict[str, Any] = {
            name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, **arrays, covariates=covariates, calendar=calendar).with_updated_flow(
            reason
        )

    def with_updated_flow(self, reason: Note | None = None) -> SurvivalTable:
        """Return the table with its flow updated: outcome counts, and lost rows under `reason`."""
        if self.outcome is None:  # a simulated trial has no rows to account for
            return self
        values = self.labels.outcomes
        ongoing_count, *counts = np.bincount(self.outcome + 1, minlength=len(values) + 1).tolist()
        outcomes = [
            Outcome(value.name, _ROLES.get(value.cause, "competing"), rows)
            for value, rows in zip(values, counts, strict=True)
            if rows
        ]
        if ongoing_count:
            outcomes.append(Outcome(None, "censored", ongoing_count))
        left_out = self.flow.left_out
        if len(self) < self.flow.analysed:
            left_out += (LeftOut(reason or NotYetReached(), self.flow.analysed - len(self)),)
        return replace(self, flow=Flow(self.flow.rows, len(self), left_out, tuple(outcomes)))

    def compute_follow_up(self, calendar_times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (time, event) as known at each calendar time, shape (calendar times, rows).

        Time is negative in rows that have not begun. An event at exactly that time is included.
        """
        calendar = self.calendar
        assert calendar is not None
        calendar_times = calendar_times[:, None]
        if not calendar.dated:  # allow for the rounding of enrolment plus follow-up
            calendar_times = calendar_times + np.abs(calendar_times) * 1e-15
        elapsed = calendar_times - calendar.origin
        if calendar.per_time_unit != 1:
            elapsed /= calendar.per_time_unit
        if calendar.origin is not calendar.enrolled:
            elapsed[calendar.enrolled > calendar_times] = -1
        if self.start is not None:
            elapsed[elapsed <= self.start * (1 + TIE_TOLERANCE)] = -1
        event = self.event & self._has_ended(elapsed)
        return np.minimum(self.time, elapsed, out=elapsed), event

    def _has_ended(self, elapsed: np.ndarray) -> np.ndarray:
        return np.asarray(self.time * (1 - TIE_TOLERANCE / 2) <= elapsed)

    def cut(self, calendar_time: float) -> SurvivalTable:
        """Return the data as known at `calendar_time`, with a note of that cutoff."""
        (time,), (event,) = self.compute_follow_up(np.array([calendar_time]))
        assert self.calendar is not None
        outcome = (
            None if self.outcome is None else np.where(self._has_ended(time), self.outcome, -1)
        )
        cutoff = self.calendar.format_time(calendar_time)
        reason = AfterCutoff(cutoff, has_delayed_entry=self.start is not None)
        notes = [note for note in self.labels.notes if not isinstance(note, DataCutoff)]
        labels = replace(self.labels, notes=(*notes, DataCutoff(cutoff)))
        calendar = replace(self.calendar, cutoff=calendar_time)
        cut_table = replace(
            self, time=time, event=event, outcome=outcome, labels=labels, calendar=calendar
        )
        return cut_table.take(time >= 0, reason)
