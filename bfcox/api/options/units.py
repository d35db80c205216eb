"""Conversion of a plan's design times and rates to the time unit of the data, and its check."""

from typing import Any

from bfcox.api.options.data import DataOptions
from bfcox.api.options.design import DesignOptions
from bfcox.api.options.plans import Plan
from bfcox.base.errors import InputError
from bfcox.base.values import DAYS_PER_UNIT, parse_list, parse_numbers
lazy from bfcox.io.dates import is_date_column
lazy from bfcox.io.tables import find_column, read_table

_TIME_KEYS = ("accrual", "accrual_breaks", "median", "breaks", "delay", "effect_breaks")
_RATE_KEYS = ("accrual_rates", "hazards")


def validate_stated_unit(plan: Plan, options: DataOptions) -> None:
    """Reject a plan that states no unit, if follow-up between dates would put its times in days.

    A report prints `horizon` with its unit, so that key counts only beside a design's times.
    """
    content = plan.content
    if plan.version == 1 or options.time_unit or options.end is None or options.data is None:
        return
    keys = ["changes", "planned_follow_up", "baseline_rate"]
    if content.get("censoring") or "lost" in content:
        keys.append("lost_after")
    if content.keys() & {*_TIME_KEYS, *_RATE_KEYS}:
        keys.append("horizon")
    key = next((name for name in keys if content.get(name)), None)
    if key and _has_dated_follow_up(options):
        raise InputError(
            f"Follow-up runs between the dates in '{options.enrolled}' and '{options.end}', and"
            f" {plan.path} does not state the unit of '{key}'. Add `time_unit` to the plan:"
            ' "days", "weeks", "months" or "years".'
        )


def _has_dated_follow_up(options: DataOptions) -> bool:
    source = options.data.data if isinstance(options.data, DataOptions) else options.data
    names = [name for name in (options.enrolled, options.end) if isinstance(name, str)]
    frame = read_table(source, names, options.sheet, options.encoding)
    return any(is_date_column(frame[find_column(frame, name)]) for name in names)


def convert_design_times(values: dict[str, Any], time_unit: Any) -> dict[str, Any]:
    """Convert the times and rates in a plan's `values` from `design_unit` to `time_unit`.

    Follow-up computed from two dates has no unit, so it takes `design_unit`. The unit of a column
    of durations is never assumed.
    """
    if "design_unit" not in values:
        return values
    declared = DesignOptions.declared
    design_unit = declared["design_unit"].parse(values["design_unit"])
    if time_unit is None and "end" in values:
        return values | {"time_unit": design_unit}
    data_unit = None if time_unit is None else declared["time_unit"].parse(time_unit)
    if data_unit == design_unit:
        return values
    ambiguous_keys = [name for name in ("changes", "dates") if name in values]
    if "dates" in ambiguous_keys and "opens" in values:
        ambiguous_keys.remove("dates")
    if ambiguous_keys:
        raise InputError(
            f"The plan's design is in {design_unit}, so its '{ambiguous_keys[0]}' may not be in the"
            f" unit of the data. If follow-up is in {design_unit} too, add"
            f' time_unit = "{design_unit}" to the plan. If not, write all its times in the unit of'
            " the data, and remove 'design_unit'."
        )
    if data_unit is None:
        return values
    factor = DAYS_PER_UNIT[design_unit] / DAYS_PER_UNIT[data_unit]
    converted = dict(values)
    for name in values.keys() & {*_TIME_KEYS, *_RATE_KEYS}:
        scale = factor if name in _TIME_KEYS else 1 / factor
        numbers = [scale * number for number in parse_list(declared[name].parse(values[name]))]
        converted[name] = numbers[0] if len(numbers) == 1 else numbers
    if "dropout" in values and declared["dropout"].parse(values["dropout"]):
        fraction, duration = parse_numbers("dropout", values["dropout"], 2)
        converted["dropout"] = [fraction, duration * factor]
    return converted
