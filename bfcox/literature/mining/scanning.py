"""The task that runs for each file: read it, apply the query, extract and screen."""

import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from bfcox.base.errors import InputError
from bfcox.literature.estimates import Estimate
from bfcox.literature.filters import matches_keywords
from bfcox.literature.mining.registry_rows import iter_study_rows
from bfcox.literature.mining.rows import iter_paper_rows, select_rows
from bfcox.literature.mining.screening import matches_query
from bfcox.literature.readers.formats import read_records
from bfcox.literature.readers.items import Deletion, Item, ParseFailure, Retraction, SkimmedRecord
from bfcox.literature.readers.registry import Study
from bfcox.literature.records import Record

MAX_ERROR_MESSAGES = 20  # for each file; the rest is counted
METADATA_FIELDS = ("journal", "year", "title", "identifier")

_LETTERS_HR = re.compile(rb"hrs?(?![a-z])")


@dataclass(frozen=True)
class ScanSpec:
    """The parameters that determine the result of scanning a file."""

    keep_all: bool = False
    all_matches: bool = False
    assume_level: float | None = None
    keywords: tuple[str, ...] = ()
    endpoint: str | None = None
    text_column: str | None = None
    encoding: str | None = None

    def may_match(self, abstract: bytes) -> bool:
        """A fast prefilter on raw bytes, with no false negatives for the query."""
        lowered = abstract.lower()
        if not self.keep_all:
            return b"cox" in lowered
        if b"hazard" in lowered or b"HR" in abstract or _LETTERS_HR.search(lowered):
            return True
        return b"cox" in lowered and (b"risk" in lowered or b"RR" in abstract)

    def matches_record(self, record: Record) -> bool:
        return matches_query(record.text, require_cox=not self.keep_all)

    def has_keywords(self, *texts: str) -> bool:
        return not self.keywords or matches_keywords(self.keywords, "\n".join(texts))


class Hit(NamedTuple):
    """One copy of a paper that matches the query, reduced to its rows of the estimates file."""

    position: int
    revision: tuple[int, int] | None
    retracted: bool
    abbreviation: str
    rows: list[Estimate]
    succession: list[tuple[str, str]]  # the PMIDs of a paper and of its republication or update

    @classmethod
    def from_json(cls, values: list[Any]) -> Hit:
        hit = cls(*values)
        rows = [Estimate(*row) for row in hit.rows]
        return hit._replace(rows=[row._replace(topics=tuple(row.topics)) for row in rows])


class Notice(NamedTuple):
    """A status change of a paper, from a non-matching record or a deletion or retraction list."""

    position: int
    kind: Literal["revised", "deleted", "retracted", "superseded"]
    pmid: str
    doi: str = ""
    revision: tuple[int, int] | None = None
    version: int | None = None  # the deleted version; None for all versions


@dataclass
class Scan:
    """The counts, hits and notices of one file. It holds no abstract text."""

    record_count: int = 0
    abstract_count: int = 0
    study_count: int = 0  # registry records
    posted_study_count: int = 0
    damaged_count: int = 0
    keyword_mismatch_count: int = 0  # records that match the query otherwise
    error_messages: list[str] = field(default_factory=list)
    missing_fields: list[str] = field(
        default_factory=lambda: list(METADATA_FIELDS)
    )  # in all records
    hits: list[Hit] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    # The PMID of a paper, and the number and first year of a trial that lists it as a report
    reports: list[tuple[str, str, int | None]] = field(default_factory=list)

    def to_bytes(self) -> bytes:
        """Compressed JSON. This is not a stable format: checkpoints are keyed by the release."""
        return zlib.compress(json.dumps(vars(self)).encode(), level=1)

    @classmethod
    def from_bytes(cls, packed: bytes) -> Scan:
        scan = cls(**json.loads(zlib.decompress(packed)))
        scan.hits = [Hit.from_json(list(hit)) for hit in scan.hits]
        scan.notices = list(map(Notice._make, scan.notices))
        return scan


def scan_file(spec: ScanSpec, path: Path) -> bytes:
    """Return the packed ``Scan`` of a file."""
    scan = Scan()
    items = read_records(path, spec.text_column, spec.may_match, spec.encoding)
    for position, item in enumerate(items):
        if isinstance(item, ParseFailure):
            scan.damaged_count += 1
            if scan.damaged_count <= MAX_ERROR_MESSAGES:
                scan.error_messages.append(f"{item.location}: {item.reason}")
            continue
        if isinstance(item, Study):
            _scan_study(scan, position, item, spec)
            continue
        if isinstance(item, Record | SkimmedRecord):
            scan.record_count += 1
            scan.abstract_count += (
                bool(item.text) if isinstance(item, Record) else item.has_abstract
            )
            scan.missing_fields = [
                name for name in scan.missing_fields if not _has_field(item, name, path)
            ]
        if isinstance(item, Record) and spec.matches_record(item):
            if spec.has_keywords(item.title, item.text):
                scan.hits.append(_build_hit(position, item, spec))
                continue
            scan.keyword_mismatch_count += 1
        scan.notices.extend(_iter_notices(item, position))
    if scan.damaged_count and not (scan.record_count or scan.notices):
        raise InputError(f"Cannot read {path}: no record is whole ({scan.error_messages[0]}).")
    return scan.to_bytes()


def _scan_study(scan: Scan, position: int, study: Study, spec: ScanSpec) -> None:
    """Add a registry record to `scan`. It matches the query if it has a hazard ratio."""
    scan.record_count += 1
    scan.study_count += 1
    scan.posted_study_count += study.has_results
    scan.reports += [(pmid, study.id, study.start_year) for pmid in study.pmids]
    rows = select_rows(iter_study_rows(study, spec.assume_level), spec.all_matches, spec.endpoint)
    if rows and spec.has_keywords(study.title, *study.conditions):
        hit = Hit(
            position, revision=None, retracted=False, abbreviation="", rows=rows, succession=[]
        )
        scan.hits.append(hit)
    elif rows:
        scan.keyword_mismatch_count += 1


def _has_field(record: Record | SkimmedRecord, field_name: str, path: Path) -> bool:
    if isinstance(record, SkimmedRecord):
        return True  # PubMed XML has all metadata fields
    if field_name == "identifier":  # a record without one is named after its file
        return not record.id.startswith(path.name)
    return bool(getattr(record, field_name))


def _build_hit(position: int, record: Record, spec: ScanSpec) -> Hit:
    succession = [(record.pmid, newer) for newer in record.replaced_by]
    succession += [(older, record.pmid) for older in record.replaces]
    return Hit(
        position=position,
        revision=record.revision,
        retracted=record.retracted,
        abbreviation=record.abbreviation,
        rows=select_rows(
            iter_paper_rows(record, spec.assume_level), spec.all_matches, spec.endpoint
        ),
        succession=succession,
    )


def _iter_notices(item: Item, position: int) -> Iterator[Notice]:
    if isinstance(item, SkimmedRecord | Record) and item.revision:
        yield Notice(position, "revised", item.pmid, "", item.revision)
    if isinstance(item, Record) and item.retracted:
        yield Notice(position, "retracted", item.pmid, item.doi)
    elif isinstance(item, Retraction):
        yield Notice(position, "retracted", item.pmid)
    elif isinstance(item, Deletion):
        yield Notice(position, "deleted", item.pmid, version=item.version)
