"""Finding the columns that hold a table's published results."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from bfcox.base.errors import InputError, escape_unprintable, format_list
from bfcox.io.cells import normalise_text
from bfcox.io.estimates.intervals import has_inline_intervals
from bfcox.io.names import make_name_key
from bfcox.io.tables import find_column, find_optional_column

TRIPLE = ("hr", "lower", "upper")
_STANDARD_NAMES = {
    "hr": ("hr", "hazard ratio"),
    "lower": ("lower", "ci lower", "lower ci", "lcl", "conf low", "lower limit", "hr lower"),
    "upper": ("upper", "ci upper", "upper ci", "ucl", "conf high", "upper limit", "hr upper"),
    "level": ("level", "ci level", "conf level", "confidence level", "ci %", "level %"),
    "log_hr": ("log_hr", "ln_hr", "log hazard ratio"),
    "se": ("se", "se_log_hr", "se_ln_hr", "log_hr_se", "standard error", "std error"),
    "id": ("id",),
}
USUAL_NAMES = (
    *(name for names in _STANDARD_NAMES.values() for name in names),
    "hr 95% ci",
    "95% ci",
)

PERCENT = r"(?<!\d)(?<!\d[.,])(\d{1,2}(?:[.,]\d+)?) ?%"
BARE_LEVEL = r"(?<!\d)(80|90|95|97\.5|99)(?!\d)"
# These match a name's key, once any level is taken out of it.
_INTERVAL = "(?:ci|cl|conf|confidence(?:interval)?)"
_NAME_VARIANTS = {
    name: re.compile(rf"(?:hr)?{_INTERVAL}?(?:{end})(?:limit|bound)?{_INTERVAL}?(?:limit|hr)?")
    for name, end in (
        ("lower", "lower|low?|lci|lcl|ll|lb|cistart"),
        ("upper", "upper|high|hi|uci|ucl|ul|ub|ciend"),
    )
}
_NAME_VARIANTS["hr"] = re.compile(rf"(?:hr|hazardratio|hazardratiohr)(?:and|with)?{_INTERVAL}?")
_NAME_VARIANTS["interval"] = re.compile(_INTERVAL)
_LOGARITHM = re.compile(r"(?:log|ln)[e_]?(?:a?hr|haz).*|te|yi|beta|coef|metaes")
_LEVEL_CELL = re.compile(r"[89]\d(?:[.,]\d+)? ?%?|0[.,][89]\d*")
_RATIO_WORD = re.compile(r"(?<![a-z])(?:a?hr|hazard.?ratio)(?![a-z])")
_NO_RATIO_WORD = re.compile(r"(?<![a-z])(?:low|high|upp|log|ln|se(?![a-z])|[lu]c[il])")


class NoEstimatesError(InputError):
    """The table has no column of hazard ratios."""


def find_estimate_columns(cells: pd.DataFrame, named: Mapping[str, Any]) -> dict[str, Any]:
    """Map each role that is present to its column. `named` gives those with non-standard names.

    The roles of the estimate are hr, lower and upper; hr and interval; hr alone; or log_hr and se.
    """
    labels = {name: find_column(cells, column) for name, column in named.items()}
    labels |= _find_standard_columns(cells, labels, "level", "id")
    ambiguous_label = find_optional_column(cells, "% ci", "confidence", "ci")
    if (
        "level" not in labels
        and ambiguous_label is not None
        and _is_level_column(cells[ambiguous_label])
    ):
        labels["level"] = ambiguous_label
    if "hr" in labels:
        _reject_log_column(labels["hr"])
        if labels.keys() & {"lower", "interval"} or has_inline_intervals(cells[labels["hr"]]):
            return labels
        labels |= _find_matching_limits(cells, labels["hr"])
    labels |= _find_standard_columns(cells, labels, *(["hr"] if "interval" in labels else TRIPLE))
    if not labels.keys() >= set(TRIPLE) and not named.keys() & {*TRIPLE, "interval"}:
        labels |= _find_standard_columns(cells, labels, "log_hr", "se")
        if "log_hr" in labels:
            find_column(cells, labels.get("se", "se"))
            return {name: label for name, label in labels.items() if name not in TRIPLE}
    if "hr" not in labels:
        labels["hr"] = _find_ratio_column(cells)
    return _add_limit_columns(cells, labels)


def _find_standard_columns(
    cells: pd.DataFrame, labels: Mapping[str, Any], *roles: str
) -> dict[str, Any]:
    """Return the column with a standard name for each of `roles` that `labels` lacks, if any."""
    matches = {
        role: find_optional_column(cells, *_STANDARD_NAMES[role])
        for role in roles
        if role not in labels
    }
    return {role: label for role, label in matches.items() if label is not None}


def _add_limit_columns(cells: pd.DataFrame, labels: dict[str, Any]) -> dict[str, Any]:
    """Complete `labels`, which has "hr", with the columns that hold the confidence limits."""
    if "interval" in labels or has_inline_intervals(cells[labels["hr"]]):
        return {name: label for name, label in labels.items() if name not in TRIPLE[1:]}
    has_limit = any(name in labels or _find_variant_column(cells, name) for name in TRIPLE[1:])
    if not has_limit and (interval := _find_variant_column(cells, "interval")):
        return labels | {"interval": interval}
    # If no column matches, `find_column` raises an error that suggests one.
    return labels | {
        name: _find_variant_column(cells, name) or find_column(cells, name)
        for name in TRIPLE[1:]
        if name not in labels
    }


def is_name_variant(name: str, label: Any) -> bool:
    """Whether the heading `label`, such as "Lower 95% CI", is a variant of the role `name`."""
    level = PERCENT if name == "hr" else f"{PERCENT}|{BARE_LEVEL}"  # HR_90 may be at 90 days
    return bool(_NAME_VARIANTS[name].fullmatch(make_name_key(re.sub(level, "", str(label)))))


def _is_level_column(column: pd.Series) -> bool:
    """Whether all cells are levels: "CI" may hold intervals, and "confidence" an evidence grade."""
    texts = {str(cell).strip() for cell in column.dropna().tolist()} - {""}
    return bool(texts) and all(map(_LEVEL_CELL.fullmatch, texts))


def _reject_log_column(label: Any) -> None:
    if _LOGARITHM.fullmatch(make_name_key(label)):
        raise InputError(
            f"By its name, column '{escape_unprintable(str(label))}' holds logarithms, and --hr"
            " takes ratios. Call the log hazard ratios 'log_hr' and their standard errors 'se'."
        )


def _find_matching_limits(cells: pd.DataFrame, hr: Any) -> dict[str, Any]:
    """In a table of several hazard ratios, find the limits that are named after the column `hr`."""
    limits = {end: find_optional_column(cells, f"{hr} {end}", f"{end} {hr}") for end in TRIPLE[1:]}
    if None not in limits.values():
        return limits
    others = [label for label in cells.columns if label != hr and _is_ratio_name(label)]
    if others and not is_name_variant("hr", hr):
        raise InputError(
            f"The table has both '{escape_unprintable(str(hr))}' and {format_list(others)}. Name"
            " the limits of the first with --ci."
        )
    return {}


def _is_ratio_name(label: Any) -> bool:
    words = normalise_text(str(label))
    return bool(_RATIO_WORD.search(words)) and not _NO_RATIO_WORD.search(words)


def _find_variant_column(cells: pd.DataFrame, name: str) -> Any:
    """Return the one column whose heading is a variant of the role `name`, or None."""
    matches = [label for label in cells.columns if is_name_variant(name, label)]
    if len(matches) > 1:
        raise InputError(f"Several columns could be '{name}': {format_list(matches)}. Rename one.")
    return matches[0] if matches else None


def _find_ratio_column(cells: pd.DataFrame) -> Any:
    if variant := _find_variant_column(cells, "hr"):
        return variant
    try:
        return find_column(cells, "hr")
    except InputError as error:
        if logs := [label for label in cells.columns if _LOGARITHM.fullmatch(make_name_key(label))]:
            raise InputError(
                f"There is no column 'hr'. If '{logs[0]}' holds log hazard ratios, call it"
                " 'log_hr', and their standard errors (not variances) 'se'."
            ) from None
        raise NoEstimatesError(str(error)) from None
