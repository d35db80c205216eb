"""`bfcox.fetch`."""

import logging

from bfcox.api.options.literature import FetchOptions
from bfcox.api.public_api import public_api
from bfcox.literature.fetching.download import Download, DownloadSpec, download_records
from bfcox.literature.fetching.services import SERVICES
from bfcox.reporting.text.download import format_shortfall


@public_api(FetchOptions)
def fetch(options: FetchOptions) -> Download:
    """Download abstracts, or the results that trials have posted on ClinicalTrials.gov.

    If the run stops, the same call resumes after the last complete page. For abstracts, the
    default query is that of Linde et al. (2025).

    Returns
    -------
    Download
        With the number of `records` written, and of those that are `missing`.

    Examples
    --------
    >>> bfcox.fetch("abstracts.jsonl", source="pubmed", years="2015-2024", limit=100)
    >>> bfcox.mine("abstracts.jsonl")
    """
    service = SERVICES[options.source]
    spec = DownloadSpec(
        source=options.source,
        base_url=options.url or service.url,
        query=service.build_query(options.query, options.years),
        limit=options.limit,
        output_path=options.output.expanduser(),
    )
    result = download_records(spec)
    if result.missing:
        logging.getLogger("bfcox").warning(format_shortfall(result))
    return result
