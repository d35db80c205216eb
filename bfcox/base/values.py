"""Parsing of option values, given as command-line strings or as Python objects."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bfcox.base.errors import InputError
from bfcox.base.normal import MIN_CONFIDENCE_PERCENT

DAYS_PER_UNIT = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
HR_BOUNDS: dict[str, Any] = {"above": 1e-8, "below": 1e8}
MAX_LIST_LENGTH = 1000

type ColumnName = str | int
type Condition = tuple[str, Any]  # a column, and its value or values


def format_flag(name: str) -> str:
    """The command-line spelling of a Python keyword."""
    return "--" + name.replace("_", "-")


def parse_list(value: Any) -> list[Any]:
    """Split a string at commas outside parentheses, or convert another value to a list."""
    if value is None:
        return []
    if not isinstance(value, str):
        return list(value) if isinstance(value, Iterable) else [value]
    items, depth, start = [], 0, 0
    for index, character in enumerate(value):
        depth += (character == "(") - (character == ")")
        if character == "," and depth <= 0:
            items.append(value[start:index])
            start = index + 1
    return [item.strip() for item in [*items, value[start:]] if item.strip()]


def parse_number(
    name: str, value: Any, *, above: float = -math.inf, below: float = math.inf
) -> float:
    """A finite number strictly between the bounds. Text may be a fraction, such as 1/20."""
    try:
        numerator, slash, denominator = (
            value.partition("/") if isinstance(value, str) else (value, "", "")
        )
        number = float(numerator) / float(denominator) if slash else float(numerator)
    except TypeError, ValueError, ArithmeticError:
        number = math.nan
    if not above < number < below:
        limits = {"above": above, "below": below}
        bounds = [f" {side} {limit:g}" for side, limit in limits.items() if math.isfinite(limit)]
        raise InputError(
            f"{format_flag(name)} must be a number{' and'.join(bounds)}, not {value!r}."
        )
    return number


def parse_integer(name: str, value: Any, *, minimum: int = 1, maximum: int = 2**53) -> int:
    """Parse an integer from `minimum` to `maximum` inclusive."""
    number = parse_number(name, value)
    if not number.is_integer() or number < minimum:
        raise InputError(
            f"{format_flag(name)} must be a whole number, {minimum} or more, not {value!r}."
        )
    if number > maximum:
        raise InputError(f"{format_flag(name)} is {number:,.0f}; the limit is {maximum:,}.")
    return int(number)


def parse_numbers(name: str, value: Any, count: int | None = None, **bounds: float) -> list[float]:
    """Parse a list of numbers, of length `count` if given; `bounds` as for `parse_number`."""
    items = parse_list(value)
    if count is not None and len(items) != count:
        raise InputError(
            f"{format_flag(name)} takes {count} comma-separated numbers, not {value!r}."
        )
    return [parse_number(name, item, **bounds) for item in items]


def parse_times(name: str, value: Any) -> tuple[float, ...]:
    """Parse 1 to `MAX_LIST_LENGTH` non-negative times."""
    times = parse_numbers(name, value)
    if len(times) > MAX_LIST_LENGTH:
        raise InputError(f"{format_flag(name)} takes at most {MAX_LIST_LENGTH:,} numbers.")
    if not times or min(times) < 0:
        raise InputError(f"{format_flag(name)} takes one or more times, none of them negative.")
    return tuple(times)


def match_choice(name: str, value: Any, choices: Sequence[str]) -> str:
    """Return the item of `choices` that equals `value` case-insensitively, or raise."""
    key = str(value).strip().casefold()
    if key not in choices:
        raise InputError(f"{format_flag(name)} must be one of {', '.join(choices)}, not {value!r}.")
    return key


def parse_level(level: object) -> float:
    """A confidence level as a fraction, from 90, "90%" or 0.9. None gives 0.95."""
    text = 95 if level is None else str(level).strip().removesuffix("%")
    percent = parse_number("level", text, above=0, below=100)
    percent *= 100 if percent < 1 else 1
    if percent < MIN_CONFIDENCE_PERCENT:
        raise InputError(f"A confidence level of {percent:g}% is not plausible. Check --level.")
    return percent / 100


def parse_choice(name: str, value: Any, choices: Sequence[str]) -> str:
    """As `match_choice`, but also accept "two.sided" for "two-sided" and "month" for "months"."""
    key = str(value).strip().casefold().replace(".", "-").replace("_", "-")
    for candidate in (key, f"{key}s"):
        if candidate in choices:
            return candidate
    return match_choice(name, value, choices)


def parse_conditions(raw_value: Any, option_name: str) -> list[Condition]:
    """Parse (column, values) pairs from a mapping or from COLUMN=VALUE[,VALUE][,COLUMN=VALUE]."""
    if isinstance(raw_value, Mapping):
        return list(raw_value.items())
    pairs: list[Condition] = []
    for text in raw_value if isinstance(raw_value, list | tuple) else [raw_value]:
        first = text.split(",")[0] if isinstance(text, str) else ""
        if "=" not in first or first.partition("=")[0].endswith(("<", ">")):
            raise InputError(f"{format_flag(option_name)} takes COLUMN=VALUE, not {text!r}.")
        for part in text.split(","):
            name, equals, value = part.partition("=")
            if equals and not name.endswith(("<", ">")):
                pairs.append((name.strip(), value))
            else:
                pairs[-1] = (pairs[-1][0], f"{pairs[-1][1]},{part}")
    return pairs
