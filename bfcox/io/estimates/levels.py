"""The confidence level of each result, from wherever the table or the user states it."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError, format_list
from bfcox.base.normal import MIN_CONFIDENCE_PERCENT
from bfcox.io.cells import format_row_numbers
from bfcox.io.estimates.columns import BARE_LEVEL, PERCENT, is_name_variant

_INTERVAL_LEVEL = re.compile(rf"{PERCENT}[ -]?(?:c[il]s?\b|conf)", re.I)
_LIMITS = ("lower", "upper", "interval")


def resolve_levels(
    row_levels: pd.Series, labels: Mapping[str, Any], title: str, option_level: float | None
) -> np.ndarray:
    """Return each row's confidence level in per cent, NaN where none is stated.

    `row_levels`, the headings and `option_level` must agree. A level in the `title` above the table
    applies to the remaining rows.
    """
    levels = np.where(row_levels < 1, 100 * row_levels, row_levels)  # as a spreadsheet stores 95%
    for source, common in (("A heading", _find_heading_level(labels)), ("--level", option_level)):
        if common is None:
            continue
        if (differs := np.abs(levels - common) > 1e-6).any():
            raise InputError(
                f"{source} says {common:g}%, but the table gives another level in"
                f" {format_row_numbers(row_levels.index[differs])}. State each row's level in one"
                " place."
            )
        levels = np.full(len(levels), common)
    if not np.isnan(levels).any():
        return levels
    in_title = set(map(_parse_number, _INTERVAL_LEVEL.findall(title)))
    if len(in_title) > 1:
        raise InputError("The title names several confidence levels. Add a column 'level'.")
    for label in _list_limit_headings(labels):
        if (match := re.search(BARE_LEVEL, str(label))) and match[1] != "95":
            raise InputError(
                f"Is {match[1]} in '{label}' a confidence level? Add a column 'level'."
            )
    return np.where(np.isnan(levels), min(in_title, default=np.nan), levels)


def _list_limit_headings(labels: Mapping[str, Any]) -> list[Any]:
    return [labels[name] for name in _LIMITS if name in labels]


def _find_heading_level(labels: Mapping[str, Any]) -> float | None:
    limits = _list_limit_headings(labels)
    levels = {level for level in map(_parse_limit_level, limits) if level is not None}
    if len(levels) == 2 and sum(levels) == 100:  # R's quantiles, such as 2.5 % and 97.5 %
        levels = {round(max(levels) - min(levels), 10)}
    levels.update(map(_parse_number, _INTERVAL_LEVEL.findall(str(labels["hr"]))))
    headings = format_list([labels["hr"], *limits])
    if len(levels) > 1:
        raise InputError(f"The columns {headings} state different levels.")
    if min(levels, default=100) < MIN_CONFIDENCE_PERCENT:
        raise InputError(f"The columns {headings} state no plausible level. Rename them.")
    return min(levels, default=None)


def _parse_limit_level(label: Any) -> float | None:
    match = re.search(PERCENT, str(label))
    if not match and any(is_name_variant(name, label) for name in _LIMITS):
        match = re.search(BARE_LEVEL, str(label))
        if match and match[1] == "97.5":
            return None  # it is as often a quantile of the 95% interval
    return _parse_number(match[1]) if match else None


def _parse_number(text: str) -> float:
    return float(text.replace(",", "."))
