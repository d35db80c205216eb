"""Rewrite the estimates file while preserving the user's edits.

Each row stores a checksum of its cells as mined, which detects edits. The last mined row also
stores the row count, which detects deletions.
"""

import csv
import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path

from bfcox.base.errors import InputError, format_list
from bfcox.base.files import write_atomically
from bfcox.base.formats import format_count
from bfcox.io.estimates.version import FORMAT_VERSION
from bfcox.io.header import find_text_header
from bfcox.literature.estimates import COLUMNS, VERSION_1_COLUMNS, Estimate, format_cell

_CHECKSUM, _VERSION = "checksum", "format_version"
_FLOAT_COLUMNS = ("hr", "lower", "upper", "level")
_INTEGER_COLUMNS = ("match", "start", "end", "pmid", "year")

RowCells = dict[str, str]


class EstimatesFile:
    """An output file of `mine`, with the edits read from an existing file at that path.

    After `write`, `outdated_ids` lists the edited rows that are now mined differently, or not at
    all.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._columns: tuple[str, ...] = COLUMNS  # the columns that the stored checksums cover
        self._user_columns: list[str] = []
        self._changed_rows: list[RowCells] = []  # edited or added rows
        self._annotated_rows: list[
            RowCells
        ] = []  # rows as mined, with cells in the user's own columns
        self._flags_by_checksum: dict[
            str, str
        ] = {}  # a file without checksums: each row's `randomised`
        self._edited_flag_count = 0
        self.outdated_ids: list[str] = []
        if path.is_file():
            self._read_edits()

    @property
    def edited_row_count(self) -> int:
        return len(self._changed_rows) + len(self._annotated_rows) + self._edited_flag_count

    def write(self, rows: Iterable[Estimate]) -> None:
        names = [*COLUMNS, *self._user_columns, _CHECKSUM, _VERSION]
        with (
            write_atomically(self._path) as temporary_path,
            temporary_path.open("w", encoding="utf-8", newline="") as file,
        ):
            writer = csv.DictWriter(file, names, lineterminator="\n")
            writer.writeheader()
            for cells in _append_row_count(self._apply_edits(self._serialise_rows(rows))):
                writer.writerow(cells | {_VERSION: FORMAT_VERSION})

    def _read_edits(self) -> None:
        with self._path.open(encoding="utf-8-sig", errors="replace") as file:
            prefix = file.read(100_000).replace("\0", "")  # makes a UTF-16 header readable
        header = find_text_header(prefix, _FLOAT_COLUMNS)
        if header.match_count < 3:
            return  # not an estimates table, so it is overwritten like any output
        if header.row:
            raise self._build_error("it has lines above its header")
        try:
            with self._path.open(encoding="utf-8-sig", newline="") as file:
                table = csv.DictReader(file, restval="", delimiter=header.separator, strict=True)
                self._classify_rows(table)
        except UnicodeError, csv.Error:
            raise self._build_error("it is no longer a valid UTF-8 CSV") from None

    def _classify_rows(self, table: csv.DictReader[str]) -> None:
        """Collect the changed and the annotated rows of `table`, and check for deleted rows."""
        names = list(table.fieldnames or [])
        lines = [(table.line_num, cells) for cells in table]
        self._read_columns(names, {cells.get(_VERSION, "") for _, cells in lines})
        has_checksums = _CHECKSUM in names
        # A version 1 file may have a user's column whose name version 2 also defines.
        annotations = [name for name in names if name not in (*self._columns, _CHECKSUM, _VERSION)]
        checksums: set[str] = set()
        stored_count = 0
        for cells in self._normalise_rows(lines):
            stored_checksum, _, count = cells.get(_CHECKSUM, "").partition("/")
            stored_count = int(count) if count.isdecimal() else stored_count
            actual_checksum = _compute_checksum(cells, self._columns)
            cells[_CHECKSUM] = stored_checksum if has_checksums else actual_checksum
            if cells[_CHECKSUM] != actual_checksum:
                self._changed_rows.append(cells)
                continue
            checksums.add(cells[_CHECKSUM])
            if not has_checksums:
                self._flags_by_checksum[self._hash_without_flag(cells)] = cells["randomised"]
            if any(cells[name] for name in annotations):
                self._annotated_rows.append(cells)
        if has_checksums:
            self._match_changed_rows(checksums)
            self._validate_row_count(len(checksums), stored_count)

    def _read_columns(self, names: list[str], versions: set[str]) -> None:
        """Detect the format version, validate the header `names`, and record the user's columns."""
        if "2" not in versions and ("1" in versions or not set(names) >= set(COLUMNS)):
            self._columns = VERSION_1_COLUMNS
        if absent := [name for name in self._columns if name not in names]:
            raise self._build_error(f"it lacks the columns {format_list(absent)}")
        if len(set(names)) < len(names):
            raise self._build_error("two of its columns have the same name")
        self._user_columns = [name for name in names if name not in (*COLUMNS, _CHECKSUM, _VERSION)]

    def _normalise_rows(self, lines: Iterable[tuple[int, RowCells]]) -> Iterator[RowCells]:
        """Yield the non-blank rows, with decimal points, and with integers as integers."""
        for line_number, cells in lines:
            if None in cells:
                raise self._build_error(f"line {line_number} has more cells than the header")
            if not any(map(str.strip, cells.values())):
                continue
            cells |= {name: cells[name].replace(",", ".") for name in _FLOAT_COLUMNS}
            # pandas writes 2019.0 in a column that has an empty cell.
            cells |= {name: re.sub(r"[.,]0$", "", cells[name]) for name in _INTEGER_COLUMNS}
            yield cells

    def _match_changed_rows(self, checksums: set[str]) -> None:
        """Add the changed rows' checksums to `checksums`, and clear each that is a duplicate.

        A duplicate marks a new row that the user began as a copy of another.
        """
        for cells in self._changed_rows:
            if cells[_CHECKSUM] in checksums:
                cells[_CHECKSUM] = ""
            elif cells[_CHECKSUM]:
                checksums.add(cells[_CHECKSUM])

    def _validate_row_count(self, actual_count: int, stored_count: int) -> None:
        """Reject a file with deleted rows. `stored_count` is 0 if the last row was deleted."""
        if actual_count and not 0 < stored_count <= actual_count:
            deleted = format_count(stored_count - actual_count, "row") if stored_count else "rows"
            raise self._build_error(
                f"mining again would bring back {deleted} deleted from it (to leave a study out, "
                "write a reason under 'excluded' instead)"
            )

    def _serialise_rows(self, rows: Iterable[Estimate]) -> Iterator[RowCells]:
        """Yield the cells and checksum of each row.

        If the existing file has no checksums, it must equal `rows` except in `randomised`.
        """
        checksums = set()
        for row in rows:
            cells = {name: format_cell(value) for name, value in row.to_columns().items()}
            cells[_CHECKSUM] = _compute_checksum(cells, COLUMNS)
            if self._flags_by_checksum:
                checksums.add(checksum := self._hash_without_flag(cells))
                flag = self._flags_by_checksum.get(checksum, cells["randomised"])
                self._edited_flag_count += flag != cells["randomised"]
                cells["randomised"] = flag
            yield cells
        if self._flags_by_checksum.keys() != checksums:
            raise self._build_error(
                "it differs from what is mined now, and has no column 'checksum' to show which "
                "differences are yours"
            )

    def _hash_without_flag(self, cells: RowCells) -> str:
        """The checksum without `randomised`: its rule has changed, so a difference is an edit."""
        return _compute_checksum(cells | {"randomised": ""}, self._columns)

    def _apply_edits(self, mined: Iterable[RowCells]) -> Iterator[RowCells]:
        """Replace each mined row by its edited version, and append the unmatched edited rows."""
        user_rows = [*self._changed_rows, *self._annotated_rows]
        pending = dict(enumerate(user_rows))
        index_by_checksum = {cells[_CHECKSUM]: index for index, cells in pending.items()}
        index_by_key = {
            _get_row_key(cells): index for index, cells in pending.items() if cells[_CHECKSUM]
        }
        for cells in mined:
            checksum = _compute_checksum(cells, self._columns) if pending else ""
            index = index_by_checksum.get(checksum, index_by_key.get(_get_row_key(cells)))
            if index is None or index not in pending:
                yield cells
                continue
            user_row = pending.pop(index)
            added = {
                name: cell for name, cell in user_row.items() if cell and name not in self._columns
            }
            if index >= len(self._changed_rows):
                yield cells | added | {_CHECKSUM: cells[_CHECKSUM]}
            elif user_row[_CHECKSUM] == checksum:
                edits = {name: user_row[name] for name in self._columns}
                yield cells | added | edits | {_CHECKSUM: cells[_CHECKSUM]}
            else:
                self.outdated_ids.append(user_row["id"])
                yield user_row
        self.outdated_ids += [cells["id"] for cells in pending.values() if cells[_CHECKSUM]]
        yield from sorted(pending.values(), key=lambda cells: not cells[_CHECKSUM])

    def _build_error(self, reason: str) -> InputError:
        return InputError(
            f"{self._path} may hold edits that cannot be kept: {reason}. "
            "Choose another output, or delete that file."
        )


def _compute_checksum(cells: RowCells, columns: Iterable[str]) -> str:
    """Hash `columns`, ignoring spreadsheet reformatting: 0.8 for 0.80, a lost apostrophe."""
    values = {name: cells[name].strip().lstrip("'") for name in columns}
    for name in _FLOAT_COLUMNS:
        with suppress(ValueError):
            values[name] = repr(float(values[name]))
    digest = hashlib.blake2b("\t".join(values.values()).encode(), digest_size=8)
    return f"x{digest.hexdigest()}"  # the prefix stops spreadsheets from parsing it as a number


def _get_row_key(cells: RowCells) -> tuple[str, str, str]:
    """The key (paper, title, match) that identifies a row across runs.

    An id such as "export.csv#3" may denote another paper in the next run, so without a PMID or DOI
    the title is part of the key.
    """
    paper = cells["pmid"] or cells["doi"]
    return paper or cells["id"], "" if paper else cells["title"], cells["match"] or "1"


def _append_row_count(rows: Iterable[RowCells]) -> Iterator[RowCells]:
    """Append "/ROW_COUNT" to the last checksum. Rows with a checksum must come first."""
    for row_count, (cells, next_cells) in enumerate(pairwise(chain(rows, [{_CHECKSUM: ""}])), 1):
        is_last = cells[_CHECKSUM] and not next_cells[_CHECKSUM]
        yield cells | {_CHECKSUM: f"{cells[_CHECKSUM]}/{row_count}"} if is_last else cells
