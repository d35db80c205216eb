"""The items that readers yield, and the size limits of all readers."""

from typing import NamedTuple

from bfcox.base.errors import InputError
from bfcox.literature.readers.registry import Study
from bfcox.literature.records import Record, Revision

MAX_RECORD_BYTES = 20_000_000
MAX_UNSTREAMED_BYTES = 500_000_000  # for a file that must be loaded into memory in full

TRUNCATED_RECORD = "the file ends in the middle of this record"
MISSING_CLOSING_TAG = "the closing tag is missing, so the file may be incomplete"


class SkimmedRecord(NamedTuple):
    """A PubMed record that was left unparsed because its abstract cannot match the query."""

    pmid: str
    revision: Revision
    has_abstract: bool


class Deletion(NamedTuple):
    """PubMed has withdrawn this PMID, or one version of it."""

    pmid: str
    version: int | None = None


class Retraction(NamedTuple):
    """A notice says that this paper is retracted."""

    pmid: str


class ParseFailure(NamedTuple):
    """A part of a file that could not be parsed as a record."""

    location: str
    reason: str


Item = Record | Study | SkimmedRecord | Deletion | Retraction | ParseFailure


def check_size(size: int, description: str = "a record", limit: int = MAX_RECORD_BYTES) -> None:
    if size > limit:
        raise InputError(f"{description} is larger than the limit of {limit // 1_000_000} MB")
