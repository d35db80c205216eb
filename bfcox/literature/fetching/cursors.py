"""Europe PMC and Scopus, which paginate any number of hits with a cursor."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from bfcox.base.errors import InputError
from bfcox.literature.fetching.client import REFETCH_ROUNDS, Client, RetryableResponseError
from bfcox.literature.fetching.partial import Page, PartialDownload
from bfcox.literature.readers.json_records import list_entries, parse_json_record
from bfcox.literature.records import Record

EUROPE_PMC_PAGE_SIZE = 1000
SCOPUS_PAGE_SIZE = 25  # the maximum for the view that includes abstracts
_MAX_EMPTY_PAGES = 3  # consecutive pages without a new record; any more end the pagination


class _Response(NamedTuple):
    hit_count: int
    next_cursor: str | None
    records: dict[str, Record]  # by accession, since two records may have the same DOI


def iter_europe_pmc_pages(
    client: Client, query: str, download: PartialDownload, limit: int
) -> Iterator[Page]:
    page_size = min(EUROPE_PMC_PAGE_SIZE, limit)
    base_params = {"query": query, "format": "json", "resultType": "core", "pageSize": page_size}
    parse = partial(_parse_response, _parse_europe_pmc, download)

    def request_page(cursor: str) -> _Response:
        return client.send_request(
            "GET", "/search", parse, params=base_params | {"cursorMark": cursor}
        )

    return _iter_pages(client, request_page, download, page_size)


def iter_scopus_pages(
    client: Client, query: str, download: PartialDownload, limit: int
) -> Iterator[Page]:
    if "LIMIT-TO" in query.upper():
        raise InputError("Scopus's API lacks LIMIT-TO(). Write DOCTYPE(ar), for example, instead.")
    headers = {
        "Accept": "application/json",
        "X-ELS-APIKey": client.read_api_key("SCOPUS_API_KEY"),
        "X-ELS-Insttoken": client.read_api_key("SCOPUS_INSTTOKEN"),
    }
    if not headers["X-ELS-APIKey"]:
        raise InputError("Scopus needs a key in the environment variable SCOPUS_API_KEY.")
    page_size = min(SCOPUS_PAGE_SIZE, limit)
    base_params = {"query": query, "view": "COMPLETE", "count": page_size}
    parse = partial(_parse_response, _parse_scopus, download)

    def request_page(cursor: str) -> _Response:
        params = base_params | {"cursor": cursor}
        return client.send_request("GET", "/scopus", parse, params=params, headers=headers)

    return _iter_pages(client, request_page, download, page_size)


def _iter_pages(
    client: Client,
    request_page: Callable[[str], _Response],
    download: PartialDownload,
    page_size: int,
) -> Iterator[Page]:
    """Follow the cursor to its end. If records are then missing, request short pages again."""
    if not download.state.get("finished"):
        yield from _follow_cursor(request_page, download, page_size)
    for round_index in range(REFETCH_ROUNDS):
        client.set_delay(2**round_index)
        for cursor in download.state.get("short", []):
            if len(download) < download.announced:
                yield Page(request_page(cursor).records, {})
        if len(download) < download.announced:
            yield from _follow_cursor(request_page, download, page_size)


def _follow_cursor(
    request_page: Callable[[str], _Response], download: PartialDownload, page_size: int
) -> Iterator[Page]:
    """Yield pages, starting at the stored cursor. The last page's cursor stays stored."""
    cursor = download.state.get("cursor") or "*"
    max_empty_pages = _MAX_EMPTY_PAGES
    if cursor == "*":  # a restarted search first returns the records already stored
        max_empty_pages += len(download) // page_size
    empty_page_count = 0
    while True:
        response = request_page(cursor)
        new_records = download.select_new_records(response.records)
        empty_page_count = 0 if new_records else empty_page_count + 1
        next_cursor = response.next_cursor or cursor
        is_last = (
            next_cursor == cursor
            or len(download) + len(new_records) >= response.hit_count
            or empty_page_count > max_empty_pages
        )
        # The service's index may grow between runs, with new hits before the cursor.
        announced = min(response.hit_count, download.announced or response.hit_count)
        state: dict[str, Any] = {"announced": announced, "finished": is_last}
        if not is_last:
            state["cursor"] = next_cursor
            if len(response.records) < page_size:
                state["short"] = [*download.state.get("short", []), cursor]
        yield Page(new_records, state)
        if is_last:
            return
        cursor = next_cursor


def _parse_response(
    parse: Callable[[Any], _Response], download: PartialDownload, body: bytes
) -> _Response:
    try:
        response = parse(json.loads(body, strict=False))
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        raise RetryableResponseError.from_unparsable_body(body) from None
    if len(download) and not response.hit_count:
        raise RetryableResponseError(f"it announced no hits after sending {len(download):,}")
    return response


def _parse_europe_pmc(content: Any) -> _Response:
    entries_by_accession = {
        f"{entry['source']}:{entry['id']}": entry for entry in list_entries(content)
    }
    return _Response(
        int(content["hitCount"]),
        content.get("nextCursorMark"),
        _parse_records(entries_by_accession),
    )


def _parse_scopus(content: Any) -> _Response:
    results = content["search-results"]
    entries_by_accession = {entry["eid"]: entry for entry in list_entries(content)}
    hit_count = int(results["opensearch:totalResults"])
    return _Response(
        hit_count, results.get("cursor", {}).get("@next"), _parse_records(entries_by_accession)
    )


def _parse_records(entries_by_accession: dict[str, Any]) -> dict[str, Record]:
    return {
        accession: parse_json_record(entry, accession)
        for accession, entry in entries_by_accession.items()
    }
