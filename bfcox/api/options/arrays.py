"""Columns that are given as arrays, in place of a table."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError


def gather_arrays(
    raw_values: Mapping[str, Any], column_options: Sequence[str], column_list_options: Sequence[str]
) -> dict[str, Any]:
    """Return the options with arrays collected into `data` and replaced by column names."""
    options, table = dict(raw_values), {}
    for role in [*column_options, *column_list_options]:
        value = options.get(role)
        if value is None or (role == "id" and isinstance(value, str) and value == "none"):
            continue
        if isinstance(value, str):
            raise InputError(f"There is no table in which to find the column '{value}'.")
        if isinstance(value, Mapping | pd.DataFrame):
            columns = {name: value[name] for name in value}
        elif np.ndim(value) == 2:
            columns = {f"{role}_{i + 1}": cells for i, cells in enumerate(np.transpose(value))}
        else:
            columns = {role: value}
        table.update(columns)
        options[role] = list(columns) if role in column_list_options else role
    _validate_alignment(table)
    return options | {"data": {name: pd.Series(cells).array for name, cells in table.items()}}


def _validate_alignment(table: Mapping[Any, Any]) -> None:
    """Raise if two Series have incompatible indexes, since arrays are paired by position."""
    indexes = {name: cells.index for name, cells in table.items() if isinstance(cells, pd.Series)}
    for (name, index), (other_name, other_index) in combinations(indexes.items(), 2):
        if len(index) == len(other_index) and not _are_aligned(index, other_index):
            raise InputError(
                f"The Series for '{name}' and '{other_name}' have different indexes, so their"
                " rows may not belong together. Give one data frame, or plain arrays."
            )


def _are_aligned(first: pd.Index, second: pd.Index) -> bool:
    """Whether the indexes are equal, or are sorted integers of which one is 0, 1, 2, ...

    The second case is a filtered Series paired with one whose index was reset.
    """
    default_index = pd.RangeIndex(len(first))
    are_sorted = first.is_monotonic_increasing and second.is_monotonic_increasing
    are_integers = first.dtype.kind == second.dtype.kind == "i"
    is_reset = (
        are_integers
        and are_sorted
        and (first.equals(default_index) or second.equals(default_index))
    )
    return first.equals(second) or is_reset
