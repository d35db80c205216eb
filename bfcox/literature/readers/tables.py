"""Read tables with one record per row: Scopus, Embase, Web of Science and users' files.

Delimited text is read row by row, not by `read_table`, so that a malformed row is reported and the
other rows are kept.
"""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice

from bfcox.io.header import Header
from bfcox.io.quotes import contains_table_rows
from bfcox.literature.readers.columns import ExportColumns, parse_mapping
from bfcox.literature.readers.items import (
    MAX_RECORD_BYTES,
    TRUNCATED_RECORD,
    Item,
    ParseFailure,
    check_size,
)
from bfcox.literature.readers.source import Source

_MAX_REPLAY_LINES = 200
# A file that ends, without a line feed, in what may be the first digits of an upper limit.
_TRUNCATED_INTERVAL = re.compile(r"\d[.·]\d+ ?(?:[-–—,;~]|to) ?\d+(?:[.·]\d*)?\Z")


def read_delimited_export(source: Source, header: Header, columns: ExportColumns) -> Iterator[Item]:
    # Web of Science never quotes fields, and some of its titles start with a quotation mark.
    is_quoted = not (header.separator == "\t" and "UT" in header.names)
    column_count = max(index for index, name in enumerate(header.names, 1) if name)
    # A multi-line abstract may contain as many commas as a row.
    text_indices = columns.indices.get("text", []) if header.separator != "\t" else []

    def has_embedded_rows(cells: list[str]) -> bool:
        multiline_cells = (
            cell for index, cell in enumerate(cells) if "\n" in cell and index not in text_indices
        )
        return any(
            contains_table_rows(cell, header.separator, column_count) for cell in multiline_cells
        )

    record_number = 0
    for row in _iter_rows(source, header.row, header.separator, is_quoted, has_embedded_rows):
        if isinstance(row, ParseFailure):
            yield row
            continue
        line_number, cells = row
        if list(map(str.strip, cells)) == header.names:  # repeated in concatenated exports
            continue
        record_number += 1
        if len(cells) < column_count or "".join(cells[len(header.names) :]).strip():
            yield ParseFailure(
                f"line {line_number}", f"{len(cells)} fields, but the header has {column_count}"
            )
        else:
            yield columns.parse_row(cells, source.make_fallback_id(record_number))


def is_field_per_row(head: str) -> bool:
    first_cells = {line.partition(",")[0].strip('"') for line in head.split("\n") if "," in line}
    return "TITLE" in first_cells and bool(first_cells & {"ABSTRACT", "AUTHOR NAMES"})


def read_embase_fields(source: Source) -> Iterator[Item]:
    """Read Embase's CSV layout with one field per row, in which a TITLE row starts a record."""
    fields: dict[str, str] = {}
    record_number = 0
    for row in _iter_rows(source, 0, ",", is_quoted=True):
        if isinstance(row, ParseFailure):
            yield row
            continue
        name, *values = row[1]
        if name == "TITLE":
            if fields:
                yield parse_mapping(fields, source.make_fallback_id(record_number))
            fields, record_number = {}, record_number + 1
        if record_number:
            fields[name] = "; ".join(filter(None, values))
    if fields:
        yield parse_mapping(fields, source.make_fallback_id(record_number))


def _iter_rows(
    source: Source,
    skip_lines: int,
    delimiter: str,
    is_quoted: bool,
    has_embedded_rows: Callable[[list[str]], bool] | None = None,
) -> Iterator[tuple[int, list[str]] | ParseFailure]:
    """Yield each row that is not blank, with the number of its first line."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))
    lines = _ReplayableLines(islice(enumerate(source.iter_lines(), 1), skip_lines, None))
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    while True:
        lines.start_row()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            yield ParseFailure(
                lines.discard_row(), "a quotation mark is not closed, or not doubled"
            )
        else:
            if has_embedded_rows and len(lines.row) > 1 and has_embedded_rows(cells):
                yield ParseFailure(
                    lines.discard_row(), "a quotation mark swallows the rows below it"
                )
            elif (
                cells
                and not lines.row[-1][1].endswith(("\n", '"'))
                and _is_truncated_text(cells[-1])
            ):
                yield ParseFailure(f"line {lines.row[0][0]}", TRUNCATED_RECORD)
            elif "".join(cells).strip():
                yield lines.row[0][0], cells


def _is_truncated_text(cell: str) -> bool:
    return " " in cell and bool(_TRUNCATED_INTERVAL.search(cell[-40:]))


class _ReplayableLines:
    """Line iterator for `csv.reader` that can replay the lines after an unclosed quote."""

    def __init__(self, numbered_lines: Iterator[tuple[int, str]]) -> None:
        self._numbered_lines = numbered_lines
        self._replay_queue: deque[tuple[int, str]] = deque()
        self.start_row()

    def start_row(self) -> None:
        self.row: list[tuple[int, str]] = []
        self._size = 0

    def discard_row(self) -> str:
        """Queue all but the row's first line for replay. Return the location of the lost lines."""
        if len(self.row) > _MAX_REPLAY_LINES:
            return f"lines {self.row[0][0]} to {self.row[-1][0]}"
        self._replay_queue.extendleft(reversed(self.row[1:]))
        return f"line {self.row[0][0]}"

    def __iter__(self) -> _ReplayableLines:
        return self

    def __next__(self) -> str:
        number, line = (
            self._replay_queue.popleft() if self._replay_queue else next(self._numbered_lines)
        )
        self.row.append((number, line))
        self._size += len(line)
        check_size(self._size)
        return line
