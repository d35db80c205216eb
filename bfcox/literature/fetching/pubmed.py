"""PubMed, through NCBI's E-utilities: list all PMIDs first, then fetch them in batches."""

import json
import os
import re
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from typing import Any, NamedTuple

from bfcox.base.errors import BfcoxError, InputError, format_list
from bfcox.literature.fetching.client import REFETCH_ROUNDS, Client, RetryableResponseError
from bfcox.literature.fetching.partial import Page, PartialDownload
from bfcox.literature.readers.pubmed_xml import read_pubmed_xml
from bfcox.literature.records import Record

MAX_HITS = 9_999  # the most PMIDs that one esearch request returns
BATCH_SIZE = 200
REQUESTS_PER_SECOND_WITH_KEY = 10
_FIRST_DAY = date(1700, 1, 1)


def iter_pubmed_pages(
    client: Client, query: str, download: PartialDownload, limit: int
) -> Iterator[Page]:
    api_key = client.read_api_key("NCBI_API_KEY")
    if api_key:
        client.requests_per_second = REQUESTS_PER_SECOND_WITH_KEY
    base_params = {
        "db": "pubmed",
        "tool": "bfcox",
        "email": os.environ.get("NCBI_EMAIL"),
        "api_key": api_key,
    }
    if not download.state.get("pmids"):
        hit_count, pmids = _Search(client, base_params | {"term": query}).list_pmids(limit)
        yield Page({}, {"announced": hit_count, "pmids": pmids})
    for round_index in range(1 + REFETCH_ROUNDS):
        missing = list_missing_pmids(download)
        for start in range(0, len(missing), BATCH_SIZE):
            batch = missing[start : start + BATCH_SIZE]
            data = base_params | {"id": ",".join(batch), "retmode": "xml"}
            yield client.send_request(
                "POST", "/efetch.fcgi", partial(_parse_batch, set(batch)), data=data
            )
        client.set_delay(2**round_index)


def list_missing_pmids(download: PartialDownload) -> list[str]:
    """Return the PMIDs that the search listed and whose records are not yet stored."""
    listed = download.state.get("pmids") or []
    return [pmid for pmid in listed if f"pmid:{pmid}" not in download]


def _parse_batch(pmids: set[str], body: bytes) -> Page:
    if b"<PubmedArticleSet" not in body[:2000]:
        raise RetryableResponseError.from_unparsable_body(body)
    if not re.search(rb"</PubmedArticleSet|<PubmedArticleSet\s*/>", body):
        raise RetryableResponseError("its response was truncated")
    items = read_pubmed_xml(
        [body[offset : offset + 2**20] for offset in range(0, len(body), 2**20)]
    )
    records = (item for item in items if isinstance(item, Record) and item.pmid in pmids)
    return Page({record.id: record for record in records}, {})


class _Hits(NamedTuple):
    announced: int
    pmids: list[str]
    dropped_terms: list[str]  # terms and fields that PubMed did not search as written
    translation: str  # the query that PubMed ran


class _Search:
    """Lists more than `MAX_HITS` hits by bisecting the range of entry dates.

    A record has one entry date. It may have two publication dates, which would count it twice.
    """

    def __init__(self, client: Client, base_params: dict[str, Any]) -> None:
        self._client, self._base_params = client, base_params

    def list_pmids(self, limit: int) -> tuple[int, list[str]]:
        """Return the announced number of hits, and up to `limit` of their PMIDs."""
        hit_count, pmids, dropped_terms, translation = self._request_hits({})
        if dropped_terms:
            unknown_terms = self._client.format_response_text(format_list(dropped_terms))
            raise InputError(
                f"PubMed does not know {unknown_terms}, and ran another query than yours: "
                f"{self._client.format_response_text(translation, 2000)}. "
                "Correct or remove what it does not know."
            )
        if hit_count > MAX_HITS and len(pmids) < limit:
            by_date = self._list_pmids_between(_FIRST_DAY, date.today() + timedelta(2))
            pmids = list(dict.fromkeys(by_date + pmids))
        return hit_count, pmids[:limit]

    def _list_pmids_between(self, first_date: date, last_date: date) -> list[str]:
        dates = {
            "datetype": "edat",
            "mindate": f"{first_date:%Y/%m/%d}",
            "maxdate": f"{last_date:%Y/%m/%d}",
        }
        hit_count, pmids, _, _ = self._request_hits(dates)
        if hit_count <= MAX_HITS:
            return pmids
        if first_date == last_date:
            raise BfcoxError(
                f"{hit_count:,} hits entered PubMed on {first_date}, and it lists only "
                f"{MAX_HITS:,}. Narrow the query, or use Europe PMC."
            )
        middle_date = first_date + (last_date - first_date) // 2
        return self._list_pmids_between(first_date, middle_date) + self._list_pmids_between(
            middle_date + timedelta(1), last_date
        )

    def _request_hits(self, dates: dict[str, str]) -> _Hits:
        data = self._base_params | dates | {"retmode": "json", "retmax": MAX_HITS}
        return self._client.send_request("POST", "/esearch.fcgi", _parse_hits, data=data)


def _parse_hits(body: bytes) -> _Hits:
    try:
        result = json.loads(body, strict=False)["esearchresult"]
        errors, warnings = result.get("errorlist") or {}, result.get("warninglist") or {}
        dropped_terms = [
            *errors.get("phrasesnotfound", []),
            *errors.get("fieldsnotfound", []),
            *warnings.get("quotedphrasesnotfound", []),
        ]
        hits = _Hits(
            announced=int(result["count"]),
            pmids=[str(int(pmid)) for pmid in result["idlist"]],
            dropped_terms=list(dict.fromkeys(dropped_terms)),
            translation=str(result.get("querytranslation", "")),
        )
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        raise RetryableResponseError.from_unparsable_body(body) from None
    if len(hits.pmids) < min(hits.announced, MAX_HITS) and not hits.dropped_terms:
        raise RetryableResponseError(
            f"it listed {len(hits.pmids):,} of {hits.announced:,} hits", fallback=hits
        )
    return hits
