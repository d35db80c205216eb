"""Reading a table as it was saved, and finding its columns by name.

Cells of text files stay text here; `bfcox.io.cells` parses and converts them. The index of a
table from a file holds the row numbers that a spreadsheet shows. Its `attrs` may hold `decimal`
(the decimal mark in use, or "?" if unclear), `value_labels` ({column: {code: label}}) and `title`
(the text above the header).
"""

import bz2
import gzip
import lzma
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from compression import zstd
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from bfcox.base.errors import InputError, escape_unprintable, format_list, format_suggestion
from bfcox.base.files import MAX_FILE_BYTES, require_file
from bfcox.io import statistical
from bfcox.io.cells import normalise_text
from bfcox.io.delimited import read_delimited
from bfcox.io.names import make_name_key
from bfcox.io.text import decode_chunks
from bfcox.io.workbooks import read_workbook

MAX_ROWS = 20_000_000
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # whatever the file's extension
_BLOCK_BYTES = 2**20
_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}


def read_table(
    source: Any,
    expected_names: Iterable[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a file, a pandas or polars frame, or a mapping of arrays.

    The columns `expected_names` distinguish the header from a title above it, and select the sheet.
    """
    if isinstance(source, pd.DataFrame):
        frame = source
    elif isinstance(source, str | os.PathLike):
        frame = _read_file(require_file(source), list(expected_names), sheet, encoding)
    elif hasattr(source, "to_pandas"):
        frame = source.to_pandas()
    elif isinstance(source, Mapping) or getattr(getattr(source, "dtype", None), "names", None):
        try:
            frame = pd.DataFrame(source)
        except ValueError as error:
            raise InputError(f"The arrays do not form a table: {error}.") from None
    else:
        kind = type(source).__name__
        raise InputError(f"The data must be a file, a data frame or a dict of arrays, not {kind}.")
    if len(frame) > MAX_ROWS:
        raise InputError(f"The table has {len(frame):,} rows; the limit is {MAX_ROWS:,}.")
    return frame


def find_column(frame: pd.DataFrame, name: Any) -> Any:
    """Return the label of the column `name`, ignoring letter case, spaces and punctuation."""
    label = find_optional_column(frame, name)
    if label is None:
        names = [escape_unprintable(str(column)) for column in frame.columns if str(column)]
        hint = format_suggestion(str(name), names)
        raise InputError(
            f"There is no column '{name}'.{hint} The columns: {format_list(names, 30)}."
        )
    return label


def find_optional_column(frame: pd.DataFrame, *names: Any) -> Any:
    """As `find_column`, for the first of `names` that `frame` has; None if it has none."""
    labels = frame.columns.tolist()
    for name in names:
        if frame.columns.is_unique and name in frame.columns:
            return name
        for normalise in (str, normalise_text, make_name_key):
            target = normalise(str(name))
            matches = [label for label in labels if normalise(str(label)) == target]
            if len(matches) > 1:
                raise InputError(
                    f"Several columns are called '{name}': {format_list(matches)}. Rename one."
                )
            if matches:
                return matches[0]
    return None


def _read_file(
    path: Path, expected_names: Sequence[str], sheet: str | None, encoding: str | None
) -> pd.DataFrame:
    suffix = path.suffix.lower()
    try:
        if suffix in (".rds", ".rda", ".rdata"):
            raise InputError("it is in R's own format. Save the table from R with write.csv()")
        if suffix == ".zip":
            raise InputError("it is a zip archive. Unpack it first")
        if suffix in statistical.READERS:
            frame = statistical.read_statistical(path, encoding)
        elif suffix in (".parquet", ".pq"):
            frame = index_as_columns(pd.read_parquet(path))
        else:
            return _apply_header(_read_grid(path, expected_names, sheet, encoding))
    except MemoryError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        cause = escape_unprintable(" ".join(str(error).split())).removesuffix(".")
        raise InputError(f"Cannot read {path}: {cause}.") from error
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return frame


def index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    names = list(frame.index.names)
    named = [
        name for name in names if names.count(name) == 1 and name not in (None, *frame.columns)
    ]
    return frame.reset_index(named) if named else frame


def _read_grid(
    path: Path, expected_names: Sequence[str], sheet: str | None, encoding: str | None
) -> pd.DataFrame:
    """Return the cells of a workbook or a text table, from its header on."""
    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        # In blocks, since one read of the limit would reserve all that memory for any file.
        blocks = iter(partial(file.read, _BLOCK_BYTES), b"")
        data = b"".join(islice(blocks, MAX_FILE_BYTES // _BLOCK_BYTES + 1))
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"it unpacks to more than the limit of {MAX_FILE_BYTES // 2**20:,} MB")
    if data.startswith(_WORKBOOK_SIGNATURES):
        return read_workbook(data, expected_names, sheet)
    text = "".join(decode_chunks([data], encoding))
    if text[:100].lstrip().lower().startswith(("<html", "<!doctype", "<table", "<?xml")):
        raise InputError("it is a web page or XML. Open it in a spreadsheet, and save it as .xlsx")
    return read_delimited(text, expected_names)


def _apply_header(grid: pd.DataFrame) -> pd.DataFrame:
    """Take the first row as the names, and drop the empty rows."""
    frame = grid.iloc[1:].set_axis([str(name).strip() for name in grid.iloc[0]], axis="columns")
    empty = frame
    for position in range(frame.shape[1]):
        empty = empty[[not str(cell).strip() for cell in empty.iloc[:, position].to_numpy()]]
        if empty.empty:
            return frame
    return frame.drop(empty.index)
