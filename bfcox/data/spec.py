"""The source of a trial's patient data, and the role of each column."""

from dataclasses import dataclass, field
from typing import Any

from bfcox.base.values import ColumnName, Condition


@dataclass(frozen=True, kw_only=True)
class DataSpec:
    """How to read a trial from `source`: a path, a data frame or a mapping of arrays.

    The other fields are the data options of the same names. `missing` is None for the default
    markers of a missing value.
    """

    source: Any = field(repr=False)
    sheet: str | None = None
    encoding: str | None = None
    decimal_mark: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] | None = None
    drop_missing: bool = False
    time: ColumnName | None = None
    event: ColumnName | None = None
    event_value: Any = None
    censored_value: Any = None
    competing: Any = None
    censor: ColumnName | None = None
    arm: ColumnName | None = None
    control: Any = None
    treated: Any = None
    where: tuple[Condition, ...] = ()
    id: ColumnName | None = None
    strata: tuple[ColumnName, ...] = ()
    start: ColumnName | None = None
    covariates: tuple[ColumnName, ...] = ()
    categorical: tuple[ColumnName, ...] = ()
    frailty: ColumnName | None = None
    enrolled: ColumnName | None = None
    end: ColumnName | None = None
    time_unit: str | None = None
    first_day: int | None = None
    cutoff: Any = None

    @property
    def column_names(self) -> list[str]:
        """The columns that each have a role, by which the table's header is found."""
        names = (
            *(self.enrolled, self.end, self.time, self.event, self.censor),
            *(self.arm, self.id, self.start, self.frailty),
        )
        return [str(name) for name in names if name is not None]
