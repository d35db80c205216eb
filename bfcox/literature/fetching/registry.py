"""ClinicalTrials.gov, which paginates with a token and reports the total on the first page."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from bfcox.base.errors import BfcoxError
from bfcox.literature.fetching.client import Client, RetryableResponseError
from bfcox.literature.fetching.partial import Page, PartialDownload, RawRecord
from bfcox.literature.readers.registry import get_study_id

PAGE_SIZE = 50  # the API allows 1,000, but a record with its results can take a megabyte
MAX_EMPTY_PAGES = 100  # consecutive; the API may send an empty page before the last
_MODULES = (
    "IdentificationModule,StatusModule,ConditionsModule,DesignModule,ReferencesModule,"
    "OutcomeMeasuresModule,ConditionBrowseModule"
)


class _Response(NamedTuple):
    total: int | None
    token: str | None
    studies: dict[str, RawRecord]


def iter_registry_pages(
    client: Client, query: str, download: PartialDownload, limit: int
) -> Iterator[Page]:
    base_params = {
        "query.term": query,
        "fields": _MODULES,
        "format": "json",
        "countTotal": "true",
        "pageSize": min(PAGE_SIZE, limit),
    }
    empty_page_count = 0
    while not download.state.get("finished"):
        token = download.state.get("token")  # None, for the first page, is not sent
        response = client.send_request(
            "GET", "/studies", _parse_response, params=base_params | {"pageToken": token}
        )
        new_records = download.select_new_records(response.studies)
        empty_page_count = 0 if new_records else empty_page_count + 1
        if response.token and (response.token == token or empty_page_count > MAX_EMPTY_PAGES):
            raise BfcoxError(f"The pagination of {client.name} does not advance.")
        announced = max(download.announced, response.total or 0, len(download) + len(new_records))
        yield Page(
            new_records,
            {"announced": announced, "token": response.token, "finished": not response.token},
        )


def _parse_response(body: bytes) -> _Response:
    try:
        content: dict[str, Any] = json.loads(body, strict=False)
        studies = {get_study_id(study): study for study in content["studies"]}
        total = int(content["totalCount"]) if "totalCount" in content else None
    except ValueError, KeyError, TypeError, RecursionError:
        raise RetryableResponseError.from_unparsable_body(body) from None
    if "" in studies:
        raise RetryableResponseError("it sent a study without its NCT number")
    raw_records = {nct_id: RawRecord(nct_id, study) for nct_id, study in studies.items()}
    return _Response(total, content.get("nextPageToken"), raw_records)
