"""The options that map a table's columns and values to trial data."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

from bfcox.api.options.declare import Argument, Option, Options
from bfcox.api.options.option_types import (
    BooleanOption,
    ChoiceOption,
    IntegerOption,
    ListOption,
    TextListOption,
    TextOption,
)
from bfcox.base.errors import InputError
from bfcox.base.values import ColumnName, Condition, format_flag, parse_conditions
lazy from bfcox.api.options.arrays import gather_arrays


class ColumnOption(Option[Any, ColumnName | None]):
    """A column's name or, where there is no table, its values."""

    type_description, metavar = "column", "COL"

    def parse(self, value: Any) -> ColumnName:
        if not isinstance(value, str | int):
            raise InputError(
                f"With a table, {format_flag(self.name)} names a column. Arrays need no table."
            )
        return value


class ColumnListOption(ListOption[Any, tuple[ColumnName, ...]]):
    type_description, metavar = "columns", "COLS"

    def parse(self, value: Any) -> tuple[ColumnName, ...]:
        names = super().parse(value)
        for name in names:
            if not isinstance(name, Hashable):
                raise InputError(
                    f"{name!r} in {format_flag(self.name)} is not the name of a column."
                )
        return tuple(names)


class RawValueOption(Option[Any, Any]):
    """A value that is passed on unparsed, because its type depends on the data."""


class RawListOption(Option[Any, Any]):
    """One or more unparsed values. Whether a comma is a separator depends on the column."""

    type_description, metavar = "values", "V[,V]"

    def merge_repeated(self, texts: list[str]) -> Any:
        return ",".join(texts)


class ConditionsOption(Option[str | Sequence[str] | Mapping[str, Any], tuple[Condition, ...]]):
    type_description, metavar = "conditions", "COL=V"

    def parse(self, value: Any) -> tuple[Condition, ...]:
        return tuple(parse_conditions(value, self.name))

    def get_default(self) -> tuple[Condition, ...]:
        return ()

    def merge_repeated(self, texts: list[str]) -> Any:
        return texts


class ReadingOptions(Options, title="reading the file"):
    sheet: TextOption[str | None] = TextOption("the sheet of a workbook", metavar="NAME")
    encoding: TextOption[str | None] = TextOption(
        "the file's text encoding, such as cp1250, if it is not UTF-8", metavar="NAME"
    )
    decimal: ChoiceOption[Literal["point", "comma"] | None] = ChoiceOption(
        "the decimal mark, where the file is ambiguous"
    )

    @property
    def decimal_mark(self) -> str | None:
        return self.decimal and {"point": ".", "comma": ","}[self.decimal]


class CellParsingOptions(ReadingOptions, title="reading the file"):
    date_order: ChoiceOption[Literal["dmy", "mdy", "ymd"] | None] = ChoiceOption(
        "the order of day, month and year, where the file is ambiguous"
    )
    missing: TextListOption = TextListOption(
        "what marks a missing value, in place of NA, N/A and the like"
    )
    drop_missing: BooleanOption = BooleanOption("leave out the rows that have a missing value")


class ColumnOptions(Options, title="columns"):
    data: Argument[Any, Any] = Argument(
        "the patients: CSV, Excel, Parquet, SAS, Stata or SPSS; in Python also a data frame, a"
        " dict of arrays or a Trial",
        default=None,
        kw_only=False,
        in_plan=False,
    )
    time: ColumnOption = ColumnOption("follow-up time")
    event: ColumnOption = ColumnOption(
        "the outcome: 0/1, true/false, yes/no, or any values with --event-value"
    )
    event_value: RawListOption = RawListOption("the values of --event that mean an event")
    censored_value: RawListOption = RawListOption(
        "the values of --event that mean censored, or 'others' for all that have no other role"
    )
    competing: RawListOption = RawListOption(
        "the values of --event that mean a competing event, which the Bayes factor censors"
    )
    censor: ColumnOption = ColumnOption("instead of --event: 0 is an event, and more is censored")
    arm: ColumnOption = ColumnOption("treatment arm; the hazard ratio is treated over control")
    control: RawValueOption = RawValueOption(
        "the control arm, unless the arms are 0/1 or false/true"
    )
    treated: RawValueOption = RawValueOption("the treated arm, where there are more than two")
    where: ConditionsOption = ConditionsOption("keep only these rows; may be repeated")
    id: ColumnOption = ColumnOption(
        "the patient's identifier, by default found by its name; 'none' if the table has none"
    )
    strata: ColumnListOption = ColumnListOption(
        "each combination of their values has its own baseline hazard"
    )
    start: ColumnOption = ColumnOption("delayed entry: a row is at risk in (start, time]")
    covariates: ColumnListOption = ColumnListOption(
        "adjust for these; columns of words are categories"
    )
    categorical: ColumnListOption = ColumnListOption("covariates whose numbers are categories")
    frailty: ColumnOption = ColumnOption("groups, such as centres, that share a random effect")


class CalendarOptions(Options, title="calendar"):
    enrolled: ColumnOption = ColumnOption("enrolment: dates, or numbers on the scale of --time")
    end: ColumnOption = ColumnOption("instead of --time: the date on which follow-up ended")
    time_unit: ChoiceOption[Literal["days", "weeks", "months", "years"] | None] = ChoiceOption(
        "the unit of --time"
    )
    first_day: IntegerOption[int | None] = IntegerOption(
        "what --time is on the day of enrolment: by default 0, but 1 in CDISC's AVAL",
        minimum=0,
        maximum=1,
        metavar="0|1",
    )
    cutoff: RawValueOption = RawValueOption(
        "use only what was known on this date", metavar="DATE", in_plan=False
    )


class DataOptions(ColumnOptions, CalendarOptions, CellParsingOptions):
    """After `_expand`, every column option is a name, and `data` holds any arrays."""

    def _expand(self, raw_values: dict[str, Any]) -> dict[str, Any]:
        data = raw_values.get("data")
        if isinstance(data, DataOptions):
            return _merge_trial_options(raw_values, data)
        columns = [
            name for name, option in self.declared.items() if isinstance(option, ColumnOption)
        ]
        if data is None and not all(isinstance(raw_values.get(name, ""), str) for name in columns):
            return gather_arrays(
                raw_values, columns, ["strata", "covariates", "subgroups", "baseline"]
            )
        return raw_values

    def _validate(self) -> None:
        if self.is_set("censor") and not self.is_set("event"):
            self.validate_unset(
                "event_value", reason="goes with --event. With --censor, 0 is an event."
            )
        if not self.is_set("enrolled"):
            self.validate_unset("cutoff", "first_day", reason="needs --enrolled.")

    @property
    def patient_options(self) -> list[str]:
        """The set options that apply to patient data only, and not to published results."""
        generic_options = ("data", *ReadingOptions.declared)
        return [name for name in self.list_set_options(DataOptions) if name not in generic_options]

    @property
    def has_patient_data(self) -> bool:
        return bool(self.patient_options)


def _merge_trial_options(raw_values: dict[str, Any], trial: DataOptions) -> dict[str, Any]:
    """Merge the data options of `trial` with the call's. Raise if any value conflicts."""
    trial_values = {name: value for name, value in trial._raw_values.items() if name != "data"}
    for name in trial_values.keys() & raw_values.keys():
        if DataOptions.declared[name].parse(raw_values[name]) != getattr(trial, name):
            raise InputError(
                f"The Trial already sets {format_flag(name)}. Make another to change it."
            )
    return trial_values | raw_values
