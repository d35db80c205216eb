"""Formatting of numbers, intervals and labels."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_NUMERIC_OR_BOOLEAN = re.compile(r"-?[\d.]+|true|false|yes|no", re.IGNORECASE)


def safe_exp(log_value: float) -> float:
    """`math.exp`, but infinity instead of an OverflowError."""
    return math.exp(log_value) if log_value < 709 else math.inf


def format_ratio(log_value: float) -> str:
    """Format exp(`log_value`) to at least three significant digits, without overflow."""
    log10_value = log_value / math.log(10)
    if -3 <= log10_value < 5:
        value = math.exp(log_value)
        return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"
    digits, _, carry = f"{10 ** (log10_value % 1):.2e}".partition("e")
    return f"{digits}e{math.floor(log10_value) + int(carry):+d}"


def format_hazard_ratio(value: float) -> str:
    return (
        format_ratio(math.log(value)) if 0 < value < math.inf else "0" if value == 0 else "infinity"
    )


def format_probability(value: float) -> str:
    """Format to four decimals, with an inequality where rounding would give 0 or 1."""
    if value > 0.9999:
        return "> 0.9999"
    return "< 0.0001" if value < 0.0001 else f"{value:.4f}"


def format_number(value: float, format_spec: str = ".4g") -> str:
    """Format with `format_spec`, but without a positive exponent for magnitudes below 1e9."""
    text = f"{value:{format_spec}}"
    return f"{value:.0f}" if "e+" in text and abs(value) < 1e9 else text.removesuffix(".")


def format_with_interval(
    value: float,
    lower: float,
    upper: float,
    format_spec: str = ".4g",
    nan_text: str = "not reached",
    interval_prefix: str = "",
) -> str:
    """Format as "0.63 (0.43 to 0.92)", with `nan_text` for NaN. Two NaN limits are omitted."""
    texts = [
        nan_text if math.isnan(item) else format_number(item, format_spec)
        for item in (value, lower, upper)
    ]
    if math.isnan(lower) and math.isnan(upper):
        return texts[0]
    return f"{texts[0]} ({interval_prefix}{texts[1]} to {texts[2]})"


def format_survival(value: float, lower: float, upper: float) -> str:
    return format_with_interval(value, lower, upper, ".3f", nan_text="-")


def format_estimate(value: float, lower: float, upper: float, interval_prefix: str = "") -> str:
    """Format to 3 significant digits, or up to 9 if the interval is narrow relative to `value`."""
    value_to_width = abs(value) / (upper - lower) if upper > lower else 1
    extra_digits = (
        math.ceil(math.log10(value_to_width)) - 1 if 10 < value_to_width < math.inf else 0
    )
    return format_with_interval(
        value, lower, upper, f"#.{min(3 + extra_digits, 9)}g", interval_prefix=interval_prefix
    )


def format_p_value(p: float, prefix: str = "") -> str:
    return "< 0.0001" if p < 1e-4 else f"{prefix}{p:.4f}" if p < 0.01 else f"{prefix}{p:.3f}"


def format_level_names(column: str | None, *levels: str) -> list[str]:
    """Label numeric and boolean `levels` as "column = level"; other levels label themselves."""
    return [
        f"{column} = {level}" if column and _NUMERIC_OR_BOOLEAN.fullmatch(level) else level
        for level in levels
    ]


def format_labelled_rows(rows: list[tuple[str, str]]) -> str:
    """Format (label, value) `rows` as indented lines with the values aligned."""
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"  {label:<{width}}  {value}" for label, value in rows)


class TextTable(NamedTuple):
    """A table of formatted cells, shared by printed results and HTML pages."""

    header: list[str]
    rows: list[list[str]]


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Align cells in columns: the first to the left, the others to the right."""
    cells = [[str(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=False)]
        ).rstrip()
        for row in cells
    )


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun, as in "1 event" and "1,200 events"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
