"""Column-by-column reading of a table's selected rows, with a record of the excluded rows."""

import re
import shlex
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError, escape_unprintable, format_list, format_suggestion
from bfcox.base.presentation import Note
from bfcox.base.values import parse_list
from bfcox.data.flow import LeftOut
from bfcox.data.notes import BlankFlag, MissingValue, UnselectedValue
from bfcox.data.spec import DataSpec
from bfcox.io.cells import (
    MISSING,
    Labels,
    build_cell_error,
    format_row_numbers,
    normalise_label,
    normalise_text,
    parse_label_number,
    to_labels,
    to_numbers,
)
from bfcox.io.dates import find_placeholder_days, to_days
from bfcox.io.tables import find_column, read_table

_MAX_COUNTED_VALUES = 100


def read_source(spec: DataSpec) -> pd.DataFrame:
    """Read `spec.source` unfiltered. The columns that `spec` names locate its header."""
    if spec.source is None:
        raise InputError("Give the data: a file, a data frame, or arrays.")
    return read_table(spec.source, spec.column_names, spec.sheet, encoding=spec.encoding)


class ColumnReader:
    """The mutable state of a table that is being read.

    `frame` holds the rows not excluded so far, and `rows` their positions in the source. Each read
    method records its column's mask of missing cells in `missing_masks`, which
    `exclude_incomplete_rows` then applies.
    """

    def __init__(self, spec: DataSpec) -> None:
        self.spec = spec
        self.frame = read_source(spec)
        if not len(self.frame):
            raise InputError("The table has no data rows.")
        if (key := self.frame.index.name) is not None and key not in self.frame.columns:
            self.frame = self.frame.assign(**{str(key): self.frame.index})  # it may be the id
        self._column_cache: dict[Any, pd.Series] = {}
        self.rows_read = len(self.frame)
        self.rows = np.arange(self.rows_read)
        self.left_out: list[LeftOut] = []
        self.missing_masks: dict[str, np.ndarray] = {}
        self.notes: list[Note] = []
        self.missing: Collection[str] = MISSING
        if spec.missing is not None:
            self.missing = {normalise_text(marker) for marker in spec.missing}
        self.decimal = spec.decimal_mark

    def __getitem__(self, name: Any) -> pd.Series:
        if name not in self._column_cache:
            column = self.frame[find_column(self.frame, name)]
            self._column_cache[name] = (
                column if self.missing is MISSING else self._mask_missing_cells(column)
            )
        return self._column_cache[name]

    def replace_column(self, name: Any, cells: pd.Series) -> None:
        """Substitute `cells` for the column `name`, without modifying the source."""
        self.frame, self._column_cache = self.frame.copy(), {}
        self.frame[name] = cells

    def find_columns(self, *names: Any) -> set[Any]:
        """Return the column labels that match `names`, skipping None."""
        return {find_column(self.frame, name) for name in names if name is not None}

    def _mask_missing_cells(self, column: pd.Series) -> pd.Series:
        """Set the cells that equal a user-defined missing marker to NaN, whatever their dtype."""
        numbers = {parse_label_number(marker) for marker in self.missing} - {None}
        if column.dtype.kind in "fiu":
            return column.mask(column.isin(numbers))
        codes, cells = pd.factorize(column)
        texts = [normalise_text(str(cell)).removesuffix(" 00:00:00") for cell in cells.tolist()]
        marked = [text in self.missing or parse_label_number(text) in numbers for text in texts]
        return column.mask(np.array([*marked, False])[codes])

    def get_missing_markers(self, *values: Any) -> set[str]:
        """Return the missing markers, except those that the user names in `values`."""
        return set(self.missing) - {
            normalise_text(str(value)) for value in values if value is not None
        }

    def _keep_rows(self, rows: np.ndarray) -> None:
        self.frame, self.rows, self._column_cache = self.frame[rows], self.rows[rows], {}
        self.missing_masks = {
            name: is_missing[rows] for name, is_missing in self.missing_masks.items()
        }

    def exclude_rows(self, rows: np.ndarray, reason: Note | str) -> None:
        if rows.any():
            self.left_out.append(LeftOut(reason, int(np.count_nonzero(rows))))
            self._keep_rows(~rows)

    def filter_by_codes(self, name: Any, labels: Labels, codes: Collection[int]) -> np.ndarray:
        """Exclude the rows whose label is not in `codes`, and return the mask of the others.

        Exclusions are counted by value. Rows with a missing value remain until
        `exclude_incomplete_rows`.
        """
        column = escape_unprintable(str(self[name].name))
        counts = np.bincount(labels.codes + 1, minlength=len(labels.names) + 1)[1:]
        other_codes = np.setdiff1d(np.flatnonzero(counts), list(codes)).tolist()
        for code in other_codes[:_MAX_COUNTED_VALUES]:
            value = labels.names[code]
            reason = UnselectedValue(column, value)
            self.left_out.append(LeftOut(reason, int(counts[code]), column, value))
        if remaining_row_count := int(counts[other_codes[_MAX_COUNTED_VALUES:]].sum()):
            self.left_out.append(LeftOut(UnselectedValue(column), remaining_row_count, column))
        is_retained = np.isin(labels.codes, [*codes, -1])
        if other_codes:
            self._keep_rows(is_retained)
        return is_retained

    def apply_conditions(self) -> None:
        """Keep the rows that meet every condition of `spec.where`.

        A blank is a missing value. Where it may be an omitted or repeated label, it is rejected
        like any other. In a column of measurements it is one that was not taken, and its row is
        excluded.
        """
        for name, value in self.spec.where:
            labels = self.read_labels(name, self.get_missing_markers(*parse_list(value)))
            codes = find_values(labels, value, f"Column '{name}'")
            blank = labels.codes < 0
            blank = blank[self.filter_by_codes(name, labels, codes)]
            column_name = escape_unprintable(str(self[name].name))
            if list(map(normalise_label, labels.values)) == ["y"]:  # a flag of CDISC's: Y or blank
                self.exclude_rows(blank, BlankFlag(column_name))
            elif len(labels.values) > 2 and None not in map(parse_label_number, labels.values):
                self.exclude_rows(blank, MissingValue(column_name))
        if self.spec.drop_missing:  # so that the other cells of these rows are not validated
            self.exclude_incomplete_rows()

    def read_numbers(self, name: Any) -> np.ndarray:
        column = self[name]
        values = to_numbers(column, self.decimal, self.missing, offer_missing=True)
        self.record_missing(column, np.isnan(values))
        return values

    def read_labels(
        self, name: Any, missing: Collection[str] | None = None, allow_equal_numbers: bool = False
    ) -> Labels:
        """Read a column as categories. Two formats of one number are an error unless allowed."""
        column = self[name]
        labels = to_labels(column, self.missing if missing is None else missing)
        if labels.equal_number_pairs and not allow_equal_numbers:
            pairs = [
                " and ".join(labels.values[code] for code in pair)
                for pair in labels.equal_number_pairs
            ]
            row = column.index[np.argmax(labels.codes == labels.equal_number_pairs[0][0])]
            other = column.index[np.argmax(labels.codes == labels.equal_number_pairs[0][1])]
            raise InputError(
                f"Column '{name}' spells one number in two ways: {format_list(pairs, 4)} (the"
                " first in"
                f" rows {row} and {other}). If they are one category, spell them alike; if they are"
                " two, rename one."
            )
        self.record_missing(column, labels.codes < 0)
        return labels

    def format_values(self, name: Any, labels: Labels) -> str:
        """List a column's values for an error message, with the row of any that occurs once."""
        counts = np.bincount(labels.codes + 1)[1:]
        texts = list(labels.names)
        for code in np.flatnonzero(counts[:8] == 1):
            texts[code] += f" (row {self[name].index[np.argmax(labels.codes == code)]})"
        return format_list(texts)

    def read_days(self, *names: Any) -> list[np.ndarray]:
        """Read date columns as days since 1970, rejecting placeholder dates."""
        columns = [self[name] for name in names]
        days = to_days(columns, self.spec.date_order)
        distinct = np.unique(pd.unique(np.floor(np.concatenate(days))))
        placeholder_days = find_placeholder_days(distinct[~np.isnan(distinct)])
        for column, values in zip(columns, days, strict=True):
            if (
                len(placeholder_days)
                and (is_invalid := np.isin(np.floor(values), placeholder_days)).any()
            ):
                marker = shlex.quote(str(column[is_invalid].iloc[0]).removesuffix(" 00:00:00"))
                advice = f"Correct it or, if the date is unknown, add `--missing {marker}`."
                problem = "has a placeholder or a mistyped year, far from the other dates,"
                raise build_cell_error(column, is_invalid, problem, advice)
            self.record_missing(column, np.isnan(values))
        return days

    def record_missing(self, column: pd.Series, is_missing: np.ndarray) -> None:
        if is_missing.any():
            self.missing_masks[escape_unprintable(str(column.name))] = is_missing

    def _can_blanks_mean_censored(self) -> bool:
        """Whether the event column has one value besides blanks, so that dropping them is unsafe.

        It would leave a trial in which every patient has the event.
        """
        if self.spec.event is None:
            return False
        column = self[self.spec.event]
        is_missing = self.missing_masks.get(escape_unprintable(str(column.name)))
        return (
            is_missing is not None and len(to_labels(column[~is_missing], self.missing).names) == 1
        )

    def exclude_incomplete_rows(self) -> np.ndarray | None:
        """Reject the rows with missing values or, with `spec.drop_missing`, exclude them.

        Returns the mask of the remaining rows, or None if all rows are complete.
        """
        missing_masks = {
            name: is_missing for name, is_missing in self.missing_masks.items() if is_missing.any()
        }
        if not missing_masks:
            return None
        if not self.spec.drop_missing:
            locations = "; ".join(
                f"column '{name}', {format_row_numbers(self.frame.index[is_missing])}"
                for name, is_missing in missing_masks.items()
            )
            advice = "--drop-missing leaves these rows out."
            if self._can_blanks_mean_censored():
                advice = (
                    "Every outcome that is given is the same, so a blank may mean no event (and"
                    " pandas reads the word None as a blank). Fill in each patient's outcome."
                )
            raise InputError(f"Missing values in {locations}. {advice}")
        complete = np.ones(len(self.frame), dtype=bool)
        for (
            name,
            is_missing,
        ) in missing_masks.items():  # a row counts under its first missing column
            if rows := int(np.count_nonzero(is_missing & complete)):
                self.left_out.append(LeftOut(MissingValue(name), rows, name))
            complete &= ~is_missing
        if not complete.any():
            raise InputError(f"Every row has a missing value in {format_list(missing_masks)}.")
        self._keep_rows(complete)
        return complete


def split_name_words(name: Any) -> str:
    """Return a column's name as lower-case words: "os days" for `OS_days` or `osDays`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+", normalise_text(spaced)))


def match_values(labels: Labels, value: Any, context: str) -> tuple[list[int], list[Any]]:
    """Return the codes of `value` (one item or a list), and the items absent from `labels`.

    A comma separates items, unless only the whole text is a label, as with "1,5" among doses.
    `context` names the column in error messages.
    """
    items = parse_list(value) or [value]
    codes = [labels.find_code(item) for item in items]
    whole_text_code = labels.find_code(value) if isinstance(value, str) and len(items) > 1 else None
    if whole_text_code is not None:
        is_exact_match = normalise_label(value) in map(
            normalise_label, (labels.values[whole_text_code], labels.names[whole_text_code])
        )
        if None not in codes and is_exact_match:
            raise InputError(
                f"{context} holds '{labels.names[whole_text_code]}' and also each of its parts, so"
                f" '{value}' can be read in two ways. List the parts in another order, write a"
                " decimal with a point, or rename the value."
            )
        if is_exact_match or (None in codes and whole_text_code not in codes):
            return [whole_text_code], []
    absent = [item for item, code in zip(items, codes, strict=True) if code is None]
    return list(dict.fromkeys(code for code in codes if code is not None)), absent


def find_values(labels: Labels, value: Any, context: str) -> list[int]:
    """As `match_values`, but an absent item raises an error that lists the existing values."""
    codes, absent = match_values(labels, value, context)
    if absent:
        raise _build_value_error(labels, absent[0], context)
    return codes


def find_value(labels: Labels, value: Any, context: str) -> int:
    code = labels.find_code(value)
    if code is None:
        raise _build_value_error(labels, value, context)
    return code


def _build_value_error(labels: Labels, value: Any, context: str) -> InputError:
    hint = format_suggestion(str(value), labels.names)
    return InputError(
        f"{context} has no value '{value}'.{hint} Its values: {format_list(labels.names, 12)}."
    )
