"""Reading the cells of one column as numbers or as labels."""

import re
import shlex
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError, escape_unprintable, format_list

_SPREADSHEET_ERRORS = ("#n/a", "#value!", "#div/0!", "#ref!", "#name?", "#num!", "#null!")
MISSING = frozenset({"na", "n/a", "nan", "null", ".", "<na>", "nat", *_SPREADSHEET_ERRORS})

_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{grouping} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:e[+-]?\d+)?|[+-]?inf(?:inity)?"
    )
    for mark, grouping in (".,", ",.")
}
_WHOLE_WITH_POINT = re.compile(r"(-?\d+)[.,]0{1,2}")


@lru_cache(maxsize=256)
def normalise_text(text: str) -> str:
    """Normalise the letter case, spacing and Unicode form of `text`, for comparison."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def build_cell_error(
    column: pd.Series, is_invalid: np.ndarray, problem: str, advice: str = ""
) -> InputError:
    """Build an error that names the column, and the rows and values that `is_invalid` masks."""
    values = [
        repr(value) for value in column[is_invalid].iloc[:1000].astype(object).unique().tolist()
    ]
    name = escape_unprintable(str(column.name))
    rows = format_row_numbers(column.index[is_invalid])
    message = f"Column '{name}' {problem} in {rows} ({format_list(values, 4)}). {advice}"
    return InputError(message.rstrip())


def format_row_numbers(rows: Collection[Any]) -> str:
    return f"row{'s' * (len(rows) != 1)} {format_list(rows)}"


def to_numbers(
    column: pd.Series,
    decimal: str | None = None,
    missing: Collection[str] = MISSING,
    offer_missing: bool = False,
) -> np.ndarray:
    """Convert to floats, NaN where missing. Text may have a decimal comma and grouped thousands.

    With `offer_missing`, an error may suggest --missing, which not every command has.
    """
    if column.dtype.kind in "fiub":
        if isinstance(column.dtype, np.dtype):
            return np.asarray(column.to_numpy(), dtype=float)
        return column.to_numpy(dtype=float, na_value=np.nan)
    decimal = decimal or column.attrs.get("decimal", "")
    if decimal in (".", "") and missing is MISSING and column.dtype.kind == "O":
        with suppress(TypeError, ValueError):
            if column.iloc[:5000].nunique() > 4000:
                return column.to_numpy(dtype=object).astype(float)
            codes, cells = pd.factorize(column)  # whole days repeat: parse each distinct text once
            return np.append(cells.to_numpy(dtype=object).astype(float), np.nan)[codes]

    codes, cells = pd.factorize(column)
    texts = [normalise_text(str(cell)).replace("−", "-") for cell in cells.tolist()]
    is_missing = np.array([not text or text in missing for text in texts], dtype=bool)
    values_by_mark = {mark: _read_numbers(texts, mark) for mark in ".,"}
    failures = {mark: np.isnan(values) & ~is_missing for mark, values in values_by_mark.items()}
    valid_marks = [mark for mark in values_by_mark if not failures[mark].any()]
    if not valid_marks:
        failed = min(failures.values(), key=np.count_nonzero)
        words = [str(cell).strip() for cell in cells[failed].tolist()]
        advice = _suggest_missing_option(words) if offer_missing else ""
        raise build_cell_error(column, np.append(failed, False)[codes], "is not a number", advice)
    if not decimal and not any("," in text for text in texts):
        decimal = "."
    differs = np.append((values_by_mark["."] != values_by_mark[","]) & ~is_missing, False)[codes]
    if len(valid_marks) == 2 and decimal not in valid_marks and differs.any():
        advice = "Name the decimal mark with `--decimal point` or `--decimal comma`."
        raise build_cell_error(column, differs, "may have decimals or grouped thousands", advice)
    values = values_by_mark[decimal if decimal in valid_marks else valid_marks[0]]
    return np.append(np.where(is_missing, np.nan, values), np.nan)[codes]


def _suggest_missing_option(words: Sequence[str]) -> str:
    """Suggest --missing if the non-numeric cells are at most three words without digits."""
    if len(words) > 3 or any(character.isdigit() for word in words for character in word):
        return ""
    marks = shlex.quote(escape_unprintable(",".join(words))[:100])
    return f"If that marks a missing value, add `--missing {marks}` and --drop-missing."


def _read_numbers(texts: Sequence[str], mark: str) -> np.ndarray:
    """Parse `texts` with the decimal `mark`; NaN for text that is not a number."""
    translation = str.maketrans({**dict.fromkeys(".,'’ "), mark: "."})
    is_number = _NUMBER[mark].fullmatch
    return np.array([float(t.translate(translation)) if is_number(t) else np.nan for t in texts])


@dataclass(frozen=True)
class Labels:
    """A column as categories, in sorted order. Code -1 marks a missing cell."""

    codes: np.ndarray
    names: tuple[str, ...]  # for display: the value label, where the file has one
    values: tuple[str, ...]  # as stored
    equal_number_pairs: tuple[tuple[int, int], ...] = ()  # codes of one number: 204 and 0204

    def find_code(self, value: Any) -> int | None:
        """Return the code whose stored value or value label matches `value`, or None."""
        for normalise in (normalise_label, _make_sort_key):
            target = normalise(_format_cell(value))
            for texts in (self.values, self.names):
                for code, text in enumerate(texts):
                    if normalise(text) == target:
                        return code
        return None


def to_labels(column: pd.Series, missing: Collection[str] = MISSING) -> Labels:
    """Convert to categories, merging cells that differ in case, spacing or a final full stop."""
    equal_number_pairs: tuple[tuple[int, int], ...] = ()
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        cells, codes = _encode_numbers(column.to_numpy())
        if cells.dtype.kind == "f" and np.isnan(cells[-1:]).any():
            cells, codes = cells[:-1], np.where(codes == len(cells) - 1, -1, codes)
        texts = list(map(_format_cell if cells.dtype.kind == "f" else str, cells.tolist()))
    else:
        codes, cells = pd.factorize(column)
        texts = [_format_cell(cell) for cell in cells.tolist()]
        keys = [normalise_label(text) for text in texts]
        text_by_key: dict[str, str] = {}
        for key, text in sorted(zip(keys, texts, strict=True)):
            if key and key not in missing:
                text_by_key.setdefault(key, text)
        rank = {key: _make_sort_key(key) for key in text_by_key}
        order = sorted(rank, key=rank.__getitem__)
        equal_number_pairs = tuple(
            (code, code + 1)
            for code, (one, other) in enumerate(pairwise(map(rank.__getitem__, order)))
            if one == other and abs(one[0]) < 2**53
        )
        position = {key: code for code, key in enumerate(order)}
        codes = np.array([*(position.get(key, -1) for key in keys), -1])[codes]
        texts = [text_by_key[key] for key in order]
    stored = column.attrs.get("value_labels", {}).get(column.name, {})
    value_labels = {_format_cell(code): str(label) for code, label in stored.items()}
    names = map(escape_unprintable, map(value_labels.get, texts, texts, strict=False))
    return Labels(codes, tuple(names), tuple(texts), equal_number_pairs)


def to_identifiers(column: pd.Series, missing: Collection[str] = MISSING) -> np.ndarray:
    """Return a code per distinct cell, -1 if missing. Outer spaces are ignored; case is not."""
    codes, cells = pd.factorize(column)
    if column.dtype.kind in "fiub":
        return np.asarray(codes)
    texts = np.array([format_identifier(cell) for cell in cells.tolist()], dtype=object)
    texts[[not text or text.casefold() in missing for text in texts]] = None
    return np.append(pd.factorize(texts)[0], -1)[codes]


def format_identifier(cell: Any) -> str:
    """Format an identifier, identically whether 12 was stored as a number or as text."""
    return cell.strip() if isinstance(cell, str) else _format_cell(cell)


def _encode_numbers(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted distinct values and each cell's index in them. 0/1 data skip the sort."""
    ones = values == 1
    if 0 < np.count_nonzero(ones) == np.count_nonzero(values) < len(values):
        return np.array([0, 1], values.dtype), ones.astype(np.intp)
    return np.unique(values, return_inverse=True)


def normalise_label(text: str) -> str:
    """Return the comparison key of a label: normalised, without a final full stop."""
    folded = normalise_text(text)
    return folded.removesuffix(".") or folded


def parse_label_number(text: str) -> float | None:
    """Parse a label as a number, with either decimal mark; None if it is not one."""
    key = normalise_label(text)
    marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(key)]
    return float(_read_numbers([key], marks[0])[0]) if marks else None


def _format_cell(cell: Any) -> str:
    """Format a cell as text, with 12.0 as 12."""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else str(cell)
    text = (cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)).strip()
    whole = _WHOLE_WITH_POINT.fullmatch(text)
    return whole[1] if whole else text


def _make_sort_key(text: str) -> tuple[float, str]:
    """Return a key that is equal for all formats of a number, and sorts numbers before words."""
    key = normalise_label(text)
    number = (
        {"false": 0.0, "true": 1.0}[key] if key in ("false", "true") else parse_label_number(key)
    )
    return (np.inf, key) if number is None else (number, "")
