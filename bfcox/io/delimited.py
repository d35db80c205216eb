"""Delimited text tables, with checks that no row is merged, shifted or truncated."""

import io
import re
from collections.abc import Sequence

import pandas as pd

from bfcox.base.errors import InputError, format_list
from bfcox.io.header import Header, find_text_header
from bfcox.io.quotes import contains_table_rows, parse_first_row

_QUOTE_ADVICE = "Remove the mark, or save the table again from a spreadsheet"


def read_delimited(text: str, expected_names: Sequence[str]) -> pd.DataFrame:
    """Return all cells as text, from the header on, indexed by row number."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise InputError(
            "it is not a text table, nor named as a format that bfcox reads. If it is UTF-16 text,"
            " say so with --encoding"
        )
    if not text.strip():
        raise InputError("it is empty")
    header = find_text_header(text, expected_names)
    if (
        header.match_count
        < 2
        <= (spaced := find_text_header(text, expected_names, " ")).match_count
    ):
        header = spaced
    *above, body = text.split("\n", header.row)
    if _has_row_names(body, header):
        body = '""' + header.separator + body
        header = header._replace(names=["", *header.names])
    grid = _parse_grid(body, header)
    if len(grid) < body.count("\n") + (not body.endswith("\n")):
        _reject_merged_rows(grid, header, body)
    _reject_merged_cells(body, header)
    _reject_shifted_rows(grid, header)
    _reject_truncated_row(body, header)
    grid.attrs["decimal"] = _infer_decimal_mark(body, header.separator)
    grid.attrs["title"] = "\n".join(above)
    return grid


def _has_row_names(body: str, header: Header) -> bool:
    """Detect the quoted row names of R's write.table, for which the header has no cell."""
    if not body.startswith('"'):
        return False
    lines = [line for line in body[: 2**20].split("\n")[:20] if line.strip()]
    rows = [parse_first_row([line], header.separator) for line in lines[1:]]
    return (
        bool(rows)
        and all(line.startswith('"') for line in lines)
        and all(len(row) == len(header.names) + 1 and row[-1] for row in rows)
        and len({row[0] for row in rows}) == len(rows)
        and (header.separator != "," or all(row[0].isdecimal() for row in rows))
    )


def _parse_grid(body: str, header: Header) -> pd.DataFrame:
    try:
        grid = pd.read_csv(
            io.StringIO(body),
            sep=header.separator,
            names=range(len(header.names) + 1),  # a spare one, for a separator that ends a row
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if match := re.search(r"inside string starting at row (\d+)", str(error)):
            raise InputError(
                f"a quotation mark in row {int(match[1]) + header.row + 1} is never closed, or the"
                f" file is cut off. {_QUOTE_ADVICE}"
            ) from None
        if match := re.search(r"fields in line (\d+)", str(error)):
            row = int(match[1]) + header.row
            raise InputError(f"it has more cells than column names in row {row}") from None
        raise
    return grid.set_axis(pd.RangeIndex(header.row + 1, header.row + 1 + len(grid)))


def _reject_merged_rows(grid: pd.DataFrame, header: Header, body: str) -> None:
    """Reject a stray quotation mark that makes one cell of several rows."""
    separator, width = header.separator, len(header.names)
    padded = 2 * body.count(f"{separator} ") > body.count(separator)
    multirow_cells = [
        (row, position, cell.count("\n"))
        for position in grid.columns
        for row, cell in enumerate(grid[position].tolist(), header.row + 1)
        if "\n" in cell and contains_table_rows(cell, separator, width, padded)
    ]
    if multirow_cells:
        row, position, lines = min(multirow_cells)
        name = [*header.names, ""][position]
        raise InputError(
            f"a quotation mark in row {row}, column '{name}', swallows the rows up to"
            f" {row + lines}. {_QUOTE_ADVICE}"
        )


def _reject_merged_cells(body: str, header: Header) -> None:
    """Reject two ditto marks in one row, which would join cells and shift the later ones left."""
    separator, width = header.separator, len(header.names)
    if f'{separator}"{separator}' not in body and f'\n"{separator}' not in body:
        return
    for number, line in enumerate(body.split("\n"), header.row + 1):
        cells = line.split(separator)
        if cells.count('"') > 1 and len(parse_first_row([line], separator)) < width <= len(cells):
            raise InputError(f"quotation marks join cells in line {number}. {_QUOTE_ADVICE}")


def _reject_shifted_rows(grid: pd.DataFrame, header: Header) -> None:
    """Reject rows with too many or too few cells, and remove the spare column from `grid`."""
    width = len(header.names)
    long_rows = grid.index[grid.pop(width).to_numpy() != ""]
    if len(long_rows):
        advice = ". If R wrote it, use row.names = FALSE" if len(long_rows) == len(grid) - 1 else ""
        raise InputError(
            f"it has more cells than column names in row {format_list(long_rows)}{advice}"
        )
    if header.separator == " " and header.names[-1]:  # spaces cannot show which cell is empty
        short = grid.index[(grid[width - 1].to_numpy() == "") & (grid[0].to_numpy() != "")]
        if len(short):
            raise InputError(f"it has fewer cells than column names in row {format_list(short)}")


def _reject_truncated_row(body: str, header: Header) -> None:
    last_line = body.rpartition("\n")[2]
    if not last_line.strip() or last_line.count('"') % 2:  # the end of a cell of several lines
        return
    if len(parse_first_row([last_line], header.separator)) < len(header.names):
        raise InputError("it seems cut off: its last row is incomplete")


def _infer_decimal_mark(text: str, separator: str) -> str:
    """Infer the decimal mark from numbers in which it cannot be a thousands separator.

    Returns "." or ",", "?" if it is ambiguous, or "" if there is no evidence.
    """
    number = r"-?(?:0(?=[.,])|\d++(?![.,]\d{3}\b))([.,])\d++"
    top = text[: 2**20]
    if separator == ",":
        unquoted = re.sub(r'"[^"]*"', "", top).replace(",", "\n")
        has_points = re.search(rf"(?m)^ *{number}$", unquoted)
        return "." if has_points and not re.search(r'"-?\d+,(?:\d\d?|\d{4,})"', top) else ""
    edge = rf'[{re.escape(separator)}\n" ]'
    marks = set(re.findall(rf"{edge}{number}(?={edge}|$)", top))
    return marks.pop() if len(marks) == 1 else "?" if separator == ";" or marks else ""
