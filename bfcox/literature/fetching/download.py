"""Download the records that match a query, as JSON Lines for `mine`."""

import json
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import filelock

from bfcox.base.errors import BfcoxError, InputError
from bfcox.base.files import write_atomically
from bfcox.base.results import Result
from bfcox.base.tasks import track_progress
from bfcox.literature.fetching.client import Client
from bfcox.literature.fetching.partial import Page, PartialDownload
from bfcox.literature.fetching.pubmed import list_missing_pmids
from bfcox.literature.fetching.services import SERVICES


@dataclass(frozen=True)
class DownloadSpec:
    """The search to run, and the file to write."""

    source: str  # a key of SERVICES
    base_url: str
    query: str  # as sent to the service, including any clause for the years
    limit: int | None  # maximum number of records
    output_path: Path


@dataclass(frozen=True, repr=False)
class Download(Result):
    """The result of `fetch`.

    `announced` is the service's count of hits. `missing` is how many of those, up to the limit, it
    did not send; `missing_pmids` lists them if the source is PubMed. `resumed` counts the records
    that an earlier run downloaded.
    """

    source: str
    query: str
    announced: int
    records: int
    abstracts: int
    missing: int
    missing_pmids: tuple[str, ...]
    resumed: int
    output: str

    json_keys = "source query announced records abstracts missing missing_pmids resumed output"
    text_module = "download"


def download_records(spec: DownloadSpec) -> Download:
    """Download the hits of `spec.query`, resuming from the partial file if one exists."""
    service = SERVICES[spec.source]
    max_records = spec.limit or sys.maxsize
    output_stem = spec.output_path.name.removesuffix(".jsonl")
    partial_path = spec.output_path.with_name(f"{output_stem}.partial.jsonl")

    search = {"source": spec.source, "query": spec.query, "limit": spec.limit}
    client = Client(service.name, spec.base_url, service.requests_per_second)
    with closing(client), _lock_partial_file(partial_path):
        download = PartialDownload(partial_path, search)
        resumed_count = len(download)
        try:
            pages = service.iter_pages(client, spec.query, download, max_records)
            _store_pages(pages, download, max_records)
        except BfcoxError as error:
            if not len(download):
                partial_path.unlink(missing_ok=True)
                raise error from None
            raise type(error)(f"{error} {_format_resume_hint(download)}") from None
        record_count, abstract_count = _write_output(spec.output_path, download, max_records)
        partial_path.unlink()
    return Download(
        source=spec.source,
        query=spec.query,
        announced=download.announced,
        records=record_count,
        abstracts=abstract_count,
        missing=max(min(download.announced, max_records) - record_count, 0),
        missing_pmids=tuple(list_missing_pmids(download)),
        resumed=resumed_count,
        output=str(spec.output_path),
    )


@contextmanager
def _lock_partial_file(partial_path: Path) -> Iterator[None]:
    """Lock the partial file; raise `InputError` if another process holds the lock."""
    lock_path = partial_path.with_name(f".{partial_path.name}.lock")
    lock = filelock.FileLock(lock_path)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another run is downloading into {partial_path}.") from None
    try:
        yield
    finally:
        lock.release()
        lock_path.unlink(missing_ok=True)


def _store_pages(pages: Iterator[Page], download: PartialDownload, max_records: int) -> None:
    """Store pages, with a progress bar, until they end or `max_records` is reached."""

    def iter_new_records() -> Iterator[int]:
        while len(download) < max_records and (page := next(pages, None)):
            previous_count = len(download)
            download.add_page(page)
            yield from range(previous_count, len(download))

    new_records = iter_new_records()
    next(new_records, None)  # the first page gives the total for the progress bar
    for _ in track_progress(
        new_records, min(download.announced, max_records) - len(download), "fetching"
    ):
        pass


def _format_resume_hint(download: PartialDownload) -> str:
    return (
        f"The {len(download):,} records so far are kept in {download.path}. Run the same "
        "command to go on, or delete that file to start afresh."
    )


def _write_output(
    output_path: Path, download: PartialDownload, max_records: int
) -> tuple[int, int]:
    """Write the output atomically. Return the counts of records and of abstracts."""
    record_count = abstract_count = 0
    with (
        write_atomically(output_path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        for record in islice(download.iter_records(), max_records):
            file.write(json.dumps(record) + "\n")
            record_count += 1
            abstract_count += bool(record.get("abstract"))
    return record_count, abstract_count
