"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Sequence

import pandas as pd
lazy from python_calamine import CalamineWorkbook

from bfcox.base.errors import InputError, format_list
from bfcox.io.cells import normalise_text
from bfcox.io.header import find_header

_MAX_EMPTY_CELLS = 2_000_000  # the reader keeps 32 bytes for each
_DIMENSION = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c [^<>]*?\br="([A-Z]+)(\d+)"[^<>]*(?<!/)>\s*<[vif]')


def read_workbook(data: bytes, expected_names: Sequence[str], sheet: str | None) -> pd.DataFrame:
    """Return the cells of the best-matching sheet, from its header on, indexed by row number."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = [
        name
        for name in book.sheet_names
        if sheet is None or normalise_text(name) == normalise_text(sheet)
    ]
    if not names:
        raise InputError(f"it has no sheet '{sheet}'. Its sheets: {format_list(book.sheet_names)}")
    if data.startswith(b"PK"):
        _reject_distant_cells(zipfile.ZipFile(io.BytesIO(data)))
    grids = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        for name in names
    }
    headers = {name: find_header(grid, expected_names) for name, grid in grids.items()}
    best = max(names, key=lambda name: headers[name].score)
    header = headers[best]
    tied_sheets = [name for name in names if headers[name].match_count == header.match_count]
    if header.match_count and len(tied_sheets) > 1:
        raise InputError(
            f"several sheets hold these columns: {format_list(tied_sheets)}. Use --sheet"
        )
    if not any(header.names):
        raise InputError("it is empty")
    rows = pd.RangeIndex(header.row + 1, len(grids[best]) + 1)
    grid = pd.DataFrame(grids[best][header.row :], index=rows, dtype=object)
    grid.attrs["title"] = " ".join(str(cell) for row in grids[best][: header.row] for cell in row)
    return grid


def _reject_distant_cells(archive: zipfile.ZipFile) -> None:
    """Reject a sheet with a distant stray cell: the reader would allocate the whole rectangle."""
    for part in archive.infolist():
        if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", part.filename):
            continue
        limit = max(_MAX_EMPTY_CELLS, part.file_size)
        with archive.open(part) as file:
            top = file.read(2000)
            declared = _DIMENSION.search(top)  # it also counts cells that are only formatted
            if declared and _count_cells(declared[1], int(declared[2])) <= limit:
                continue
            column, row = b"A", 1
            for cell in _FILLED_CELL.finditer(top + file.read()):
                column, row = (
                    max(column, cell[1], key=_parse_column_letters),
                    max(row, int(cell[2])),
                )
        if _count_cells(column, row) > limit:
            raise InputError(
                f"a sheet reaches to column {column.decode()} and row {row:,}, but is nearly all"
                " empty. Delete the stray cells there, or copy the table to a new workbook"
            )


def _count_cells(column: bytes, row: int) -> int:
    return _parse_column_letters(column) * row


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - 64) * 26**exponent for exponent, letter in enumerate(reversed(letters)))
