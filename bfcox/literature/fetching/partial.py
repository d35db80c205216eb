"""The file of an unfinished download. It is appended to by page, so that a run can resume."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from bfcox.base.errors import InputError
from bfcox.literature.records import Record

FORMAT_VERSION = 1


class RawRecord(NamedTuple):
    """A record that is stored unchanged, in its service's schema."""

    id: str
    content: dict[str, Any]


class Page(NamedTuple):
    records: Mapping[str, Record | RawRecord]  # by accession, the service's identifier
    state: dict[str, Any]  # updates to the stored pagination state


class PartialDownload:
    """JSON Lines: a header with the search, then one line per page with records and state.

    A line is valid only if it ends with a line feed. `mine` can read the file at any time.
    """

    def __init__(self, path: Path, search: dict[str, Any]) -> None:
        self.path = path
        self._accessions: set[str] = set()
        self.state: dict[str, Any] = {}
        self._header = {"format_version": FORMAT_VERSION, "search": search, "records": []}
        self._valid_bytes = 0
        for index, (line, size) in enumerate(self._iter_lines()):
            if index == 0 and line != self._header:
                raise self._make_mismatch_error()
            self._apply_line(line, size)

    def __len__(self) -> int:
        return len(self._accessions)

    def __contains__(self, accession: str) -> bool:
        return accession in self._accessions

    @property
    def announced(self) -> int:
        """The number of hits that the service reported."""
        return self.state.get("announced") or 0

    def select_new_records[Fetched: Record | RawRecord](
        self, records: Mapping[str, Fetched]
    ) -> dict[str, Fetched]:
        """Return the records not yet stored. One stored without an accession is matched by id."""
        return {
            accession: record
            for accession, record in records.items()
            if accession not in self and record.id not in self
        }

    def add_page(self, page: Page) -> None:
        if not self._valid_bytes:
            self._append_line(self._header)
        new_records = [
            _serialise_record(*item) for item in self.select_new_records(page.records).items()
        ]
        self._append_line({"records": new_records, "position": page.state})

    def iter_records(self) -> Iterator[dict[str, Any]]:
        for line, _ in self._iter_lines():
            yield from line["records"]

    def _append_line(self, line: dict[str, Any]) -> None:
        data = json.dumps(line).encode() + b"\n"
        with self.path.open("ab") as file:
            file.truncate(self._valid_bytes)  # remove an incomplete line left by an interruption
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        self._apply_line(line, len(data))

    def _apply_line(self, line: dict[str, Any], size: int) -> None:
        """Update the in-memory state with a stored line of `size` bytes."""
        self._accessions.update(record.get("accession", record["id"]) for record in line["records"])
        self.state |= line.get("position", {})
        self._valid_bytes += size

    def _iter_lines(self) -> Iterator[tuple[dict[str, Any], int]]:
        """Yield each complete line, parsed, with its size in bytes."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            for data in file:
                if data.endswith(b"\n"):
                    try:
                        yield json.loads(data), len(data)
                    except ValueError:
                        raise self._make_mismatch_error() from None

    def _make_mismatch_error(self) -> InputError:
        return InputError(
            f"{self.path} is not an unfinished download of this search. "
            "Delete it, or choose another output."
        )


def _serialise_record(accession: str, record: Record | RawRecord) -> dict[str, Any]:
    if isinstance(record, RawRecord):
        return record.content | {"id": record.id, "accession": accession}
    return {
        "id": record.id,
        "accession": accession,
        "pmid": record.pmid or None,
        "doi": record.doi or None,
        "journal": record.journal,
        "abbreviation": record.abbreviation,
        "issn": record.issns,
        "year": record.year,
        "publication_types": record.publication_types,
        "subjects": record.subjects,
        "registrations": record.registrations,
        "retracted": record.retracted,
        "replaced_by": record.replaced_by,
        "replaces": record.replaces,
        "title": record.title,
        "abstract": record.text,
    }
