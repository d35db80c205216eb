"""Validation of published results before pooling: mixed scales, totals and repeated trials."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError, escape_unprintable
from bfcox.base.normal import MIN_CONFIDENCE_PERCENT
from bfcox.io.cells import format_row_numbers, normalise_text, to_numbers
from bfcox.io.estimates.columns import TRIPLE
from bfcox.io.estimates.table import AUTHOR_NAMES, TRIAL_NAMES, EstimateTable, format_cell
from bfcox.io.names import make_name_key
from bfcox.io.tables import find_optional_column

_MEASURE_NAMES = ("measure", "effect measure", "scale", "sm", "effect", "effect type")
_HAZARD_RATIO = re.compile(
    r"(?<![a-z])(?:log|ln)?(?:a|adj|adjusted|s|cs)?hr(?![a-z])|hazards?.?ratio"
)
_LOGARITHM = re.compile(r"(?<![a-z])(?:log|ln)(?!.?rank)")
_OTHER_MEASURE = re.compile(
    r"(?:log|ln|peto|a|adjusted)?(?:or|rr|irr|rd|s?md)"
    r"|.*(?:(?:odds|risk|rate)ratio|relativerisk|(?:risk|mean)difference).*"
)
# The words by which RevMan's, Stata's and metafor's forest plots name a pooled row
_POOLED_WORD = re.compile(
    r"overall|pooled|(?:sub)?total|sum|summary|combined|subgroup|theta|all|effects?|model|meta"
    r"|prediction|fixed|random"
)
_FILLER_WORD = re.compile(
    r"bayesian|common|[rfe]e|iv|dl|(?:re)?ml|mh|[dlivmh]|sub|exp|estimate|results?|hr|trials"
    r"|studies|analysis|for|of|ci|95|grand|rcts|interval|patients|os|pfs"
)
_SPACING = re.compile(r"(?<=[^\W\d])[ _-]+|[ _-]+(?=[^\W\d])")  # "RE-LY" is "RELY"; "1-1" not "11"
# "(95% CI)" or "I2 = 0%", but not a year
_STATISTICS = re.compile(r"\((?!(?:\d{4}|theta)\))[^()]*\)|[\w²-]{1,12} ?[=<].*")
_NO_NAME = ("", "nr", "none", "notreported", "unknown", "unnamed", "notregistered", "?", "–", "—")


def validate_studies(table: EstimateTable) -> None:
    """Reject a row of totals, and an included row whose numbers are invalid."""
    if not table.is_mined:
        _reject_pooled_rows(table)
    has_numbers = table.rows[list(TRIPLE)].notna().any(axis="columns")
    included_rows = table.rows[table.is_included & has_numbers.to_numpy()]
    hr, lower, upper, level = (included_rows[name].to_numpy() for name in (*TRIPLE, "level"))
    is_plausible = np.isnan(level) | ((level >= MIN_CONFIDENCE_PERCENT) & (level < 100))
    requirements = {
        "hr, lower and upper must all be finite numbers": np.isfinite(hr + lower + upper),
        "hazard ratios and their limits must be above 0 (not logarithms)": lower > 0,
        "hr must lie between lower and upper": (lower <= hr) & (hr <= upper) & (lower < upper),
        "level must be a percentage from 50 to below 100": is_plausible,
    }
    for requirement, is_satisfied in requirements.items():
        if not is_satisfied.all():
            raise InputError(
                f"In {format_row_numbers(included_rows.index[~is_satisfied])} of the estimates,"
                f" {requirement}. Correct the numbers, or give a reason in a column called"
                " 'excluded'."
            )


def reject_mixed_scales(table: EstimateTable) -> None:
    """Reject log-scale rows among ratios, and rows of another measure, such as odds ratios."""
    if table.is_mined:
        return
    cells = table.cells[table.is_included]
    _validate_ratio_and_log_columns(table, cells)
    for label in find_named_columns(cells, _MEASURE_NAMES):
        measures = [normalise_text(format_cell(cell)) for cell in cells[label].tolist()]
        if (is_invalid := _mask_other_measures(measures, is_log="log_hr" in table.labels)).any():
            raise InputError(
                f"The table mixes scales: column '{label}' names another in"
                f" {format_row_numbers(cells.index[is_invalid])}."
                " Give hazard ratios only, all on one scale."
            )


def reject_repeated_trials(
    cells: pd.DataFrame, label: Any, advice: str, group_keys: Sequence[Hashable] | None = None
) -> None:
    """Reject rows with the same name in the column `label`, unless they differ in `group_keys`."""
    texts = list(map(format_cell, cells[label].tolist()))
    keys: list[Hashable] = list(map(_make_trial_key, texts))
    if group_keys is not None:
        keys = [key and (key, other) for key, other in zip(keys, group_keys, strict=True)]
    if repeated := find_repeated_keys(keys):
        named = [
            f"'{escape_unprintable(texts[positions[0]])}' in"
            f" {format_row_numbers(cells.index[positions])}"
            for positions in repeated
        ]
        raise InputError(
            f"Column '{label}' repeats a trial: {'; '.join(named[:5])}. A trial may count once:"
            f" {advice}."
        )


def _make_trial_key(name: str) -> str | None:
    key = _SPACING.sub("", normalise_text(name))
    return None if key.strip("-") in _NO_NAME else key


def find_repeated_keys(keys: Iterable[Hashable]) -> list[list[int]]:
    """Return the positions of each key, except None, that occurs more than once."""
    positions = defaultdict(list)
    for position, key in enumerate(keys):
        positions[key].append(position)
    return [indices for key, indices in positions.items() if key is not None and len(indices) > 1]


def find_named_columns(cells: pd.DataFrame, names: Iterable[str]) -> list[Any]:
    labels = (find_optional_column(cells, name) for name in names)
    return list(dict.fromkeys(label for label in labels if label is not None))


def _reject_pooled_rows(table: EstimateTable) -> None:
    """Reject a pooled row, recognised by its trial name or by its first column."""
    cells = table.cells[table.is_included]
    names = find_named_columns(cells, ("id", *TRIAL_NAMES, *AUTHOR_NAMES))
    if "trial" in table.labels:
        names = [table.labels["trial"]]
    is_total = cells[names].map(_is_pooled).any(axis="columns").to_numpy(dtype=bool)
    in_first = cells.iloc[:, 0].map(_is_pooled).to_numpy(dtype=bool)
    # Another first column may give each row's population, for which "overall" is usual.
    is_last_alone = in_first.sum() == 1 and in_first[-1]
    if is_last_alone or not (names or in_first.all()):
        is_total = is_total | in_first
    if is_total.any():
        raise InputError(
            f"A pooled result, in {format_row_numbers(cells.index[is_total])}, would count its"
            " trials twice. Remove it or, if it is a trial, give it a fuller name."
        )


def _is_pooled(name: Any) -> bool:
    if not isinstance(name, str):
        return False
    words = re.findall(r"[^\W_]+", _STATISTICS.sub("", name.casefold()))
    content_words = [word for word in words if not _FILLER_WORD.fullmatch(word)]
    return bool(content_words) and all(map(_POOLED_WORD.fullmatch, content_words))


def _validate_ratio_and_log_columns(table: EstimateTable, cells: pd.DataFrame) -> None:
    """In a table with both hr and log_hr, require that they agree and one covers every row."""
    ratio_label = table.labels.get("hr", find_optional_column(cells, "hr", "hazard ratio"))
    log_label = table.labels.get("log_hr", find_optional_column(cells, "log_hr", "ln_hr"))
    if ratio_label is None or log_label is None or "hr" in table.named:
        return
    ratios, logs = (to_numbers(cells[label], table.decimal) for label in (ratio_label, log_label))
    only_ratio, only_log = np.isnan(logs) & (ratios > 0), np.isnan(ratios) & ~np.isnan(logs)
    if only_ratio.any() if "log_hr" in table.labels else only_log.any():
        raise InputError(
            f"The table mixes scales: '{ratio_label}' is given in"
            f" {format_row_numbers(cells.index[~np.isnan(ratios)])}, and '{log_label}' in"
            f" {format_row_numbers(cells.index[~np.isnan(logs)])}. Give every row on one scale."
        )
    # The tolerance allows for both being rounded to one decimal.
    if (is_invalid := np.abs(np.exp(logs.clip(max=50)) - ratios) > 0.06 * (1 + ratios)).any():
        raise InputError(
            f"The table mixes scales: in {format_row_numbers(cells.index[is_invalid])},"
            f" '{log_label}' is not the natural logarithm of '{ratio_label}'."
            " Correct it, or remove one column."
        )


def _mask_other_measures(measures: list[str], is_log: bool) -> np.ndarray:
    """Return the mask of `measures` that are not hazard ratios on the table's scale.

    A column that never names a hazard ratio may describe something else, such as outcomes, so there
    only known measures count.
    """
    matches = {measure: _HAZARD_RATIO.search(measure) for measure in set(measures) - {""}}
    logs = {measure for measure, match in matches.items() if match and _LOGARITHM.search(measure)}
    if any(matches.values()):
        others = {measure for measure, match in matches.items() if not match}
    else:
        others = {
            measure for measure in matches if _OTHER_MEASURE.fullmatch(make_name_key(measure))
        }
    if logs:
        others |= matches.keys() - logs if is_log else logs
    return np.array([measure in others for measure in measures], dtype=bool)
